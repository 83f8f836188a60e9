"""The tables of sessions and of solo runs, long or wide, and the range that their scores lie in."""

import math
import re
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.study.config import Config, Measure
from collab_utils.study.findings import Findings, listed, quoted
from collab_utils.study.ids import among, fold, with_ids
from collab_utils.study.meaning import Intake, because, renamed, slips, wide
from collab_utils.study.meaning.arms import arm_headers
from collab_utils.study.meaning.measures import MINUTES, as_numbers, covering, is_unbounded, is_worded, read_measure
from collab_utils.study.meaning.suggestions import suggest_columns
from collab_utils.study.model import folders_in
from collab_utils.study.tables.cells import Table, clock_to_minutes

SESSIONS = ("session_id", "human_id", "agent_id", "task_id", "score")
SOLO = ("session_id", "agent_id", "task_id", "score")
_TIMES = ("started_at", "duration_min")
_SHORT_SCALES = [(1, 5), (0, 1), (0, 5), (1, 7), (1, 10), (0, 10)]  # the likelier first
_IN_HEADER = re.compile(r"[(\[] ?(?:(\d{1,4}) ?(?:-|–|to) ?|out of |/ ?)(\d{1,4})(?: stars| points)? ?[)\]]", re.I)
_OUT_OF = r"(?:/|out of) ?"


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
    arms = [] if "agent_id" in table.cells or config.agent_columns else arm_headers(table, config)
    agents, statistics = ([], []) if arms and "score" in table.cells else wide.agent_columns(table, config)
    if arms and not agents:
        table = _with_arm(table, arms)
    table = intake.identify(table)
    if table.cells.empty and intake.withdrawn.hashes:
        raise InputError(f"{shown(file)} has only the sessions of people who have withdrawn. Add the others'.")
    table.require("human_id")
    config = intake.config = _with_stated_range(config, table, agents or ["score"])
    slips.doubt_split_numbers(table, agents or ["score"])
    copies, typed = slips.copies(table), table.cells
    if "session_id" in typed:
        table = intake.drop(table, pd.Series("duplicate", index=copies, dtype="str"), "session_id")
    elif (intake.path / "sessions").is_dir():
        table.note("folders go by the order of its rows. Add a session_id column before you sort or delete any.")
    if agents:
        sessions = _from_wide(intake, table, agents, statistics)
    else:
        table.require("agent_id", *(["score"] if findings.lone and "score" not in table.cells else []))
        suggest_columns(table, config)
        sessions = _parsed(table).assign(score=read_scores(table, config))
    sessions, numbered = _completed(intake, table, sessions, SESSIONS, agents + statistics)
    others = typed[~typed.index.isin(numbered.index)]
    intake.record(table, pd.concat([numbered, others]).sort_index(kind="stable") if len(others) else numbered)

    if "session_id" not in typed and len(copies):  # one that has work of its own is no copy
        has_work = sessions["session_id"].map(fold).isin(folders_in(intake.path / "sessions"))
        copies = copies.difference(sessions.index[has_work]).intersection(sessions.index)
        intake.drop(table, pd.Series("duplicate", index=copies, dtype="str"), None)
        sessions = sessions.drop(index=copies)
    sessions = sessions[~sessions["agent_id"].isin(statistics)] if statistics else sessions
    slips.refuse_strays(table, sessions["score"], config)
    return sessions


def read_solo(intake: Intake, file: Path, sessions: pd.DataFrame) -> pd.DataFrame:
    table = intake.identify(intake.open(file, SOLO + _TIMES))
    table.require("agent_id", "task_id")
    solo = _parsed(table).assign(score=read_scores(table, intake.config))
    solo, _ = _completed(intake, table, solo, SOLO, [])
    table.refuse(
        among(solo["session_id"], sessions["session_id"]),
        lambda row: f"session_id {quoted(solo.at[row, 'session_id'])} is also a session with a person",
        "Give each solo run an id of its own.",
    )
    intake.record(table, solo)
    return solo


def _with_arm(table: Table, arms: list[str]) -> Table:
    """Take a header such as Condition for the agent's. It comes last of all, after a column for each agent."""
    if len(arms) > 1:
        remedy = f"Give {table.findings.setting('columns', {'agent_id': arms[0]})}, or name another."
        raise InputError(f"{shown(table.path)}: agent_id could be any of {listed(arms)}.\n{remedy}")
    table.guess(f"read {quoted(arms[0])} as agent_id.")
    return replace(renamed(table, {"agent_id": arms[0]}), typed={**table.typed, "agent_id": arms[0]})


def _from_wide(intake: Intake, table: Table, agents: list[str], statistics: list[str]) -> pd.DataFrame:
    """Return a session for each score, and for now for each cell of the `statistics`, which take a number too."""
    scores = pd.DataFrame({agent: read_scores(table, intake.config, agent) for agent in agents})
    intake.drop(table, because(scores.isna().all(axis="columns"), "no score"), None)
    if not scores.count().any():
        raise InputError(f"{shown(table.path)} has no score under {listed(agents)}. Fill some in.")
    slips.doubt_last_rows(table, scores)
    if statistics:
        scores = scores.join(table.cells[statistics].apply(as_numbers))
        scores = scores[[name for name in table.cells if name in scores]]
    sessions = wide.stacked(_parsed(table).drop(columns=agents), scores)
    return sessions.assign(agent_id=intake.unify(table, sessions["agent_id"]).array)


def _parsed(table: Table) -> pd.DataFrame:
    """Return the cells with session ids checked, and times and durations in their own types."""
    cells = table.cells.copy()
    if "session_id" in cells:
        table.require("session_id")
        table.unique("session_id")
    if "started_at" in cells:
        cells["started_at"] = table.optional("started_at", lambda own: own.dates("started_at"))
    if "duration_min" in cells:
        cells["duration_min"] = table.optional("duration_min", _minutes)
    return cells


def _minutes(table: Table) -> pd.Series:
    values = table.holding(table.cells.apply(clock_to_minutes)).numbers("duration_min", unit=MINUTES)
    table.refuse(values < 0, lambda row: f"duration_min is {values[row]:g}", "Write 0 or more, or leave it empty.")
    return values


def _completed(
    intake: Intake, table: Table, runs: pd.DataFrame, first: tuple[str, ...], columns: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return runs with the `first` columns in front, numbered if the file gives no ids, and whose each number is.

    Folders and grades go by these numbers, so none may move. A withdrawn session's stays unused. So does that of a
    summary row which has all that a session needs: one for each of the `columns`, if each agent has its own.
    """
    owners = runs.reindex(columns=["human_id", "session_id"])
    if "session_id" not in runs:
        summaries, prefix = intake.summaries[table.path], "" if "human_id" in first else "solo-"
        ids = {
            role: summaries[table.header(role)] for role in ("human_id", "agent_id") if table.header(role) in summaries
        }
        unused = pd.DataFrame(ids).dropna().reindex(columns=["human_id"])
        if len(unused):
            unused = unused.loc[
                unused.index.repeat(summaries.loc[unused.index, columns].count(axis="columns") if columns else 1)
            ]
            owners = pd.concat([owners, unused]).sort_index(kind="stable")
        numbers = prefix + pd.Series(pa.array(np.arange(1, len(owners) + 1)).cast(pa.large_string()), dtype="str")
        if intake.withdrawn.hashes:
            free = (id for n in count(1) if not intake.withdrawn.has("session", id := f"{prefix}{n}"))
            numbers = pd.Series(islice(free, len(owners)), dtype="str")
        owners = owners.assign(session_id=numbers.array)
        runs = runs.assign(session_id=owners["session_id"].drop(unused.index).array)
    runs = with_ids(runs, *first[:-1]).reindex(columns=[*first, *runs.columns.drop(list(first), errors="ignore")])
    return runs.astype({name: "str" for name in first if name != "score"}), owners


def read_scores(table: Table, config: Config, column: str = "score") -> pd.Series:
    advice = partial(_own_range, table, config)
    unit, sure = "%|points?|pts?|stars?", "score_range" in config.model_fields_set
    unit += f"|{_OUT_OF}{config.score_range[1]:g}" if sure else ""
    return read_measure(table, column, score_measure(config), advice, unit, sure)


def _own_range(table: Table, config: Config, scores: pd.Series) -> str:
    def round_up(size: float) -> int:
        return 10 ** math.ceil(math.log10(max(size, 1)))

    low, high = config.score_range
    ends = [low if scores.min() >= low else 0 if scores.min() >= 0 else -round_up(-scores.min())]
    ends += [high if scores.max() <= high else round_up(scores.max())]
    return f", or give your own range, as in {table.findings.setting('score_range', [round(end) for end in ends])}"


def score_measure(config: Config) -> Measure:
    own = {name: getattr(config, name) for name in ("unit", "log_scale", "lower_is_better")}
    return Measure(**own, score_range=None if is_unbounded(config) else config.score_range)


def _with_stated_range(config: Config, table: Table, columns: list[str]) -> Config:
    """Take the range from a header such as "Rating (1-10)", or from cells such as 4/5, unless a setting gives it."""
    if "score_range" in config.model_fields_set or not (columns := [name for name in columns if name in table.cells]):
        return config
    cells = pd.Series(pd.concat([table.cells[name] for name in columns]).dropna().unique(), dtype="str")
    if is_worded(cells):
        table.guess("its scores are passes and fails, read as 1 and 0.")
        return config.model_copy(update={"score_range": (0, 1)})
    tops = cells.str.extract(rf"{_OUT_OF}(\d{{1,4}})$")[0].dropna().unique()
    if match := _IN_HEADER.search(table.typed.get("score", "")):
        low, high = int(match[1] or 0), int(match[2])
    else:
        low, high = 0, int(tops[0]) if len(tops) == 1 else 0
    if low >= high:
        return config
    setting = table.findings.setting("score_range", [low, high])
    table.guess(f"its scores are said to run from {low} to {high}.", f"That is as if you gave {setting}.")
    return config.model_copy(update={"score_range": (low, high)})


def with_range(config: Config, scores: pd.Series, findings: Findings) -> Config:
    """Return the settings with the range in force. A folder's is never guessed: judges may yet add scores to it."""
    if "score_range" in config.model_fields_set or scores.isna().all():
        return config
    if is_unbounded(config):
        return config.model_copy(update={"score_range": covering(scores)})
    ends = next((ends for ends in _SHORT_SCALES if ends[0] <= scores.min() and scores.max() <= ends[1]), None)
    if ends is None:
        return config
    fact = f"All scores lie from {ends[0]} to {ends[1]}"
    if findings.lone:
        setting = findings.setting("score_range", [0, 100])
        findings.guess(None, f"{fact}, so that is taken as their range.", f"If it is not, give yours, as in {setting}.")
        return config.model_copy(update={"score_range": ends})
    setting = findings.setting("score_range", list(ends))
    findings.guess(None, f"{fact}, yet the range is taken as 0 to 100.", f"If it is not, give {setting}.")
    return config


def mirror(tables: list[pd.DataFrame], config: Config, findings: Findings, ranged: bool) -> None:
    """Turn the scores of these tables round, in place, so that higher is better everywhere downstream."""
    low, high = config.score_range
    for table in tables:
        table["score"] = low + high - table["score"]
    if not ranged:
        findings.notes.append(
            "Lower scores are better. In the ratings they are turned round, so that higher is better."
        )
        return
    findings.notes.append(
        f"Lower scores are better. The leaderboard keeps your scale. In all other results higher is better, "
        f"with {low:g} shown as {high:g} and {high:g} as {low:g}."
    )
