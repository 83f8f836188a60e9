"""The tables of sessions and of solo runs, long or wide: first which runs there are, and then what their cells say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.study._sheets import headings, scales, slips, wide
from collab_utils.study._sheets.columns import place_columns
from collab_utils.study._sheets.factors import refuse_blank_levels
from collab_utils.study._sheets.intake import CORNER, Intake
from collab_utils.study._sheets.measures import MINUTES, OUT_OF, is_at_limit, read_measure
from collab_utils.study.findings import listed
from collab_utils.study.ids import among, fold_all, with_ids
from collab_utils.study.model import SESSIONS, folders_in
from collab_utils.study.outcomes import Outcome
from collab_utils.study.tables.cells import Table, clock_to_minutes
from collab_utils.study.tables.codes import stray_zero

SOLO = ("session_id", "agent_id", "task_id", "score")
_TIMES = ("started_at", "duration_min")
_HEADER = "agent's column"  # of a run in a wide table, until its score is read


@dataclass(frozen=True)
class RunTable:
    """A table's runs, with their ids settled and all else still text. So a run that is left out is never parsed."""

    table: Table
    runs: pd.DataFrame  # indexed by row. A wide table's row appears once for each of its sessions
    agents: list[str] = field(default_factory=list)  # a wide table's columns of scores

    def only(self, is_kept: pd.Series | np.ndarray) -> Self:
        runs = self.runs[is_kept]
        cells = self.table.cells[self.table.cells.index.isin(runs.index)]
        for name in self.agents:
            cells[name] = cells[name].where(cells.index.isin(runs.index[runs[_HEADER] == name]))
        return replace(self, table=self.table.holding(cells), runs=runs)

    def without(self, intake: Intake, unwanted: pd.Series | np.ndarray, reason: str | np.ndarray) -> Self:
        """Leave out the runs that are marked `unwanted`, and list them: with one reason for all, or one for each."""
        if not unwanted.any():
            return self
        intake.list_as_dropped(self.table, self.runs.loc[unwanted, "session_id"], reason)
        rest = self.only(~unwanted)
        intake.tables[self.table.path] = rest.table
        return rest


def lay_out_sessions(intake: Intake) -> tuple[Table, list[str]]:
    """Return the table of sessions with our names for its columns, and those that each hold one agent's scores."""
    file = intake.path if intake.findings.lone else intake.find("sessions")
    if not file:
        raise InputError(
            f"{shown(intake.path)} has no sessions yet.\n"
            "Add sessions.csv, with a row for each session: session_id, human_id, agent_id, task_id and any score."
        )
    table, stated = intake.open_as_typed(file, SESSIONS + _TIMES, is_main=True)
    if table.cells.empty:
        raise InputError(f"{shown(file)} has no rows below its header. Add a row for each session.")
    return place_columns(intake, table, stated)


def open_sessions(intake: Intake, table: Table, agents: list[str]) -> RunTable:
    """Find the sessions and number them."""
    config = intake.config
    labels = [label for outcome in (config, *config.outcomes.values()) for label in outcome.score_labels]
    labels += filter(None, [*config.aliases, *config.distinct_agents, config.control or ""])
    table = intake.identify(replace(table, labels=labels))
    if table.cells.empty:
        raise InputError(f"{shown(table.path)} has only the sessions of people who have withdrawn. Add the others'.")
    slips.ask_about_summaries(intake, table)

    copies = slips.copies(table)
    folders = intake.path / "sessions"
    found, owners = _wide_runs(intake, table, agents) if agents else _numbered(intake, table, table.cells, SESSIONS)
    intake.record(table, owners)
    if "session_id" not in table.cells and folders.is_dir():
        table.note("folders go by the order of its rows. Add a session_id column before you sort or delete any.")
        has_work = fold_all(found.runs["session_id"]).isin(folders_in(folders))
        copies = copies.difference(found.runs.index[has_work])  # a row that has work of its own is no copy
    return found.without(intake, found.runs.index.isin(copies), "duplicate")


def open_solo(intake: Intake, file: Path, sessions: pd.DataFrame) -> RunTable:
    """Find the solo runs and number them."""
    table = intake.identify(intake.open(file, SOLO + _TIMES))
    table.require("agent_id", "task_id")
    found, owners = _numbered(intake, table, table.cells, SOLO)
    ids = found.runs["session_id"]
    table.refuse_cells(
        ids,
        among(ids, sessions["session_id"]),
        "is also a session with a person",
        "Give each solo run an id of its own.",
    )
    intake.record(table, owners)
    slips.ask_about_summaries(intake, table)
    return found


def _wide_runs(intake: Intake, table: Table, agents: list[str]) -> tuple[RunTable, pd.DataFrame]:
    """A blank is a session with no score, unless everyone has as many blanks, as when each was given one agent."""
    columns = list({*agents, *wide.numbered_statistics(table)})
    cells = wide.stacked(table, columns)
    found, owners = _numbered(intake, table, cells.dropna(subset="score"), SESSIONS, columns)
    runs = found.runs[found.runs["agent_id"].isin(agents)]
    if runs.empty:
        raise InputError(f"{shown(table.path)} has no score under {listed(agents)}. Fill some in.")
    if runs.index.value_counts().nunique() > 1:
        blanks = cells[cells["score"].isna() & cells["agent_id"].isin(agents) & cells.index.isin(runs.index)]
        if "session_id" not in blanks:  # named after the row's first, so that no other session's number moves
            first = runs["session_id"].groupby(level=0).first().loc[blanks.index]
            blanks = blanks.assign(session_id=first + "-" + blanks["agent_id"])
        runs = _with_rows(runs, blanks)
        owners = _with_rows(owners, blanks)
    runs = runs.assign(**{_HEADER: runs["agent_id"], "agent_id": intake.unify(table, runs["agent_id"])})
    owners = _with_rows(owners, table.cells[~table.cells.index.isin(owners.index)])
    return RunTable(intake.drop(table, ~table.cells.index.isin(runs.index), "no score"), runs, agents), owners


def _with_rows(rows: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    """Return a table with more rows, each at its place in the file. It gains no column."""
    return pd.concat([rows, more.filter(rows.columns)]).sort_index(kind="stable")


def _numbered(
    intake: Intake, table: Table, runs: pd.DataFrame, first: tuple[str, ...], columns: Sequence[str] = ()
) -> tuple[RunTable, pd.DataFrame]:
    """Return runs with the `first` columns in front, numbered if the file gives no ids, and whose each number is.

    Folders and grades go by these numbers, so none may move. A withdrawn session's stays unused. So does that of a
    summary row which has all that a session needs: one for each of the `columns`, if each agent has its own.
    """
    owners = runs.reindex(columns=["human_id", "session_id"])
    if "session_id" not in runs:
        summaries = intake.summaries[table.path]
        prefix = "" if "human_id" in first else "solo-"
        ids = {
            role: summaries[header] for role in ("human_id", "agent_id") if (header := table.header(role)) in summaries
        }
        if len(unused := pd.DataFrame(ids).dropna()):
            numbers_each = summaries.loc[unused.index, columns].count(axis="columns") if columns else 1
            owners = _with_rows(owners, unused.loc[unused.index.repeat(numbers_each)])
        enough = len(owners) + len(intake.withdrawn.hashes)
        numbers = prefix + pd.Series(pa.array(np.arange(enough) + 1).cast(pa.large_string()), dtype="str")
        owners["session_id"] = numbers[~intake.withdrawn.among("session", numbers)].array[: len(owners)]
        runs = runs.assign(session_id=owners["session_id"].drop(unused.index).array)
    runs = with_ids(runs, *first)[list(dict.fromkeys([*first, *runs]))]
    return RunTable(table, runs.astype(dict.fromkeys(first, "str"))), owners


def read_sessions(intake: Intake, found: RunTable) -> tuple[pd.DataFrame, Outcome]:
    """Return the sessions with their cells parsed, and how their score is measured."""
    table = found.table
    factors = intake.findings.plain.get("factors", [])
    if factors:
        refuse_blank_levels(table, factors)
    table.require(*table.cells.filter(["human_id"] if factors else ["human_id", "agent_id"]))
    slips.ask_about_split_numbers(table, found.agents or ["score"])
    scale = scales.score_scale(intake, table, found.agents)
    sessions = read_runs(intake, found, scale)
    if scale.score_range and not intake.knows("score_range") and not headings.is_amount(scale.title):
        slips.refuse_outliers(table, sessions["score"])
    if stray_zero(sessions["score"]):
        columns = sessions["score"].groupby(found.runs[_HEADER]) if found.agents else [("score", sessions["score"])]
        for column, scores in columns:
            if (scores == 0).any():
                table.without_codes(scores.rename(column), [0])
    return sessions, scale


def read_runs(intake: Intake, found: RunTable, measure: Outcome) -> pd.DataFrame:
    """Return the runs with their scores, times and durations in their own types."""
    table = found.table
    runs = found.runs.copy()
    if "session_id" in table.cells:
        table.require("session_id")
        table.unique("session_id")
    if "started_at" in runs:
        runs["started_at"] = table.optional("started_at", lambda own: own.dates("started_at"))
    if "duration_min" in runs:
        runs["duration_min"] = table.optional("duration_min", _minutes)
    if (at_limit := is_at_limit(runs["score"])).any():
        runs["score_at_limit"] = at_limit

    if found.agents:
        scores = pd.DataFrame({name: read_scores(intake, table, measure, name) for name in found.agents})
        rows = scores.index.get_indexer(runs.index)
        columns = scores.columns.get_indexer(runs[_HEADER])
        runs["score"] = scores.to_numpy()[rows, columns]
    else:
        runs["score"] = read_scores(intake, table, measure)
    return runs.drop(columns=[_HEADER, CORNER], errors="ignore")


def _minutes(table: Table) -> pd.Series:
    clocks = table.holding(table.cells.apply(clock_to_minutes))
    values = clocks.numbers("duration_min", unit=MINUTES, may_hold_codes=True)
    table.refuse(values < 0, lambda row: f"duration_min is {values[row]:g}", "Write 0 or more, or leave it empty.")
    return values


def read_scores(intake: Intake, table: Table, measure: Outcome, column: str = "score") -> pd.Series:
    """Return a column of scores as numbers: all blank, if they are words whose order is still to be asked."""
    if intake.findings.is_open("order") and not measure.score_labels:
        return pd.Series(np.nan, table.cells.index)
    unit = "%|points?|pts?|stars?"
    sure = intake.knows("score_range")
    unit += f"|{OUT_OF}{measure.score_range[1]:g}" if sure and measure.score_range else ""
    return read_measure(table, column, measure, partial(_own_range, table, measure), unit, sure)


def _own_range(table: Table, measure: Outcome, scores: pd.Series) -> str:
    """Return the end of a message about scores out of range, which suggests a range that holds them."""

    def round_up(size: float) -> int:
        return 10 ** math.ceil(math.log10(max(size, 1)))

    low, high = measure.score_range or (0, 100)
    if (lowest := scores.min()) < low:
        low = 0 if lowest >= 0 else -round_up(-lowest)
    if (highest := scores.max()) > high:
        high = round_up(highest)
    return f", or give your own range, as in {table.findings.setting('score_range', [round(low), round(high)])}"
