"""The tables of sessions and of solo runs, long or wide, and the range that their scores lie in."""

import re
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import pandas as pd

from collab_utils._errors import InputError, did_you_mean
from collab_utils._files import shown
from collab_utils.study.config import Config, Measure
from collab_utils.study.findings import Findings, listed, quoted, toml_lines
from collab_utils.study.ids import among
from collab_utils.study.meaning import Intake, because, renamed
from collab_utils.study.meaning.arms import arm_headers
from collab_utils.study.meaning.measures import MINUTES, covering, is_unbounded, is_worded, read_measure
from collab_utils.study.tables import headers
from collab_utils.study.tables.cells import Table, clock_to_minutes, read_dates, read_numbers
from collab_utils.study.withdrawn import Withdrawn

SESSIONS = ("session_id", "human_id", "agent_id", "task_id", "score")
SOLO = ("session_id", "agent_id", "task_id", "score")
_TIMES = ("started_at", "duration_min")
_ATTRIBUTES = (
    "# age best comment comments count department diff difference duration email experience gender group id index max "
    "min n name no note notes order rank remark remarks role round row session sex team time week winner year years"
)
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
    agents = [] if arms and "score" in table.cells else _agent_columns(table, config)
    if arms and not agents:
        table = _with_arm(table, arms)
    table = intake.identify(table)
    if table.cells.empty and intake.withdrawn.hashes:
        raise InputError(f"{shown(file)} has only the sessions of people who have withdrawn. Add the others'.")
    table.require("human_id")
    config = intake.config = _with_stated_range(config, table, agents or ["score"])
    if agents:
        sessions = _from_wide(intake, table, agents)
    else:
        table.require("agent_id", *(["score"] if findings.lone and "score" not in table.cells else []))
        _suggest_columns(table)
        sessions = _parsed(table).assign(score=read_scores(table, config))
    _refuse_strays(table, sessions["score"], config)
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


def _with_arm(table: Table, arms: list[str]) -> Table:
    """Take a header such as Condition for the agent's. It comes last of all, after a column for each agent."""
    if len(arms) > 1:
        remedy = f"Give {table.findings.setting('columns', {'agent_id': arms[0]})}, or name another."
        raise InputError(f"{shown(table.path)}: agent_id could be any of {listed(arms)}.\n{remedy}")
    table.note(f"read {quoted(arms[0])} as agent_id.")
    return replace(renamed(table, {"agent_id": arms[0]}), typed={**table.typed, "agent_id": arms[0]})


def _from_wide(intake: Intake, table: Table, agents: list[str]) -> pd.DataFrame:
    scores = pd.DataFrame({agent: read_scores(table, intake.config, agent) for agent in agents})
    intake.drop(table, because(scores.isna().all(axis="columns"), "no score"), None)
    _doubt_last_row(table, scores)
    sessions = _stacked(_parsed(table).drop(columns=agents), scores)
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
        values = cells["duration_min"] = minutes.numbers("duration_min", unit=MINUTES)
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


def _agent_columns(table: Table, config: Config) -> list[str]:
    """Return the columns that each hold one agent's scores: none, if the table has a row for each session."""
    cells, named = table.cells, config.agent_columns
    if named:
        for name in named:
            if not headers.matching(name, cells):
                problem = f"has no column {quoted(name)}, which is given as an agent's.{did_you_mean(name, cells)}"
                raise InputError(f"{shown(table.path)} {problem}")
        return list(dict.fromkeys(headers.matching(name, cells)[0] for name in named))
    if "agent_id" in cells or "human_id" not in cells:
        return []

    known = {*_ATTRIBUTES.split(), *headers.vocabulary(headers.ROLES, {})}
    known |= {headers.key(name) for name in [*config.clusters, *config.covariates, *config.outcomes]}
    others = [name for name in cells if headers.key(name) not in known and cells[name].notna().any()]
    others = [name for name in others if not headers.is_summary(name)]
    # Mostly numbers will do, so that a slip in one cell is reported and does not hide an agent.
    numeric = [name for name in others if 2 * read_numbers(cells[name]).either.count() >= cells[name].count()]
    if len(numeric) < 2:
        return []
    # Other text may be the agents' names under a header that we do not know, and the numbers anything at all.
    if numeric != others or "score" in cells or cells.filter(["human_id", "task_id", "started_at"]).duplicated().any():
        setting = table.findings.setting
        raise InputError(
            f"{shown(table.path)} has no column agent_id. Its other columns are {listed(others, 30)}.\n"
            f"If one names the agent, give {setting('columns', {'agent_id': 'its header'})}. "
            f"If each agent has a column of scores, give {setting('agent_columns', numeric[:10])}."
        )
    table.note(
        f"read {listed(numeric, 30)} as agents, each with a column of scores. "
        f"If one is not, list those that are, as in {table.findings.setting('agent_columns', numeric[:2])}."
    )
    return numeric


def _doubt_last_row(table: Table, scores: pd.DataFrame) -> None:
    """A row of means can go by any label, and would count as one more person who agrees with all the others."""
    if (
        len(scores) > 3
        and ((scores.iloc[:-1].mean() - (last := scores.iloc[-1])).abs() < 0.051).all()
        and any(last % 1)
    ):
        table.note(f"row {last.name} holds the means of the rows above it. If it is not a person's, delete it.")


def _stacked(shared: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Return a session for each score, row by row, with the row's `shared` cells. The index is still the row."""
    long = scores.rename_axis(columns="agent_id").stack().dropna().rename("score").reset_index("agent_id")
    sessions = shared.loc[long.index].assign(agent_id=long["agent_id"].astype("str").array, score=long["score"].array)
    if "session_id" in sessions:
        sessions["session_id"] = sessions["session_id"].array + "-" + sessions["agent_id"].array
    return sessions


def read_scores(table: Table, config: Config, column: str = "score") -> pd.Series:
    advice = f", or give your own range, as in {table.findings.setting('score_range', [0, 1000])}"
    unit, sure = "%|points?|pts?|stars?", "score_range" in config.model_fields_set
    unit += f"|{_OUT_OF}{config.score_range[1]:g}" if sure else ""
    return read_measure(table, column, score_measure(config), advice, unit, sure)


def score_measure(config: Config) -> Measure:
    own = {name: getattr(config, name) for name in ("unit", "log_scale", "lower_is_better")}
    return Measure(**own, score_range=None if is_unbounded(config) else config.score_range)


def _with_stated_range(config: Config, table: Table, columns: list[str]) -> Config:
    """Take the range from a header such as "Rating (1-10)", or from cells such as 4/5, unless a setting gives it."""
    if "score_range" in config.model_fields_set or not (columns := [name for name in columns if name in table.cells]):
        return config
    cells = pd.Series(pd.concat([table.cells[name] for name in columns]).dropna().unique(), dtype="str")
    if is_worded(cells):
        table.note("its scores are passes and fails, read as 1 and 0.")
        return config.model_copy(update={"score_range": (0, 1)})
    tops = cells.str.extract(rf"{_OUT_OF}(\d{{1,4}})$")[0].dropna().unique()
    if match := _IN_HEADER.search(table.typed.get("score", "")):
        low, high = int(match[1] or 0), int(match[2])
    else:
        low, high = 0, int(tops[0]) if len(tops) == 1 else 0
    if low >= high:
        return config
    setting = table.findings.setting("score_range", [low, high])
    table.note(f"its scores are said to run from {low} to {high}, which is as if you gave {setting}.")
    return config.model_copy(update={"score_range": (low, high)})


def _refuse_strays(table: Table, scores: pd.Series, config: Config) -> None:
    """A 44 among ratings of 1 to 5 would pass on the default range, and decide the ranking."""
    stray, guessed = scores > 10, "score_range" not in config.model_fields_set and not is_unbounded(config)
    if guessed and scores.count() >= 6 and stray.sum() <= 1 + scores.count() / 30:
        worst, usual = scores.groupby(level=0).max(), scores[~stray].max()
        table.refuse(
            worst > 10,
            lambda row: f"a score is {worst[row]:g}, while nearly all are {usual:g} or less",
            f"Correct it, or if it is right, give {table.findings.setting('score_range', [0, 100])}.",
        )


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
        findings.notes.append(f"{fact}, so that is taken as their range. If it is not, give yours, as in {setting}.")
        return config.model_copy(update={"score_range": ends})
    setting = findings.setting("score_range", list(ends))
    findings.notes.append(f"{fact}, yet the range is taken as 0 to 100. If it is not, give {setting}.")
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
