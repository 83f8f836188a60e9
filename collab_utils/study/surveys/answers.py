"""One item's answers as numbers, whether they were typed as numbers, as labels or as both."""

import re

import pandas as pd

from collab_utils.study.config import Item
from collab_utils.study.findings import listed, quoted, toml_key
from collab_utils.study.ids import fold, look_up
from collab_utils.study.numbers import read_numbers
from collab_utils.study.tables import Table

_NO_ANSWER = {"n/a", "na", "nan", "not applicable", "prefer not to say", "prefer not to answer"}
_YEARS = "%|years?|yrs?"
_CODE = r"(?P<code>[+-]?\d+)"
_JOINT = r"\s*[-‐-―−:=.)(]\s*"
# A letter must follow, or the band "3 - 5 years" would pass for a 3.
_NUMBERED = [re.compile(rf"{_CODE}{_JOINT}[^\W\d].*"), re.compile(rf"\D.*\({_CODE}\)")]
_EXPLAINED = re.compile(rf"(?P<label>[a-z]\d){_JOINT}.+")  # as in "H3: equal partners"


def answers(table: Table, name: str, item: Item) -> pd.Series:
    typed = table.cells[name]
    coded = _coded(typed, item)
    unknown = coded.notna() & read_numbers(coded, _YEARS).either.isna()
    section = f"[items.{toml_key(name)}] in study.toml"
    scale = f"one of its labels ({listed(item.labels, 11)})" if item.labels else "a number"
    table.refuse(
        unknown,
        lambda row: f"{name} is {quoted(typed[row])}, which is not {scale}",
        f"Correct the cell, or list your labels from lowest to highest under {section}, as labels = [...]. "
        f"Not understood: {listed(typed[unknown].unique(), 11)}.",
    )
    numbers = table.holding(coded.mask(unknown).to_frame(name))
    return numbers.numbers(name, item.ends, f", or give your own range under {section}", _YEARS)


def is_numeric(typed: pd.Series) -> bool:
    """Say whether a column holds answers, and all of them are numbers."""
    coded = _coded(typed, Item()).dropna()
    return len(coded) > 0 and read_numbers(coded, _YEARS).either.notna().all()


def _coded(typed: pd.Series, item: Item) -> pd.Series:
    """Return each answer's number as text, NaN for no answer, and the answer itself where it has no number."""
    codes = {_plain(label): str(code) for code, label in enumerate(item.labels or [], start=1)}

    def code(answer: str) -> str | None:
        if (plain := _plain(answer)) in codes:  # the whole label: "Disagree" holds "agree"
            return codes[plain]
        if plain in _NO_ANSWER:
            return None
        if match := _NUMBERED[0].fullmatch(plain) or _NUMBERED[1].fullmatch(plain):
            return match["code"]
        return codes.get(match["label"], answer) if (match := _EXPLAINED.fullmatch(plain)) else answer

    distinct = typed.dropna().drop_duplicates()
    return look_up(typed, distinct, distinct.map(code))


def _plain(label: str) -> str:
    return " ".join(fold(label).replace("’", "'").split()).removesuffix(".")
