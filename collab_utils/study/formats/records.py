"""JSON and JSON Lines: a list of records, bare or under one key; a record on each line; or an object of columns."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Set
from typing import Any, NamedTuple

from collab_utils.study import limits
from collab_utils.study.formats.encoding import edit_text, read_text
from collab_utils.study.formats.grid import NAMES_ROW, Grid, Row, from_rows
from collab_utils.study.limits import Unreadable

# Numbers stay as they were typed, since one may be an id. NaN is how Python writes a blank.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda word: "" if word == "NaN" else word)
_GAP = re.compile(r"[\s,:]*")
_LINES = object()  # stands for the document, where there is one on each line
_SHAPE = 'Write a list of records, as in [{"human_id": "p1", "agent_id": "a", "score": 80}].'


def read(data: bytes) -> Grid:
    limits.check_bytes(len(data), limits.JSON_BYTES)
    text, notes = read_text(data)
    limits.check_shape(0, 0, cells=text.count(","))
    document = _document(text)
    records = _lines(text) if document is _LINES else enumerate(_records(document), start=1)
    return Grid(from_rows(_rows(records)).sort_index(), notes=notes)


def without(data: bytes, rows: Set[int]) -> bytes:
    document = _document(read_text(data)[0])

    def edit(text: str) -> str:
        if document is _LINES:
            return "".join(line for n, line in enumerate(io.StringIO(text, newline=""), start=1) if n not in rows)
        start = len(text) - len(text.lstrip())
        if isinstance(document, list):
            return _cut(text, start, rows)
        wrapper = _wrapper(document)
        for position, member in reversed(list(enumerate(_members(text, start)))):
            if wrapper in (None, list(document)[position]):
                text = _cut(text, member.value, rows)
        return text

    return edit_text(data, edit)


def _document(text: str) -> Any:
    try:
        document, end = _DECODER.raw_decode(text, len(text) - len(text.lstrip()))
    except (ValueError, RecursionError) as error:
        raise _invalid(error) from None
    if not isinstance(document, dict):
        return _parse(text) if text[end:].strip() else document
    lone_record = not any(isinstance(value, list | dict) for value in document.values())
    return _LINES if text[end:].strip() or (lone_record and "\n" not in text.strip()) else document


def _parse(text: str, line: int = 1) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise _invalid(error, line) from None


def _invalid(error: Exception, first_line: int = 1) -> Unreadable:
    if not isinstance(error, json.JSONDecodeError):
        return Unreadable(f"is nested too deeply.\n{_SHAPE}")
    where = f"line {first_line + error.lineno - 1}, column {error.colno}"
    return Unreadable(
        f"is not valid JSON at {where}: {error.msg}.\n"
        "Mend it there. JSON takes no comment, no code fence and no comma after the last item."
    )


def _lines(text: str) -> Iterator[tuple[int, Any]]:
    limits.check_shape(text.count("\n"), 0)
    return ((n, _parse(line, n)) for n, line in enumerate(text.split("\n"), start=1) if line.strip())


def _wrapper(document: dict[str, Any]) -> str | None:
    """Return the one key that holds a list of records."""
    keys = [key for key, value in document.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    return keys[0] if len(keys) == 1 else None


def _records(document: Any) -> Iterable[Any]:
    if isinstance(document, list):
        return document
    if isinstance(document, dict):
        if (key := _wrapper(document)) is not None:
            return document[key]
        columns = list(document.values())
        if all(isinstance(column, dict) and list(column) == list(columns[0]) for column in columns):  # as pandas writes
            columns = [list(column.values()) for column in columns]
        if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
            return (dict(zip(document, values, strict=True)) for values in zip(*columns, strict=True))
    raise Unreadable(f"does not hold a table.\n{_SHAPE}")


def _rows(records: Iterable[tuple[int, Any]]) -> Iterator[Row]:
    """Yield each record's cells, and the names last, since any record may bring a new one."""
    names: dict[str, None] = {}
    for number, record in records:
        if not isinstance(record, dict):
            raise Unreadable(f"has something other than a record in row {number}.\n{_SHAPE}")
        if not record.keys() <= names.keys():
            names.update(dict.fromkeys(record))
            limits.check_shape(0, len(names))
        yield number, [value if type(value) is str else _text(value) for value in map(record.get, names)]
    yield NAMES_ROW, list(names)


def _text(value: Any) -> str:
    try:
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    except RecursionError as error:
        raise _invalid(error) from None


class _Member(NamedTuple):
    """Where in the text an item of a list or an object starts, where its value starts, and where it ends."""

    start: int
    value: int
    end: int


def _members(text: str, opening: int) -> Iterator[_Member]:
    def skip(at: int) -> int:
        return gap.end() if (gap := _GAP.match(text, at)) else at

    end = opening + 1
    while text[start := skip(end)] not in "]}":
        value = skip(_DECODER.raw_decode(text, start)[1]) if text[opening] == "{" else start
        end = _DECODER.raw_decode(text, value)[1]
        yield _Member(start, value, end)


def _cut(text: str, opening: int, rows: Set[int]) -> str:
    """Take items out of the list or object at `opening`. Each that stays keeps the comma and indent before it."""
    if not (members := list(_members(text, opening))):
        return text
    kept: list[str] = []
    for position, member in enumerate(members):
        if position + 1 not in rows:
            kept.append(text[members[position - 1].end if kept else member.start : member.end])
    return text[: members[0].start] + "".join(kept) + text[members[-1].end :]
