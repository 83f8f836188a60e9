"""The columns that the settings name: find each in the table that has it, and put it on the sessions."""

import re
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from collab_utils._errors import InputError
from collab_utils.study._sheets import scales
from collab_utils.study._sheets.intake import CORNER, Intake
from collab_utils.study._sheets.measures import is_at_limit, read_measure, without_labels
from collab_utils.study.findings import Findings, listed, no_such_column, quoted
from collab_utils.study.model import SESSIONS
from collab_utils.study.outcomes import Outcome
from collab_utils.study.questions import Option
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table, read_numbers
from collab_utils.study.tables.codes import stray_zero
from collab_utils.study.tables.headers import is_in
from collab_utils.words import from_header

_CONTACT = re.compile(r"(.*[\W_])?(id|phone|zip|postcode|name)([\W_](number|no|code))?", re.IGNORECASE)
_NO_OUTCOMES = (*SESSIONS[:-1], "started_at")
_MOST_LEVELS = 8
_FEWEST_PEOPLE = 5  # at each level


class Place(NamedTuple):
    """A table as it was typed, what was read from it, and the sessions that it says more about."""

    table: Table
    read: pd.DataFrame
    sessions: pd.DataFrame
    key: str | None  # what joins it to the sessions, unless it is theirs

    def spread(self, values: pd.Series) -> pd.Series:
        """Return a value for each session, from one for each of the table's rows."""
        if self.key is None:
            return values.loc[self.sessions.index]
        by_id = values.groupby(self.table.cells[self.key], sort=False).first()
        return self.sessions[self.key].map(by_id).astype(values.dtype)

    def as_read(self, column: str) -> pd.Series:
        """Return each session's value in a column of `read`."""
        if self.key is None:
            return self.read[column]
        return self.sessions[self.key].map(self.read.set_index(self.key)[column])

    def labels(self, intake: Intake, column: str) -> pd.Series:
        """Return each session's label in a column. Labels are ids: "7b" and "7B" are one class."""
        return self.spread(intake.unify(self.table, self.table.cells[column].mask(self.table.is_mark)))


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
    theirs = dict.fromkeys(place.table.header(column) for place in places for column in place.table.cells)
    files = " or ".join(place.table.path.name for place in places)
    raise InputError(no_such_column(files, name, f"as {role}", theirs))


def add_clusters(intake: Intake, sessions: pd.DataFrame, places: list[Place], names: list[str]) -> list[str]:
    """Put each cluster's labels on the sessions, in place, and return the columns' names."""
    found = []
    for name in names:
        with intake.findings.collecting():
            outer, _, inner = name.partition(":")
            is_nested = inner and "agent_id" in (outer, column_in(places[0].table, outer))  # as lme4 writes it
            place, column = locate(inner if is_nested else name, places, "a cluster", ("agent_id", "score"))
            is_text = place.read[column].dtype == "str" and column not in SESSIONS
            sessions[column] = labels = place.labels(intake, column) if is_text else place.as_read(column)
            if is_nested:
                column += " within arm"
                sessions[column] = sessions["agent_id"] + ": " + labels.astype("str")
            if sessions[column].nunique() < 2:
                place.table.note(f"the cluster {quoted(name)} does not tell two groups of sessions apart.")
            found.append(column)
    return list(dict.fromkeys(found))


def add_covariates(intake: Intake, sessions: pd.DataFrame, places: list[Place], outcomes: list[str]) -> list[str]:
    """Put each covariate on the sessions, in place, as numbers or else as labels, and return their names."""
    found = []
    for name in intake.config.covariates:
        with intake.findings.collecting():
            place, column = locate(name, places, "a covariate", (*SESSIONS, "started_at"))
            if place.key is None and column in outcomes:
                raise InputError(f"{quoted(name)} is given as an outcome and as a covariate.\nKeep one.")
            values = _covariate(intake, place._replace(table=place.table.of_answers()), column)
            if values.isna().all():
                raise InputError(f"No session has a value of the covariate {quoted(name)}.\nFill it in, or remove it.")
            if values.dtype == "str" and read_numbers(values).either.notna().any():
                values = values.astype("category")  # or a fit would take the labels 1 to 4 for numbers
            sessions[column] = values
            found.append(column)
    return list(dict.fromkeys(found))


def _covariate(intake: Intake, place: Place, column: str) -> pd.Series:
    table, config = place.table, intake.config
    header = table.header(column)
    is_numeric = is_in(column, config.numeric) or is_in(header, config.numeric)
    as_amounts = [*config.numeric, header]
    if column == "onet_code":
        return place.as_read(column)
    if column == "sector" or is_in(column, config.categorical) or is_in(header, config.categorical):
        return place.labels(intake, column)
    if place.read[column].dtype != "str":
        numbers = place.as_read(column)
    else:
        coded = without_labels(table, table.cells[column].mask(table.is_mark)).mask(table.is_mark)
        # Nearly all numbers will do, so that a typo is reported and does not turn each number into a level.
        if not is_numeric and read_numbers(coded).either.count() < 0.8 * coded.count():
            return place.labels(intake, column)
        if not is_numeric and table.may_list_choices(coded):
            with_commas = coded[coded.str.contains(",")].unique()
            table.findings.ask(
                "covariate",
                f"Is the covariate {quoted(header)} a number?",
                f"{listed(with_commas)} may have a decimal comma, or may list several choices.",
                Option("It is a number", {"numeric": as_amounts}),
                Option("It holds levels", {"categorical": [*config.categorical, header]}),
            )
        numbers = place.spread(table.holding(coded.to_frame()).numbers(column, may_hold_codes=True))
    if is_numeric or not _are_levels(numbers, place.sessions["human_id"]):
        return numbers
    table.tell(
        f"the few whole numbers of the covariate {quoted(header)} are taken as levels, and not as amounts.",
        f"If they are amounts, give {table.findings.setting('numeric', as_amounts)}.",
    )
    return numbers.map("{:.0f}".format, na_action="ignore").astype("str")


def _are_levels(numbers: pd.Series, people: pd.Series) -> bool:
    """Say whether numbers stand for levels, as sites 1 to 4 do."""
    if not 1 < numbers.nunique() <= _MOST_LEVELS or (numbers.dropna() % 1).any():
        return False
    return people.groupby(numbers).nunique().min() >= _FEWEST_PEOPLE


def add_outcomes(intake: Intake, sessions: pd.DataFrame, solo: pd.DataFrame, place: Place) -> dict[str, Outcome]:
    """Put the further outcomes on the runs as numbers, in place, and return each by its column."""
    table, found = place.table, dict[str, Outcome]()
    for name, given in intake.config.outcomes.items():
        with intake.findings.collecting():
            if name == "score" or (column := locate(name, [place], "an outcome", _NO_OUTCOMES)[1]) == "score":
                continue
            if "agent_id" not in table.cells and not intake.findings.is_open("arm"):
                raise InputError(
                    f"The outcome {quoted(name)} is in a row that holds several agents' sessions.\n"
                    "Give each session a row of its own, with a column that names the agent."
                )
            outcome = found.get(column, Outcome(title=from_header(table.header(column))))
            outcome = outcome.model_copy(update=given.model_dump(exclude_unset=True))
            outcome = scales.outcome_scale(table, [column], outcome, name)
            if (at_limit := is_at_limit(table.cells[column])).any():
                sessions[f"{column}_at_limit"] = place.spread(at_limit)
            values = _measured(table, column, outcome)
            sessions[column] = place.spread(table.without_codes(values, stray_zero(values)))
            if (alone := intake.table("solo")) and len(solo) and (its := column_in(alone, name)):
                solo[column] = _measured(alone, its, outcome).array
            found[column] = scales.with_pass_fail(outcome, sessions[column])
    return found


def _measured(table: Table, column: str, outcome: Outcome) -> pd.Series:
    if not outcome.score_labels and scales.labels_in(table, [column]):  # their order is asked
        return pd.Series(float("nan"), table.cells.index)
    return read_measure(table, column, outcome, ", or correct this outcome's score_range", "%")


def traits(table: Table | None, humans: pd.DataFrame) -> pd.DataFrame:
    """Return the people's columns that are amounts. No setting names them, so a faulty one is just left out."""
    people = humans.set_index("human_id")
    numbers = dict(people.select_dtypes("number"))
    for name in people.select_dtypes(exclude="number"):
        if table and name in table.cells and name != CORNER and not _CONTACT.fullmatch(name):
            quiet = replace(table.of_answers(), findings=Findings(table.path))
            values = quiet.numbers(name, may_hold_codes=True)
            is_sound = not quiet.findings.problems and not table.may_list_choices(table.cells[name])
            if is_sound and values.notna().any():
                numbers[name] = values.groupby(table.cells["human_id"]).first()
                if quiet.findings.questions:
                    table.tell(f"in {quoted(name)}, codes such as -99 and 999 are read as no answer.")
            elif values.count() > 0.8 * table.cells[name].count():
                table.note(
                    f"{quoted(name)} is not read as numbers, since some cells are none or can be read in two ways."
                )
    return pd.DataFrame(numbers, index=people.index, dtype=float)
