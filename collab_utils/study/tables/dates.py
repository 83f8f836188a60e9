"""Dates and times, in the ways that people and programs write them."""

import re
from datetime import datetime, timedelta
from functools import lru_cache

import pandas as pd

from collab_utils.study.tables.zones import UTC, ZONE, cannot_be_ordered, to_utc

_ISO = (
    r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?:Z|[+-][0-9]{2}:[0-9]{2})?)?"
)
_ISO_OFFSET = r"(?:Z|[+-][0-9]{2}:[0-9]{2})$"
_TIME = re.compile(
    r"(?:,? at |,? |t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    rf" ?(?:(?P<half>[ap])\.?m\b\.?)? ?{ZONE}$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_DAYS = [
    re.compile(r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)[.日]?"),
    re.compile(r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"),
    re.compile(rf"{_DAY}[ -](?P<month>[a-z]{{3,9}})\.?,?[ -](?P<year>\d{{4}}|\d\d)"),
    re.compile(rf"(?P<month>[a-z]{{3,9}})\.? {_DAY},? (?P<year>\d{{4}})"),
]
_YEAR_LAST = {
    "dmy": re.compile(r"(?P<day>\d\d?)([-/.]) ?(?P<month>\d\d?)\2 ?(?P<year>\d{4}|\d\d)"),
    "mdy": re.compile(r"(?P<month>\d\d?)([-/.]) ?(?P<day>\d\d?)\2 ?(?P<year>\d{4}|\d\d)"),
}
_MONTHS = "january february march april may june july august september october november december"


def read_dates(text: pd.Series, order: str) -> pd.Series:
    """Return a column as times, NaT where a cell is no date. `order`, dmy or mdy, is for dates such as 01/02/2026.

    A time in a known zone becomes UTC. Any other stays as written, unless that could put it on the wrong side of a time
    in another zone: then it is NaT too. So the times that are returned are in their true order.
    """
    codes, distinct = text.str.strip().factorize(use_na_sentinel=False)
    typed = pd.Series(distinct, dtype="str")

    is_iso = typed.str.fullmatch(_ISO)  # pandas reads these many times faster
    times = pd.to_datetime(typed.where(is_iso), format="ISO8601", errors="coerce", utc=True)
    times = times.dt.tz_localize(None).dt.as_unit("us")
    zones = pd.Series("", index=typed.index, dtype="str").mask(typed.str.contains(_ISO_OFFSET), UTC)

    is_other = typed.notna() & ~is_iso
    moments = [_moment(cell, order) for cell in typed[is_other].tolist()]
    times[is_other] = pd.array([time for time, _ in moments], dtype="datetime64[us]")
    zones[is_other] = pd.array([zone for _, zone in moments], dtype="str")

    times = times.mask(cannot_be_ordered(times, zones))
    return pd.Series(times.to_numpy()[codes], index=text.index, name=text.name)


def possible_orders(text: pd.Series) -> list[str]:
    """Return both orders if nothing in the column tells them apart and the choice matters, or else the one to use."""
    days = text[~text.str.match("[0-9]{4}")].str.strip().str.replace("[ T,].*", "", regex=True).dropna().unique()
    day_first = month_first = 0
    matters = False
    for match in filter(None, map(_YEAR_LAST["dmy"].fullmatch, days)):
        first, mark, second, _ = match.groups()
        day_first += int(first) > 12
        month_first += int(second) > 12
        matters |= int(first) != int(second) and mark != "."  # those who write dates with dots put the day first
    if month_first > day_first:
        return ["mdy"]
    return ["dmy", "mdy"] if matters and not day_first else ["dmy"]


def _moment(cell: str, order: str) -> tuple[datetime | None, str]:
    """Return a cell's time, if it has one, and the zone that the time is in: UTC, an unknown one's name, or ""."""
    if len(cell) > 100:
        return None, ""
    cell = " ".join(cell.lower().replace("−", "-").split())
    try:
        time = _TIME.search(cell)
        day = _day(cell[: time.start()] if time else cell, order)
        if day is None:
            return _serial(cell)
        if time is None:
            return day, ""
        hour = int(time["hour"])
        if time["half"] and hour <= 12:
            hour = hour % 12 + 12 * (time["half"] == "p")
        local = day.replace(hour=hour, minute=int(time["minute"]), second=int(time["second"] or 0))
        return to_utc(local, time)
    except (ValueError, OverflowError):  # the 31st of April, 25 o'clock, no month's name, or no number at all
        return None, ""


@lru_cache(maxsize=4096)
def _day(text: str, order: str) -> datetime | None:
    text = _WEEKDAY.sub("", text)
    for pattern in (*_DAYS, _YEAR_LAST[order]):
        if match := pattern.fullmatch(text):
            year, month = int(match["year"]), match["month"]
            number = next((n for n, name in enumerate(_MONTHS.split(), start=1) if name.startswith(month)), month)
            return datetime(year + 2000 * (year < 100), int(number), int(match["day"]))
    return None


def _serial(text: str) -> tuple[datetime | None, str]:
    """Read a spreadsheet's count of days, or a program's of seconds or milliseconds: in our era they never overlap."""
    count = float(text.replace(",", "."))
    if 25_569 <= count < 80_000:
        return datetime(1899, 12, 30) + timedelta(seconds=round(count * 86_400)), ""
    for per_second in (1, 1000):
        if 1e9 <= count / per_second < 4e9:
            return datetime(1970, 1, 1) + timedelta(seconds=count / per_second), UTC
    return None, ""
