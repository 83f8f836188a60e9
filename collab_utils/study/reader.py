"""Open one file of a study after another, keeping the ids of all in step and an account of every row."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from collab_utils.study import columns, headers, layout
from collab_utils.study.config import Config
from collab_utils.study.findings import EXAMPLES, Findings, quoted
from collab_utils.study.folders import tables_in, the_one
from collab_utils.study.ids import Spellings, fold, fold_all, look_up
from collab_utils.study.model import inside
from collab_utils.study.sources import Source
from collab_utils.study.tables import Table, cut, open_grid
from collab_utils.study.withdrawn import Withdrawn

_UNIFIED = ("session_id", "human_id", "agent_id", "task_id", "grader_id", "occupation")
DROPPED = {"file": "str", "row": "int64", "id": "str", "reason": "str"}


class Intake:
    def __init__(self, path: Path, config: Config, findings: Findings, withdrawn: Withdrawn) -> None:
        self.path, self.config, self.findings, self.withdrawn = path, config, findings, withdrawn
        self.files = tables_in(path)
        self.sources: dict[str, Source] = {}
        self.counts: dict[str, int] = {}
        self.headers_met: set[str] = set()
        self.aliases_met: set[str] = set()
        self._dropped = [pd.DataFrame(columns=list(DROPPED)).astype(DROPPED)]
        self._spellings = Spellings()
        self._withdrawn_rows: dict[Path, frozenset[int]] = {}

    def find(self, stem: str) -> Path | None:
        """Return the study's table of this name, in whichever format it is."""
        return inside(self.path, the_one(self.files[stem]).name) if stem in self.files else None

    def open(self, file: Path, roles: tuple[str, ...], sheet: str | None = None, sheet_hint: str = "") -> Table:
        """Read a table, with our names for the columns that play these roles. Its ids are still as typed."""
        named = {role: h for role, h in self.config.columns.items() if role in roles or role not in headers.ROLES}
        known = headers.vocabulary(roles, named) | {"id"}
        grid = open_grid(file, known, self.findings, sheet, sheet_hint)
        table = self.adopt(cut(file, grid, layout.header_row(grid, known), self.findings))
        self.headers_met.update(table.cells)

        placed = {role: found[0] for role, h in named.items() if (found := headers.matching(h, table.cells))}
        free = {
            header: header for header in table.cells if header not in [*placed.values(), *self.config.agent_columns]
        }
        unplaced = [role for role in roles if role not in placed]
        if "agent_id" in roles and "session_id" in roles:  # "Session" often counts each person's own: 1, 2, 1, 2
            free = {h: h for h in free if headers.key(h) not in ("session", "run") or table.cells[h].is_unique}
        placed |= columns.guess(table, unplaced, free, lambda choice: self.findings.setting("columns", choice))
        return columns.renamed(table, placed)

    def adopt(self, table: Table) -> Table:
        """Put a table under the study's settings, count its rows and drop those that are not data."""
        table = replace(table, decimal=self.config.decimal, date_order=self.config.date_order)
        self.counts[self.findings.label(table.path)] = len(table.cells)
        reasons = pd.Series(layout.furniture(table.cells), dtype="str")
        return self.drop(table, reasons.reindex(table.cells.index), None) if len(reasons) else table

    def identify(self, table: Table, platform: str | None = None) -> Table:
        """Trim every cell, spell ids as the rest of the study does, and record whose each row is."""
        if "human_id" in table.cells:
            table = self.without_withdrawn(table, table.cells["human_id"])
        cells = {
            name: self.unify(table, column) if name in _UNIFIED else column.str.strip()
            for name, column in table.cells.items()
        }
        table = table.holding(pd.DataFrame(cells))
        self.record(table, table.cells, platform)
        return table

    def without_withdrawn(self, table: Table, people: pd.Series) -> Table:
        """Drop the rows of people who have withdrawn, before any note or error can quote them."""
        if not (gone := self.withdrawn.among("person", people)).any():
            return table
        self._withdrawn_rows[table.path] = frozenset(gone.index[gone])
        return self.drop(table, because(gone, "withdrawn"), None)

    def record(self, table: Table, owners: pd.DataFrame, platform: str | None = None) -> None:
        rows = owners.reindex(columns=["human_id", "session_id"]).astype("str").rename_axis("row")
        withdrawn = self._withdrawn_rows.get(table.path, frozenset())
        self.sources[self.findings.label(table.path)] = Source(table.path, rows, table.sheet, platform, withdrawn)

    def unify(self, table: Table, typed: pd.Series) -> pd.Series:
        typed = self._aliased(table, typed) if typed.name == "agent_id" and self.config.aliases else typed
        ids = self._spellings.unify(typed)
        if (changed := typed.notna() & (ids != typed)).any():
            pairs = pd.DataFrame({"typed": typed, "read": ids})[changed].drop_duplicates()
            examples = ", ".join(f"{quoted(a)} as {quoted(b)}" for a, b in pairs.head(EXAMPLES).to_numpy())
            more = f" and {len(pairs) - EXAMPLES:,} more" if len(pairs) > EXAMPLES else ""
            table.note(f"{typed.name} differs only in case or outer spaces, so read {examples}{more}.")
        return ids

    def _aliased(self, table: Table, typed: pd.Series) -> pd.Series:
        aliases, keys = self.config.aliases, fold_all(typed)
        present = set(keys.dropna().unique())
        if met := [other for other in aliases if fold(other) in present]:
            table.note(f"by alias, read {', '.join(f'{quoted(other)} as {quoted(aliases[other])}' for other in met)}.")
            self.aliases_met.update(met)
        others = pd.Series([fold(other) for other in aliases])
        return look_up(keys, others, pd.Series(list(aliases.values()))).fillna(typed)

    def drop(self, table: Table, reasons: pd.Series, id_column: str | None) -> Table:
        """Drop the rows that have a reason."""
        reasons = reasons.dropna()
        ids = table.cells.loc[reasons.index, id_column] if id_column else None
        if ids is not None and id_column == "session_id":
            ids = ids.mask(self.withdrawn.among("session", ids))
        account = {"file": self.findings.label(table.path), "row": reasons.index, "id": ids, "reason": reasons}
        self._dropped.append(pd.DataFrame(account, index=reasons.index).astype(DROPPED))
        return table.holding(table.cells.drop(index=reasons.index))

    def dropped(self) -> pd.DataFrame:
        return pd.concat(self._dropped).sort_values(["file", "row"], ignore_index=True)

    def read(self) -> pd.DataFrame:
        read = pd.DataFrame(self.counts.items(), columns=["file", "rows"]).astype({"file": "str", "rows": int})
        lost = read["file"].map(self.dropped()["file"].value_counts()).fillna(0).astype(int)
        return read.assign(kept=read["rows"] - lost)


def because(unwanted: pd.Series, reason: str) -> pd.Series:
    """Return a reason for each unwanted row, and NaN for the others."""
    return pd.Series(reason, index=unwanted.index, dtype="str").where(unwanted)
