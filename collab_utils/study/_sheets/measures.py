"""A column of what was measured, from its cells to numbers: the score, or any further outcome."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from collab_utils.study.findings import listed, quoted
from collab_utils.study.ids import fold, fold_all
from collab_utils.study.outcomes import Outcome
from collab_utils.study.tables.cells import Table, clock_to_minutes, read_numbers
from collab_utils.study.tables.codes import NO_ANSWER

MINUTES = r"min(?:ute)?s?\.?"
OUT_OF = r"(?:/|out of) ?"
JOINT = r"\s*[-‐-―−:=.)(]\s*"
_CODE = r"[+-]?\d+(?:[.,]\d+)?"
# A letter must follow, or the band "3 - 5 years" would pass for a 3.
_CODE_FIRST = re.compile(rf"(?P<code>{_CODE}){JOINT}(?P<label>[^\W\d]{{2}}.*?|I\b.*?|N/A)\)?", re.DOTALL)
_CODE_LAST = re.compile(rf"(?P<label>\D.*?)\s*\((?P<code>{_CODE})\)", re.DOTALL)
_LIMIT = r"(?i)^(?:[<>]=?|[≤≥]|over |under |more than |less than |at least ) ?(\d.*)$|^(\d[\d.,]*) ?\+$"
_SAMPLE = 1000  # cells, which are enough to tell what a column holds
_PASSES = ("true", "yes", "pass", "passed", "correct", "1")
_FAILS = ("false", "no", "fail", "failed", "incorrect", "0")


def is_pass_fail_in_words(text: pd.Series) -> bool:
    """Say whether a column is of passes and fails, some of them in words. One "no" among ratings is a typo."""
    distinct = set(text.drop_duplicates().dropna().str.strip().str.lower()) - set(NO_ANSWER)
    return bool(distinct - {"0", "1"}) and distinct <= {*_PASSES, *_FAILS}


def split_label(cell: str) -> tuple[str, str] | None:
    """Return the number and the words of an answer such as "3 - OK" or "Agree (4)"."""
    match = _CODE_FIRST.fullmatch(cell) or _CODE_LAST.fullmatch(cell)
    return (match["code"], match["label"]) if match else None


def without_labels(table: Table, text: pd.Series) -> pd.Series:
    """Keep the number of each such answer, or its words if those mean no answer, as in "9 - Not applicable"."""
    distinct = text.drop_duplicates()
    worded = distinct[distinct.str.contains("[^0-9.,]")]
    parts = {cell: found for cell in worded if (found := split_label(cell.strip()))}
    if not parts:
        return text
    codes, labels = (pd.Series(each, parts, "str", text.name) for each in zip(*parts.values(), strict=True))
    return text.map(codes.mask(table.is_mark(labels), labels)).fillna(text)


def is_at_limit(text: pd.Series) -> pd.Series:
    """Mark the cells such as >60 or 60+, which say that a limit was reached."""
    distinct = text.drop_duplicates()
    return text.isin(distinct[distinct.str.match(_LIMIT)])


def as_numbers(table: Table, text: pd.Series) -> pd.Series:
    """Read a column loosely, to see what it holds: NaN where a cell could be no score."""
    places, distinct = text.factorize(use_na_sentinel=False)
    bare = without_labels(table, pd.Series(distinct, dtype="str", name=text.name))
    bare = clock_to_minutes(bare.str.replace(_LIMIT, r"\1\2", regex=True))
    readings = read_numbers(bare, rf"%|{OUT_OF}\d+|{MINUTES}|points?|pts?|stars?")
    has_commas = (table.decimal or readings.evident_mark()) == ","
    numbers = readings.comma.fillna(readings.point) if has_commas else readings.either
    return numbers.iloc[places].set_axis(text.index)


def holds_numbers(table: Table, column: str) -> bool:
    """Say whether a column is pass/fail or mostly numbers. A typo in one cell is then reported, and hides nothing."""
    text = table.cells[column].dropna().head(_SAMPLE).mask(table.is_mark).dropna()
    return is_pass_fail_in_words(text) or 0 < len(text) <= 2 * as_numbers(table, text).count()


def read_measure(
    table: Table,
    column: str,
    measure: Outcome,
    advice: str | Callable[[pd.Series], str],
    suffix: str,
    sure: bool = True,
) -> pd.Series:
    """Return a column as numbers. `suffix` is a pattern for what may follow one, besides the measure's own unit."""
    if column not in table.cells:
        return table.numbers(column)
    typed, header = table.cells[column], table.header(column)
    if measure.score_labels:
        return _from_labels(table, typed, header, measure)
    text = without_labels(table, typed)
    if not text.equals(typed):
        table.tell("a score that has a label beside it is read as its number.")
    if is_pass_fail_in_words(text):
        low, high = measure.score_range or (0, 1)
        codes = dict.fromkeys(_PASSES, str(high)) | dict.fromkeys(_FAILS, str(low))
        text = text.str.strip().str.lower().map(codes).fillna(text)
    if (at_limit := is_at_limit(text)).any():
        table.tell(f"in {quoted(header)}, {listed(text[at_limit].unique())} is read as the limit that was reached.")
        text = text.str.replace(_LIMIT, r"\1\2", regex=True)
    if measure.unit:
        suffix += f"|{re.escape(measure.unit.lower())}"
        text = text.str.removeprefix(measure.unit)  # as in $12
    if column == "duration_min" or re.fullmatch(MINUTES, (measure.unit or "").lower()):
        text, suffix = clock_to_minutes(text), f"{suffix}|{MINUTES}"

    remedy = "Never blank one that failed or ran out of time: give it the worst score, or the limit, as in >60."
    values = table.holding(text.to_frame(column)).numbers(
        column, measure.score_range, advice, suffix, sure=sure, remedy=remedy, may_hold_codes=True
    )
    if measure.log_scale:
        table.refuse(
            values <= 0,
            lambda row: f"{header} is {typed[row]}, which has no place on a log scale",
            "Write a number above 0, or leave the cell empty if there is none. If it is right, do without log_scale.",
        )
    return values


def _from_labels(table: Table, typed: pd.Series, header: str, measure: Outcome) -> pd.Series:
    """Scores in words are evenly spaced over the range."""
    labels = measure.score_labels
    low, high = measure.score_range or (1, len(labels))
    steps = np.linspace(low, high, len(labels))
    values = fold_all(typed).map(pd.Series(steps, index=map(fold, labels)))
    table.refuse_cells(
        typed.rename(header),
        typed.notna() & values.isna() & ~table.is_mark(typed),
        f"is none of {listed(labels, 11)}",
        "Correct the cell, or add it to score_labels.",
    )
    return values
