"""The way in for code that needs a study it can rely on."""

from pathlib import Path
from typing import Unpack

from collab_utils.study.check import check_study
from collab_utils.study.flags import Overrides
from collab_utils.study.model import Study


def load_study(path: str | Path, **overrides: Unpack[Overrides]) -> Study:
    """Read a study folder, or one table of people, agents and scores.

    The keywords override study.toml: columns, agent_columns, score_range, lower_is_better, aliases, sheet, decimal
    and date_order. Bad input raises one `InputError` that gives every problem.
    """
    return check_study(path, **overrides).sound_study()
