"""OpenDocument spreadsheets: .ods.

The file is one XML document, in which a run of equal cells or rows is stored once, with a count. LibreOffice ends a
sheet with a million blank rows in that way, so only runs that hold something are spelt out, and only within the limits.
"""

import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from lxml import etree
from pydantic import TypeAdapter

from collab_utils.study.tables import grid
from collab_utils.study.tables.grid import Grid, Row, check_shape, from_rows
from collab_utils.study.tables.sheets import Chooser, Merge, cell_text, top_of, with_merges_filled

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_SHEET = _TABLE + "table"
_SHEET_STYLE = _STYLE + "table-properties"
_ROW = _TABLE + "table-row"
_CELL = _TABLE + "table-cell"
_COVERED_CELL = _TABLE + "covered-table-cell"  # one that a merged cell hides
_DURATION = TypeAdapter(datetime.timedelta)  # reads ISO 8601, as in PT1H30M00S
_WIDEST_ROW = 16_384  # that a spreadsheet program saves, blank cells included
_MOST_SPACES = 100  # in one run, which is also stored as a count
_BREAKS = {_TEXT + "tab": "\t", _TEXT + "line-break": "\n"}


class _RowRun(NamedTuple):
    """Equal rows, one below the other."""

    sheet: str
    element: etree._Element


def read_ods(data: bytes, choose: Chooser) -> Grid:
    sheets = groupby(_row_runs(data), key=attrgetter("sheet"))
    name = choose({name: top_of(_rows(runs, {})) for name, runs in sheets})
    merges: dict[int, list[Merge]] = {}
    rows = _rows((run for run in _row_runs(data) if run.sheet == name), merges)
    return Grid(from_rows(with_merges_filled(rows, merges)), sheet=name)


def _row_runs(data: bytes) -> Iterator[_RowRun]:
    """Yield the rows of the visible sheets, and forget each once it is read.

    A sheet's own element comes last, as a row with no cells, so that an empty sheet is seen too.
    A table within a table is part of a drawing.
    """
    hidden_styles = set()
    tags = (_SHEET_STYLE, _SHEET, _ROW, _CELL, _COVERED_CELL)
    cells = 0
    with zipfile.ZipFile(io.BytesIO(data)).open("content.xml") as content:
        for _, element in etree.iterparse(content, tag=tags, resolve_entities=False):
            if element.tag in (_CELL, _COVERED_CELL):  # kept until its row ends
                cells += 1
                if cells > _WIDEST_ROW:
                    check_shape(0, cells)
                continue
            cells = 0
            tables = [each for each in (element, *element.iterancestors()) if each.tag == _SHEET]
            if element.tag == _SHEET_STYLE and element.get(_TABLE + "display") == "false":
                hidden_styles.add(element.getparent().get(_STYLE + "name"))
            elif len(tables) == 1 and tables[0].get(_TABLE + "style-name") not in hidden_styles:
                yield _RowRun(tables[0].get(_TABLE + "name", ""), element)
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]


def _rows(runs: Iterable[_RowRun], merges: dict[int, list[Merge]]) -> Iterator[Row]:
    """Yield the rows that hold something. Before each, put the merged cells that start in it in `merges`."""
    top, filled_rows = 1, 0
    for _, row in runs:
        row_repeats = _count(row, "number-rows-repeated")
        cells: list[str] = []
        left = 1
        for cell in row.iterchildren(_CELL, _COVERED_CELL):
            repeats = _count(cell, "number-columns-repeated")
            if cell.tag == _CELL and (text := _text(cell)).strip():
                check_shape(0, left - 1 + repeats)
                cells += [""] * (left - 1 - len(cells)) + [text] * repeats
                width, height = _count(cell, "number-columns-spanned"), _count(cell, "number-rows-spanned")
                if width > 1 or height > 1:
                    right = min(left + width - 1, grid.COLUMNS + 1)  # far enough to be refused, if it is ever filled
                    merges.setdefault(top, []).append(Merge(left, top, right, top + max(height, row_repeats) - 1))
            left += repeats
        if cells:
            filled_rows += row_repeats
            check_shape(filled_rows, len(cells))
            for number in range(top, top + row_repeats):
                yield number, cells
        top += row_repeats


def _count(element: etree._Element, attribute: str) -> int:
    return max(1, int(element.get(_TABLE + attribute, 1)))


def _text(cell: etree._Element) -> str:
    """Return a cell's text from its stored value. What the sheet shows may be rounded, or in another language."""
    kind = cell.get(_OFFICE + "value-type")
    shown = "\n".join(map(_paragraph_text, cell.iterchildren(_TEXT + "p")))
    if kind == "float" and shown in ("TRUE", "FALSE"):  # as LibreOffice saves those that came from Excel
        return shown.title()
    if kind in ("float", "currency", "percentage"):
        value = float(cell.get(_OFFICE + "value"))
        return cell_text(value, "0%" if kind == "percentage" else _number_format(value, shown))
    if kind == "date":
        return cell_text(datetime.datetime.fromisoformat(cell.get(_OFFICE + "date-value")))
    if kind == "time":
        with suppress(ValueError):
            return cell_text(_DURATION.validate_python(cell.get(_OFFICE + "time-value")))
    if kind == "boolean":
        return cell_text(cell.get(_OFFICE + "boolean-value") in ("true", "1"))
    formula = cell.get(_TABLE + "formula")
    if formula and kind is None and cell.find(_TEXT + "p") is None:  # never calculated, so it must not pass for a blank
        return "=" + formula.partition("=")[2]
    return cell.get(_OFFICE + "string-value") or shown


def _number_format(value: float, shown: str) -> str:
    """Tell a plain number's format from how it is shown: 7 as 007, or 0.83 as 83%."""
    if re.fullmatch("0[0-9]+", shown):
        return "0" * len(shown)
    if percent := re.fullmatch(r"(-?[0-9]+(?:[.,][0-9]+)?)\s?%", shown):
        number = float(percent[1].replace(",", "."))
        if abs(number - 100 * value) < abs(number - value):  # and not 83 with a sign typed after it
            return "0%"
    return ""


def _paragraph_text(element: etree._Element) -> str:
    parts = [element.text or ""]
    for child in element:
        if child.tag == _TEXT + "s":
            parts.append(" " * min(int(child.get(_TEXT + "c", 1)), _MOST_SPACES))
        elif str(child.tag).startswith(_TEXT):
            parts.append(_BREAKS.get(child.tag) or _paragraph_text(child))
        parts.append(child.tail or "")
    return "".join(parts)
