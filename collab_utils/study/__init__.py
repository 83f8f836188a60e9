"""The study folder: its settings, tables and surveys, read and checked."""

from collab_utils.study.load import load_study
from collab_utils.study.model import Study

__all__ = ["Study", "load_study"]
