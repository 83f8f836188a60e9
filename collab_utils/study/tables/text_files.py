"""The tables that are text: CSV and its relatives, JSON and JSON Lines."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from collab_utils._text import STRAY_BYTE, decode, encoding_of
from collab_utils.study.tables import grid
from collab_utils.study.tables.grid import BadTable, Grid, Row, check_bytes, check_shape, from_rows

_SEPARATORS = ",\t;|"
_SAMPLE = 1_000_000  # characters
# Numbers stay as they were typed, since one may be an id. NaN is how Python writes a blank.
JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda word: "" if word == "NaN" else word)
LINES = object()  # stands for the document, where there is one on each line
_SHAPE = 'Write a list of records, as in [{"human_id": "p1", "agent_id": "a", "score": 80}].'


csv.field_size_limit(max(csv.field_size_limit(), grid.FILE_BYTES))  # the default is less than a long prompt


def _read_text(data: bytes) -> tuple[str, bool]:
    """Return the text, and whether its letters beyond A to Z are a guess."""
    text = decode(data, encoding := encoding_of(data))
    return text, (encoding == "cp1252" and not text.isascii()) or bool(STRAY_BYTE.search(text))


def read_delimited(data: bytes) -> Grid:
    """The standard library parses it: unlike faster parsers, it takes rows of unequal length and guesses no types."""
    text, is_guessed = _read_text(data)
    if text.count("\0", 0, 1000) > 20:
        raise BadTable("is not text.\nSave it as .csv or .xlsx.")
    separator = separator_of(text)
    if text.count(separator) > grid.CELLS:  # one endless row would be built before it is counted
        text = re.sub("(?m)(?<!{0}){0}{{2,}}+$".format(re.escape(separator)), "", text)
        check_shape(0, 0, cells=text.count(separator))
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")  # a quarter of StringIO's memory
    cells = from_rows(delimited_rows(lines, separator, text), may_swell=False)
    return Grid(cells, separator, is_encoding_guessed=is_guessed, has_more_lines=text.count("\n", 0, -1) >= len(cells))


def delimited_rows(lines: Iterable[str], separator: str, text: str) -> Iterator[Row]:
    """Yield the rows in `lines`. The whole `text` shows whether spaces come between a separator and a quote."""
    is_padded = '"' in text and bool(re.search(f'{re.escape(separator)} +"(?!")', text))
    # Strict, or else a quote that never closes would swallow the rows below it without a word.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_padded, strict=True)
    number = 0
    try:
        for number, cells in enumerate(reader, start=1):
            yield number, cells
    except csv.Error as error:
        raise BadTable(
            f"has a stray or unclosed quote in row {number + 1} ({error}).\n"
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None


def separator_of(text: str) -> str:
    """Return the separator that cuts the most rows into the same number of cells, or the one declared for Excel."""
    if declared := re.match(f"sep=([{_SEPARATORS}])", text):
        return declared[1]

    def regularity(separator: str) -> tuple[int, int]:
        rows = csv.reader(io.StringIO(text[:_SAMPLE]), delimiter=separator, skipinitialspace=True)
        widths = Counter(len(row) for row in islice(filter(None, rows), 2 * grid.HEAD_ROWS))
        split = [(count, width) for width, count in widths.items() if width > 1 and count >= min(2, widths.total())]
        return max(split, default=(0, 0))

    return max(_SEPARATORS, key=regularity)


def read_json(data: bytes) -> Grid:
    """Read a list of records, bare or under one key; a record on each line; or an object of columns."""
    check_bytes(len(data), grid.JSON_BYTES)
    text, is_guessed = _read_text(data)
    check_shape(0, 0, cells=text.count(","))
    try:
        document = json_document(text)
        records = _lines(text) if document is LINES else enumerate(_records(document), start=1)
        return Grid(from_rows(_record_rows(records)).sort_index(), is_encoding_guessed=is_guessed)
    except RecursionError:
        raise BadTable(f"is nested too deeply.\n{_SHAPE}") from None
    except json.JSONDecodeError as error:
        raise BadTable(
            f"is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}.\n"
            "Mend it there. JSON takes no comment, no code fence and no comma after the last item."
        ) from None


def json_document(text: str) -> Any:
    """Return the one document that the text holds, or `LINES` if it holds a record on each line."""
    document, end = JSON.raw_decode(text, len(text) - len(text.lstrip()))
    has_more = text[end:].strip()
    if not isinstance(document, dict):
        return JSON.decode(text) if has_more else document  # `decode` objects to the rest, and says where it is
    lone_record = not any(isinstance(value, list | dict) for value in document.values())
    return LINES if has_more or (lone_record and "\n" not in text.strip()) else document


def _lines(text: str) -> Iterator[tuple[int, Any]]:
    check_shape(text.count("\n"), 0)
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            if line.strip():
                yield number, JSON.decode(line)
        except json.JSONDecodeError as error:
            error.lineno = number
            raise


def wrapper_of(document: dict[str, Any]) -> str | None:
    """Return the one key that holds a list of records."""
    keys = [key for key, value in document.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    return keys[0] if len(keys) == 1 else None


def _records(document: Any) -> Iterable[Any]:
    if isinstance(document, list):
        return document
    if isinstance(document, dict):
        if (key := wrapper_of(document)) is not None:
            return document[key]
        columns = list(document.values())
        if all(isinstance(column, dict) and list(column) == list(columns[0]) for column in columns):  # as pandas writes
            columns = [list(column.values()) for column in columns]
        if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
            return (dict(zip(document, values, strict=True)) for values in zip(*columns, strict=True))
    raise BadTable(f"does not hold a table.\n{_SHAPE}")


def _record_rows(records: Iterable[tuple[int, Any]]) -> Iterator[Row]:
    """Yield each record's cells, and the names last, since any record may bring a new one."""
    names: dict[str, None] = {}
    for number, record in records:
        if not isinstance(record, dict):
            raise BadTable(f"has something other than a record in row {number}.\n{_SHAPE}")
        if not record.keys() <= names.keys():
            names.update(dict.fromkeys(record))
            check_shape(0, len(names))
        yield number, [value if type(value) is str else _text(value) for value in map(record.get, names)]
    yield grid.NAMES_ROW, list(names)


def _text(value: Any) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)
