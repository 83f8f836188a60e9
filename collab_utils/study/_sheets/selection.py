"""Which rows are sessions to analyse: by `keep` and `drop`, `before`, and marks for no answer in place of an id."""

import operator
import re
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils.study._sheets.intake import Intake
from collab_utils.study._sheets.measures import as_numbers
from collab_utils.study._sheets.sessions import RunTable
from collab_utils.study.findings import in_rows, listed, no_such_column, quoted
from collab_utils.study.flags import split_operator
from collab_utils.study.ids import fold, fold_all, rows_among
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table, clock_to_minutes, read_numbers
from collab_utils.study.tables.codes import NO_ANSWER

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SIGNS = set("!~^*<>=|&")


class Lookup(NamedTuple):
    """A table in which a selection may find its column."""

    name: str  # which may stand before the column's, as in "pre.attention"
    table: Table
    headers: dict[str, str]  # each column, under every text that it goes by
    keys: list[str]  # the ids that join its rows to the runs
    is_survey: bool = False

    def column(self, wanted: str) -> str | None:
        """Punctuation does not count in a header, except for a sign that was meant as some other operator."""
        prefix, _, rest = wanted.partition(".")
        found = headers.matching(wanted, self.headers)
        if not found and fold(prefix) == fold(self.name):
            found = headers.matching(rest, self.headers)
        return self.headers[found[0]] if found and _SIGNS & set(wanted) <= set(found[0]) else None


def lookup_in(name: str, table: Table, keys: list[str]) -> Lookup:
    ours = {header: role for role, header in [*table.typed.items(), ("score", "measured")] if role in table.cells}
    return Lookup(name, table, {column: column for column in table.cells} | ours, keys)


def _own(name: str, found: RunTable) -> Lookup:
    return lookup_in(name, found.table.holding(found.runs), [])


def split_off_pretests(intake: Intake, sessions: RunTable) -> tuple[RunTable, RunTable]:
    """Return the sessions, and the rows that the setting `before` says were measured before them."""
    own = _own("sessions", sessions)
    is_before = pd.Series(False, sessions.runs.index)
    for name, values in intake.config.before.items():
        _, column = _find(name, [own], "before")
        _refuse_unmatched(intake, own.table, "before", name, values, sessions.runs[column])
        is_before |= _has_value(own.table, sessions.runs[column], values)
    if is_before.all():
        raise InputError("No session is left, if all were measured before.\nCorrect the setting before.")
    return sessions.without(intake, is_before, "measured before"), sessions.only(is_before)


def without_unnamed(intake: Intake, sessions: RunTable) -> RunTable:
    """Ask about NA or ? in place of a person, an arm, a level or a task. Leave out the rows where it is no answer."""
    table = sessions.table
    runs = sessions.runs
    columns = ["human_id", "agent_id", "task_id", *intake.findings.plain.get("factors", [])]
    for column in table.cells.columns.intersection(columns):
        distinct = runs[column].dropna().drop_duplicates()
        header = table.header(column)
        for mark in distinct[distinct.str.lower().isin(NO_ANSWER) & table.is_mark(distinct)]:
            if fold(mark) not in map(fold, table.marks_in(distinct, table.missing)):
                evidence = f"See {in_rows(runs.index[runs[column] == mark].unique())}."
                evidence += "" if column == "task_id" else " If it does, those rows are left out."
                answers = table.answers_about_marks([f"{header}={mark}"])
                text = f"In {quoted(header)} of {table.path.name}, does {quoted(mark)} mean no answer?"
                seems_real = column == "human_id" or len(distinct) <= 2
                intake.findings.ask("code", text, evidence, *(answers[::-1] if seems_real else answers))
                if seems_real:
                    continue
            if column == "task_id":
                tasks = sessions.runs[column]
                sessions = replace(sessions, runs=sessions.runs.assign(task_id=tasks.mask(tasks == mark)))
            else:
                sessions = sessions.without(intake, sessions.runs[column] == mark, f"no answer under {header}")
    return sessions


def select(intake: Intake, sessions: RunTable, solo: RunTable, others: list[Lookup]) -> tuple[RunTable, RunTable]:
    """Return the sessions and solo runs that are analysed. Solo runs go only by their own columns, or their task's.

    A column that the sessions lack is looked for in the `others`, in their order.
    """
    config = intake.config
    own = _own("sessions", sessions)
    of_solo = _own("solo", solo)
    rules = [("keep", *rule) for rule in config.keep.items()] + [("drop", *rule) for rule in config.drop.items()]
    # Comparisons come last, since a row that is left out anyway need not hold a number.
    for verb, key, values in sorted(rules, key=lambda rule: split_operator(rule[1])[1] in _COMPARISONS):
        with intake.findings.collecting():
            name, sign = split_operator(key)
            place, column = _find(name, [own, *others], verb)
            if column == "agent_id":
                values = [config.agent_named(value) for value in values]
            keeps_matches = (verb == "keep") != (sign == "!=")
            # Solo runs have ids of their own, which a list of sessions to keep says nothing about.
            solo_column = None if keeps_matches and column == "session_id" else of_solo.column(column)
            if sign not in _COMPARISONS:
                # A value may be one that only the solo runs have.
                cells = pd.concat([place.table.cells[column], of_solo.table.cells.get(solo_column)])
                _refuse_unmatched(intake, place.table, verb, name, values, cells)

            reason = f"not kept by {name}" if keeps_matches else f"dropped by {name}"
            unwanted = _matching_runs(sessions.runs, place, column, sign, values) != keeps_matches
            if unwanted.all():
                raise InputError(f"No session is left, as the last ones are {reason}.\nLoosen keep or drop.")
            sessions = sessions.without(intake, unwanted, reason)
            if solo_column:
                place, column = of_solo, solo_column
            if solo_column or place.keys == ["task_id"]:
                unwanted = _matching_runs(solo.runs, place, column, sign, values) != keeps_matches
                solo = solo.without(intake, unwanted, reason)
    return sessions, solo


def _find(name: str, places: list[Lookup], verb: str) -> tuple[Lookup, str]:
    found = [(place, column) for place in places if (column := place.column(name))]
    if not found:
        known = dict.fromkeys(text for place in places for text in place.headers)
        hint = "\nA column is compared with one of = != < <= > >=." if _SIGNS & set(name) else ""
        raise InputError(no_such_column("any table", name, f"in {verb}", known) + hint)
    if len(found) > 1 and found[0][0].is_survey:
        options = listed(f"{place.name}.{name}" for place, _ in found)
        raise InputError(f"Several surveys have {quoted(name)}, which is given in {verb}.\nName one of {options}.")
    return found[0]


def _has_value(table: Table, cells: pd.Series, values: list[str]) -> pd.Series:
    """Case and spaces do not count, 1.0 is 1 unless it is an id, and an empty value stands for no answer."""
    found = fold_all(cells.fillna("")).isin(map(fold, values))
    if "" in values:
        found |= table.is_mark(cells)
    numbers = read_numbers(pd.Series(values, dtype="str")).point.dropna()
    if len(numbers) and not str(cells.name).endswith("_id"):
        found |= read_numbers(cells).either.isin(numbers)
    return found


def _compared(table: Table, cells: pd.Series, sign: str, values: list[str]) -> pd.Series:
    """Compare numbers as measured, or else days. A blank fails every comparison."""
    header = table.header(str(cells.name))
    cells = cells.mask(table.is_mark)
    limit = read_numbers(clock_to_minutes(pd.Series(values, dtype="str"))).either.iloc[0]
    if is_day := re.fullmatch(r"\d{4}-\d\d-\d\d", values[0]):
        limit = pd.to_datetime(values[0], errors="coerce")
    if len(values) > 1 or pd.isna(limit):
        raise InputError(
            f"{quoted(header)} cannot be compared with {listed(values)}.\n"
            f"After {sign}, give one number, or one day such as 2026-03-14."
        )
    if is_day:
        rows = table.holding(cells[~cells.index.duplicated()].to_frame())
        read = rows.dates(str(cells.name)).dt.normalize().loc[cells.index]
    else:
        read = as_numbers(table, cells)
        if len(unread := cells[read.isna()].dropna()):
            remedy = f"Only numbers and dates can be compared with {sign}. Correct the cell, or select with = or !=."
            raise table.fault(unread.index[0], f"{header} is {quoted(unread.iloc[0])}, not a number", remedy)
    return _COMPARISONS[sign](read, limit)


def _matching_runs(runs: pd.DataFrame, place: Lookup, column: str, sign: str, values: list[str]) -> pd.Series:
    """Mark the runs that meet a condition."""
    rows = place.table.cells if place.keys else runs
    if sign in _COMPARISONS:
        matched = _compared(place.table, rows[column], sign, values)
    else:
        matched = _has_value(place.table, rows[column], values)
    if not place.keys:
        return matched

    ids = runs[place.keys]
    theirs = rows[place.keys]
    is_absent = ~rows_among(ids, theirs.dropna())  # someone who is not in that table has a blank there
    return pd.Series(rows_among(ids, theirs[matched].dropna()) | (is_absent & ("" in values)), runs.index)


def _refuse_unmatched(intake: Intake, table: Table, verb: str, name: str, values: list[str], cells: pd.Series) -> None:
    """Refuse a value that matches no row, unless it names a person or session that has been withdrawn."""
    distinct = cells.drop_duplicates()
    may_withdraw = cells.name in ("human_id", "session_id")
    for value in values:
        if may_withdraw and (intake.withdrawn.has("person", value) or intake.withdrawn.has("session", value)):
            continue
        if not _has_value(table, distinct, [value]).any():
            present = distinct.dropna()
            hint = did_you_mean(value, present.head(1000)) or f" It holds {listed(present, 12)}."
            raise InputError(f"No row has {quoted(value)} under {quoted(name)}, as {verb} gives it.{hint}")
