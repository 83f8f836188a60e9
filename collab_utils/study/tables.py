"""A table file as text cells, with the row numbers that a spreadsheet would show."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from collab_utils.errors import InputError, did_you_mean
from collab_utils.files import shown, write_atomic
from collab_utils.text import decode

# Text that a spreadsheet would run as a formula is written behind a ', and read back without it.
_FORMULA = r"'*[=+\-@\t\r]"
_GUARD = re.compile(f"^'(?={_FORMULA})")


@dataclass(frozen=True)
class Table:
    """`cells` holds text, or NaN where a cell is blank, and is indexed by row number."""

    path: Path
    cells: pd.DataFrame

    def fault(self, row: int, problem: str, remedy: str) -> InputError:
        return InputError(f"{shown(self.path)}, row {row}: {problem}.\n{remedy}")

    def require(self, *columns: str) -> None:
        """Refuse a table that lacks one of these columns, or has a blank in one."""
        for column in columns:
            if column not in self.cells:
                raise InputError(
                    f"{shown(self.path)} has no column {column}. Its columns are {', '.join(self.cells)}.\n"
                    f'Rename one, or name it in study.toml: columns = {{ {column} = "its header" }}'
                )
            if (blank := self.cells[column].isna()).any():
                raise self.fault(blank.idxmax(), f"{column} is empty", "Fill it in, or delete the row.")

    def unique(self, column: str) -> None:
        """Refuse a table in which two rows have the same value in this column."""
        values = self.cells[column]
        if (again := values.duplicated()).any():
            row = again.idxmax()
            problem = f'{column} "{values[row]}" is also in row {values.eq(values[row]).idxmax()}'
            raise self.fault(row, problem, f"Give each row its own {column}, or delete one.")

    def numbers(self, column: str, ends: tuple[float, float] | None = None, advice: str = "") -> pd.Series:
        """Return a column as numbers. A blank is NaN, and anything else that is not a number is refused."""
        if column not in self.cells:
            return pd.Series(np.nan, index=self.cells.index, name=column)
        text = self.cells[column].str.strip()
        values = pd.to_numeric(text, errors="coerce").astype(float)
        wanted = f"a number from {ends[0]:g} to {ends[1]:g}" if ends else "a number"
        if (bad := text.notna() & ~np.isfinite(values)).any():
            problem = f'{column} is "{text[bad.idxmax()]}", which is not a number'
            raise self.fault(bad.idxmax(), problem, f"Write {wanted}, or leave the cell empty if there is none yet.")
        if ends and (bad := values.notna() & ~values.between(*ends)).any():
            problem = f"{column} is {text[bad.idxmax()]}, which is out of range"
            raise self.fault(bad.idxmax(), problem, f"Write {wanted}{advice}.")
        return values


def read_table(path: Path, columns: Mapping[str, str] | None = None) -> Table:
    """Read a CSV file. `columns` maps our names to the file's headers, where they differ."""
    try:
        rows = list(csv.reader(io.StringIO(decode(path.read_bytes())), strict=True))
    except (OSError, csv.Error) as error:
        raise InputError(f"{shown(path)} cannot be read: {error}.\nSave it again as CSV.") from None
    numbered = {number: row for number, row in enumerate(rows, start=1) if any(cell.strip() for cell in row)}
    if not numbered:
        raise InputError(f"{shown(path)} is empty. Its first row must name the columns.")
    header = [_GUARD.sub("", name.strip()) for name in numbered.pop(next(iter(numbered)))]
    ours = {theirs: name for name, theirs in (columns or {}).items()}
    header = [ours.get(name, name) for name in header]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{shown(path)} has two columns named {twice[0]}. Rename one.")
    for number, row in numbered.items():
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(f"{shown(path)}, row {number}: more cells than headers.\nQuote text that holds a comma.")
        row[:] = [_GUARD.sub("", cell) if cell.strip() else "" for cell in row[: len(header)]]
        row += [""] * (len(header) - len(row))
    cells = pd.DataFrame(list(numbered.values()), index=list(numbered), columns=header, dtype="str")
    return Table(path, cells.loc[:, cells.columns != ""].replace("", np.nan).astype("str"))


def require_header(table: Table, ours: str, theirs: str) -> None:
    """Refuse a setting that names a header which the file does not have."""
    if ours not in table.cells:
        hint = did_you_mean(theirs, table.cells)
        raise InputError(f'{shown(table.path)} has no column "{theirs}", which study.toml gives for {ours}.{hint}')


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
