"""The way in for code that needs a study it can rely on."""

from pathlib import Path
from typing import Unpack

from collab_utils.errors import InputError
from collab_utils.study.check import check_study
from collab_utils.study.flags import Overrides
from collab_utils.study.model import Study


def load_study(path: str | Path, **overrides: Unpack[Overrides]) -> Study:
    """Read a study folder, or one table of people, agents and scores.

    The keywords override study.toml: columns, agent_columns, score_range, lower_is_better, aliases, sheet, decimal
    and date_order. Bad input raises one `InputError` that gives every problem.
    """
    report = check_study(path, **overrides)
    if report.study is None:
        raise InputError("\n\n".join(report.problems))
    return report.study
