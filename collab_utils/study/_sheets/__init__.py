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
from collab_utils.study._sheets.selection import lookup_in, select, split_off_pretests, without_unnamed
from collab_utils.study._sheets.sessions import (
    SOLO,
    RunTable,
    lay_out_sessions,
    open_sessions,
    open_solo,
    read_runs,
    read_sessions,
)
from collab_utils.study._sheets.surveys import open_surveys, read_survey
from collab_utils.study._sheets.surveys.scales import add_scales, with_their_items
from collab_utils.study._sheets.unused import ask_about_unused
from collab_utils.study.config import Config, Item, with_overrides
from collab_utils.study.findings import Findings
from collab_utils.study.ids import among, with_ids
from collab_utils.study.model import SESSIONS, Study
from collab_utils.study.outcomes import Outcome
from collab_utils.study.tables import tables_in
from collab_utils.study.tables.cells import Table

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
    intake = Intake(path, config_for({}), findings, withdrawn, tables_in(path))

    def optional(stem: str, columns: tuple[str, ...], read: Callable[..., pd.DataFrame], *more: Any) -> pd.DataFrame:
        with findings.collecting():
            if file := intake.find(stem):
                return read(intake, file, *more).reset_index(drop=True)
        return _empty(columns)

    # Which runs, people, tasks and responses there are.
    session_table = None
    pretests = None
    headers = {}
    all_sessions = _empty(SESSIONS)
    solo_table = RunTable(Table(path, pd.DataFrame()), with_ids(pd.DataFrame(), *SOLO))  # empty, if there is no file
    with findings.collecting():
        table, agents = lay_out_sessions(intake)
        headers = dict(table.typed) | {role: ", ".join(agents) or table.header(role) for role in ("agent_id", "score")}
        intake = replace(intake, config=config_for(headers))
        session_table = open_sessions(intake, table, agents)
        all_sessions = _ids(session_table.runs)
    with findings.collecting():
        if file := intake.find("solo"):
            solo_table = open_solo(intake, file, all_sessions)
    config = intake.config
    items = with_their_items(with_overrides(config.items), config.scales)
    all_runs = _ids(all_sessions, solo_table.runs)
    task_files = ["tasks", *(stem for stem in intake.files if stem.startswith(IMPORTED_TASKS))]
    task_lists = [optional(stem, ("task_id",), attributes.read_tasks) for stem in task_files]
    tasks = attributes.joined(task_lists, all_runs, "task_id")
    listed_humans = optional("humans", ("human_id",), attributes.read_humans, items["experience_years"])
    humans = attributes.joined([listed_humans], all_sessions, "human_id")
    responses = open_surveys(intake, items, all_sessions)
    excluded = optional("excluded", tuple(DROPPED), read_excluded).astype(DROPPED)
    keyed = [("humans", humans, "human_id"), *((stem, tasks, "task_id") for stem in task_files)]
    joinable = [(typed, read, key) for stem, read, key in keyed if (typed := intake.table(stem))]

    # Which of them are analysed, and what their cells say.
    sessions = _empty(SESSIONS)
    measure = Outcome(title="score", score_range=config.score_range)
    if session_table:
        if config.before:
            with findings.collecting():
                session_table, pretests = split_off_pretests(intake, session_table)
        if selecting:
            session_table, excluded = without_excluded(intake, session_table, excluded)
            solo_table, excluded = without_excluded(intake, solo_table, excluded)
            refuse_other_exclusions(intake, excluded)
        if selecting and (config.keep or config.drop):
            lookups = [lookup_in(table.path.stem, table, [key]) for table, _, key in joinable]
            lookups += [each.lookup() for each in responses]
            session_table, solo_table = select(intake, session_table, solo_table, lookups)
        session_table = without_unnamed(intake, session_table)
        sessions, measure = read_sessions(intake, session_table)  # indexed by row, until the named columns are on it
    solo = read_runs(intake, solo_table, measure).reset_index(drop=True)
    runs = _ids(sessions, solo)
    control = findings.plain["control"] = arms.find_control(intake, sessions["agent_id"])
    arms.ask_about_near_duplicates(intake, runs["agent_id"], control)
    if pretests:
        pretests = pretests.only(among(pretests.runs["human_id"], sessions["human_id"]))
        means = read_runs(intake, pretests, measure).groupby("human_id")["score"].mean()
        sessions[PRETEST] = sessions["human_id"].map(means).astype(float)
    if session_table and len(sessions):
        sources = [(session_table.table, sessions, None), *joinable]
        places = [named.Place(table, read, sessions, key) for table, read, key in sources]
        sessions = _with_named_columns(intake, solo, places)

    # The tables that say more about them.
    grades = optional(
        "grades", ("session_id", "grader_id", "score", "drawn_with"), attributes.read_grades, runs, measure
    )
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
    config = config.model_copy(update=findings.plain)
    sessions.insert(len(SESSIONS), "measured", sessions["score"])
    if config.lower_is_better:  # so that higher is better wherever scores are rated
        for each in (sessions, solo, grades):
            each["score"] = sum(config.score_range) - each["score"]
    check_across_files(intake, sessions, all_runs, tasks)
    humans = _with_runs_left(humans, "human_id", all_sessions, sessions)
    return Study(
        path=path,
        config=config,
        sessions=sessions,
        solo=solo,
        tasks=_with_runs_left(tasks, "task_id", all_runs, runs),
        humans=humans,
        grades=grades,
        benchmarks=benchmarks,
        truth=truth,
        released_ratings=released,
        items=with_overrides(items | unlisted | survey_scales),
        surveys=surveys,
        traits=named.traits(intake.table("humans"), humans),
        read=intake.read(session_table.runs.index if session_table else []),
        dropped=pd.concat([excluded, intake.dropped()], ignore_index=True),
        notes=findings.notes,
        sources=intake.sources,
        guesses=findings.readings,
        chances=chances,
        outcomes={"score": measure} | findings.plain.get("outcomes", {}),
        headers=headers,
        aliases_used=frozenset(intake.aliases_met),
    )


def _ids(*runs: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of ids from some tables of runs, end to end."""
    return pd.concat([each.filter(SESSIONS[:-1]) for each in runs], ignore_index=True)


def _with_runs_left(table: pd.DataFrame, key: str, before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Return the people or tasks, less those whose runs were all left out. No rubric is then paid for in vain."""
    is_gone = among(table[key], before[key]) & ~among(table[key], after[key])
    return table[~is_gone].reset_index(drop=True)


def _with_named_columns(intake: Intake, solo: pd.DataFrame, places: list[named.Place]) -> pd.DataFrame:
    """Return the sessions with their outcomes, clusters and covariates. In any other column, a mark becomes a blank."""
    own, *others = places
    sessions = own.read.copy()
    plain = intake.findings.plain
    clusters = ask_about_unused(intake, sessions, [place for place in places if place.key != "task_id"])
    clusters = named.add_clusters(intake, sessions, places, clusters)
    outcomes = named.add_outcomes(intake, sessions, solo, own)
    covariates = named.add_covariates(intake, sessions, places, list(outcomes))
    if intake.config.before and PRETEST in sessions:
        covariates.append(PRETEST)
    ignored = (named.column_in(place.table, name) for place in places for name in intake.config.ignore)
    plain.update(
        clusters=clusters,
        outcomes=outcomes,
        covariates=covariates,
        numeric=[name for name in covariates if sessions[name].dtype == float],
        categorical=[name for name in covariates if sessions[name].dtype != float],
        ignore=list(dict.fromkeys(filter(None, ignored))),
    )
    for table, read, *_ in [own._replace(read=sessions), *others]:
        for name in read.select_dtypes("str").columns.difference([*SESSIONS, *plain.get("factors", [])]):
            read[name] = read[name].mask(table.is_mark)
    return sessions.reset_index(drop=True)


def _empty(columns: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=float if name in _NUMBERS else "str") for name in columns})
