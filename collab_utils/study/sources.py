"""Whose rows are where in a study's files, so that one person's can be erased."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class Source:
    """A file that was read.

    `rows` has the human_id and session_id of every row, kept or dropped, as the study spells them, and NaN where the
    row has none. It is indexed by row number. A row that holds several agents' scores appears once for each session.
    """

    path: Path
    rows: pd.DataFrame
    sheet: str | None = None
    platform: str | None = None  # the survey tool that exported it
    withdrawn: frozenset[int] = frozenset()  # the rows of people who have withdrawn, which `rows` leaves out
