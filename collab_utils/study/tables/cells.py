"""A table's text cells, and how a column of them reads as numbers or dates, in the ways that people type those."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.study.findings import EXAMPLES, Findings, listed, quoted

# What a Japanese or Chinese keyboard types, and a typesetter's minus.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
_GAP = "[ \u00a0\u202f\u2009'’]"  # between thousands, whatever the decimal mark
_ISO = (
    r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?:Z|[+-][0-9]{2}:[0-9]{2})?)?"
)
_TIME = re.compile(
    r"(?:,? at |,? |t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?[a-z]{0,5} ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)[.日]?|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_NAMED = [
    re.compile(rf"{_DAY}[ -](?P<month>[a-z]{{3,9}})\.?,?[ -](?P<year>\d{{4}}|\d\d)"),
    re.compile(rf"(?P<month>[a-z]{{3,9}})\.? {_DAY},? (?P<year>\d{{4}})"),
]
_MONTHS = "january february march april may june july august september october november december"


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


@dataclass(frozen=True)
class Table:
    """`cells` holds text, or NaN where a cell is blank, and is indexed by row number.

    What a method refuses goes to `findings`, which raises it unless a whole study is being checked.
    """

    path: Path
    cells: pd.DataFrame
    findings: Findings = field(default_factory=Findings)
    separator: str | None = ","
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    typed: Mapping[str, str] = field(default_factory=dict)  # the file's own header for each column that we renamed

    def holding(self, cells: pd.DataFrame) -> Self:
        return replace(self, cells=cells)

    def note(self, text: str) -> None:
        self.findings.note(self.path, text)

    def fault(self, row: int, problem: str, remedy: str) -> InputError:
        return InputError(f"{shown(self.path)}, row {row}: {problem}.\n{remedy}")

    def refuse(self, bad: pd.Series, problem: Callable[[int], str], remedy: str) -> None:
        """Report the first few of the rows marked `bad`, and how many others there are."""
        if len(rows := bad.index[bad]):
            lines = [f"{shown(self.path)}, row {row}: {problem(row)}." for row in rows[:EXAMPLES]]
            others = ", ".join(map(str, rows[EXAMPLES:40])) + (" and so on" if len(rows) > 40 else "")
            more = [f"The same goes for {len(rows) - EXAMPLES:,} more: row {others}."] if others else []
            self.findings.problem("\n".join([*lines, *more, remedy]))

    def require(self, *columns: str) -> None:
        """Refuse a table that lacks one of these columns, or has a blank in one."""
        for column in columns:
            if column in self.cells:
                self._refuse_blanks(column)
            else:
                setting = self.findings.setting("columns", {column: "its header"})
                theirs = listed((self.typed.get(name, name) for name in self.cells), 30)
                self.findings.problem(
                    f"{shown(self.path)} has no column {column}. Its columns are {theirs}.\n"
                    f"Rename one, or give {setting}."
                )

    def _refuse_blanks(self, column: str) -> None:
        self.refuse(self.cells[column].isna(), lambda _: f"{column} is empty", "Fill it in, or delete the row.")

    def unique(self, column: str) -> None:
        """Refuse a table in which two rows have the same value in this column."""
        values = self.cells[column].dropna()
        self.refuse(
            values.duplicated(),
            lambda row: f"{column} {quoted(values[row])} is also in row {values.eq(values[row]).idxmax()}",
            f"Give each row its own {column}, or delete one.",
        )

    def numbers(
        self,
        column: str,
        ends: tuple[float, float] | None = None,
        advice: str = "",
        unit: str = "%",
        *,
        sure: bool = True,
    ) -> pd.Series:
        """Return a column as numbers. A blank is NaN, and anything else that is not a number is refused.

        Unless we are `sure` of the `ends`, nobody is told to write a number between them.
        """
        if column not in self.cells:
            return pd.Series(np.nan, index=self.cells.index, name=column)
        text = self.cells[column].str.strip()
        values = self._settle(text, read_numbers(text, unit), ends)
        wanted = f"a number from {ends[0]:g} to {ends[1]:g}" if ends else "a number"
        formulas = text.str.startswith("=")
        self.refuse(
            formulas,
            lambda row: f"{column} is the formula {quoted(text[row])}, with no stored result",
            "Open the file in a spreadsheet and save it, so that the result is stored.",
        )
        self.refuse(
            text.notna() & ~np.isfinite(values) & ~formulas,
            lambda row: f"{column} is {quoted(text[row])}, which is not a number",
            f"Write {wanted if sure else 'a number'}, or leave the cell empty if there is none yet.",
        )
        values = values.where(np.isfinite(values))
        if (percent := text.str.endswith("%")).any():
            if ends == (0, 1):
                values = values.mask(percent, values / 100)
            else:
                self.refuse(
                    ~percent & values.between(0, 1, inclusive="neither"),
                    lambda row: f"{column} is {text[row]} among percentages, so it may mean {100 * values[row]:g}%",
                    "Write it with a % sign.",
                )
        if ends:
            self.refuse(
                values.notna() & ~values.between(*ends),
                lambda row: f"{column} is {text[row]}, which is out of range",
                f"Write {wanted}{advice}.",
            )
        return values

    def _settle(self, text: pd.Series, readings: Readings, ends: tuple[float, float] | None) -> pd.Series:
        """Choose between 1.234 and 1234 by the setting, the other cells, the range or the format, in that order."""
        doubtful, pointed = readings.ambiguous, text.str.contains(".", regex=False)
        if self.separator is None:  # a number that was stored as one is written with a point
            doubtful &= ~pointed
        mark = self.decimal or readings.evident_mark()
        if mark == "," and not self.decimal:
            self.note(f"{text.name} is read with a decimal comma.")
        if mark:
            return readings.either.mask(doubtful & (mark == ","), readings.comma)
        if ends and max(map(abs, ends)) < 1000:
            return readings.either.mask(doubtful & ~pointed, readings.comma)
        self.refuse(
            doubtful & (~pointed | (self.separator == ";")),
            lambda row: f"{text.name} is {text[row]}, which may be {readings.point[row]:g} or {readings.comma[row]:g}",
            f"Name the decimal mark: give {self._either('decimal', '.', ',')}.",
        )
        return readings.either

    def dates(self, column: str) -> pd.Series:
        """Return a column as times. A blank is NaT, and anything else that is not a date is refused."""
        text = self.cells[column]
        orders = [self.date_order] if self.date_order else possible_orders(text)
        times = read_dates(text, orders[0])
        if len(orders) > 1:
            self.refuse_date_order(text, times.notna() & (times != read_dates(text, orders[1])))
        self.refuse(
            text.notna() & times.isna(),
            lambda row: f"{column} is {quoted(text[row])}, which is not a date, or not in the order of the others",
            "Write it as 2026-03-14 or 2026-03-14 09:30, or leave the cell empty.",
        )
        return times

    def refuse_date_order(self, text: pd.Series, bad: pd.Series) -> None:
        self.refuse(
            bad,
            lambda row: f"{text.name} is {quoted(text[row])}, which may have the day or the month first",
            f"Give {self._either('date_order', 'dmy', 'mdy')}.",
        )

    def _either(self, setting: str, *values: str) -> str:
        return " or ".join(self.findings.setting(setting, value) for value in values)


def read_numbers(text: pd.Series, unit: str = "%") -> Readings:
    """Read a column both ways: 85.5, 85,5, 1 234,5. `unit` is a pattern for what may follow a number, such as %."""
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


def read_dates(text: pd.Series, order: str) -> pd.Series:
    """Return a column as times, NaT where a cell is no date. `order`, dmy or mdy, is for dates such as 01/02/2026.

    A time with an offset becomes UTC, and any other stays as written.
    """
    codes, distinct = text.str.strip().factorize(use_na_sentinel=False)
    typed = pd.Series(distinct, dtype="str")
    iso = typed.str.fullmatch(_ISO)
    times = pd.to_datetime(typed.where(iso), format="ISO8601", errors="coerce", utc=True)
    times = times.dt.tz_localize(None).dt.as_unit("us")
    if (other := typed.notna() & ~iso).any():
        times[other] = pd.array([_moment(cell, order) for cell in typed[other].tolist()], dtype="datetime64[us]")
    return pd.Series(times.to_numpy()[codes], index=text.index, name=text.name)


def possible_orders(text: pd.Series) -> list[str]:
    """Return both orders if nothing in the column tells them apart and the choice matters, or else the one to use."""
    days = text.str.strip().str.replace("[ T,].*", "", regex=True).dropna().unique().tolist()
    pairs = [(int(m[1]), m[2], int(m[3])) for m in map(_YEAR_LAST.fullmatch, days) if m]
    day_first, month_first = sum(a > 12 for a, _, _ in pairs), sum(b > 12 for _, _, b in pairs)
    if day_first or month_first:
        return ["dmy" if day_first >= month_first else "mdy"]
    # Those who write dates with dots put the day first.
    return ["dmy", "mdy"] if any(a != b and mark != "." for a, mark, b in pairs) else ["dmy"]


def _moment(cell: str, order: str) -> datetime | None:
    if len(cell) > 60:
        return None
    cell = " ".join(cell.lower().split())
    try:
        if not (time := _TIME.search(cell)):
            return _day(cell, order) or _serial(cell)
        hour = int(time["hour"])
        if time["half"] and hour <= 12:
            hour = hour % 12 + 12 * (time["half"] == "p")
        if not (day := _day(cell[: time.start()], order)):
            return None
        moment = day.replace(hour=hour, minute=int(time["minute"]), second=int(time["second"] or 0))
        if not time["sign"]:
            return moment
        offset = timedelta(hours=int(time["hours"]), minutes=int(time["minutes"] or 0))
        return moment - offset if time["sign"] == "+" else moment + offset
    except (ValueError, OverflowError):  # the 31st of April, or 25 o'clock
        return None


@lru_cache(maxsize=4096)
def _day(text: str, order: str) -> datetime | None:
    text = _WEEKDAY.sub("", text)
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = map(int, filter(None, match.groups()))
    elif match := _YEAR_LAST.fullmatch(text):
        year, first, second = int(match[4]), int(match[1]), int(match[3])
        day, month = (first, second) if order == "dmy" else (second, first)
    elif match := _NAMED[0].fullmatch(text) or _NAMED[1].fullmatch(text):
        year, day = int(match["year"]), int(match["day"])
        month = next((n for n, name in enumerate(_MONTHS.split(), start=1) if name.startswith(match["month"])), 0)
    else:
        return None
    return datetime(year + 2000 * (year < 100), month, day)


def _serial(text: str) -> datetime | None:
    """Read a spreadsheet's count of days, or a program's of seconds or milliseconds: in our era they never overlap."""
    count = float(text.replace(",", "."))
    if 25_569 <= count < 80_000:
        return datetime(1899, 12, 30) + timedelta(seconds=round(count * 86_400))
    for per_second in (1, 1000):
        if 1e9 <= count / per_second < 4e9:
            return datetime(1970, 1, 1) + timedelta(seconds=count / per_second)
    return None
