"""Table files of every kind, as grids of text.

Each format's module has `read`, and `without`, which returns the file's bytes less some rows.
"""

from collections.abc import Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.study import limits
from collab_utils.study.formats import delimited, parquet, records, workbook
from collab_utils.study.formats.grid import Grid
from collab_utils.study.limits import Unreadable

_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], delimited),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], records),
    **dict.fromkeys([".xlsx", ".xlsm"], workbook),
    ".parquet": parquet,
}
_FOREIGN = (".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".rds")
SUFFIXES = (*_BY_SUFFIX, *_FOREIGN)  # a foreign table is found too, so as to be refused and not overlooked


def read_grid(path: Path, choose_sheet: workbook.Chooser) -> Grid:
    with _opened(path) as data:
        kind = _format(path, data)
        return workbook.read(data, choose_sheet) if kind is workbook else kind.read(data)


def erase(path: Path, rows: Set[int], sheet: str | None) -> bytes:
    with _opened(path) as data:
        kind = _format(path, data)
        return workbook.without(data, rows, sheet) if kind is workbook else kind.without(data, rows)


@contextmanager
def _opened(path: Path) -> Iterator[bytes]:
    try:
        limits.check_bytes(path.stat().st_size, limits.FILE_BYTES)
        if not path.is_file():
            raise Unreadable("is not a file.\nName a table.")
        if not (data := path.read_bytes()):
            raise Unreadable("is empty.\nExport it again.")
        yield data
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be read: {error.strerror}.\nCheck its name and permissions.") from None
    except Unreadable as error:
        raise InputError(f"{shown(path)} {error}") from None


def _format(path: Path, data: bytes) -> ModuleType:
    """Trust the content before the suffix: people rename a workbook to .csv to "convert" it."""
    if path.suffix.lower() in _FOREIGN or data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("is in a format that is not read, or is locked with a password.\nSave it as .xlsx or .csv.")
    if data.startswith(b"PK\x03\x04"):
        return workbook
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return parquet
    return _BY_SUFFIX.get(path.suffix.lower(), delimited)
