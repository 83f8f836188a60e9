"""OpenDocument spreadsheets: .ods.

The file is one XML document, in which a run of equal cells or rows is stored once, with a count. LibreOffice ends a
sheet with a million blank rows in that way, so only runs that hold something are spelt out, and only within the limits.
"""

import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from lxml import etree

from collab_utils.study.tables import grid
from collab_utils.study.tables.grid import Grid, Row, check_shape
from collab_utils.study.tables.sheets import Chooser, Merge, cell_text, sheet_grid, top_of

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_SHEET = _TABLE + "table"
_SHEET_STYLE = _STYLE + "table-properties"
_ROW = _TABLE + "table-row"
_CELL = _TABLE + "table-cell"
_COVERED_CELL = _TABLE + "covered-table-cell"  # one that a merged cell hides
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")  # ISO 8601, as in PT1H30M00S
_MOST_SPACES = 100  # in one run, which is also stored as a count


@dataclass
class _RowRun:
    """Equal rows, one below the other."""

    sheet: str
    first: int
    count: int = 1
    cells: list[str] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)


def read_ods(data: bytes, choose: Chooser) -> Grid:
    tops = {}
    merges: dict[str, list[Merge]] = {}
    for name, runs in groupby(_row_runs(data), key=lambda run: run.sheet):
        top_runs: list[_RowRun] = []
        merges[name] = []
        for run in runs:
            merges[name] += run.merges
            if len(top_runs) < 2 * grid.HEAD_ROWS:
                top_runs.append(run)
        tops[name] = top_of(_rows(top_runs))

    name = choose(tops)
    rows = _rows(run for run in _row_runs(data) if run.sheet == name)
    return sheet_grid(name, rows, merges[name])


def _rows(runs: Iterable[_RowRun]) -> Iterator[Row]:
    row_count = 0
    for run in runs:
        if run.cells:
            row_count += run.count
            check_shape(row_count, len(run.cells))
            for number in range(run.first, run.first + run.count):
                yield number, run.cells


def _row_runs(data: bytes) -> Iterator[_RowRun]:
    """Yield the rows of the visible sheets. Each sheet starts with a run of no rows, so that an empty one is seen."""
    hidden_styles = set()
    sheet = None  # its name, while a visible one is being read
    depth = 0  # of tables: a drawing on a sheet may hold one of its own
    for event, element in _events(data):
        if element.tag == _SHEET_STYLE and element.get(_TABLE + "display") == "false":
            hidden_styles.add(element.getparent().get(_STYLE + "name"))
        elif element.tag == _SHEET:
            depth += 1 if event == "start" else -1
            if event == "start" and depth == 1:
                sheet = element.get(_TABLE + "name")
                if element.get(_TABLE + "style-name") in hidden_styles:
                    sheet = None
                if sheet is not None:
                    run = _RowRun(sheet, first=1, count=0)
                    yield run
        elif sheet is None or depth != 1:
            continue
        elif element.tag == _ROW and event == "start":
            run = _RowRun(sheet, run.first + run.count, _count(element, "number-rows-repeated"))
            column = 1
        elif element.tag == _ROW:
            yield run
        elif element.tag in (_CELL, _COVERED_CELL) and event == "end":
            repeats = _count(element, "number-columns-repeated")
            if element.tag == _CELL:
                _add_cell(run, element, column, repeats)
            column += repeats


def _events(data: bytes) -> Iterator[tuple[str, etree._Element]]:
    """Yield the start and end of each element that matters, and forget what has been read."""
    tags = (_SHEET_STYLE, _SHEET, _ROW, _CELL, _COVERED_CELL)
    with zipfile.ZipFile(io.BytesIO(data)).open("content.xml") as content:
        for event, element in etree.iterparse(content, ("start", "end"), tag=tags, resolve_entities=False):
            yield event, element
            if event == "end":
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]


def _count(element: etree._Element, attribute: str) -> int:
    return max(1, int(element.get(_TABLE + attribute, 1)))


def _add_cell(run: _RowRun, cell: etree._Element, column: int, repeats: int) -> None:
    text = _text(cell)
    if not text.strip():
        return
    check_shape(0, column - 1 + repeats)
    run.cells += [""] * (column - 1 - len(run.cells)) + [text] * repeats

    width = _count(cell, "number-columns-spanned")
    height = _count(cell, "number-rows-spanned")
    if width > 1 or height > 1:
        right = min(column + width - 1, grid.COLUMNS + 1)  # far enough to be refused, if it is ever filled
        bottom = run.first + max(height, run.count) - 1
        run.merges.append(Merge(column, run.first, right, bottom))


def _text(cell: etree._Element) -> str:
    """Return a cell's text from its stored value. What the sheet shows may be rounded, or in another language."""
    kind = cell.get(_OFFICE + "value-type")
    shown = "\n".join(map(_paragraph_text, cell.iterchildren(_TEXT + "p")))
    if kind == "float" and shown in ("TRUE", "FALSE"):  # as LibreOffice saves those that came from Excel
        return cell_text(shown == "TRUE")
    if kind in ("float", "currency", "percentage"):
        value = float(cell.get(_OFFICE + "value"))
        return cell_text(value, "0%" if kind == "percentage" else _number_format(value, shown))
    if kind == "date":
        return cell_text(datetime.datetime.fromisoformat(cell.get(_OFFICE + "date-value")))
    if kind == "time" and (duration := _DURATION.fullmatch(cell.get(_OFFICE + "time-value", ""))):
        days, hours, minutes, seconds = (float(part or 0) for part in duration.groups()[1:])
        length = datetime.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
        return cell_text(-length if duration[1] else length)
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
        elif child.tag == _TEXT + "tab":
            parts.append("\t")
        elif child.tag == _TEXT + "line-break":
            parts.append("\n")
        elif str(child.tag).startswith(_TEXT):
            parts.append(_paragraph_text(child))
        parts.append(child.tail or "")
    return "".join(parts)
