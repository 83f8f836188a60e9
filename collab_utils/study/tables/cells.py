"""A table's text cells, and how a column of them reads as numbers or dates, in the ways that people type those."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.study.findings import EXAMPLES, Findings, in_rows, listed, quoted, section
from collab_utils.study.questions import Option
from collab_utils.study.tables.codes import DECLINED, NO_ANSWER, suspected_codes
from collab_utils.study.tables.dates import possible_orders, read_dates
from collab_utils.study.tables.headers import is_in
from collab_utils.words import abridged

# What a Japanese or Chinese keyboard types, and a typesetter's minus.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2212: ord("-")}
CLOCK = "[0-9]{1,4}:[0-5][0-9]:[0-5][0-9]"
_GAP = "[ \u00a0\u202f\u2009'’]"  # between thousands, whatever the decimal mark


class Readings(NamedTuple):
    """A column as read with a decimal point and with a decimal comma: NaN where a cell is no number that way."""

    point: pd.Series
    comma: pd.Series

    @property
    def either(self) -> pd.Series:
        return self.point.fillna(self.comma)

    def evident_mark(self) -> str | None:
        """Return the decimal mark of the cells that can be read in one way only, if they agree."""
        readable = self.either.count()
        needs_point, needs_comma = self.comma.count() < readable, self.point.count() < readable
        if needs_point == needs_comma:
            return None
        return "." if needs_point else ","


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
    missing: Sequence[str] = ()  # the study's own marks for no answer
    not_missing: Sequence[str] = ()  # and the values that it says are real
    labels: Sequence[str] = ()  # of scores and arms, as the user lists them. None is ever such a mark
    more_marks: Sequence[str] = ()  # those of its platform, or of surveys at large
    caption: str = ""  # what stands above the header
    units: Mapping[str, str] = field(default_factory=dict)  # by header, from a row of units below it
    faulty: set[int] | None = None  # while an optional column is read, the rows that would have been refused
    typed: Mapping[str, str] = field(default_factory=dict)  # the file's own header for each column that we renamed
    survey: str = ""  # its name, if the table is one

    def holding(self, cells: pd.DataFrame) -> Self:
        return replace(self, cells=cells)

    def note(self, text: str) -> None:
        self.findings.note(self.path, text)

    def of_answers(self) -> Self:
        """Return the table as one of people's answers, in which "Don't know" and the like are no answer."""
        return replace(self, more_marks=(*self.more_marks, *DECLINED))

    def tell(self, text: str, details: str = "") -> None:
        self.findings.tell(self.path, text, details)

    def header(self, column: str) -> str:
        return self.typed.get(column, column)

    def is_mark(self, text: pd.Series) -> pd.Series:
        """Say for each cell whether it means "no answer"."""
        own = [*self.more_marks, *self.marks_in(text, self.missing)]
        real = [mark.strip().lower() for mark in (*self.labels, *self.marks_in(text, self.not_missing))]
        marks = [mark.strip().lower() for mark in (*NO_ANSWER, *own) if mark not in real]
        spellings = [mark.replace("'", apostrophe) + end for mark in marks for apostrophe in "'’" for end in ("", ".")]
        is_word = text.str.strip().str.lower().isin(spellings)
        codes = _as_numbers(own)
        return is_word | read_numbers(text).either.isin(codes) if codes else is_word

    def stated_real(self, text: pd.Series) -> list[float]:
        """Return the numbers that the settings say are real in this column, whatever they look like."""
        return _as_numbers(self.marks_in(text, self.not_missing))

    def marks_in(self, text: pd.Series, marks: Sequence[str]) -> list[str]:
        """Return the marks that hold in a column. One such as "age=99" holds only in the column that it names."""
        name, found = str(text.name), []
        for entry in marks:
            column, _, mark = entry.rpartition("=")
            if not (column and mark):
                found.append(entry)
            elif is_in(column, [name, self.header(name)]):
                found.append(mark)
        return found

    def without_codes(self, values: pd.Series, codes: list[float], *, may_be_real: bool = True) -> pd.Series:
        """Blank the numbers that may be codes for no answer, and ask about them unless the column is optional."""
        if may_be_real:
            codes = [code for code in codes if code not in self.stated_real(values)]
        if not codes:
            return values

        is_code, header = values.isin(codes), self.header(str(values.name))
        others, texts = values.mask(is_code), [f"{code:.0f}" for code in codes]
        named = " or ".join(texts)
        if self.faulty is not None:
            self.tell(f"{named} in {quoted(header)} is read as no answer.")
            return others

        evidence = f"See {in_rows(values.index[is_code])}. The others run from {others.min():g} to {others.max():g}."
        answers = self.answers_about_marks([f"{header}={text}" for text in texts])
        if not may_be_real:
            answers, evidence = answers[:1], f"{evidence} If it is a typo, correct the cell."
        question = f"In {quoted(header)} of {self.findings.label(self.path)}, does {named} mean no answer?"
        self.findings.ask("code", question, evidence, *answers)
        return others

    def answers_about_marks(self, marks: list[str]) -> list[Option]:
        return [
            Option("It means no answer", {"missing": [*self.missing, *marks]}),
            Option("It is a real value", {"not_missing": [*self.not_missing, *marks]}),
        ]

    def may_list_choices(self, text: pd.Series, *, may_be_halves: bool = False) -> bool:
        """Say whether a column's commas may separate the choices of "select all that apply", as in 1,3."""
        with_commas = text[text.str.contains(",", regex=False)].str.replace(" ", "").unique().tolist()
        if not with_commas or self.decimal == "," or self.separator == ";":
            return False
        if not all(re.fullmatch(r"[1-9]\d?(,[1-9]\d?)+", cell) for cell in with_commas):
            return False
        choices = [cell.split(",") for cell in with_commas]
        if all(each[1:] == ["5"] for each in choices):  # halves, such as 7,5, unless all ascend as a list would
            return not may_be_halves and all(int(first) < 5 for first, _ in choices)
        return all(len(each) == len(set(each)) for each in choices)

    def optional(self, column: str, read: Callable[[Self], pd.Series]) -> pd.Series:
        """Read a column that the study can do without. What would be refused is left blank, with a note."""
        faulty: set[int] = set()
        values = read(replace(self, cells=self.cells[[column]], faulty=faulty))
        return values.mask(values.index.isin(faulty))

    def fault(self, row: int, problem: str, remedy: str) -> InputError:
        return InputError(f"{shown(self.path)}, row {row}: {problem}.\n{remedy}")

    def refuse(self, bad: pd.Series, problem: Callable[[int], str], remedy: str) -> None:
        """Report the first few of the rows marked `bad`, and how many others there are."""
        rows = bad.index[bad]
        if rows.empty:
            return
        if self.faulty is not None:
            self.faulty.update(rows)
            summary = f"{quoted(self.header(self.cells.columns[0]))} is not read in {in_rows(rows)}."
            self.tell(summary, f"In row {rows[0]}, {problem(rows[0])}. {remedy}")
            return
        lines = [f"{shown(self.path)}, row {row}: {problem(row)}." for row in rows[:EXAMPLES]]
        if others := list(rows[EXAMPLES:]):
            lines.append(f"The same goes for {len(others):,} more: row {abridged(others, 35)}.")
        self.findings.problem("\n".join([*lines, remedy]))

    def refuse_cells(self, text: pd.Series, bad: pd.Series, fault: str, remedy: str) -> None:
        """Report the cells of one column that are marked `bad`. `fault` is as in "is not a date"."""
        self.refuse(bad, lambda row: f"{text.name} is {quoted(text[row])}, which {fault}", remedy)

    def require(self, *columns: str) -> None:
        """Refuse a table that lacks one of these columns, or has a blank in one."""
        for column in columns:
            if column in self.cells:
                self._refuse_blanks(column)
            else:
                self.findings.problem(self.lacks(column))

    def _refuse_blanks(self, column: str) -> None:
        text = self.cells[column]
        blank = text.isna()
        if not column.endswith("id") and read_numbers(text.head(100)).either.count():
            blank |= self.is_mark(text)
        self.refuse(blank, lambda _: f"{column} is empty", "Fill it in, or delete the row.")

    def lacks(self, column: str) -> str:
        """Return the message for a required column that is not there."""
        theirs = listed(map(self.header, self.cells), 30)
        return (
            f"{shown(self.path)} has no column {column}. Its columns are {theirs}.\n"
            f"Rename one, or give {self.column_setting(column, 'its header')}."
        )

    def column_setting(self, column: str, header: str) -> str:
        """Return the words that complete "give ...", to have a header read as one of our columns."""
        if self.survey:
            return f"{column} = {quoted(header)} under {section('surveys', self.survey, 'columns')}"
        return self.findings.setting("columns", {column: header})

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
        advice: str | Callable[[pd.Series], str] = "",
        unit: str = "%",
        *,
        sure: bool = True,
        remedy: str = "",
        may_hold_codes: bool = False,
    ) -> pd.Series:
        """Return a column as numbers. No answer is NaN, and anything else that is not a number is refused.

        Unless we are `sure` of the `ends`, nobody is told to write a number between them.
        `advice` ends the message about numbers outside them, and may depend on the numbers.
        `remedy` ends the message about words. A column that `may_hold_codes` is searched for the likes of 99.
        """
        if column not in self.cells:
            return pd.Series(np.nan, index=self.cells.index, name=column)
        text = self.cells[column].str.strip()
        values = self._settle(text, read_numbers(text, unit), ends)
        codes = _as_numbers([*self.more_marks, *self.marks_in(text, self.missing)])
        words = text[values.isna()].dropna()
        is_mark = values.isin(codes) | self.is_mark(words).reindex(text.index, fill_value=False)
        if len(marks := text[is_mark]):
            self.tell(f"{listed(marks.unique())} is read as no answer.", f"See {column}, {in_rows(marks.index)}.")
            text, values = text.mask(is_mark), values.mask(is_mark)
        wanted = f"a number from {ends[0]:g} to {ends[1]:g}" if ends else "a number"
        values = values.where(np.isfinite)
        formulas = text.str.startswith("=")
        self.refuse_cells(
            text,
            formulas,
            "is a formula with no stored result",
            "Open the file in a spreadsheet and save it, so that the result is stored.",
        )
        self.refuse_cells(
            text,
            text.notna() & values.isna() & ~formulas,
            "is not a number",
            f"Write {wanted if sure else 'a number'}, or leave the cell empty if there is none yet. {remedy}".strip(),
        )
        if (percent := text.str.endswith("%")).any():
            if ends == (0, 1):
                values = values.mask(percent, values / 100)
            else:
                self.refuse(
                    ~percent & values.between(0, 1, inclusive="neither"),
                    lambda row: f"{column} is {text[row]} among percentages, so it may mean {100 * values[row]:g}%",
                    "Write it with a % sign.",
                )
        if may_hold_codes:  # a number on a known scale is no code, and one off it is no real value
            scale = ends if sure else None
            suspects = suspected_codes(values[~percent])
            suspects = [code for code in suspects if not (scale and scale[0] <= code <= scale[1])]
            values = self.without_codes(values, suspects, may_be_real=not scale)
        if ends and (outside := values.notna() & ~values.between(*ends)).any():
            advice = advice(values) if callable(advice) else advice
            self.refuse(
                outside, lambda row: f"{column} is {text[row]}, which is out of range", f"Write {wanted}{advice}."
            )
        return values

    def _settle(self, text: pd.Series, readings: Readings, ends: tuple[float, float] | None) -> pd.Series:
        """Choose between 1.234 and 1234 by the setting, the other cells, the range or the format, in that order."""
        ambiguous = (readings.point - readings.comma).abs() > 0  # as 1,234 is
        pointed = text.str.contains(".", regex=False)
        if self.separator is None:  # a number that was stored as one is written with a point
            ambiguous &= ~pointed
        mark = self.decimal or readings.evident_mark()
        if mark == "," and not self.decimal:
            self.tell(f"{text.name} is read with a decimal comma.")
        if mark:
            return readings.either.mask(ambiguous & (mark == ","), readings.comma)
        if ends and max(map(abs, ends)) < 1000:
            return readings.either.mask(ambiguous & ~pointed, readings.comma)
        self.refuse(
            ambiguous & (~pointed | (self.separator == ";")),
            lambda row: f"{text.name} is {text[row]}, which may be {readings.point[row]:g} or {readings.comma[row]:g}",
            f"Name the decimal mark: give {self._either('decimal', '.', ',')}.",
        )
        return readings.either

    def dates(self, column: str) -> pd.Series:
        """Return a column as times. No answer is NaT, and anything else that is not a date is refused."""
        text = self.cells[column]
        order, *other_orders = [self.date_order] if self.date_order else possible_orders(text)
        times = read_dates(text, order)
        for other in other_orders:
            self.refuse_date_order(text, times.notna() & (times != read_dates(text, other)))
        self.refuse_cells(
            text,
            ~self.is_mark(text[times.isna()].dropna()),
            "is not a date, or not in the order of the others",
            "Write it as 2026-03-14 or 2026-03-14 09:30, with an offset such as +01:00 if zones differ.",
        )
        return times

    def refuse_date_order(self, text: pd.Series, bad: pd.Series) -> None:
        self.refuse_cells(
            text, bad, "may have the day or the month first", f"Give {self._either('date_order', 'dmy', 'mdy')}."
        )

    def _either(self, setting: str, *values: str) -> str:
        return " or ".join(self.findings.setting(setting, value) for value in values)


def read_numbers(text: pd.Series, unit: str = "%") -> Readings:
    """Read a column both ways: 85.5, 85,5, 1 234,5. `unit` is a pattern for what may follow a number, such as %."""
    codes, distinct = text.factorize(use_na_sentinel=False)
    typed = pd.Series(distinct, dtype="str")
    if (foreign := typed.notna() & ~typed.str.isascii()).any():
        typed[foreign] = typed[foreign].str.translate(_TO_ASCII)
    typed = typed.str.strip().str.lower().str.replace(f"(?:{unit})$", "", regex=True).str.strip()

    def reading(decimal: str, thousands: str) -> pd.Series:
        whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{thousands}]|{_GAP})[0-9]{{3}})+"
        valid = typed.str.fullmatch(f"[+-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:e[+-]?[0-9]+)?")
        plain = typed.where(valid).str.replace(f"[{thousands}]|{_GAP}", "", regex=True).str.replace(",", ".")
        return pd.Series(plain.astype(float).to_numpy()[codes], index=text.index, name=text.name)

    return Readings(reading(".", ","), reading(",", "."))


def _as_numbers(marks: list[str]) -> list[float]:
    return [float(mark) for mark in marks if re.fullmatch(r"[+-]?\d+(\.\d*)?", mark.strip())]


def clock_to_minutes(text: pd.Series) -> pd.Series:
    """Rewrite h:mm:ss as minutes. 1:30 is left to be refused, since it may be h:mm or m:ss."""
    clocks = text.str.fullmatch(CLOCK)
    minutes = pd.to_timedelta(text[clocks]).dt.total_seconds() / 60
    return text.mask(clocks, minutes.map("{:.10f}".format)) if clocks.any() else text
