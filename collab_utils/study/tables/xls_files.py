"""Excel's workbooks before 2007: .xls."""

import io
from collections.abc import Iterator
from typing import Any

import olefile
import xlrd
from openpyxl.styles.numbers import is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from collab_utils.study.tables.grid import Grid, Row, check_shape
from collab_utils.study.tables.sheets import Chooser, Merge, cell_text, sheet_grid, top_of


def read_xls(data: bytes, choose: Chooser) -> Grid:
    book = xlrd.open_workbook(
        file_contents=_workbook_stream(data),
        formatting_info=True,
        ragged_rows=True,
        on_demand=True,
        logfile=io.StringIO(),  # or its warnings are printed
    )
    tops = {}
    for name in book.sheet_names():
        sheet = book.sheet_by_name(name)
        if sheet.visibility == 0:
            tops[name] = top_of(_rows(sheet))
        book.unload_sheet(name)

    sheet = book.sheet_by_name(choose(tops))
    merges = [Merge(left + 1, top + 1, right, bottom) for top, bottom, left, right in sheet.merged_cells]
    return sheet_grid(sheet.name, _rows(sheet), merges)


def _workbook_stream(data: bytes) -> bytes:
    """Take the workbook out of its container. xlrd can too, but may follow a damaged one round in circles."""
    with olefile.OleFileIO(io.BytesIO(data)) as container:
        name = "Workbook" if container.exists("Workbook") else "Book"  # as Excel 95 calls it
        return container.openstream(name).read()


def _rows(sheet: Any) -> Iterator[Row]:
    check_shape(0, sheet.ncols)
    for number, row in enumerate(sheet.get_rows(), start=1):
        yield number, [_text(cell, sheet.book) for cell in row]


def _text(cell: Any, book: Any) -> str:
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return cell_text(bool(cell.value))
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code[cell.value]
    if cell.ctype not in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return cell.value

    style = book.format_map.get(book.xf_list[cell.xf_index].format_key)
    number_format = getattr(style, "format_str", None) or ""
    is_duration = is_timedelta_format(number_format)
    if cell.ctype == xlrd.XL_CELL_NUMBER and not is_duration:
        return cell_text(cell.value, number_format)
    try:
        return cell_text(from_excel(cell.value, MAC_EPOCH if book.datemode else WINDOWS_EPOCH, is_duration))
    except (OverflowError, ValueError):  # a number too large for a date
        return "#VALUE!"
