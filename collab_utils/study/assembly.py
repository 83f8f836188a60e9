"""Read a study's files in turn, and join them on their ids."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.study import attributes, doubts, runs, scores
from collab_utils.study.config import Item, Survey
from collab_utils.study.folders import tables_in, the_one
from collab_utils.study.ids import fold
from collab_utils.study.items import with_overrides
from collab_utils.study.model import Study, inside
from collab_utils.study.reader import DROPPED, Intake
from collab_utils.study.surveys.responses import read_survey

IMPORTED_TASKS = "tasks.imported-"  # and a number: an import adds a file of its own, and leaves the user's alone

_NUMBERS = ("score", "skill", "mu", "sigma", "conservative")


def assemble(intake: Intake) -> Study:
    """Return as much of the study as can be read. It is sound only if the intake's findings hold no problem."""
    findings, items = intake.findings, with_overrides(intake.config.items)

    def optional(stem: str, columns: tuple[str, ...], read: Callable[..., pd.DataFrame], *more: Any) -> pd.DataFrame:
        with findings.collecting():
            if file := intake.find(stem):
                return read(intake, file, *more).reset_index(drop=True)
        return _empty(columns)

    sessions = _empty(runs.SESSIONS)
    with findings.collecting():
        sessions = runs.read_sessions(intake).reset_index(drop=True)
    solo = optional("solo", runs.SOLO, runs.read_solo, sessions)
    every_run = pd.concat([sessions[list(runs.SOLO)], solo[list(runs.SOLO)]], ignore_index=True)

    imported = [stem for stem in intake.files if stem.startswith(IMPORTED_TASKS)]
    task_lists = [optional(stem, ("task_id",), attributes.read_tasks) for stem in ["tasks", *imported]]
    tasks = attributes.joined(task_lists, every_run, "task_id")
    people = optional("humans", ("human_id",), attributes.read_humans, items["experience_years"])
    grades = optional("grades", ("session_id", "grader_id", "score"), attributes.read_grades, every_run)
    benchmarks = optional("benchmarks", ("agent_id",), attributes.read_benchmarks, sessions)
    truth = optional("truth", ("kind", "id", "skill"), attributes.read_skills, "skill")
    rated = ("mu", "sigma", "conservative")
    released = optional("released_ratings", ("kind", "id", *rated), attributes.read_skills, *rated)
    excluded = optional("excluded", tuple(DROPPED), attributes.read_excluded).astype(DROPPED)
    surveys = _surveys(intake, items, sessions)
    unlisted = {name: Item() for survey in surveys.values() for name in survey if name not in items}

    config = scores.with_range(intake.config, pd.concat([every_run["score"], grades["score"]]), findings)
    if config.lower_is_better:
        scores.mirror([sessions, solo, grades], config, findings)

    doubts.unmet_settings(intake)
    twins = doubts.twin_agents(intake, every_run)
    doubts.twin_people(intake, sessions)
    doubts.unknown_sectors(intake, tasks)
    doubts.stray_tables(intake)
    if not sessions.empty:
        with findings.collecting():
            doubts.stray_folders(intake, "session", every_run["session_id"])
            doubts.stray_folders(intake, "task", tasks["task_id"])

    return Study(
        path=intake.path,
        config=config,
        sessions=sessions,
        solo=solo,
        tasks=tasks,
        humans=attributes.joined([people], sessions, "human_id"),
        grades=grades,
        benchmarks=benchmarks,
        truth=truth,
        released_ratings=released,
        items=with_overrides(config.items | unlisted),
        surveys=surveys,
        read=intake.read(),
        dropped=pd.concat([excluded, intake.dropped()], ignore_index=True),
        notes=findings.notes,
        sources=intake.sources,
        twins=twins,
    )


def _empty(columns: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=float if name in _NUMBERS else "str") for name in columns})


def _surveys(intake: Intake, items: dict[str, Item], sessions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Read the surveys that study.toml names, and any other table in surveys/ under its file's name."""
    named, found, surveys = intake.config.surveys, {}, {}
    with intake.findings.collecting():
        found = tables_in(inside(intake.path, "surveys"))
    claimed = {fold(name) for name in named} | {fold(s.path.stem) for s in named.values() if s.path}
    for name, survey in ({stem: Survey() for stem in found if stem not in claimed} | named).items():
        with intake.findings.collecting():
            if not survey.file and fold(name) not in found:
                raise InputError(
                    f"{shown(intake.path)} has no file for the survey {name}.\n"
                    f"Add surveys/{name}.csv, or give its file under [surveys.{name}] in study.toml."
                )
            file = inside(intake.path, str(survey.path or the_one(found[fold(name)])))
            surveys[name] = read_survey(intake, name, file, survey, items, sessions)
    return surveys
