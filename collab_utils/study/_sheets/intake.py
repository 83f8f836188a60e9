"""Give each table's columns our names, keep its ids in step, and account for every row."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from collab_utils._files import shown
from collab_utils._privacy.withdrawn import Withdrawn
from collab_utils.study.config import Config
from collab_utils.study.findings import Findings, listed, quoted
from collab_utils.study.ids import fold, fold_all, look_up, respelt, with_ids
from collab_utils.study.model import Source, inside
from collab_utils.study.tables import cut, headers, open_grid, the_one
from collab_utils.study.tables.cells import Table, read_numbers
from collab_utils.study.tables.summaries import summary_rows
from collab_utils.words import abridged

_UNIFIED = ("session_id", "human_id", "agent_id", "task_id", "grader_id", "occupation")
_DITTO = (
    *'"“”„〃″^',
    "''",
    "’’",
    '""',
    ",,",
    '-"-',
    "^^",
    "ditto",
    "Ditto",
    "same",
    "Same",
    "Same as above",
    "same as above",
)
CORNER = "first column"  # what we call one that has no header
DROPPED = {"file": "str", "row": "int64", "id": "str", "reason": "str"}
_LABELLED = ("human_id", "agent_id", "task_id")  # the columns in which a summary has its label
_DECISIVE = ("human_id", "agent_id", "task_id", "grader_id", "score")  # a wrong choice changes the results


@dataclass(frozen=True)
class Intake:
    """Opens one file of a study after another, and remembers what the later ones must agree with.

    `config` is as it was given. What the files make plain goes to `findings.plain`.
    """

    path: Path
    config: Config
    findings: Findings
    withdrawn: Withdrawn
    files: dict[str, list[Path]]
    sources: dict[str, Source] = field(default_factory=dict)
    tables: dict[Path, Table] = field(default_factory=dict)  # as typed, for the columns that a setting names
    summaries: dict[Path, pd.DataFrame] = field(default_factory=dict)  # the rows that were dropped as such, as typed
    possible_summaries: dict[Path, pd.Series] = field(default_factory=dict)  # the labels of rows that may be data
    counts: dict[str, int] = field(default_factory=dict)
    headers_met: set[str] = field(default_factory=set)
    aliases_met: set[str] = field(default_factory=set)
    _dropped: list[pd.DataFrame] = field(default_factory=lambda: [pd.DataFrame(columns=list(DROPPED)).astype(DROPPED)])
    _spellings: dict[Hashable, pd.DataFrame] = field(default_factory=dict)
    _withdrawn_rows: dict[Path, set[int]] = field(default_factory=lambda: defaultdict(set))

    def knows(self, setting: str) -> bool:
        """Say whether a setting is stated, or has been found plain."""
        return self.config.states(setting) or setting in self.findings.plain

    def find(self, stem: str) -> Path | None:
        """Return the study's table of this name, in whichever format it is."""
        return inside(self.path, the_one(self.files[stem]).name) if stem in self.files else None

    def table(self, stem: str) -> Table | None:
        """Return a table that has been read, with its cells still as text."""
        if self.findings.lone:
            return self.tables.get(self.path) if stem == "sessions" else None
        return next(filter(None, map(self.tables.get, self.files.get(stem, []))), None)

    def open(self, file: Path, roles: tuple[str, ...]) -> Table:
        """Read a table, with our names for the columns that play these roles. Its ids are still as typed."""
        table, placed = self.open_as_typed(file, roles)
        free = {header: header for header in table.cells if header not in placed.values()}
        unplaced = [role for role in roles if role not in placed]
        placed |= recognise_columns(table, unplaced, free)
        if roles[0] not in placed and is_names_in_corner(table):
            placed[roles[0]] = CORNER
            table.tell(f"read its first column, which has no header, as {roles[0]}.")
        return renamed(table, placed)

    def open_as_typed(
        self, file: Path, roles: tuple[str, ...], *, is_main: bool = False
    ) -> tuple[Table, dict[str, str]]:
        """Read a table under its own headers, and find those of them that the settings name."""
        named = {role: header for role, header in self.config.columns.items() if header}
        named = {role: header for role, header in named.items() if role in roles or role not in headers.ROLES}
        known = headers.vocabulary(roles, named) | {"id"}
        person = {role: header for role, header in named.items() if role == "human_id"}
        needed = headers.vocabulary(["human_id"], person) if "human_id" in roles else set()
        grid = open_grid(file, known, self.findings, self.config.sheet if is_main else None, needed=needed, ask=is_main)
        row, names = headers.joined_header(grid, headers.header_row(grid, known))
        corner = names.index(next(filter(None, names), "")) - 1
        if corner >= 0 and grid.cells[corner][grid.cells.index > row].notna().any():
            names[corner] = CORNER
        table = cut(file, grid, row, self.findings, names)
        self.headers_met.update(table.cells)
        placed = {role: found[0] for role, header in named.items() if (found := headers.matching(header, table.cells))}
        return self.adopt(table, placed), placed

    def adopt(self, table: Table, placed: Mapping[str, str]) -> Table:
        """Put a table under the study's settings, count its rows and drop those that are not data."""
        config = self.config
        table = replace(table, decimal=config.decimal, date_order=config.date_order)
        table = replace(table, missing=config.missing, not_missing=config.not_missing)
        self.counts[self.findings.label(table.path)] = len(table.cells)
        if units := headers.units_row(table.cells):
            table = self.drop(replace(table, units=units), np.arange(len(table.cells)) == 0, "units row")
        for reason, rows in headers.pasted_rows(table.cells).items():
            table = self.drop(table, table.cells.index.isin(rows), reason)

        known = {role: placed.get(role) or next(iter(headers.candidates(role, table.cells)), "") for role in _LABELLED}
        sure, possible = summary_rows(table.cells, {role: header for role, header in known.items() if header})
        sure, possible = (each[~fold_all(each).isin(map(fold, config.not_summaries))] for each in (sure, possible))
        confirmed = possible[fold_all(possible).isin(map(fold, config.summaries))]
        is_summary = table.cells.index.isin([*sure.index, *confirmed.index])
        self.possible_summaries[table.path], self.summaries[table.path] = possible, table.cells[is_summary]
        return self.drop(table, is_summary, "summary row")

    def identify(self, table: Table, platform: str | None = None) -> Table:
        """Trim every cell, spell ids as the rest of the study does, and record whose each row is."""
        if "human_id" in table.cells:
            table = self.without_withdrawn(table, table.cells["human_id"])
            self._without_withdrawn_summaries(table)
        cells = {
            name: self.unify(table, column) if name in _UNIFIED else column.str.strip()
            for name, column in table.cells.items()
        }
        table = self.tables[table.path] = table.holding(pd.DataFrame(cells))
        self.record(table, table.cells, platform)
        return table

    def without_withdrawn(self, table: Table, people: pd.Series) -> Table:
        """Drop the rows of people who have withdrawn, before any note or error can quote them."""
        gone = self.withdrawn.among("person", people)
        self._withdrawn_rows[table.path].update(gone.index[gone])
        return self.drop(table, gone, "withdrawn")

    def _without_withdrawn_summaries(self, table: Table) -> None:
        """Count a summary row that names a withdrawn person among their rows, so that it is erased with them."""
        summaries = self.summaries.get(table.path, pd.DataFrame())
        if (header := table.header("human_id")) in summaries:
            gone = self.withdrawn.among("person", summaries[header])
            self._withdrawn_rows[table.path].update(gone.index[gone])
            self.summaries[table.path] = summaries[~gone]

    def record(self, table: Table, owners: pd.DataFrame, platform: str | None = None) -> None:
        rows = with_ids(owners, "human_id", "session_id")[["human_id", "session_id"]].astype("str").rename_axis("row")
        withdrawn = frozenset(self._withdrawn_rows[table.path])
        self.sources[self.findings.label(table.path)] = Source(table.path, rows, table.sheet, platform, withdrawn)

    def unify(self, table: Table, typed: pd.Series) -> pd.Series:
        typed = self._aliased(table, typed) if typed.name == "agent_id" and self.config.aliases else typed
        ids = respelt(typed, self._spellings)
        if typed.name in _UNIFIED[:-1]:
            remedy = "Write the name itself in every row, so that sorting or erasing a row changes no other."
            table.refuse_cells(ids, ids.isin(_DITTO), "is a ditto mark", remedy)
        if (changed := typed.notna() & (ids != typed)).any():
            pairs = pd.DataFrame({"typed": typed, "read": ids})[changed].drop_duplicates()
            text = f"spellings of {typed.name} that differ only in case or spaces are one."
            table.tell(text, f"Read {abridged(pairs.values.tolist(), write=_as)}.")
        return ids

    def _aliased(self, table: Table, typed: pd.Series) -> pd.Series:
        aliases, keys = self.config.aliases, fold_all(typed)
        present = set(keys.dropna().unique())
        if met := [other for other in aliases if fold(other) in present]:
            table.note(f"by alias, read {', '.join(_as([other, aliases[other]]) for other in met)}.")
            self.aliases_met.update(met)
        others = pd.Series([fold(other) for other in aliases])
        return look_up(keys, others, pd.Series(list(aliases.values()))).fillna(typed)

    def drop(self, table: Table, unwanted: pd.Series | np.ndarray, reason: str, id_column: str | None = None) -> Table:
        """Drop the rows that are marked `unwanted`, and list them."""
        if not unwanted.any():
            return table
        ids = table.cells.loc[unwanted, id_column] if id_column else pd.Series(None, table.cells.index[unwanted], "str")
        if id_column == "session_id":
            ids = ids.mask(self.withdrawn.among("session", ids))
        self.list_as_dropped(table, ids, reason)
        return table.holding(table.cells[~unwanted])

    def list_as_dropped(self, table: Table, ids: pd.Series, reason: str | np.ndarray) -> None:
        """`ids` is indexed by row, and has a row once for each of its sessions that goes."""
        account = {"file": self.findings.label(table.path), "row": ids.index, "id": ids.array, "reason": reason}
        self._dropped.append(pd.DataFrame(account).astype(DROPPED))

    def dropped(self) -> pd.DataFrame:
        return pd.concat(self._dropped).sort_values(["file", "row"], kind="stable", ignore_index=True)

    def read(self) -> pd.DataFrame:
        read = pd.DataFrame(self.counts.items(), columns=["file", "rows"]).astype({"file": "str", "rows": int})
        lost = read["file"].map(self.dropped().groupby("file")["row"].nunique()).fillna(0).astype(int)
        return read.assign(kept=read["rows"] - lost)


def is_names_in_corner(table: Table) -> bool:
    """Say whether a first column with no header names the rows. Numbers there may only count them, as pandas' do."""
    return CORNER in table.cells and read_numbers(table.cells[CORNER]).either.isna().any()


def recognise_columns(table: Table, roles: Iterable[str], texts: Mapping[str, str]) -> dict[str, str]:
    """Return a column for each role that has one. `texts` gives the columns on offer, under each text they go by."""
    placed: dict[str, str] = {}
    for role in roles:
        found = headers.candidates(role, [text for text, column in texts.items() if column not in placed.values()])
        if len(options := list(dict.fromkeys(texts[text] for text in found))) > 1:
            problem, remedy = (
                f"{role} could be any of {listed(options)}.",
                f"Give {table.column_setting(role, options[0])}",
            )
            if role in _DECISIVE:
                table.findings.problem(f"{shown(table.path)}: {problem}\n{remedy}, or name another.")
            else:
                table.note(f"{problem} {remedy} to have one read.")
                continue
        if options:
            placed[role] = options[0]
    tell_renamed(table, placed)
    return placed


def tell_renamed(table: Table, placed: Mapping[str, str]) -> None:
    """Say which columns were read under a name that is not their header."""
    others = [f"{quoted(name)} as {role}" for role, name in placed.items() if headers.key(name) != headers.key(role)]
    if others:
        table.tell(f"read {', '.join(others)}.")


def renamed(table: Table, placed: Mapping[str, str]) -> Table:
    """Return the table with our names. One column may play two roles, and an unused one with our name is renamed."""
    cells = {}
    for header, column in table.cells.items():
        roles = [role for role, theirs in placed.items() if theirs == header]
        for name in roles or [f"{header} (not used)" if header in placed else header]:
            cells[name] = column
    return replace(table, cells=pd.DataFrame(cells), typed={**table.typed, **placed})


def _as(spellings: list[str]) -> str:
    return " as ".join(map(quoted, spellings))
