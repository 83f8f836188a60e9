"""The tables that store numbers as numbers: workbooks, read as the sheet shows them, and Parquet."""

import io
import json
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from collab_utils.study.tables import grid
from collab_utils.study.tables.grid import BadTable, Grid, check_bytes, check_shape, from_columns
from collab_utils.study.tables.ods_files import read_ods
from collab_utils.study.tables.sheets import Chooser
from collab_utils.study.tables.xlsx_files import read_xlsx, read_xlsx_sheets


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a `BadTable`. `what` is as in "workbook"."""
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles and extensions that it skips
            yield
    except (BadTable, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # damage causes any error, and Rust's panic is no Exception
        raise BadTable(
            f"is not a readable {what} ({str(error).strip()}), or is locked with a password.\n"
            "Save it as .xlsx or .csv, or export it again."
        ) from None


def read_workbook(data: bytes, choose: Chooser) -> Grid:
    """Read the chosen sheet of an .xlsx, .ods or .xls file, whichever its content says that it is."""
    with parsing("workbook"):
        if not data.startswith(b"PK"):
            from collab_utils.study.tables.xls_files import read_xls  # its libraries are slow to import

            return read_xls(data, choose)
        archive = _checked_archive(data)
        return (read_ods if "content.xml" in archive.namelist() else read_xlsx)(data, choose)


def read_every_sheet(data: bytes) -> list[Grid]:
    """Read all the sheets of an .xlsx file."""
    with parsing("workbook"):
        _checked_archive(data)
        return read_xlsx_sheets(data)


def _checked_archive(data: bytes) -> zipfile.ZipFile:
    """Open an archive, if it is safe to unpack."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = archive.infolist()
    check_bytes(sum(member.file_size for member in members), grid.UNPACKED_BYTES, " unpacked")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("it is packed with an unusual method")  # which zipfile would unpack without bound
    return archive


def read_parquet(data: bytes) -> Grid:
    with parsing("Parquet file"):
        table = _parquet_table(data)
        columns = [
            [pa.array([name], pa.large_string()), *_column_text(column).chunks]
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
