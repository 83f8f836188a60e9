"""The tables of sessions and of solo runs."""

from itertools import count, islice
from pathlib import Path

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.study import wide
from collab_utils.study.dates import read_dates
from collab_utils.study.findings import listed, quoted, toml_lines
from collab_utils.study.ids import among
from collab_utils.study.numbers import clock_to_minutes, read_numbers
from collab_utils.study.reader import Intake, because
from collab_utils.study.scores import read_scores, refuse_strays, with_stated_range
from collab_utils.study.tables import Table
from collab_utils.study.withdrawn import Withdrawn

SESSIONS = ("session_id", "human_id", "agent_id", "task_id", "score")
SOLO = ("session_id", "agent_id", "task_id", "score")
_TIMES = ("started_at", "duration_min")


def read_sessions(intake: Intake) -> pd.DataFrame:
    config, findings = intake.config, intake.findings
    if not (file := intake.path if findings.lone else intake.find("sessions")):
        raise InputError(
            f"{shown(intake.path)} has no sessions yet.\n"
            "Add sessions.csv, with a row for each session: session_id, human_id, agent_id, task_id and any score."
        )
    table = intake.open(file, SESSIONS + _TIMES, config.sheet, findings.setting("sheet", "its name"))
    if table.cells.empty:
        raise InputError(f"{shown(file)} has no rows below its header. Add a row for each session.")
    agents = wide.agent_columns(table, config.agent_columns)
    table = intake.identify(table)
    if table.cells.empty and intake.withdrawn.hashes:
        raise InputError(f"{shown(file)} has only the sessions of people who have withdrawn. Add the others'.")
    table.require("human_id")
    config = intake.config = with_stated_range(config, table, agents or ["score"])
    if agents:
        sessions = _from_wide(intake, table, agents)
    else:
        table.require("agent_id", *(["score"] if findings.lone and "score" not in table.cells else []))
        _suggest_columns(table)
        sessions = _parsed(table).assign(score=read_scores(table, config))
    refuse_strays(table, sessions["score"], config)
    if "session_id" not in sessions and (intake.path / "sessions").is_dir():
        table.note("folders go by the order of its rows. Add a session_id column before you sort or delete any.")
    sessions = _completed(sessions, SESSIONS, "", intake.withdrawn)
    scoreless = table.cells.index.difference(sessions.index)
    intake.record(table, pd.concat([sessions, table.cells.loc[scoreless]]).sort_index() if agents else sessions)
    return sessions


def read_solo(intake: Intake, file: Path, sessions: pd.DataFrame) -> pd.DataFrame:
    table = intake.identify(intake.open(file, SOLO + _TIMES))
    table.require("agent_id", "task_id")
    solo = _parsed(table).assign(score=read_scores(table, intake.config))
    solo = _completed(solo, SOLO, "solo-", intake.withdrawn)
    table.refuse(
        among(solo["session_id"], sessions["session_id"]),
        lambda row: f"session_id {quoted(solo.at[row, 'session_id'])} is also a session with a person",
        "Give each solo run an id of its own.",
    )
    intake.record(table, solo)
    return solo


def without_placeholders(text: pd.Series) -> pd.Series:
    """Blank what R and people write for "unknown". Never for a score or an id, where it could hide a loss."""
    return text.mask(text.str.lower().isin(["na", "n/a", "#n/a", "nan", "nat", "null", "-", "–", "—"]))


def _from_wide(intake: Intake, table: Table, agents: list[str]) -> pd.DataFrame:
    scores = pd.DataFrame({agent: read_scores(table, intake.config, agent) for agent in agents})
    intake.drop(table, because(scores.isna().all(axis="columns"), "no score"), None)
    wide.doubt_last_row(table, scores)
    sessions = wide.stacked(_parsed(table).drop(columns=agents), scores)
    if sessions.empty:
        raise InputError(f"{shown(table.path)} has no score under {listed(agents)}. Fill some in.")
    return sessions.assign(agent_id=intake.unify(table, sessions["agent_id"]).array)


def _parsed(table: Table) -> pd.DataFrame:
    """Return the cells with session ids checked, and times and durations in their own types."""
    cells = table.cells.copy()
    if "session_id" in cells:
        table.require("session_id")
        table.unique("session_id")
    if "started_at" in cells:
        cells["started_at"] = table.holding(without_placeholders(cells["started_at"]).to_frame()).dates("started_at")
    if "duration_min" in cells:
        minutes = table.holding(clock_to_minutes(without_placeholders(cells["duration_min"])).to_frame())
        values = cells["duration_min"] = minutes.numbers("duration_min", unit=r"min(?:ute)?s?\.?")
        table.refuse(values < 0, lambda row: f"duration_min is {values[row]:g}", "Write 0 or more, or leave it empty.")
    return cells


def _completed(runs: pd.DataFrame, first: tuple[str, ...], prefix: str, withdrawn: Withdrawn) -> pd.DataFrame:
    """Return runs with the `first` columns in front, numbered if the file gives no ids.

    A withdrawn session's number stays unused, or the later ones would move up into other people's folders and grades.
    """
    if "session_id" not in runs:
        numbers = prefix + pd.Series(range(1, len(runs) + 1)).astype("str")
        if withdrawn.hashes:
            free = (id for n in count(1) if not withdrawn.has("session", id := f"{prefix}{n}"))
            numbers = pd.Series(islice(free, len(runs)), dtype="str")
        runs = runs.assign(session_id=numbers.array)
    runs = runs.reindex(columns=[*first, *runs.columns.drop(list(first), errors="ignore")])
    return runs.astype({name: "str" for name in first if name != "score"})


def _suggest_columns(table: Table) -> None:
    """Offer a line of study.toml for each of our columns that is missing while a spare one could be it."""
    if {"human_id", "agent_id", "task_id", "score"} <= set(table.cells):
        return
    spare = table.cells.drop(columns=[*SESSIONS, *_TIMES], errors="ignore").head(1000).dropna(axis="columns", how="all")
    numeric = [name for name in spare if read_numbers(spare[name]).either.count() == spare[name].count()]
    text = [name for name in spare if name not in numeric and read_dates(spare[name], "dmy").isna().any()]
    offers = {"human_id": text, "agent_id": text, "task_id": text, "score": numeric}
    lines = []
    for role, options in offers.items():
        if options and role not in table.cells:
            choice = {role: options.pop(0)}
            line = table.findings.setting("columns", choice) if table.findings.lone else toml_lines(choice)
            lines.append(f"{line}  # or {listed(options)}" if options else line)
    if lines:
        table.findings.suggestions.append("\n".join(lines if table.findings.lone else ["[columns]", *lines]))
