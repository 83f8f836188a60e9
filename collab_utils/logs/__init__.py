"""The logs that people's AI agents leave, read into one shape. `docs/logs.md` gives the rules."""

from collab_utils.logs.credentials import mask
from collab_utils.logs.reader import read_log
from collab_utils.logs.transcript import Log

__all__ = ["Log", "mask", "read_log"]
