"""Numbers and lists as a sentence has them."""

import math
from collections.abc import Iterable


def count(n: float, one: str, many: str = "") -> str:
    """Return "1 person" or "1,200 people"."""
    return f"{n:,.10g} {one if n == 1 else many or f'{one}s'}"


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
