"""Give each table's columns our names, keep its ids in step, and account for every row."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils._privacy.withdrawn import Withdrawn
from collab_utils.study.config import Config
from collab_utils.study.findings import Findings, listed, no_such_column, quoted
from collab_utils.study.ids import among, fold, fold_all, look_up, respelt, with_ids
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
        """Return a table of the study's folder that has been read, with its cells still as text."""
        return next(filter(None, map(self.tables.get, self.files.get(stem, []))), None)

    def open(self, file: Path, roles: tuple[str, ...]) -> Table:
        """Read a table, with our names for the columns that play these roles. Its ids are still as typed."""
        table, placed = self.open_as_typed(file, roles)
        free = {header: header for header in table.cells if header not in placed.values()}
        unplaced = [role for role in roles if role not in placed]
        placed |= recognise_columns(table, unplaced, free)
        # A first column with no header may name the rows. Numbers there may only count them, as pandas' index does.
        if roles[0] not in placed and CORNER in table.cells and read_numbers(table.cells[CORNER]).either.hasnans:
            placed[roles[0]] = CORNER
            table.tell(f"read its first column, which has no header, as {roles[0]}.")
        return renamed(table, placed)

    def open_as_typed(
        self, file: Path, roles: tuple[str, ...], *, is_main: bool = False
    ) -> tuple[Table, dict[str, str]]:
        """Read a table under its own headers, and find those of them that the settings name."""
        named = {
            role: header
            for role, header in self.config.columns.items()
            if header and (role in roles or role not in headers.ROLES)
        }
        known = headers.vocabulary(roles, named) | {"id"}
        person = {role: header for role, header in named.items() if role == "human_id"}
        needed = headers.vocabulary(["human_id"], person) if "human_id" in roles else set()
        grid = open_grid(file, known, self.findings, self.config.sheet if is_main else None, needed=needed, ask=is_main)
        row, names = headers.joined_header(grid, headers.header_row(grid, known))
        corner = names.index(next(filter(None, names), "")) - 1
        if corner >= 0 and grid.cells.loc[row + 1 :, corner].count():
            names[corner] = CORNER
        table = cut(file, grid, row, self.findings, names)
        self.headers_met.update(table.cells)
        placed = {role: found[0] for role, header in named.items() if (found := headers.matching(header, table.cells))}
        return self.adopt(table, placed), placed

    def adopt(self, table: Table, placed: Mapping[str, str]) -> Table:
        """Put a table under the study's settings, count its rows and drop those that are not data."""
        config = self.config
        table = replace(table, **config.model_dump(include={"decimal", "date_order", "missing", "not_missing"}))
        self.counts[self.findings.label(table.path)] = len(table.cells)
        if units := headers.units_row(table.cells):
            table = self.drop(replace(table, units=units), np.arange(len(table.cells)) == 0, "units row")
        for reason, rows in headers.pasted_rows(table.cells).items():
            table = self.drop(table, table.cells.index.isin(rows), reason)

        ids = {
            role: header
            for role in _LABELLED
            if (header := placed.get(role) or next(iter(headers.candidates(role, table.cells)), ""))
        }
        sure, possible = summary_rows(table.cells, ids)
        sure, possible = (each[~fold_all(each).isin(map(fold, config.not_summaries))] for each in (sure, possible))
        confirmed = possible[fold_all(possible).isin(map(fold, config.summaries))]
        is_summary = table.cells.index.isin([*sure.index, *confirmed.index])
        self.possible_summaries[table.path] = possible
        self.summaries[table.path] = table.cells[is_summary]
        return self.drop(table, is_summary, "summary row")

    def identify(self, table: Table) -> Table:
        """Trim every cell, spell ids as the rest of the study does, and record whose each row is."""
        if "human_id" in table.cells:
            table = self.without_withdrawn(table, table.cells["human_id"])
            summaries = self.summaries[table.path]
            if (header := table.header("human_id")) in summaries:  # one that names such a person is erased with them
                self.summaries[table.path] = summaries[~self._mark_withdrawn(table, summaries[header])]
        cells = {
            name: self.unify(table, column) if name in _UNIFIED else column.str.strip()
            for name, column in table.cells.items()
        }
        table = self.tables[table.path] = table.holding(pd.DataFrame(cells))
        self.record(table, table.cells)
        return table

    def without_withdrawn(self, table: Table, people: pd.Series) -> Table:
        """Drop the rows of people who have withdrawn, before any note or error can quote them."""
        return self.drop(table, self._mark_withdrawn(table, people), "withdrawn")

    def _mark_withdrawn(self, table: Table, people: pd.Series) -> pd.Series:
        """Say for each row whether its person has withdrawn, and remember those rows."""
        gone = self.withdrawn.among("person", people)
        self._withdrawn_rows[table.path].update(gone.index[gone])
        return gone

    def record(self, table: Table, owners: pd.DataFrame, platform: str | None = None) -> None:
        rows = with_ids(owners, "human_id", "session_id")[["human_id", "session_id"]].astype("str").rename_axis("row")
        withdrawn = frozenset(self._withdrawn_rows[table.path])
        self.sources[self.findings.label(table.path)] = Source(table.path, rows, table.sheet, platform, withdrawn)

    def unify(self, table: Table, typed: pd.Series) -> pd.Series:
        """Return a column of ids as the rest of the study spells them."""
        if typed.name == "agent_id" and self.config.aliases:
            typed = self._aliased(table, typed)
        ids = respelt(typed, self._spellings)
        if typed.name in _UNIFIED[:-1]:
            remedy = "Write the name itself in every row, so that sorting or erasing a row changes no other."
            table.refuse_cells(ids, ids.isin(_DITTO), "is a ditto mark", remedy)
        changes = pd.DataFrame({"typed": typed, "read": ids})[ids != typed].dropna().drop_duplicates()
        if len(changes):
            text = f"spellings of {typed.name} that differ only in case or spaces are one."
            table.tell(text, f"Read {abridged(changes.to_numpy(), write=_read_as)}.")
        return ids

    def _aliased(self, table: Table, typed: pd.Series) -> pd.Series:
        agents = pd.Series(self.config.aliases)
        keys = fold_all(typed)
        aliases = fold_all(agents.index.to_series())
        if len(met := agents[among(aliases, keys)]):
            table.note(f"by alias, read {', '.join(map(_read_as, met.items()))}.")
            self.aliases_met.update(met.index)
        return look_up(keys, aliases, agents).fillna(typed)

    def drop(self, table: Table, unwanted: pd.Series | np.ndarray, reason: str, id_column: str = "") -> Table:
        """Drop the rows that are marked `unwanted`, and list them: with their ids, if an `id_column` is named."""
        if not unwanted.any():
            return table
        ids = with_ids(table.cells, id_column).loc[unwanted, id_column]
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

    def read(self, session_rows: Iterable[int]) -> pd.DataFrame:
        """Return how many rows each file has, and how many are kept. A row that still holds a session is."""
        dropped = self.dropped()
        sessions_file = next(iter(self.counts), None)  # which is read first
        is_partly_kept = dropped["file"].eq(sessions_file) & dropped["row"].isin(session_rows)
        lost = dropped[~is_partly_kept].groupby("file")["row"].nunique()
        files = [(file, rows, rows - lost.get(file, 0)) for file, rows in self.counts.items()]
        return pd.DataFrame(files, columns=["file", "rows", "kept"])


def recognise_columns(table: Table, roles: Iterable[str], texts: Mapping[str, str]) -> dict[str, str]:
    """Return a column for each role that has one. `texts` gives the columns on offer, under each text they go by."""
    placed: dict[str, str] = {}
    for role in roles:
        found = headers.candidates(role, [text for text, column in texts.items() if column not in placed.values()])
        if len(options := list(dict.fromkeys(texts[text] for text in found))) > 1:
            problem = f"{role} could be any of {listed(options)}."
            setting = table.column_setting(role, options[0])
            if role not in _DECISIVE:
                table.note(f"{problem} Give {setting} to have one read.")
                continue
            table.findings.problem(f"{shown(table.path)}: {problem}\nGive {setting}, or name another.")
        if options:
            placed[role] = options[0]
    tell_renamed(table, placed)
    return placed


def tell_renamed(table: Table, placed: Mapping[str, str]) -> None:
    """Say which columns were read under a name that is not their header."""
    others = [f"{quoted(name)} as {role}" for role, name in placed.items() if headers.key(name) != headers.key(role)]
    if others:
        table.tell(f"read {', '.join(others)}.")


def renamed(table: Table, placed: Mapping[str, str], reserved: Iterable[str] = ()) -> Table:
    """Return the table with our names. One column may play two roles.

    A column with no role is renamed too, if its header is one of those names or is `reserved`.
    """
    cells = {}
    ours = {*placed, *reserved}
    for header, column in table.cells.items():
        roles = [role for role, theirs in placed.items() if theirs == header]
        for name in roles or [f"{header} (not used)" if header in ours else header]:
            cells[name] = column
    return replace(table, cells=pd.DataFrame(cells), typed={**table.typed, **placed})


def stated_column(table: Table, name: str, use: str) -> str:
    """Return the header of the one column that a setting names. `use` is as in "as a factor"."""
    if len(found := headers.matching(name, table.cells)) != 1:
        raise InputError(no_such_column(shown(table.path), name, use, table.cells))
    return found[0]


def _read_as(spellings: Iterable[str]) -> str:
    return " as ".join(map(quoted, spellings))
