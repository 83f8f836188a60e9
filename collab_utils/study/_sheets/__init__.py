"""A study's sheets, from files to tidy frames, plain facts and questions. `read_sheets` is the one way in.

Runs are numbered before any is left out, so that no number moves. They are parsed after, so that a row which is left
out raises no error and no question.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from collab_utils._privacy.withdrawn import Withdrawn
from collab_utils.study._sheets import arms, attributes, named, scales
from collab_utils.study._sheets.checks import check_across_files
from collab_utils.study._sheets.excluded import read_excluded, refuse_other_exclusions, without_excluded
from collab_utils.study._sheets.intake import DROPPED, Intake
from collab_utils.study._sheets.selection import Lookup, lookup_in, select, split_off_pretests, without_unnamed
from collab_utils.study._sheets.sessions import (
    SOLO,
    RunTable,
    lay_out_sessions,
    open_sessions,
    open_solo,
    read_runs,
    read_sessions,
)
from collab_utils.study._sheets.surveys import Responses, open_surveys, read_survey
from collab_utils.study._sheets.surveys.scales import add_scales, with_their_items
from collab_utils.study._sheets.unused import ask_about_unused
from collab_utils.study.config import Config, Item, with_overrides
from collab_utils.study.findings import Findings
from collab_utils.study.ids import among
from collab_utils.study.model import SESSIONS, Study
from collab_utils.study.outcomes import Outcome
from collab_utils.study.tables import tables_in

PRETEST = "score_before"  # the covariate that the rows from `before` make
IMPORTED_TASKS = "tasks.imported-"  # and a number: an import adds a file of its own, and leaves the user's alone
_NUMBERS = ("score", "skill", "mu", "sigma", "conservative", "drawn_with")
_RATED = ("mu", "sigma", "conservative")


def read_sheets(
    path: Path,
    config_for: Callable[[Mapping[str, str]], Config],
    findings: Findings,
    withdrawn: Withdrawn,
    *,
    selecting: bool,
) -> Study:
    """Return as much of a study as can be read. It is sound only if the `findings` then hold no problem.

    `config_for` gives the settings, once it is known which headers the score and the arm have.
    """
    intake, session_table, headers = Intake(path, config_for({}), findings, withdrawn, tables_in(path)), None, {}
    with findings.collecting():
        table, agents = lay_out_sessions(intake)
        headers = dict(table.typed) | {role: ", ".join(agents) or table.header(role) for role in ("agent_id", "score")}
        intake = replace(intake, config=config_for(headers))
        session_table = open_sessions(intake, table, agents)
    return _with_other_tables(intake, session_table, headers, selecting)


def _with_other_tables(
    intake: Intake, session_table: RunTable | None, headers: dict[str, str], selecting: bool
) -> Study:
    findings = intake.findings
    items = with_their_items(with_overrides(intake.config.items), intake.config.scales)

    def optional(stem: str, columns: tuple[str, ...], read: Callable[..., pd.DataFrame], *more: Any) -> pd.DataFrame:
        with findings.collecting():
            if file := intake.find(stem):
                return read(intake, file, *more).reset_index(drop=True)
        return _empty(columns)

    # Which runs, people, tasks and responses there are.
    all_sessions, solo_table, pretests = _ids(session_table, SESSIONS), None, None
    with findings.collecting():
        if file := intake.find("solo"):
            solo_table = open_solo(intake, file, all_sessions)
    all_runs = pd.concat([all_sessions, _ids(solo_table, SOLO)], ignore_index=True)
    task_files = ["tasks", *(stem for stem in intake.files if stem.startswith(IMPORTED_TASKS))]
    task_lists = [optional(stem, ("task_id",), attributes.read_tasks) for stem in task_files]
    all_tasks = attributes.joined(task_lists, all_runs, "task_id")
    people = optional("humans", ("human_id",), attributes.read_humans, items["experience_years"])
    responses = open_surveys(intake, items, all_sessions)
    excluded = optional("excluded", tuple(DROPPED), read_excluded).astype(DROPPED)

    # Which of them are analysed.
    with findings.collecting():
        if session_table:
            session_table, pretests = split_off_pretests(intake, session_table)
        if session_table and selecting:
            session_table, excluded = without_excluded(intake, session_table, excluded)
            if solo_table:
                solo_table, excluded = without_excluded(intake, solo_table, excluded)
            refuse_other_exclusions(intake, excluded)
            lookups = _lookups(intake, task_files, responses)
            session_table, solo_table = select(intake, session_table, solo_table, lookups)
        if session_table:
            session_table = without_unnamed(intake, session_table)

    # What their cells say.
    sessions, solo = _empty(SESSIONS), _empty(SOLO)
    measure = Outcome(title="score", score_range=intake.config.score_range)
    if session_table:
        sessions, measure = read_sessions(intake, session_table)  # indexed by row, until the named columns are on it
    if solo_table:
        solo = read_runs(intake, solo_table, measure).reset_index(drop=True)
    runs = pd.concat([sessions[list(SOLO)], solo[list(SOLO)]], ignore_index=True)
    tasks = _with_runs_left(all_tasks, "task_id", all_runs, runs)
    humans = _with_runs_left(attributes.joined([people], all_sessions, "human_id"), "human_id", all_sessions, sessions)
    findings.plain["control"] = arms.find_control(intake, sessions["agent_id"])
    arms.ask_about_near_duplicates(intake, runs["agent_id"], findings.plain["control"])
    if pretests:
        pretests = pretests.only(among(pretests.runs["human_id"], sessions["human_id"]).to_numpy())
        means = read_runs(intake, pretests, measure).groupby("human_id")["score"].mean()
        sessions[PRETEST] = sessions["human_id"].map(means).astype(float)
    sources = [
        ("sessions", sessions, None),
        ("humans", humans, "human_id"),
        *((s, tasks, "task_id") for s in task_files),
    ]
    places = [named.Place(table, read, sessions, key) for stem, read, key in sources if (table := intake.table(stem))]
    if len(sessions):
        sessions = _with_named_columns(intake, sessions, solo, places).reset_index(drop=True)

    graded = ("session_id", "grader_id", "score", "drawn_with")
    grades = optional("grades", graded, attributes.read_grades, runs, measure)
    chances = optional(attributes.CHANCES, ("session_id", "drawn_with"), attributes.read_chances, runs)
    benchmarks = optional("benchmarks", ("agent_id",), attributes.read_benchmarks, sessions)
    truth = optional("truth", ("kind", "id", "skill"), attributes.read_skills, "skill")
    released = optional("released_ratings", ("kind", "id", *_RATED), attributes.read_skills, *_RATED)
    left_out = all_sessions.iloc[:0]
    if len(sessions) < len(all_sessions):
        left_out = all_sessions[~among(all_sessions["session_id"], sessions["session_id"])]
    surveys = {each.name: read_survey(intake, each, items, sessions, left_out) for each in responses}
    unlisted = {name: Item() for survey in surveys.values() for name in survey if name not in items}
    survey_scales = add_scales(intake, surveys, items)

    measure = scales.settle_range(intake, measure, {"sessions": sessions, "solo runs": solo, "grades": grades})
    measure = scales.with_pass_fail(measure, sessions["score"])
    findings.plain |= measure.model_dump(include={"unit", "lower_is_better", "log_scale", "score_labels"})
    config = intake.config.model_copy(update=findings.plain)
    sessions.insert(sessions.columns.get_loc("score") + 1, "measured", sessions["score"])
    if config.lower_is_better:  # so that higher is better wherever scores are rated
        for each in (sessions, solo, grades):
            each["score"] = sum(config.score_range) - each["score"]
    check_across_files(intake, sessions, all_runs, all_tasks)
    return Study(
        path=intake.path,
        config=config,
        sessions=sessions,
        solo=solo,
        tasks=tasks,
        humans=humans,
        grades=grades,
        benchmarks=benchmarks,
        truth=truth,
        released_ratings=released,
        items=with_overrides(items | unlisted | survey_scales),
        surveys=surveys,
        traits=named.traits(intake.table("humans"), humans),
        read=intake.read(),
        dropped=pd.concat([excluded, intake.dropped()], ignore_index=True),
        notes=findings.notes,
        sources=intake.sources,
        guesses=findings.readings,
        chances=chances,
        outcomes={"score": measure} | findings.plain.get("outcomes", {}),
        headers=headers,
        aliases_used=frozenset(intake.aliases_met),
    )


def _ids(found: RunTable | None, columns: tuple[str, ...]) -> pd.DataFrame:
    return (found.runs if found else _empty(columns))[[name for name in columns if name != "score"]]


def _lookups(intake: Intake, task_files: list[str], responses: list[Responses]) -> list[Lookup]:
    """Return the tables besides the sessions in which `keep` and `drop` look for a column, in that order."""
    if not (intake.config.keep or intake.config.drop):
        return []
    keys = {"humans": "human_id"} | dict.fromkeys(task_files, "task_id")
    tables = {stem: table for stem in keys if (table := intake.table(stem))}
    lookups = [lookup_in(stem, table, [keys[stem]]) for stem, table in tables.items()]
    return [*lookups, *(each.lookup() for each in responses)]


def _with_runs_left(table: pd.DataFrame, key: str, before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Return the people or tasks, less those whose runs were all left out. No rubric is then paid for in vain."""
    if len(before) == len(after):
        return table
    is_gone = among(table[key], before[key]) & ~among(table[key], after[key])
    return table[~is_gone].reset_index(drop=True)


def _with_named_columns(
    intake: Intake, sessions: pd.DataFrame, solo: pd.DataFrame, places: list[named.Place]
) -> pd.DataFrame:
    """Return the sessions with their outcomes, clusters and covariates. In any other column, a mark becomes a blank."""
    sessions, plain = sessions.copy(), intake.findings.plain
    clusters = ask_about_unused(intake, sessions, [place for place in places if place.key != "task_id"])
    plain["clusters"] = named.add_clusters(intake, sessions, places, clusters)
    plain["outcomes"] = named.add_outcomes(intake, sessions, solo, places[0])
    plain["covariates"] = named.add_covariates(intake, sessions, places, list(plain["outcomes"]))
    plain["covariates"] += [PRETEST] if intake.config.before and PRETEST in sessions else []
    plain["numeric"] = [name for name in plain["covariates"] if sessions[name].dtype == float]
    plain["categorical"] = [name for name in plain["covariates"] if name not in plain["numeric"]]
    ignored = (named.column_in(place.table, name) for place in places for name in intake.config.ignore)
    plain["ignore"] = list(dict.fromkeys(filter(None, ignored)))
    for table, read in [(places[0].table, sessions), *((place.table, place.read) for place in places[1:])]:
        for name in read.select_dtypes("str").columns.difference([*SESSIONS, *plain.get("factors", [])]):
            read[name] = read[name].mask(table.is_mark(read[name]).to_numpy())
    return sessions


def _empty(columns: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=float if name in _NUMBERS else "str") for name in columns})
