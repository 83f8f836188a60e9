"""CSV and its relatives.

The standard library parses them: unlike faster parsers, it takes rows of unequal length and guesses no types.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from itertools import islice

from collab_utils.study import limits
from collab_utils.study.formats.encoding import edit_text, read_text
from collab_utils.study.formats.grid import HEAD_ROWS, Grid, Row, from_rows
from collab_utils.study.limits import Unreadable

_SEPARATORS = ",\t;|"
_SAMPLE = 1_000_000  # characters


def read(data: bytes) -> Grid:
    text, notes = read_text(data)
    if text.count("\0", 0, 1000) > 20:
        raise Unreadable("is not text.\nSave it as .csv or .xlsx.")
    separator = _separator(text)
    limits.check_shape(0, 0, cells=text.count(separator))  # one endless row would be built before it is counted
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")  # a quarter of StringIO's memory
    return Grid(from_rows(_rows(lines, separator, _padded(text, separator))), separator, notes=notes)


def without(data: bytes, rows: Set[int]) -> bytes:
    decoded, _ = read_text(data)
    separator = _separator(decoded)

    def edit(text: str) -> str:
        kept: list[str] = []
        pending: list[str] = []  # the lines of the row being parsed: a quoted cell may span several

        def lines() -> Iterator[str]:
            for line in io.StringIO(text, newline=""):
                pending.append(line)
                yield line

        for number, _ in _rows(lines(), separator, _padded(decoded, separator)):
            if number not in rows:
                kept += pending
            pending.clear()
        return "".join(kept)

    return edit_text(data, edit)


def _rows(lines: Iterable[str], separator: str, padded: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.FILE_BYTES))  # the default is less than a long prompt
    number = 0
    try:
        # Strict, or else a quote that never closes would swallow the rows below it without a word.
        for number, row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True), 1):
            yield number, row
    except csv.Error as error:
        raise Unreadable(
            f"has a stray or unclosed quote in row {number + 1} ({error}).\n"
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None


def _padded(text: str, separator: str) -> bool:
    """Say whether spaces come between a separator and an opening quote."""
    return re.search(f'{re.escape(separator)} +"(?!")', text) is not None


def _separator(text: str) -> str:
    """Return the separator that cuts the most rows into the same number of cells, or the one declared for Excel."""
    if declared := re.match(f"sep=([{_SEPARATORS}])", text):
        return declared[1]

    def regularity(separator: str) -> tuple[int, int]:
        rows = csv.reader(io.StringIO(text[:_SAMPLE]), delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in islice(filter(None, rows), 2 * HEAD_ROWS))
        split = [(count, width) for width, count in widths.items() if width > 1 and count >= min(2, widths.total())]
        return max(split, default=(0, 0))

    csv.field_size_limit(max(csv.field_size_limit(), _SAMPLE))
    return max(_SEPARATORS, key=regularity)
