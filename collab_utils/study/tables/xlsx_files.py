"""Excel's workbooks since 2007: .xlsx and .xlsm."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from collab_utils.study.tables import grid
from collab_utils.study.tables.grid import Grid, Row, check_shape, trimmed
from collab_utils.study.tables.sheets import Chooser, Merge, cell_text, sheet_grid, top_of

_MERGE = re.compile(rb'mergeCell [^<>]*?ref="([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)"')


def read_xlsx(data: bytes, choose: Chooser) -> Grid:
    book = _open(data, stored_values=False)
    tops = {sheet.title: top_of(_rows(data, sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    sheet = book[choose(tops)]
    return sheet_grid(sheet.title, _rows(data, sheet), _merges(sheet))


def read_xlsx_sheets(data: bytes) -> list[Grid]:
    """Read every sheet, hidden or not."""
    sheets = _open(data, stored_values=False).worksheets
    return [sheet_grid(each.title, _rows(data, each), _merges(each)) for each in sheets]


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
        texts = trimmed([_text(cell) for cell in row])
        check_shape(0, len(texts))
        yield number, texts


def _text(cell: Any) -> str:
    is_number = isinstance(cell.value, int | float)  # a format is slow to look up, and only a number needs it
    return cell_text(cell.value, cell.number_format if is_number else "")


def _merges(sheet: Any) -> list[Merge]:
    """openpyxl tells of merged cells only if it holds the whole sheet."""
    from openpyxl.utils import range_boundaries

    ranges = set()
    tail = b""
    with sheet._get_source() as source:
        while block := source.read(grid.MB):
            ranges.update(_MERGE.findall(tail + block))
            tail = block[-200:]
    return [Merge(*range_boundaries(cells.decode())) for cells in sorted(ranges)]
