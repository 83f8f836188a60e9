"""A leaver's rows: in the tables that a study reads, and in a workbook's other sheets, a roster or a duplicate."""

import functools
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pandas as pd

from collab_utils._commands.leaver import Leaver, Step, erasing
from collab_utils._commands.row_removal import erase, require_erasable
from collab_utils._errors import InputError
from collab_utils._files import require_closed, shown, write_atomic
from collab_utils._text import key
from collab_utils.study.findings import Findings, quoted
from collab_utils.study.tables import headers, open_grid, opened, tables_in
from collab_utils.study.tables.binary_files import read_every_sheet
from collab_utils.study.tables.grid import Grid


def row_steps(leaver: Leaver) -> Iterator[Step]:
    """The sessions table is read first, and so is rewritten last."""
    study = leaver.after
    rows: dict[tuple[Path, str | None], set[int]] = {}
    for source in study.sources.values():
        nameless = source.rows.loc[source.rows["human_id"].isna(), "session_id"].dropna()
        own = rows.setdefault((source.path, source.sheet), set())
        own.update(source.withdrawn, (row for row, id in nameless.items() if leaver.owns(id)))

    read = [path for path, _ in rows]
    tables = chain(duplicates(study.path), *tables_in(study.path).values(), *tables_in(study.file("surveys")).values())
    others = [path for path in tables if path not in read and not path.is_symlink()]
    workbooks = [path for path, sheet in rows if sheet is not None]
    for path in [*workbooks, *others]:
        for grid in sheets_of(path):
            if (path, grid.sheet) not in rows:
                rows[path, grid.sheet] = own_rows(grid, leaver)

    for (path, sheet), numbers in reversed(rows.items()):
        if numbers:
            require_erasable(path)
            require_closed([path])
            where = shown(path) if sheet is None else f"{shown(path)}, sheet {quoted(sheet)}"
            yield from erasing(f"rows of {where}", numbers, functools.partial(erase_rows, path, sheet))


def erase_rows(path: Path, sheet: str | None, rows: set[int]) -> None:
    write_atomic(path.resolve(), erase(path, rows, sheet), durable=True)


def duplicates(table: Path) -> list[Path]:
    """Return what Lab's Duplicate has made of a table, such as ratings-Copy1.csv."""
    name = re.compile(rf"{re.escape(table.stem)}-Copy\d+{re.escape(table.suffix)}")
    return sorted(path for path in table.parent.iterdir() if name.fullmatch(path.name)) if table.is_file() else []


def sheets_of(path: Path) -> list[Grid]:
    """Return a workbook's sheets, hidden ones too, or the one grid of any other table, or else nothing."""
    try:
        with opened(path) as (kind, data):
            if kind == "workbook":
                return [grid for grid in read_every_sheet(data) if not grid.cells.empty]
        return [open_grid(path, headers.vocabulary(headers.ROLES, {}), Findings())]
    except InputError:  # the search for what is left will name it, if it names them
        return []


def columns_of(grid: Grid, leaver: Leaver) -> list[tuple[str, pd.Series]]:
    """Return each column's header, and the filled cells below it."""
    header = headers.header_row(grid, headers.vocabulary(headers.ROLES, leaver.before.headers))
    body = grid.cells.loc[header + 1 :]
    return [(name, body[position].dropna()) for position, name in enumerate(grid.head()[header])]


def own_rows(grid: Grid, leaver: Leaver) -> set[int]:
    """Return the rows that are about them. One that only mentions them, say as its person's manager, is not."""
    columns = columns_of(grid, leaver)
    names = [name for name, _ in columns]
    for role, is_theirs in {"human_id": leaver.is_called, "session_id": leaver.owns}.items():
        wanted = headers.matching(leaver.before.headers.get(role, role), names) or headers.candidates(role, names)
        if wanted:
            ids = pd.concat([cells for name, cells in columns if name in wanted])
            return set(ids.index[ids.isin(filter(is_theirs, ids.unique()))])

    for _, column in grid.cells.items():  # with no such header, as in a pivot table, the first column of people
        labels = [label for label in column.dropna().unique() if not key(label).isdigit()]
        if any(map(leaver.is_someone_else, labels)):
            return set(column.index[column.isin(filter(leaver.is_called, labels))])
    return set()
