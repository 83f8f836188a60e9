"""Which rows are sessions to analyse: by `keep` and `drop`, `before`, and marks for no answer in place of an id."""

import operator
import re
from typing import NamedTuple

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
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


def split_off_pretests(intake: Intake, sessions: RunTable) -> tuple[RunTable, RunTable | None]:
    """Return the sessions, and the rows that were measured before them, if the settings name any."""
    if not intake.config.before:
        return sessions, None
    own, is_before = _own("sessions", sessions), pd.Series(False, sessions.runs.index)
    for name, values in intake.config.before.items():
        _, column = _find(name, [own], "before")
        _refuse_unmatched(intake, own.table, "before", name, values, sessions.runs[column])
        is_before |= _has_value(own.table, sessions.runs[column], values).to_numpy()
    if is_before.all():
        raise InputError("No session is left, if all were measured before.\nCorrect the setting before.")
    pretests = sessions.only(is_before.to_numpy())
    return sessions.without(intake, is_before.map({True: "measured before"})), pretests


def without_unnamed(intake: Intake, sessions: RunTable) -> RunTable:
    """Ask about NA or ? in place of a person, an arm, a level or a task. Leave out the rows where it is no answer."""
    table, runs = sessions.table, sessions.runs
    reasons = pd.Series(None, runs.index, "str")
    for column in table.cells.columns.intersection(
        ["human_id", "agent_id", "task_id", *intake.findings.plain.get("factors", [])]
    ):
        distinct, header = runs[column].dropna().drop_duplicates(), table.header(column)
        stated = [fold(mark) for mark in table.marks_in(distinct, table.missing)]
        for mark in distinct[distinct.str.lower().isin(NO_ANSWER) & table.is_mark(distinct)].tolist():
            is_marked = runs[column] == mark
            if fold(mark) not in stated:
                evidence = f"See {in_rows(runs.index[is_marked].unique())}."
                evidence += "" if column == "task_id" else " If it does, those rows are left out."
                answers = table.answers_about_marks([f"{header}={mark}"])
                text = f"In {quoted(header)} of {table.path.name}, does {quoted(mark)} mean no answer?"
                seems_real = column == "human_id" or len(distinct) <= 2
                intake.findings.ask("code", text, evidence, *(answers[::-1] if seems_real else answers))
                if seems_real:
                    continue
            if column == "task_id":
                runs = runs.assign(task_id=runs["task_id"].mask(is_marked))
            else:
                reasons = _add(reasons, is_marked, f"no answer under {header}")
    return RunTable(table, runs, sessions.agents).without(intake, reasons)


def select(
    intake: Intake, sessions: RunTable, solo: RunTable | None, others: list[Lookup]
) -> tuple[RunTable, RunTable | None]:
    """Return the sessions and solo runs that are analysed. Solo runs go only by their own columns, or their task's."""
    config = intake.config
    own, alone = _own("sessions", sessions), solo and _own("solo", solo)
    reasons = pd.Series(None, sessions.runs.index, "str")
    solo_reasons = pd.Series(None, solo.runs.index if solo else None, "str")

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
            solo_column = alone and not (keeps_matches and column == "session_id") and alone.column(column)
            if sign not in _COMPARISONS:
                cells = place.table.cells[column]
                if alone and solo_column:
                    cells = pd.concat([cells, alone.table.cells[solo_column]])
                _refuse_unmatched(intake, place.table, verb, name, values, cells)

            reason = f"not kept by {name}" if keeps_matches else f"dropped by {name}"
            matched = _matching_runs(sessions.runs, reasons, place, column, sign, values)
            reasons = _add(reasons, matched != keeps_matches, reason)
            if alone and (solo_column or place.keys == ["task_id"]):
                source = (alone, solo_column) if solo_column else (place, column)
                matched = _matching_runs(alone.table.cells, solo_reasons, *source, sign, values)
                solo_reasons = _add(solo_reasons, matched != keeps_matches, reason)

    if rules and reasons.notna().all():
        raise InputError(f"No session is left after {listed(reasons.unique())}.\nLoosen keep or drop.")
    return sessions.without(intake, reasons), solo and solo.without(intake, solo_reasons)


def _add(reasons: pd.Series, unwanted: pd.Series, reason: str) -> pd.Series:
    """Give a reason to the unwanted runs that have none yet."""
    return reasons.mask(reasons.isna().to_numpy() & unwanted.to_numpy(), reason)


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
    found = fold_all(cells.fillna("")).isin([fold(value) for value in values])
    found |= table.is_mark(cells).to_numpy() if "" in values else False
    if str(cells.name).endswith("_id"):
        return found
    numbers = read_numbers(pd.Series(values, dtype="str")).point.dropna()
    return found | read_numbers(cells).either.isin(numbers).to_numpy() if len(numbers) else found


def _compared(table: Table, cells: pd.Series, sign: str, values: list[str]) -> pd.Series:
    """Compare numbers as measured, or else days. A blank fails every comparison."""
    header, cells = table.header(str(cells.name)), cells.mask(table.is_mark(cells).to_numpy())
    limit: float | pd.Timestamp = read_numbers(clock_to_minutes(pd.Series(values, dtype="str"))).either.iloc[0]
    if is_day := bool(re.fullmatch(r"\d{4}-\d\d-\d\d", values[0])):
        limit = pd.to_datetime(values[0], errors="coerce")
    if len(values) > 1 or pd.isna(limit):
        raise InputError(
            f"{quoted(header)} cannot be compared with {listed(values)}.\n"
            f"After {sign}, give one number, or one day such as 2026-03-14."
        )
    rows = table.holding(cells[~cells.index.duplicated()].to_frame())
    read = rows.dates(str(cells.name)).dt.normalize().loc[cells.index] if is_day else as_numbers(table, cells)
    if not is_day and len(unread := cells[cells.notna().to_numpy() & read.isna().to_numpy()]):
        raise InputError(
            f"{shown(table.path)}, row {unread.index[0]}: {header} is {quoted(unread.iloc[0])}, not a number.\n"
            f"Only numbers and dates can be compared with {sign}. Correct the cell, or select with = or !=."
        )
    return _COMPARISONS[sign](read, limit)


def _matching_runs(
    runs: pd.DataFrame, reasons: pd.Series, place: Lookup, column: str, sign: str, values: list[str]
) -> pd.Series:
    """Mark the runs that meet a condition. Those that have `reasons` are left out already."""
    cells = place.table.cells[column]
    if sign in _COMPARISONS:
        matched = _compared(place.table, cells if place.keys else cells.mask(reasons.notna().to_numpy()), sign, values)
    else:
        matched = _has_value(place.table, cells, values)
    if not place.keys:
        return matched

    ids, theirs = runs[place.keys], place.table.cells[place.keys]
    is_absent = ~rows_among(ids, theirs.dropna())  # someone who is not in that table has a blank there
    return pd.Series(rows_among(ids, theirs[matched].dropna()) | (is_absent & ("" in values)), runs.index)


def _refuse_unmatched(intake: Intake, table: Table, verb: str, name: str, values: list[str], cells: pd.Series) -> None:
    """Refuse a value that matches no row, unless it names a person or session that has been withdrawn."""
    distinct = cells.drop_duplicates()
    for value in values:
        has_left = intake.withdrawn.has("person", value) or intake.withdrawn.has("session", value)
        if not _has_value(table, distinct, [value]).any() and not (
            has_left and str(cells.name) in ("human_id", "session_id")
        ):
            present = distinct.dropna().tolist()
            hint = did_you_mean(value, present[:1000]) or f" It holds {listed(present, 12)}."
            raise InputError(f"No row has {quoted(value)} under {quoted(name)}, as {verb} gives it.{hint}")
