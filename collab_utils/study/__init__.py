"""The study folder: its settings, tables and surveys, read and checked.

`tables` turns a file into cells, `_sheets` turns those into sessions or questions, and `loading` joins in the settings.
"""

from collab_utils.study.loading import load_study
from collab_utils.study.model import Study

__all__ = ["Study", "load_study"]
