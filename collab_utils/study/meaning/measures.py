"""What was measured in a session: the score and any further outcome, each on its own scale."""

import math
import re

import pandas as pd

from collab_utils.study.config import Config, Measure
from collab_utils.study.outcomes import Outcome
from collab_utils.study.tables.cells import Table, clock_to_minutes

MINUTES = r"min(?:ute)?s?\.?"
_PASSED = dict.fromkeys(["true", "yes", "pass", "passed"], 1) | dict.fromkeys(["false", "no", "fail", "failed"], 0)


def is_unbounded(config: Config) -> bool:
    """Say whether the score is a time, cost or count, for which no range has been given."""
    return bool(config.unit or config.log_scale) and "score_range" not in config.model_fields_set


def covering(scores: pd.Series) -> tuple[float, float]:
    """Return ends that hold every score. They serve to mirror it, and mean nothing."""
    return min(0, math.floor(scores.min())), max(1, math.floor(scores.max()) + 1)


def is_worded(text: pd.Series) -> bool:
    """Say whether a column is of passes and fails, some of them in words. One "no" among ratings is a slip."""
    distinct = set(pd.Series(text.dropna().unique(), dtype="str").str.strip().str.lower())
    return bool(distinct & _PASSED.keys()) and all(cell in ("0", "1") or cell[:1].isalpha() for cell in distinct)


def read_measure(table: Table, column: str, measure: Measure, advice: str, suffix: str, sure: bool = True) -> pd.Series:
    """Return a column as numbers. `suffix` is a pattern for what may follow one, besides the measure's own unit."""
    if column not in table.cells:
        return table.numbers(column)
    typed = text = table.cells[column]
    if is_worded(text):
        ends = measure.score_range or (0, 1)
        codes = {word: repr(float(ends[passed])) for word, passed in (_PASSED | {"0": 0, "1": 1}).items()}
        text = text.str.strip().str.lower().map(codes).fillna(text).astype("str")
    if measure.unit:
        suffix += f"|{re.escape(measure.unit.lower())}"
        text = text.str.removeprefix(measure.unit)  # as in $12
    if column == "duration_min" or re.fullmatch(MINUTES, (measure.unit or "").lower()):
        text, suffix = clock_to_minutes(text), f"{suffix}|{MINUTES}"
    values = table.holding(text.to_frame(column)).numbers(column, measure.score_range, advice, suffix, sure=sure)
    if measure.log_scale:
        table.refuse(
            values <= 0,
            lambda row: f"{table.typed.get(column, column)} is {typed[row]}, which has no place on a log scale",
            "Write a number above 0, or leave the cell empty if there is none. If it is right, do without log_scale.",
        )
    return values


def described(measure: Measure, header: str, values: pd.Series) -> Outcome:
    pass_fail = values.nunique() == 2 and (values.min(), values.max()) in [(0, 1), measure.score_range]
    return Outcome(title=measure.title or header, pass_fail=pass_fail, **measure.model_dump(exclude={"title"}))
