"""Ratings from a table of sessions. DataFrames in, DataFrames out: nothing here knows a file or an LLM."""

from collab_utils.rating.design import linked_groups
from collab_utils.rating.kalman import kalman_filter
from collab_utils.rating.posterior import rate
from collab_utils.rating.resampling import bootstrap, leave_one_out

__all__ = ["bootstrap", "kalman_filter", "leave_one_out", "linked_groups", "rate"]
