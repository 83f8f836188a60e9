"""From bytes to cells: a table file of any format as text, with the row numbers that a spreadsheet would show."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown, write_atomic
from collab_utils.study.findings import Findings, listed, quoted
from collab_utils.study.ids import fold
from collab_utils.study.model import visible
from collab_utils.study.questions import Option
from collab_utils.study.tables.binary_files import read_parquet, read_workbook
from collab_utils.study.tables.cells import Table, read_numbers
from collab_utils.study.tables.grid import FILE_BYTES, BadTable, Grid, check_bytes
from collab_utils.study.tables.headers import (
    ROLES,
    candidates,
    header_row,
    key,
    likeliest_sheets,
    matching,
    recognised,
    vocabulary,
)
from collab_utils.study.tables.text_files import read_delimited, read_json
from collab_utils.words import abridged

# Text that a spreadsheet would run as a formula is written behind a ', and read back without it.
_FORMULA = r"'*[=+\-@\t\r]"
_GUARDED = f"^'({_FORMULA})"
_FORMATS = {
    ".csv": "delimited",
    ".tsv": "delimited",
    ".tab": "delimited",
    ".txt": "delimited",
    ".xls": "delimited",  # unless the content says that it is a workbook
    ".ods": "delimited",  # likewise
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".xlsx": "workbook",
    ".xlsm": "workbook",
    ".parquet": "parquet",
    ".xlsb": "foreign",  # listed, so that such a table is refused and not overlooked
    ".numbers": "foreign",
    ".sav": "foreign",
    ".dta": "foreign",
    ".rds": "foreign",
}


def read_table(path: Path, names: Sequence[str] = ()) -> Table:
    """Read a table of any supported format. A header that is one of `names` but for case or punctuation is respelt."""
    findings, known = Findings(), set(map(key, names))
    grid = open_grid(path, known, findings)
    table = cut(path, grid, header_row(grid, known), findings)
    ours = {header: name for name in names for header in matching(name, table.cells)}
    cells = table.cells.rename(columns=ours)
    _refuse_repeated_headers(path, cells.columns)
    return table.holding(cells)


def open_grid(
    path: Path,
    known: Set[str],
    findings: Findings,
    sheet: str | None = None,
    hint: str = "",
    needed: Set[str] = frozenset(),
    *,
    ask: bool = False,
) -> Grid:
    """Read a file's cells: from the given sheet, or the one named as the file is, or the one with `known` headers.

    `needed` are the headers of the column that the table cannot do without. If several sheets could be
    meant, it will `ask`, or else refuse with the `hint` of how to name one.
    """

    def choose(tops: dict[str, Grid]) -> str:
        if sheet is not None and not matching(sheet, tops):
            problem = f"has no sheet {quoted(sheet)}. Its sheets are {listed(tops, 30)}."
            raise BadTable(problem + did_you_mean(sheet, tops))
        names = matching(sheet or path.stem, tops) or likeliest_sheets(tops, known, needed) or list(tops)[:1]
        first = names[0]
        if len(names) > 1:
            advice = "If each holds a part, copy all to one sheet."
            if not ask:
                remedy = f"Give {hint}" if hint else f"Rename the right one to {quoted(path.stem)}"
                raise BadTable(f"has several sheets that could be the table: {listed(names)}.\n{remedy}. {advice}")
            header = tops[first].head()[header_row(tops[first], known)]
            has_person, has_agent = candidates("human_id", header), candidates("agent_id", header)
            is_named = recognised(header, known - vocabulary(ROLES, {}) - {"id"})  # has a header that a setting names
            if recognised(header, vocabulary(["score"], {})) and not (is_named or (has_person and has_agent)):
                column = "Agent" if has_person else "Person"
                raise BadTable(
                    f"seems to have a sheet for each {column.lower()}: {listed(names)}. Only one is read.\n"
                    f"Copy all their rows to one sheet, and add a column {column} "
                    "with the name of each row's old sheet."
                )
            options = (Option(name, {"sheet": name}) for name in dict.fromkeys([*names, *tops]))
            findings.ask("sheet", f"Which sheet of {path.name} holds the sessions?", advice, *options)
        if sheet is None and (others := [name for name in tops if name != first and not tops[name].cells.empty]):
            findings.tell(path, f"read the sheet {quoted(first)}, and no other.", f"It also has {listed(others)}.")
        return first

    readers = {"delimited": read_delimited, "json": read_json, "parquet": read_parquet}
    with opened(path) as (kind, data):
        grid = readers[kind](data) if kind in readers else read_workbook(data, choose)
        if grid.cells.empty:
            raise BadTable("is empty. Its first row must name the columns.")
    if grid.is_encoding_guessed:
        findings.tell(path, "is not valid UTF-8, so letters beyond A to Z are a guess. Save it as UTF-8 to be sure.")
    return grid


def cut(path: Path, grid: Grid, header: int, findings: Findings, names: list[str] | None = None) -> Table:
    """Return what lies below a grid's header row, under that row's names or else the given ones."""
    head, body = grid.head(), grid.cells.loc[header + 1 :]
    typed = [re.sub(_GUARDED, r"\1", name) for name in names or head[header]]
    if not any(typed):
        raise InputError(f"{shown(path)} has no header. Its first row must name the columns.")
    named = _column_names(typed, body)
    _refuse_repeated_headers(path, named.values())
    cells = pd.DataFrame({name: _unguarded(body[position]) for position, name in named.items()})
    above = (cell for number in head if number <= header for cell in head[number] if cell and cell not in typed)
    caption = " ".join(dict.fromkeys(above))
    table = Table(path, cells.dropna(how="all"), findings, grid.separator, grid.sheet, caption=caption)

    if header != min(head):
        table.tell(f"took row {header} as the header, and skipped the title rows above it.")
    unnamed = body.drop(columns=[position for position, name in enumerate(typed) if name]).notna()
    if grid.separator:
        if grid.has_more_lines:
            _refuse_swallowed_rows(table, body, grid.separator)
        table.refuse(  # a separator inside a cell pushes the rest of its row to the right
            unnamed.loc[:, max(named) :].any(axis="columns"),
            lambda _: "more cells than headers",
            f"Put quotes around a cell that holds {quoted(grid.separator)}, or give the last column a header.",
        )
        unnamed = unnamed.loc[:, : max(named)]
    if unread := [position + 1 for position in unnamed if unnamed[position].any()]:
        table.tell(f"not read, as they have no header: column {abridged(unread)}.")
    return table


def _column_names(typed: list[str], body: pd.DataFrame) -> dict[int, str]:
    """Name the columns by position. Skip a repeated one that is empty or a copy, and number one that is more text."""
    names = {position: name for position, name in enumerate(typed) if name}
    for position, name in list(names.items()):
        if (first := typed.index(name)) != position:
            if (column := body[position]).isna().all() or column.equals(body[first]):
                del names[position]
            elif key(name) not in vocabulary(ROLES, {}) and read_numbers(column).either.isna().all():
                names[position] += f" #{typed[: position + 1].count(name)}"
    return names


def _refuse_swallowed_rows(table: Table, body: pd.DataFrame, separator: str) -> None:
    """Refuse a cell that two stray quotes made of several rows. Unlike a long remark, its lines look like rows."""
    broken = body.apply(lambda column: column.str.contains("\n", regex=False)).any(axis="columns")
    if not broken.any():
        return
    others = body[~broken].head(1000)
    seen = [set(others[position]) for position in others]
    numeric = [read_numbers(others[position]).either.count() for position in others]

    def is_row(line: str) -> bool:
        cells = line.split(separator)
        fitting = [
            cell
            for cell, known, has_numbers in zip(cells, seen, numeric, strict=False)
            if cell in known or (has_numbers and re.fullmatch(r" ?-?[\d.,]+%?", cell))
        ]
        return abs(len(cells) - len(table.cells.columns)) <= 2 and len(fitting) >= max(2, sum(map(bool, cells)) // 3)

    rows = body[broken].head(1000).fillna("").apply(lambda row: separator.join(row).split("\n"), axis="columns")
    table.refuse(
        rows.map(lambda lines: sum(map(is_row, lines)) > 1),
        lambda row: f"a quote opens here and closes {len(rows[row]) - 1} lines below, so those rows are in one cell",
        'Delete the stray quotes, or write each as "" in a cell that is in quotes.',
    )


def _refuse_repeated_headers(path: Path, names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{shown(path)} has two columns named {listed(twice)}. Rename one.")


def _unguarded(column: pd.Series) -> pd.Series:
    return column.str.replace(_GUARDED, r"\1", regex=True) if column.str.startswith("'").any() else column


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_atomic(path, csv_text(table))


def csv_text(table: pd.DataFrame) -> str:
    """Return a table as text that a spreadsheet can open safely and `read_table` reads back.

    Twelve digits are kept: beyond them is rounding noise, which differs from one processor to the next.
    """

    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell

    safe = table.rename(columns=guard)
    for place, (_, column) in enumerate(table.items()):
        if column.dtype == "str":
            safe.isetitem(place, column.mask(column.str.match(_FORMULA), "'" + column).array)
        elif column.dtype == "float64":  # in a third of the time that `float_format` takes
            safe.isetitem(place, column.map("{:.12g}".format, na_action="ignore").array)
        elif not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(place, column.map(guard).array)
    return safe.to_csv(index=False, float_format="%.12g", lineterminator="\n")


@contextmanager
def opened(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield a table's format and bytes. Any fault that is then found in them is raised with the file's name."""
    try:
        check_bytes(path.stat().st_size, FILE_BYTES)
        if not path.is_file():
            raise BadTable("is not a file.\nName a table.")
        if not (data := path.read_bytes()):
            raise BadTable("is empty.\nExport it again.")
        yield _format_of(path, data), data
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be read: {error.strerror}.\nCheck its name and permissions.") from None
    except BadTable as error:
        raise InputError(f"{shown(path)} {error}") from None


def _format_of(path: Path, data: bytes) -> str:
    """Trust the content before the suffix: people rename a workbook to .csv to "convert" it."""
    suffix = path.suffix.lower()
    if _FORMATS.get(suffix) == "foreign":
        raise BadTable("is in a format that is not read.\nSave it as .xlsx or .csv.")
    if (
        data.startswith(b"\xd0\xcf\x11\xe0")
        or b"opendocument.spreadsheet" in data[:100]
        or (suffix, data[:2]) == (".ods", b"PK")
    ):
        return "other workbook"
    if data.startswith(b"PK\x03\x04"):
        return "workbook"
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return "parquet"
    return _FORMATS.get(suffix, "delimited")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


def tables_in(folder: Path) -> dict[str, list[Path]]:
    """Return the table files in a folder, by their folded name without the suffix."""
    found: dict[str, list[Path]] = {}
    for entry in visible(folder) if folder.is_dir() else []:
        if is_table(entry) and fold(entry.stem) != "readme" and not entry.is_dir():
            found.setdefault(fold(entry.stem), []).append(entry)
    return found


def the_one(files: list[Path]) -> Path:
    if len(files) > 1:
        names = listed(file.name for file in files)
        raise InputError(f"{shown(files[0].parent)} has {names}, and only one can be read.\nMove the others out.")
    return files[0]
