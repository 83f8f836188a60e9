"""Time zones: which can be turned into UTC, and which times cannot be put in order without a guess."""

import re
import zoneinfo
from datetime import datetime, timedelta
from functools import cache

import pandas as pd

UTC = "utc"

# The abbreviations that have one meaning in common use, by their hours ahead of UTC. IST (India, Ireland, Israel),
# CST and CDT (Chicago, China, Cuba), BST (Britain, Bangladesh), AST, GST and the like are left out on purpose.
_ABBREVIATIONS = {
    -10: "hst",
    -9: "akst",
    -8: "pst akdt",
    -7: "mst pdt",
    -6: "mdt",
    -5: "est",
    -4: "edt",
    -3: "brt",
    0: "utc ut gmt z wet",
    1: "cet mez west wat",
    2: "cest mesz eet sast cat",
    3: "eest msk eat",
    5: "pkt",
    7: "ict wib",
    8: "awst hkt sgt pht",
    9: "jst kst",
    9.5: "acst",
    10: "aest",
    10.5: "acdt",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
_OFFSETS = {name: timedelta(hours=hours) for hours, names in _ABBREVIATIONS.items() for name in names.split()}
_WIDEST_GAP = pd.Timedelta(hours=26)  # between two clocks on Earth: UTC-12 and UTC+14

_NAME = r"[a-z]+/[a-z0-9_/+-]+|[a-z. ]+ time|[a-z]{1,5}"  # Europe/Oslo, Pacific Time or PST
_OFFSET = r"(?P<sign>[+-]) ?(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?"
# What may follow a time of day, in lower case: a name, an offset, both or neither. A last name only repeats the offset.
ZONE = rf"(?P<zone>[(\[]?(?P<name>{_NAME})? ?(?:{_OFFSET}(?: ?[(\[]?(?:{_NAME}))?)?[)\]]?)"


def to_utc(local: datetime, parts: re.Match[str]) -> tuple[datetime | None, str]:
    """Return a time in UTC, and `UTC`, given a match of `ZONE`. If the zone is unknown, return both as they are."""
    name = parts["name"] or ""
    if parts["sign"]:
        offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
        if parts["sign"] == "-":
            offset = -offset
        if _OFFSETS.get(name) and _OFFSETS[name] != offset:  # EST+5 may mean five hours behind UTC, or ahead of EST
            return local, parts["zone"]
        return local - offset, UTC
    if name in _OFFSETS:
        return local - _OFFSETS[name], UTC
    if "/" in name and name in _places():
        place = zoneinfo.ZoneInfo(_places()[name])
        ahead = place.utcoffset(local)
        if ahead is None or ahead != place.utcoffset(local.replace(fold=1)):  # the hour in which the clocks change
            return None, name
        return local - ahead, UTC
    return local, name


@cache
def _places() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}


def cannot_be_ordered(times: pd.Series, zones: pd.Series) -> pd.Series:
    """Mark the times whose zone is unknown, and which lie so near a time in another zone that either may be first.

    Times with no zone are taken to share one, as are those with the same unknown name.
    """
    if zones[times.notna()].nunique() < 2:
        return pd.Series(False, index=times.index)
    in_order = times.dropna().sort_values()
    zones = zones[in_order.index]

    previous_in_other_zone = in_order.shift(1).where(zones != zones.shift(1)).ffill()
    next_in_other_zone = in_order.shift(-1).where(zones != zones.shift(-1)).bfill()
    is_near = (in_order - previous_in_other_zone <= _WIDEST_GAP) | (next_in_other_zone - in_order <= _WIDEST_GAP)
    return (is_near & (zones != UTC)).reindex(times.index, fill_value=False)
