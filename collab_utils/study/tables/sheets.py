"""What the three formats of workbook share, so that a sheet reads the same in whichever it is saved."""

import datetime
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from collab_utils.study.tables import grid
from collab_utils.study.tables.grid import Grid, Row, from_rows
from collab_utils.words import as_clock

Chooser = Callable[[dict[str, Grid]], str]  # from the top of each sheet to the name of the one to read
_LITERALS = re.compile(r'"[^"]*"|\\.')  # in a number format


class Merge(NamedTuple):
    """The first and last column and row of a merged cell, counted from 1."""

    left: int
    top: int
    right: int
    bottom: int


def top_of(rows: Iterable[Row]) -> Grid:
    """Return enough of a sheet to tell whether it is the one to read."""
    return Grid(from_rows(islice(rows, 2 * grid.HEAD_ROWS)))


def sheet_grid(name: str, rows: Iterable[Row], merges: Iterable[Merge]) -> Grid:
    merges_by_top = defaultdict(list)
    for merge in merges:
        merges_by_top[merge.top].append(merge)
    return Grid(from_rows(with_merges_filled(rows, merges_by_top)), sheet=name)


def with_merges_filled(rows: Iterable[Row], merges_by_top: dict[int, list[Merge]]) -> Iterator[Row]:
    """Give a merged cell's value to all its cells. A title across a row, or a row of nothing else, gains nothing."""
    open_merges: dict[Merge, str] = {}  # those that reach the current row, and their values
    for number, cells in rows:
        open_merges = {merge: value for merge, value in open_merges.items() if merge.bottom >= number}
        starting = merges_by_top.get(number, [])
        for merge in starting:
            if merge.left <= len(cells) and (value := cells[merge.left - 1]):
                open_merges[merge] = value

        filled_count = sum(map(bool, cells))
        is_title = filled_count == 1 and any(merge.right > merge.left for merge in starting)
        if filled_count and not is_title:
            cells = list(cells)
            for (left, _, right, _), value in open_merges.items():
                cells += [""] * (right - len(cells))
                cells[left - 1 : right] = [value] * (right - left + 1)
        yield number, cells


def cell_text(value: Any, number_format: str = "") -> str:
    """Return a stored value as text. Its format gives a percent sign or leading zeros, and never rounds it."""
    if value is None:
        return ""
    if isinstance(value, datetime.timedelta):
        return as_clock(value)
    if type(value) not in (int, float):
        return str(value)
    if "%" in number_format and "%" in _LITERALS.sub("", number_format):
        return f"{100 * value:.15g}%"
    if value % 1:
        return repr(value)
    digits = len(number_format) if set(number_format) == {"0"} else 0  # the format 000 shows 7 as the id 007
    return str(int(value)).zfill(digits)
