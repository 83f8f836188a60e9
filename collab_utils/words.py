"""Numbers and lists as a sentence has them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any


def count(n: float, one: str, many: str = "") -> str:
    """Return "1 person" or "1,200 people"."""
    return f"{n:,.10g} {one if n == 1 else many or f'{one}s'}"


def from_header(header: str) -> str:
    """Return "is correct" for is_correct, is.correct or isCorrect. A header that is words already stays as it is."""
    if not re.fullmatch(r"[^\W\d_][\w.]*", header):
        return header
    if header[0].islower():
        header = re.sub(r"(?<=[a-z]{2})[A-Z](?=[a-z])", lambda letter: f" {letter[0].lower()}", header)
    return " ".join(re.split(r"_+|\.(?=[^\W\d])", header)).strip()


def joined(items: Iterable[object]) -> str:
    """Return "a, b and c"."""
    *first, last = [str(item) for item in items] or [""]
    return " and ".join(filter(None, [", ".join(first), last]))


def number(value: float, scale: float) -> str:
    """Write a number down to the second figure of `scale`, so that ratings of 1 to 5 and of 0 to 100 both read well."""
    return f"{value:z,.{max(0, 1 - math.floor(math.log10(scale))) if 0 < scale < math.inf else 0}f}"


def share(part: float) -> str:
    """Write a share or a chance as a whole percentage, which rounding never turns into none or all."""
    return "<1%" if part < 0.005 else ">99%" if part > 0.995 else f"{part:.0%}"


def abridged(items: Sequence[Any], most: int = 5, write: Callable[[Any], str] = str) -> str:
    """Return "a, b, c and 12 more"."""
    return ", ".join(map(write, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def as_clock(length: timedelta) -> str:
    """Return a length of time as a spreadsheet shows it, such as 25:30:00."""
    minutes, seconds = divmod(round(abs(length.total_seconds())), 60)
    return f"{'-' if length.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def as_title(name: str) -> str:
    """Return a column's name as a heading, such as "Questions AI reasoning"."""
    text = from_header(name)
    return re.sub(r"(?i)\b(ai|id|rmse|sd|se)\b", lambda word: word[0].upper(), text[:1].upper() + text[1:])
