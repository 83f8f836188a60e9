"""Saves what a notebook's cells make, for as long as the notebook still has the stamp that it started with."""

import sys
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any

import pandas as pd
from IPython import get_ipython

from collab_utils._errors import InputError
from collab_utils._files import as_json, shown, write_atomic
from collab_utils.grading.llm import LLM
from collab_utils.workbook import report
from collab_utils.workbook.cells import Cells
from collab_utils.workbook.parameters import CHOICE
from collab_utils.workbook.results import Addition, Entry
from collab_utils.workbook.runner import SPENT
from collab_utils.workbook.sources import Cell, Saved, numbered
from collab_utils.workbook.stamps import Status


class Recorder:
    """By hand it also does what the runner would: it notes the notebook's end, and writes the report."""

    def __init__(
        self,
        status: Status,
        source: Saved,
        after: Sequence[str] | None,
        subject: report.Subject,
        namespace: Mapping[str, Any],
        *,
        by_hand: bool,
    ) -> None:
        self.run, self.results, self.source, self.subject = status.run, status.results, source, subject
        self.earlier, self.namespace, self.by_hand = status.upstream(source, after), namespace, by_hand
        self.sources = [*self.earlier, source]
        self.llms: list[LLM] = []
        self.cells = Cells(get_ipython(), source, self._end_cell)
        self.started = status.open(source, namespace, after, by_hand=by_hand).model_copy(deep=True)
        self._parameters = self._parameters_now()
        self._written: set[str] = set()
        self._additions: list[Addition] = []  # of the running cell
        self._is_checked, self._has_news, self._is_finished, self._is_marked = False, True, False, False

    @property
    def record(self) -> Entry:
        return self.results.records[self.source.key]

    def _parameters_now(self) -> dict[str, str]:
        return {name: repr(self.namespace.get(name)) for name in self.source.parameters if name not in CHOICE}

    def require_same_parameters(self) -> None:
        for name, value in self._parameters_now().items():
            if value != self._parameters[name]:
                remedy = "Run All" if self.by_hand else "Give it its value in the parameters cell only"
                raise InputError(
                    f"{name} has changed since {self.source.name} started, so this was not saved. {remedy}."
                )

    def _require_same_stamp(self) -> None:
        """The notebook's own code is left out of this, since people edit a cell and run it again."""
        self.require_same_parameters()
        if not self.by_hand or self._is_checked:
            return
        status, started = Status(self.run), self.started
        record = status.record(self.source)
        is_replaced = (record.parameters, record.builds_on) != (started.parameters, started.builds_on)
        if is_replaced or status.has_upstream_changed(started, self.earlier) or status.has_study_changed(started):
            raise InputError(
                "The study or a notebook has changed, or was run with other settings, since this one started. "
                "So this was not saved. Run All."
            )
        self._is_checked = True

    @contextmanager
    def _saving(self) -> Iterator[Entry]:
        """Yield this notebook's record for a cell to add to, unless the stamp has changed."""
        self._require_same_stamp()
        with self.results.editing():
            yield self.record
            self.record.edits = sorted({*self.record.edits, *self.cells.edits}) if self.by_hand else []
        self._has_news = True

    def write(self, files: Mapping[str, str | bytes], description: str = "") -> list[str]:
        """Write results, and return their names. A draft's go to a folder of its own, as do those of a taken name."""
        with self._saving() as record:
            names, others = self._free_names(list(files)), self.results.records.values()
            listed = {name for other in others for name in [*other.outputs, *other.outdated]}
            for name in set(names) - listed:
                if (path := self.run.out / name).exists():
                    raise InputError(f"{shown(path)} exists, and no notebook wrote it. Move it away.")
            for other in others:
                other.outdated = _without(other.outdated, names)
                if other is not record and names[0] in other.outputs:
                    other.outputs, other.finished = _without(other.outputs, names), False
            record.outputs += _without(names, record.outputs)
            record.figures[names[0]] = description
        try:
            for name, content in zip(names, files.values(), strict=True):
                write_atomic(self.run.out / name, content)
        except OSError:  # the old file stays, as when Excel has it open, and must not pass for new
            with self._saving() as record:
                record.outputs, record.finished = _without(record.outputs, names), False
                record.outdated += [name for name in names if (self.run.out / name).exists()]
            raise
        self._written.update(names)
        return names

    def _free_names(self, names: list[str]) -> list[str]:
        if not self.source.number:
            return [f"drafts/{self.source.path.stem}/{name}" for name in names]
        for other in numbered(self.run.root):
            if other.order < self.source.order and names[0] in self.results.record(other).outputs:
                print(f"{other.name} writes {names[0]}, so this one goes to {self.source.path.stem}/.", file=sys.stderr)
                return [f"{self.source.path.stem}/{name}" for name in names]
        return names

    def keep(self, name: str, table: pd.DataFrame) -> None:
        """Store a table for later notebooks and the report."""
        content, path = table.to_parquet(), self.results.table_path(self.source, name)
        with self._saving() as record:
            if self.cells.edits and (not path.is_file() or path.read_bytes() != content):
                record.edited_tables = sha256(record.edited_tables.encode() + content).hexdigest()[:16]
            write_atomic(path, content)
            record.tables += _without([name], record.tables)

    def label(self, text: str) -> None:
        with self._saving() as record:
            record.labels += _without([text], record.labels)

    def add(self, addition: Addition) -> None:
        """Add to the report, in place of what this cell added when it last ran."""
        self._additions.append(addition)
        self._store_additions(self.cells.current.id if self.cells.current else "")

    def _store_additions(self, cell: str) -> None:
        with self._saving() as record:
            additions = record.additions | {cell: list(self._additions)}
            order = [*(saved.id for saved in self.source.cells), *additions]
            record.additions = {key: additions[key] for key in order if additions.get(key)}

    def _end_cell(self, cell: Cell, succeeded: bool) -> None:
        if spent := sum(llm.budget.spent for llm in self.llms):
            write_atomic(self.results.scratch / self.source.path.stem / SPENT, as_json(spent))
        try:
            if self.by_hand and succeeded:
                has_added = bool(self._additions) or cell.id in self.record.additions
                if has_added and not self._additions:
                    self._store_additions(cell.id)
                # Until the notebook has ended, the report shows none of its tables, and need only be marked.
                if has_added or self.record.finished or self.cells.is_at_end or not self._is_marked:
                    self.publish()
        except InputError as error:
            print(error, file=sys.stderr)
        finally:
            self._additions, self._is_checked = [], False

    def publish(self) -> None:
        """By hand, note if the notebook has reached its end, and bring the report up to date."""
        if self.cells.is_at_end and not self._is_finished:
            self._require_same_stamp()
            self._finish()
        if self._has_news:
            self._has_news, self._is_marked = False, True
            report.publish(self.run, self.subject)

    def _finish(self) -> None:
        with self.results.editing():
            record = self.record
            record.outdated += _without(record.outputs, self._written)
            record.outputs = _without(record.outputs, record.outdated)
            record.edits = sorted(self.cells.edits)
            record.edited_tables = record.edited_tables if record.edits else ""
        Status(self.run).finish(self.source)
        self.results.read()
        self._is_finished = self._has_news = True


def _without(names: list[str], others: Container[str]) -> list[str]:
    return [name for name in names if name not in others]
