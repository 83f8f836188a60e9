"""Excel workbooks, read as the sheet shows them."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from itertools import islice
from typing import Any

from collab_utils._errors import InputError
from collab_utils.study import limits
from collab_utils.study.formats.grid import HEAD_ROWS, Grid, Row, from_rows
from collab_utils.study.limits import Unreadable

Chooser = Callable[[dict[str, Grid]], str]  # from the top of each sheet to the name of the one to read

_LITERALS = re.compile(r'"[^"]*"|\\.')  # in a number format


def read(data: bytes, choose: Chooser) -> Grid:
    with _parsing():
        _check_size(data)
        book = _open(data, stored_values=False)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        name = choose({s.title: Grid(from_rows(islice(_rows(data, s), 2 * HEAD_ROWS))) for s in sheets})
        return Grid(from_rows(_rows(data, book[name])), sheet=name)


def without(data: bytes, rows: Set[int], sheet: str | None) -> bytes:
    from collab_utils.study.formats.workbook_edit import clear_rows

    with _parsing():
        return clear_rows(data, rows, sheet)


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles and extensions that it skips
            yield
    except (Unreadable, InputError):
        raise
    except Exception as error:  # a damaged workbook fails with whatever error the damage happens to cause
        raise Unreadable(f"is not a readable workbook ({error}).\nOpen it, and save it as .xlsx or .csv.") from None


def _check_size(data: bytes) -> None:
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    limits.check_bytes(sum(member.file_size for member in members), limits.UNPACKED_BYTES, " unpacked")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("it is packed with an unusual method")  # which zipfile would unpack without bound


def _open(data: bytes, stored_values: bool) -> Any:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=stored_values, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs declare a size that leaves rows out
    return book


def _rows(data: bytes, sheet: Any) -> Iterator[Row]:
    """Yield a sheet's rows. openpyxl gives formulas or their results, so the first formula starts a second reading."""
    results = None
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if results is None and any(cell.data_type == "f" for cell in row):
            results = islice(_open(data, stored_values=True)[sheet.title].iter_rows(), number - 1, None)
        if results is not None:
            # A formula that was never calculated stays a formula, and is refused where a blank would pass.
            pairs = zip(row, next(results), strict=True)
            row = [cell if result.value is None and result.data_type == "n" else result for cell, result in pairs]
        texts = [_text(cell) for cell in row]
        while texts and not texts[-1]:
            texts.pop()
        limits.check_shape(0, len(texts))
        yield number, texts


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    style = cell.number_format
    if "%" in style and "%" in _LITERALS.sub("", style):
        return f"{100 * value:.15g}%"
    if isinstance(value, float) and not value.is_integer():
        return repr(value)
    return str(int(value)).zfill(len(style) if set(style) == {"0"} else 0)  # the format 000 shows 7 as the id 007
