"""Parquet."""

import json
from collections.abc import Iterator, Set
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collab_utils.study import limits
from collab_utils.study.formats.grid import NAMES_ROW, Grid, from_columns
from collab_utils.study.limits import Unreadable


def read(data: bytes) -> Grid:
    with _parsing():
        table = _table(data)
        columns = [
            pa.chunked_array([pa.array([name], pa.large_string()), *_text(column).chunks])
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        return Grid(from_columns(columns, range(NAMES_ROW, table.num_rows + 1)))


def without(data: bytes, rows: Set[int]) -> bytes:
    import pyarrow.parquet as pq

    with _parsing():
        file = pq.ParquetFile(pa.BufferReader(data))
        table = file.read()
        table = table.filter(~np.isin(np.arange(1, table.num_rows + 1), list(rows)))
        for position, column in enumerate(table.columns):
            if pa.types.is_dictionary(column.type):  # its list of categories would still name the person
                fresh = column.cast(column.type.value_type).dictionary_encode().cast(column.type)
                table = table.set_column(position, table.field(position), fresh)
        codec = file.metadata.row_group(0).column(0).compression if file.num_row_groups else "SNAPPY"
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="NONE" if codec == "UNCOMPRESSED" else codec)
        return sink.getvalue().to_pybytes()


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise Unreadable(f"is not a readable Parquet file ({str(error).strip()}).\nExport it again.") from None


def _table(data: bytes) -> pa.Table:
    import pyarrow.parquet as pq

    about = pq.read_metadata(pa.BufferReader(data))
    groups = [about.row_group(i) for i in range(about.num_row_groups)]
    values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    limits.check_shape(about.num_rows, about.num_columns, values)
    limits.check_bytes(sum(group.total_byte_size for group in groups), limits.UNPACKED_BYTES, " unpacked")
    # A long text that is stored once may stand in every row, so measure before spelling it out.
    table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=range(about.num_columns)).read(use_threads=False)
    table.validate(full=True)
    size = sum(_spelt_size(chunk) for column in table.columns for chunk in column.chunks)
    limits.check_bytes(size, limits.UNPACKED_BYTES, " unpacked")
    return table


def _spelt_size(values: pa.Array) -> int:
    if isinstance(values, pa.StructArray):
        return sum(map(_spelt_size, values.flatten()))
    if isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _spelt_size(values.values)
    if isinstance(values, pa.DictionaryArray) and not pa.types.is_primitive(values.type.value_type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    return values.nbytes


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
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
