"""The tables that store numbers as numbers: workbooks, read as the sheet shows them, and Parquet."""

import datetime
import io
import json
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from collab_utils._errors import InputError
from collab_utils.study.tables import grid
from collab_utils.study.tables.grid import (
    BadTable,
    Grid,
    Row,
    check_bytes,
    check_shape,
    from_columns,
    from_rows,
    trimmed,
)

Chooser = Callable[[dict[str, Grid]], str]  # from the top of each sheet to the name of the one to read
_LITERALS = re.compile(r'"[^"]*"|\\.')  # in a number format
_MERGE = re.compile(rb'mergeCell [^<>]*?ref="([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)"')
Merge = tuple[int, int, int, int]  # its first column and row, and its last, counted from 1


@contextmanager
def parsing(kind: Literal["workbook", "parquet"]) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles and extensions that it skips
            yield
    except (BadTable, InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # damage causes any error, and Rust's panic is no Exception
        if kind == "parquet":
            raise BadTable(f"is not a readable Parquet file ({str(error).strip()}).\nExport it again.") from None
        problem = f"is not a readable workbook ({error}), or is locked with a password"
        raise BadTable(f"{problem}.\nSave it as .xlsx or .csv.") from None


def read_workbook(data: bytes, choose: Chooser) -> Grid:
    with parsing("workbook"):
        _check_size(data)
        book = _open(data, stored_values=False)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        name = choose({s.title: Grid(from_rows(islice(_sheet_rows(data, s), 2 * grid.HEAD_ROWS))) for s in sheets})
        return Grid(from_rows(_filled(_sheet_rows(data, book[name]), _merges(book[name]))), sheet=name)


def read_other_workbook(data: bytes, choose: Chooser) -> Grid:
    """Read .xls and .ods. Their number formats are not known, so 85% is 0.85."""
    import python_calamine as calamine

    def rows(name: str) -> Iterator[Row]:
        sheet = book.get_sheet_by_name(name)
        check_shape(sheet.total_height, sheet.total_width)
        cells = enumerate(sheet.to_python(skip_empty_area=False), start=1)
        merges = [(a[1] + 1, a[0] + 1, b[1] + 1, b[0] + 1) for a, b in sheet.merged_cell_ranges or []]
        return _filled(((number, [_value_text(value) for value in row]) for number, row in cells), merges)

    with parsing("workbook"):
        if zipfile.is_zipfile(io.BytesIO(data)):
            _check_size(data)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        name = choose({name: Grid(from_rows(islice(rows(name), 2 * grid.HEAD_ROWS))) for name in names})
        return Grid(from_rows(rows(name)), sheet=name)


def _merges(sheet: Any) -> list[Merge]:
    """openpyxl tells of merged cells only if it holds the whole sheet."""
    from openpyxl.utils import range_boundaries

    found, tail = set(), b""
    with sheet._get_source() as source:
        while block := source.read(grid.MB):
            found.update(_MERGE.findall(tail + block))
            tail = block[-200:]
    return [range_boundaries(cells.decode()) for cells in sorted(found)]


def _filled(rows: Iterable[Row], merges: list[Merge]) -> Iterator[Row]:
    """Give a merged cell's value to all its cells. A title across a row, or a row of nothing else, gains nothing."""
    starting = defaultdict(list)
    for merge in merges:
        starting[merge[1]].append(merge)
    running: list[tuple[Merge, str]] = []
    for number, cells in rows:
        running = [each for each in running if each[0][3] >= number]
        running += [(merge, "".join(cells[merge[0] - 1 : merge[0]])) for merge in starting.get(number, ())]
        if running and sum(map(bool, cells)) > any(merge[1] == number and merge[2] > merge[0] for merge, _ in running):
            cells = list(cells)
            for (left, _, right, _), value in running:
                if value:
                    cells += [""] * (right - len(cells))
                    cells[left - 1 : right] = [value] * (right - left + 1)
        yield number, cells


def _check_size(data: bytes) -> None:
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    check_bytes(sum(member.file_size for member in members), grid.UNPACKED_BYTES, " unpacked")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("it is packed with an unusual method")  # which zipfile would unpack without bound


def _open(data: bytes, stored_values: bool) -> Any:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=stored_values, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs declare a size that leaves rows out
    return book


def _sheet_rows(data: bytes, sheet: Any) -> Iterator[Row]:
    """Yield a sheet's rows. openpyxl gives formulas or their results, so the first formula starts a second reading."""
    results = None
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if results is None and any(cell.data_type == "f" for cell in row):
            results = islice(_open(data, stored_values=True)[sheet.title].iter_rows(), number - 1, None)
        if results is not None:
            # A formula that was never calculated stays a formula, and is refused where a blank would pass.
            pairs = zip(row, next(results), strict=True)
            row = [cell if result.value is None and result.data_type == "n" else result for cell, result in pairs]
        texts = trimmed([_value_text(cell.value, cell) for cell in row])
        check_shape(0, len(texts))
        yield number, texts


def _value_text(value: Any, cell: Any = None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    style = cell.number_format if cell else ""
    if "%" in style and "%" in _LITERALS.sub("", style):
        return f"{100 * value:.15g}%"
    if isinstance(value, float) and not value.is_integer():
        return repr(value)
    return str(int(value)).zfill(len(style) if set(style) == {"0"} else 0)  # the format 000 shows 7 as the id 007


def read_parquet(data: bytes) -> Grid:
    with parsing("parquet"):
        table = _parquet_table(data)
        columns = [
            pa.chunked_array([pa.array([name], pa.large_string()), *_column_text(column).chunks])
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        return Grid(from_columns(columns, range(grid.NAMES_ROW, table.num_rows + 1)))


def _parquet_table(data: bytes) -> pa.Table:
    import pyarrow.parquet as pq

    about = pq.read_metadata(pa.BufferReader(data))
    groups = [about.row_group(i) for i in range(about.num_row_groups)]
    values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    check_shape(about.num_rows, about.num_columns, values)
    check_bytes(sum(group.total_byte_size for group in groups), grid.UNPACKED_BYTES, " unpacked")
    # A long text that is stored once may stand in every row, so measure before spelling it out.
    table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=range(about.num_columns)).read(use_threads=False)
    table.validate(full=True)
    size = sum(_spelt_size(chunk) for column in table.columns for chunk in column.chunks)
    check_bytes(size, grid.UNPACKED_BYTES, " unpacked")
    return table


def _spelt_size(values: pa.Array) -> int:
    if isinstance(values, pa.StructArray):
        return sum(map(_spelt_size, values.flatten()))
    if isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _spelt_size(values.values)
    if isinstance(values, pa.DictionaryArray) and not pa.types.is_primitive(values.type.value_type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    return values.nbytes


def _column_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        texts = [
            None if cell is None else json.dumps(cell, ensure_ascii=False, default=str) for cell in column.to_pylist()
        ]
        return pa.chunked_array([texts], pa.large_string())
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        if pc.all(pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**53))).as_py():
            column = column.cast(pa.int64())  # long ids that a blank turned into floats would get an exponent
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit))  # to UTC, which needs no database of zones
    return column.cast(pa.large_string())
