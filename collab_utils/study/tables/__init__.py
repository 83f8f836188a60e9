"""Stage 1, bytes to cells: a table file of any kind as text, with the row numbers that a spreadsheet would show."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown, write_atomic
from collab_utils.study.findings import EXAMPLES, Findings, listed, quoted
from collab_utils.study.ids import fold
from collab_utils.study.model import visible
from collab_utils.study.tables.binary_files import read_parquet, read_workbook
from collab_utils.study.tables.cells import Table
from collab_utils.study.tables.grid import FILE_BYTES, BadTable, Grid, check_bytes
from collab_utils.study.tables.headers import header_row, likeliest_sheets, matching, vocabulary
from collab_utils.study.tables.text_files import read_delimited, read_json

# Text that a spreadsheet would run as a formula is written behind a ', and read back without it.
_FORMULA = r"'*[=+\-@\t\r]"
_GUARDED = f"^'({_FORMULA})"
_KINDS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], "delimited"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm"], "workbook"),
    ".parquet": "parquet",
}
_FOREIGN = (".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".rds")
_SUFFIXES = (*_KINDS, *_FOREIGN)  # a foreign table is found too, so as to be refused and not overlooked


def read_table(path: Path, columns: Mapping[str, str] | None = None) -> Table:
    """Read a table of any supported format. `columns` maps our names to the file's headers, where they differ."""
    findings, known = Findings(), vocabulary([], columns or {})
    grid = open_grid(path, known, findings)
    table = cut(path, grid, header_row(grid, known), findings)
    ours = {header: name for name, wanted in (columns or {}).items() for header in matching(wanted, table.cells)}
    _refuse_twins(path, [ours.get(header, header) for header in table.cells])
    return table.holding(table.cells.rename(columns=ours))


def open_grid(path: Path, known: Set[str], findings: Findings, sheet: str | None = None, hint: str = "") -> Grid:
    """Read a file's cells: from the given sheet, or the one named as the file is, or the one with `known` headers."""

    def choose(tops: dict[str, Grid]) -> str:
        if sheet is not None and not matching(sheet, tops):
            problem = f"has no sheet {quoted(sheet)}. Its sheets are {listed(tops, 30)}."
            raise InputError(f"{shown(path)} {problem}{did_you_mean(sheet, tops)}")
        names = matching(sheet or path.stem, tops) or likeliest_sheets(tops, known) or list(tops)[:1]
        if len(names) > 1:
            remedy = f"Give {hint}." if hint else f"Rename the right one to {quoted(path.stem)}."
            raise InputError(f"{shown(path)} has several sheets that could be the table: {listed(names)}.\n{remedy}")
        if sheet is None and (others := [n for n, top in tops.items() if n != names[0] and not top.cells.empty]):
            findings.note(path, f"read the sheet {quoted(names[0])}, and not {listed(others)}.")
        return names[0]

    readers = {"delimited": read_delimited, "json": read_json, "parquet": read_parquet}
    with opened(path) as (kind, data):
        grid = read_workbook(data, choose) if kind == "workbook" else readers[kind](data)
    if grid.cells.empty:
        raise InputError(f"{shown(path)} is empty. Its first row must name the columns.")
    for note in grid.notes:
        findings.note(path, note)
    return grid


def cut(path: Path, grid: Grid, header: int, findings: Findings, names: list[str] | None = None) -> Table:
    """Return what lies below a grid's header row, under that row's names or else the given ones."""
    names = [re.sub(_GUARDED, r"\1", name) for name in names or grid.head()[header]]
    if not any(names):
        raise InputError(f"{shown(path)} has no header. Its first row must name the columns.")
    _refuse_twins(path, names)
    body = grid.cells[grid.cells.index > header]
    named = [position for position, name in enumerate(names) if name]
    cells = pd.DataFrame({names[position]: _unguarded(body[position]) for position in named})
    table = Table(path, cells.dropna(how="all"), findings, grid.separator, grid.sheet)

    if header != grid.cells.index[0]:
        table.note(f"took row {header} as the header, and passed over what is above it.")
    unnamed = body.drop(columns=named).notna()
    if grid.separator:  # a separator inside a cell pushes the rest of its row to the right
        table.refuse(
            unnamed.loc[:, unnamed.columns > named[-1]].any(axis="columns"),
            lambda _: "more cells than headers",
            f"Put quotes around a cell that holds {quoted(grid.separator)}, or give the last column a header.",
        )
        unnamed = unnamed.loc[:, unnamed.columns < named[-1]]
    if len(unread := unnamed.columns[unnamed.any()]):
        table.note(f"not read, for want of a header: column {', '.join(str(i + 1) for i in unread[:EXAMPLES])}.")
    return table


def _refuse_twins(path: Path, names: list[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{shown(path)} has two columns named {listed(twice)}. Rename one.")


def _unguarded(column: pd.Series) -> pd.Series:
    return column.str.replace(_GUARDED, r"\1", regex=True) if column.str.startswith("'").any() else column


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table that a spreadsheet can open safely and `read_table` reads back.

    Twelve digits are kept: beyond them is rounding noise, which differs from one processor to the next.
    """

    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell

    safe = table.rename(columns=guard)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(guard)
    write_atomic(path, safe.to_csv(index=False, float_format="%.12g", lineterminator="\n"))


@contextmanager
def opened(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield a table's kind and bytes. Whatever is then found wrong with them is told under the file's name."""
    try:
        check_bytes(path.stat().st_size, FILE_BYTES)
        if not path.is_file():
            raise BadTable("is not a file.\nName a table.")
        if not (data := path.read_bytes()):
            raise BadTable("is empty.\nExport it again.")
        yield _kind(path, data), data
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be read: {error.strerror}.\nCheck its name and permissions.") from None
    except BadTable as error:
        raise InputError(f"{shown(path)} {error}") from None


def _kind(path: Path, data: bytes) -> str:
    """Trust the content before the suffix: people rename a workbook to .csv to "convert" it."""
    if (suffix := path.suffix.lower()) in _FOREIGN or data.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadTable("is in a format that is not read, or is locked with a password.\nSave it as .xlsx or .csv.")
    if data.startswith(b"PK\x03\x04"):
        return "workbook"
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return "parquet"
    return _KINDS.get(suffix, "delimited")


def tables_in(folder: Path) -> dict[str, list[Path]]:
    """Return the table files in a folder, by their folded name without the suffix."""
    found: dict[str, list[Path]] = {}
    for entry in visible(folder) if folder.is_dir() else []:
        if entry.suffix.lower() in _SUFFIXES and fold(entry.stem) != "readme" and not entry.is_dir():
            found.setdefault(fold(entry.stem), []).append(entry)
    return found


def the_one(files: list[Path]) -> Path:
    if len(files) > 1:
        names = listed(file.name for file in files)
        raise InputError(f"{shown(files[0].parent)} has {names}, and only one can be read.\nMove the others out.")
    return files[0]
