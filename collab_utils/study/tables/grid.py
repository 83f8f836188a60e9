"""A file's cells as text, before anything is known of what they mean.

The bounds are set well above real studies, so that a bad file costs seconds and not the machine.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MB = 1_000_000
FILE_BYTES = 500 * MB
JSON_BYTES = 250 * MB  # parsed whole, into objects of several times its size
UNPACKED_BYTES = 1_000 * MB
ROWS = 5_000_000
COLUMNS = 5_000
CELLS = 50_000_000
Row = tuple[int, Sequence[str]]  # its number, and its cells
NAMES_ROW = 0  # where a format that has names and no header row puts them, so that its records count from 1
HEAD_ROWS = 50  # how far down a header may be
_NARROW = CELLS // ROWS  # so many columns are within every limit
BATCH = 300  # rows held as Python objects at a time


class BadTable(Exception):
    """A file is corrupt or over a limit. The message follows the file's name, and says what to do."""


def check_bytes(size: int, limit: int, state: str = "") -> None:
    if size > limit:
        raise BadTable(
            f"takes {size / MB:,.0f} MB{state}, over the limit of {limit / MB:,.0f} MB.\n"
            "Remove what the study does not need."
        )


def check_shape(rows: int, columns: int, cells: int = 0) -> None:
    counts = [("rows", rows, ROWS), ("columns", columns, COLUMNS), ("cells", max(cells, rows * columns), CELLS)]
    for what, count, limit in counts:
        if count > limit:
            raise BadTable(f"is over the limit of {limit:,} {what}.\nRemove what the study does not need.")


@dataclass(frozen=True)
class Grid:
    """`cells` is indexed by row number and by position. A blank is NaN, and wholly blank rows are left out."""

    cells: pd.DataFrame
    separator: str | None = None  # None for the formats that store numbers as numbers
    sheet: str | None = None
    is_encoding_guessed: bool = False
    has_more_lines: bool = False  # than rows, as a text file has when a cell in quotes runs over several

    def head(self) -> dict[int, list[str]]:
        """Return the rows that may be the header, with single spaces between words and "" for a blank."""
        top = self.cells.head(1 if NAMES_ROW in self.cells.index[:1] else HEAD_ROWS)
        rows = top.to_numpy(dtype=object, na_value="")
        return {n: [" ".join(cell.split()) for cell in row] for n, row in zip(top.index, rows, strict=True)}


def trimmed(cells: Sequence[str]) -> Sequence[str]:
    end = len(cells)
    while end > 1 and not cells[end - 1].strip():
        end = end - 1 if end < 64 or any(cells[end - 64 : end]) else end - 63
    return cells[:end]


def from_rows(rows: Iterable[Row], *, may_swell: bool = True) -> pd.DataFrame:
    """Pack rows of any lengths into columns, minding the limits before memory is spent.

    Rows `may_swell` beyond their file where it stores a text once for many cells.
    """
    rows = iter(rows)
    numbers = array("q")  # in a list, the garbage collector would walk them over and over
    columns: list[list[pa.Array]] = []
    size = 0
    while batch := dict(islice(rows, BATCH)):
        cells = list(batch.values())
        # A spreadsheet may write thousands of empty columns at the right.
        if max(map(len, cells)) > max(_NARROW, len(columns)):
            cells = list(map(trimmed, cells))
        width = max(len(columns), *map(len, cells))
        check_shape(len(numbers) + len(batch), width)
        columns += [[pa.nulls(len(numbers), pa.large_string())] for _ in range(width - len(columns))]
        for chunks, texts in zip_longest(columns, zip_longest(*cells, fillvalue=""), fillvalue=[""] * len(batch)):
            size += sum(map(len, texts)) if may_swell else 0
            check_bytes(size, UNPACKED_BYTES, " or more as text")
            try:
                chunks.append(pa.array(texts, pa.large_string()))
            except UnicodeError:
                raise BadTable("holds half of a Unicode character.\nExport it again as UTF-8.") from None
        numbers.extend(batch)
    return from_columns(columns, numbers)


def from_columns(columns: list[list[pa.Array]], numbers: Sequence[int]) -> pd.DataFrame:
    """Join each column's chunks of text. `numbers` are those of the rows."""
    cells = {}
    for position, column in enumerate(map(pa.concat_arrays, columns)):
        blank = pc.or_(pc.utf8_is_space(column), pc.equal(pc.binary_length(column), 0))
        cells[position] = pd.array(pc.if_else(blank, None, column) if blank.true_count else column, dtype="str")
    return pd.DataFrame(cells, index=np.asarray(numbers, dtype="int64")).dropna(how="all")
