"""Dates and times, in the ways that people and programs write them."""

import re
from datetime import datetime, timedelta
from functools import lru_cache

import pandas as pd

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
    days = (
        text[~text.str.match("[0-9]{4}")].str.strip().str.replace("[ T,].*", "", regex=True).dropna().unique().tolist()
    )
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
