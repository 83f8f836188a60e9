"""The columns that the settings name: find each in the table that has it, and put it on the sessions."""

import re
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils.study.config import Measure
from collab_utils.study.findings import Findings, listed, quoted
from collab_utils.study.meaning import Intake
from collab_utils.study.meaning.measures import read_measure
from collab_utils.study.meaning.sessions import SESSIONS
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table, read_numbers

_CONTACT = re.compile(r"(.*[\W_])?(id|phone|zip|postcode|name)([\W_](number|no|code))?", re.IGNORECASE)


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


def add_covariates(intake: Intake, sessions: pd.DataFrame, places: list[Place]) -> list[str]:
    """Put each covariate on the sessions, in place, as numbers or else as labels, and return the columns' names."""
    found = []
    for name in intake.config.covariates:
        with intake.findings.collecting():
            place, column = locate(name, places, "a covariate", (*SESSIONS, "started_at"))
            if place.key is None and column in intake.config.outcomes:
                raise InputError(f"{quoted(name)} is given as an outcome and as a covariate.\nKeep one.")
            text = place.table.cells[column].mask(place.table.is_mark)
            if place.read[column].dtype != "str" or column == "onet_code":
                values = place.as_read(column, sessions)
            # Nearly all numbers will do, so that a slip is reported and does not turn each number into a group.
            elif column != "sector" and read_numbers(text).either.count() >= 0.8 * text.count():
                values = place.spread(place.table.holding(text.to_frame()).numbers(column), sessions)
            else:
                values = _labels(intake, place, text, sessions)
            if values.isna().all():
                raise InputError(f"No session has a value of the covariate {quoted(name)}.\nFill it in, or remove it.")
            sessions[column] = values.array
            found.append(column)
    return list(dict.fromkeys(found))


def add_outcomes(intake: Intake, sessions: pd.DataFrame, solo: pd.DataFrame, place: Place) -> dict[str, Measure]:
    """Put the further outcomes on the runs as numbers, in place, and return each one's settings by its column."""
    found: dict[str, Measure] = {}
    for name, given in intake.config.outcomes.items():
        with intake.findings.collecting():
            _, column = locate(name, [place], "an outcome", (*SESSIONS[:-1], "started_at"))
            earlier = found.get(column, Measure(title=place.table.typed.get(column, column)))
            measure = earlier.model_copy(update=given.model_dump(exclude_unset=True))
            if column == "score" and given.model_fields_set - {"title"}:
                raise InputError(f"{quoted(name)} is the score.\nGive its scale as the study's own, not an outcome's.")
            if column != "score":
                if "agent_id" not in place.table.cells:
                    raise InputError(
                        f"The outcome {quoted(name)} is in a row that holds several agents' sessions.\n"
                        "Give each session a row of its own, with a column that names the agent."
                    )
                sessions[column] = place.spread(_measured(place.table, column, measure), sessions).array
                if (alone := intake.table("solo")) and len(solo) and (its := column_in(alone, name)):
                    solo[column] = _measured(alone, its, measure).array
            found[column] = measure
    return found


def _measured(table: Table, column: str, measure: Measure) -> pd.Series:
    return read_measure(table, column, measure, ", or correct this outcome's score_range", "%")


def traits(table: Table | None, humans: pd.DataFrame) -> pd.DataFrame:
    """Return the people's columns that are all numbers. Nobody asked for them, so one in doubt is only left out."""
    people = humans.set_index("human_id")
    numbers = {name: people[name] for name in people.select_dtypes("number")}
    for name in people.columns.drop(list(numbers)):
        if table and name in table.cells and not _CONTACT.fullmatch(name):
            quiet = replace(table, findings=Findings(table.path))
            if (values := quiet.numbers(name)).notna().any() and not quiet.findings.problems:
                numbers[name] = values.groupby(table.cells["human_id"]).first()
    return pd.DataFrame(numbers, index=people.index, dtype=float)
