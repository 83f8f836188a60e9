"""Numbers as people type them: 85.5, 85,5, 1 234,5, 85%, 32 min."""

from typing import NamedTuple

import pandas as pd

# What a Japanese or Chinese keyboard types, and a typesetter's minus.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_GAP = "[ \u00a0\u202f\u2009'’]"  # between thousands, whatever the decimal mark


class Readings(NamedTuple):
    """A column as read with a decimal point and with a decimal comma: NaN where a cell is no number that way."""

    point: pd.Series
    comma: pd.Series

    @property
    def either(self) -> pd.Series:
        return self.point.fillna(self.comma)

    @property
    def ambiguous(self) -> pd.Series:
        """Mark cells such as 1,234."""
        return (self.point - self.comma).abs() > 0

    def evident_mark(self) -> str | None:
        """Return the decimal mark of the cells that can be read in one way only, if they agree."""
        points = (self.point.notna() & self.comma.isna()).any()
        commas = (self.comma.notna() & self.point.isna()).any()
        return None if points == commas else "." if points else ","


def read_numbers(text: pd.Series, unit: str = "%") -> Readings:
    """Read a column both ways. `unit` is a pattern for what may follow a number without changing it."""
    codes, distinct = text.factorize(use_na_sentinel=False)
    typed = pd.Series(distinct, dtype="str")
    if (foreign := typed.notna() & ~typed.str.isascii()).any():
        typed[foreign] = typed[foreign].str.translate(_TO_ASCII)
    typed = typed.str.strip().str.lower().str.replace(f"(?:{unit})$", "", regex=True).str.strip()

    def reading(decimal: str, thousands: str) -> pd.Series:
        whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{thousands}]|{_GAP})[0-9]{{3}})+"
        valid = typed.str.fullmatch(f"[+-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[+-]?[0-9]+)?")
        plain = typed.where(valid).str.replace(f"[{thousands}]|{_GAP}", "", regex=True).str.replace(",", ".")
        return pd.Series(plain.astype(float).to_numpy()[codes], index=text.index, name=text.name)

    return Readings(reading(".", ","), reading(",", "."))


def clock_to_minutes(text: pd.Series) -> pd.Series:
    """Rewrite h:mm:ss as minutes. 1:30 is left to be refused, since it may be h:mm or m:ss."""

    def minutes(clock: str) -> str:
        hours, whole, seconds = map(int, clock.split(":"))
        return f"{60 * hours + whole + seconds / 60:.10f}"

    clocks = text.str.fullmatch("[0-9]{1,4}:[0-5][0-9]:[0-5][0-9]")
    return text.mask(clocks, text[clocks].map(minutes)) if clocks.any() else text
