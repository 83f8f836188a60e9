"""The columns that the settings name: find each in the table that has it, and put it on the sessions."""

from typing import NamedTuple

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils.study.findings import listed, quoted
from collab_utils.study.meaning import Intake
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table


class Place(NamedTuple):
    """A table as it was typed, and what was read from it."""

    table: Table
    read: pd.DataFrame
    key: str | None = None  # what joins it to the sessions, unless it is theirs

    def spread(self, values: pd.Series, sessions: pd.DataFrame) -> pd.Series:
        """Return a value for each session, from one for each of the table's rows."""
        if self.key is None:
            return values.loc[sessions.index]
        by_id = values.set_axis(self.table.cells[self.key])
        return by_id[~by_id.index.duplicated()].reindex(sessions[self.key]).set_axis(sessions.index)

    def as_read(self, column: str, sessions: pd.DataFrame) -> pd.Series:
        if self.key is None:
            return sessions[column]
        return self.read.set_index(self.key)[column].reindex(sessions[self.key]).set_axis(sessions.index)


def column_in(table: Table, name: str) -> str | None:
    """Return our name for a column, which a setting may give under that name or under its header."""
    ours = {header: role for role, header in table.typed.items()} | {column: column for column in table.cells}
    found = list(dict.fromkeys(ours[header] for header in headers.matching(name, ours)))
    if len(found) > 1:
        raise InputError(f"{quoted(name)} could be any of the columns {listed(found)}.\nGive the header exactly.")
    return found[0] if found else None


def locate(name: str, places: list[Place], role: str, barred: tuple[str, ...]) -> tuple[Place, str]:
    """Return the first table that has a column, and our name for it. `role` is as in "a cluster"."""
    for place in places:
        if (column := column_in(place.table, name)) in barred:
            raise InputError(
                f"The column {quoted(name)} is read as {column}, so it cannot be {role}.\nName another, or none."
            )
        if column and column in place.read:
            return place, column
    theirs = [place.table.typed.get(column, column) for place in places for column in place.table.cells]
    files = " or ".join(place.table.path.name for place in places)
    hint = did_you_mean(name, theirs) or f" The columns are {listed(dict.fromkeys(theirs), 30)}."
    raise InputError(f"There is no column {quoted(name)} in {files}, yet it is given as {role}.{hint}")


def add_clusters(intake: Intake, sessions: pd.DataFrame, places: list[Place]) -> list[str]:
    """Put each cluster's labels on the sessions, in place, and return the columns' names."""
    found = []
    for name in intake.config.clusters:
        with intake.findings.collecting():
            place, column = locate(name, places, "a cluster", ("agent_id", "score"))
            if place.read[column].dtype == "str" and column not in ("session_id", "human_id", "task_id"):
                sessions[column] = _labels(intake, place, place.table.cells[column], sessions).array
            else:
                sessions[column] = place.as_read(column, sessions).array
            if sessions[column].nunique() < 2:
                place.table.note(f"the cluster {quoted(name)} does not tell two groups of sessions apart.")
            found.append(column)
    return list(dict.fromkeys(found))


def _labels(intake: Intake, place: Place, typed: pd.Series, sessions: pd.DataFrame) -> pd.Series:
    """Labels are ids: "7b" and "7B" are one class."""
    return place.spread(intake.unify(place.table, typed), sessions)
