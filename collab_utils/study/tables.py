"""A table file as text cells, with the row numbers that a spreadsheet would show."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown, write_atomic
from collab_utils.study import headers, layout
from collab_utils.study.dates import possible_orders, read_dates
from collab_utils.study.findings import EXAMPLES, Findings, listed, quoted
from collab_utils.study.formats import read_grid
from collab_utils.study.formats.grid import Grid
from collab_utils.study.numbers import Readings, read_numbers

# Text that a spreadsheet would run as a formula is written behind a ', and read back without it.
_FORMULA = r"'*[=+\-@\t\r]"
_GUARDED = f"^'({_FORMULA})"


@dataclass(frozen=True)
class Table:
    """`cells` holds text, or NaN where a cell is blank, and is indexed by row number.

    What a method refuses goes to `findings`, which raises it unless a whole study is being checked.
    """

    path: Path
    cells: pd.DataFrame
    findings: Findings = field(default_factory=Findings)
    separator: str | None = ","
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    typed: Mapping[str, str] = field(default_factory=dict)  # the file's own header for each column that we renamed

    def holding(self, cells: pd.DataFrame) -> Self:
        return replace(self, cells=cells)

    def note(self, text: str) -> None:
        self.findings.note(self.path, text)

    def fault(self, row: int, problem: str, remedy: str) -> InputError:
        return InputError(f"{shown(self.path)}, row {row}: {problem}.\n{remedy}")

    def refuse(self, bad: pd.Series, problem: Callable[[int], str], remedy: str) -> None:
        """Report the first few of the rows marked `bad`, and how many others there are."""
        if len(rows := bad.index[bad]):
            lines = [f"{shown(self.path)}, row {row}: {problem(row)}." for row in rows[:EXAMPLES]]
            others = ", ".join(map(str, rows[EXAMPLES:40])) + (" and so on" if len(rows) > 40 else "")
            more = [f"The same goes for {len(rows) - EXAMPLES:,} more: row {others}."] if others else []
            self.findings.problem("\n".join([*lines, *more, remedy]))

    def require(self, *columns: str) -> None:
        """Refuse a table that lacks one of these columns, or has a blank in one."""
        for column in columns:
            if column in self.cells:
                self._refuse_blanks(column)
            else:
                setting = self.findings.setting("columns", {column: "its header"})
                theirs = listed((self.typed.get(name, name) for name in self.cells), 30)
                self.findings.problem(
                    f"{shown(self.path)} has no column {column}. Its columns are {theirs}.\n"
                    f"Rename one, or give {setting}."
                )

    def _refuse_blanks(self, column: str) -> None:
        self.refuse(self.cells[column].isna(), lambda _: f"{column} is empty", "Fill it in, or delete the row.")

    def unique(self, column: str) -> None:
        """Refuse a table in which two rows have the same value in this column."""
        values = self.cells[column].dropna()
        self.refuse(
            values.duplicated(),
            lambda row: f"{column} {quoted(values[row])} is also in row {values.eq(values[row]).idxmax()}",
            f"Give each row its own {column}, or delete one.",
        )

    def numbers(
        self,
        column: str,
        ends: tuple[float, float] | None = None,
        advice: str = "",
        unit: str = "%",
        *,
        sure: bool = True,
    ) -> pd.Series:
        """Return a column as numbers. A blank is NaN, and anything else that is not a number is refused.

        Unless we are `sure` of the `ends`, nobody is told to write a number between them.
        """
        if column not in self.cells:
            return pd.Series(np.nan, index=self.cells.index, name=column)
        text = self.cells[column].str.strip()
        values = self._settle(text, read_numbers(text, unit), ends)
        wanted = f"a number from {ends[0]:g} to {ends[1]:g}" if ends else "a number"
        formulas = text.str.startswith("=")
        self.refuse(
            formulas,
            lambda row: f"{column} is the formula {quoted(text[row])}, with no stored result",
            "Open the file in a spreadsheet and save it, so that the result is stored.",
        )
        self.refuse(
            text.notna() & ~np.isfinite(values) & ~formulas,
            lambda row: f"{column} is {quoted(text[row])}, which is not a number",
            f"Write {wanted if sure else 'a number'}, or leave the cell empty if there is none yet.",
        )
        values = values.where(np.isfinite(values))
        if (percent := text.str.endswith("%")).any():
            if ends == (0, 1):
                values = values.mask(percent, values / 100)
            else:
                self.refuse(
                    ~percent & values.between(0, 1, inclusive="neither"),
                    lambda row: f"{column} is {text[row]} among percentages, so it may mean {100 * values[row]:g}%",
                    "Write it with a % sign.",
                )
        if ends:
            self.refuse(
                values.notna() & ~values.between(*ends),
                lambda row: f"{column} is {text[row]}, which is out of range",
                f"Write {wanted}{advice}.",
            )
        return values

    def _settle(self, text: pd.Series, readings: Readings, ends: tuple[float, float] | None) -> pd.Series:
        """Choose between 1.234 and 1234 by the setting, the other cells, the range or the format, in that order."""
        doubtful, pointed = readings.ambiguous, text.str.contains(".", regex=False)
        if self.separator is None:  # a number that was stored as one is written with a point
            doubtful &= ~pointed
        mark = self.decimal or readings.evident_mark()
        if mark == "," and not self.decimal:
            self.note(f"{text.name} is read with a decimal comma.")
        if mark:
            return readings.either.mask(doubtful & (mark == ","), readings.comma)
        if ends and max(map(abs, ends)) < 1000:
            return readings.either.mask(doubtful & ~pointed, readings.comma)
        self.refuse(
            doubtful & (~pointed | (self.separator == ";")),
            lambda row: f"{text.name} is {text[row]}, which may be {readings.point[row]:g} or {readings.comma[row]:g}",
            f"Name the decimal mark: give {self._either('decimal', '.', ',')}.",
        )
        return readings.either

    def dates(self, column: str) -> pd.Series:
        """Return a column as times. A blank is NaT, and anything else that is not a date is refused."""
        text = self.cells[column]
        orders = [self.date_order] if self.date_order else possible_orders(text)
        times = read_dates(text, orders[0])
        if len(orders) > 1:
            self.refuse_date_order(text, times.notna() & (times != read_dates(text, orders[1])))
        self.refuse(
            text.notna() & times.isna(),
            lambda row: f"{column} is {quoted(text[row])}, which is not a date, or not in the order of the others",
            "Write it as 2026-03-14 or 2026-03-14 09:30, or leave the cell empty.",
        )
        return times

    def refuse_date_order(self, text: pd.Series, bad: pd.Series) -> None:
        self.refuse(
            bad,
            lambda row: f"{text.name} is {quoted(text[row])}, which may have the day or the month first",
            f"Give {self._either('date_order', 'dmy', 'mdy')}.",
        )

    def _either(self, setting: str, *values: str) -> str:
        return " or ".join(self.findings.setting(setting, value) for value in values)


def read_table(path: Path, columns: Mapping[str, str] | None = None) -> Table:
    """Read a table of any supported format. `columns` maps our names to the file's headers, where they differ."""
    findings, known = Findings(), headers.vocabulary([], columns or {})
    grid = open_grid(path, known, findings)
    table = cut(path, grid, layout.header_row(grid, known), findings)
    ours = {
        header: name for name, wanted in (columns or {}).items() for header in headers.matching(wanted, table.cells)
    }
    _refuse_twins(path, [ours.get(header, header) for header in table.cells])
    return table.holding(table.cells.rename(columns=ours))


def open_grid(path: Path, known: Set[str], findings: Findings, sheet: str | None = None, hint: str = "") -> Grid:
    """Read a file's cells: from the given sheet, or the one named as the file is, or the one with `known` headers."""

    def choose(tops: dict[str, Grid]) -> str:
        if sheet is not None and not headers.matching(sheet, tops):
            problem = f"has no sheet {quoted(sheet)}. Its sheets are {listed(tops, 30)}."
            raise InputError(f"{shown(path)} {problem}{did_you_mean(sheet, tops)}")
        names = headers.matching(sheet or path.stem, tops) or layout.likeliest_sheets(tops, known) or list(tops)[:1]
        if len(names) > 1:
            remedy = f"Give {hint}." if hint else f"Rename the right one to {quoted(path.stem)}."
            raise InputError(f"{shown(path)} has several sheets that could be the table: {listed(names)}.\n{remedy}")
        if sheet is None and (others := [n for n, top in tops.items() if n != names[0] and not top.cells.empty]):
            findings.note(path, f"read the sheet {quoted(names[0])}, and not {listed(others)}.")
        return names[0]

    grid = read_grid(path, choose)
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
