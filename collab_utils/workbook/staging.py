"""Notebooks that run side by side. Each writes to a room of its own, and its results enter the ledger in their turn.

So the outcome is that of one after another, as long as a notebook takes from the others only through its `nb`.
That is known of the notebooks as they are shipped. An edited one may read any file, and runs alone.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from collab_utils._files import digest, write_atomic
from collab_utils.workbook.ledger import Ledger
from collab_utils.workbook.places import Run
from collab_utils.workbook.results import Entry
from collab_utils.workbook.sources import Saved

# The start of each one's `Saved.code`. 03 reads the rubrics that 02 writes, so the list begins after that.
AS_SHIPPED = {
    "03_judge_deliverables.ipynb": "9ddf46cf2a82aa1b",
    "04_filter_skills.ipynb": "4d3d93968aa64785",
    "05_human_factors.ipynb": "4b40dc19697c7951",
    "06_paper_tables.ipynb": "df5ec563a41d2688",
    "07_check_the_verdict.ipynb": "6f7a853f7f92507d",
    "08_did_ai_help.ipynb": "0c866a160766f869",
}


def is_as_shipped(source: Saved) -> bool:
    return AS_SHIPPED.get(source.name) == source.code[:16]


def rooms(run: Run) -> Path:
    return run.out / "run" / "staged"


class Room:
    """What one notebook has made so far, and which of its cells have run."""

    def __init__(self, run: Run, source: Saved) -> None:
        self.source, self.folder = source, rooms(run) / source.key
        self.outputs, self.entry = self.folder / "outputs", self.folder / "entry.json"
        self.notebook = self.folder / source.name

    def table(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

    def passed(self, cell: str) -> Path:
        return self.folder / f"{digest(cell)[:16]}.passed"

    def wait_for(self, code: str) -> None:
        """Wait until every cell that matches this pattern has run. Should the notebook fail, the run ends us."""
        for cell in self.source.cells:
            while re.search(code, cell.source, re.DOTALL) and not self.passed(cell.source).exists():
                time.sleep(0.02)

    def hand_in(self, ledger: Ledger) -> None:
        """Move it all into a ledger that has just been opened."""
        if not self.entry.is_file():
            return
        staged = Entry.model_validate_json(self.entry.read_bytes())
        with ledger.editing() as record:
            record.inputs = staged.inputs  # as they were when it started
            for name in staged.outputs:
                ledger.claim([name])
            for cell, findings in staged.said.items():
                ledger.note(cell, findings, [cell.id for cell in self.source.cells])
            for name in staged.kept:
                ledger.store(name, self.table(name).read_bytes())
        for name in staged.outputs:
            write_atomic(ledger.path(name), (self.outputs / name).read_bytes())


class Staged(Ledger):
    """The ledger of a notebook that has a room. It leaves the manifest alone, and waits for what it is asked for."""

    def __init__(self, run: Run, source: Saved, step: str | None = None) -> None:
        super().__init__(run, source, step)
        self._room, self._edited = Room(run, source), False
        self._beside = [room for other in self.earlier if (room := Room(run, other)).folder.is_dir()]
        self.results.records[source.key] = Entry()

    @cached_property
    def so_far(self) -> list[Entry]:
        for room in self._beside:
            room.wait_for(r"workbook\.start\(|\.mark\(")  # by then its parameters and labels are settled
            self.results.records[room.source.key] = Entry.model_validate_json(room.entry.read_bytes())
        return super().so_far

    def is_superseded(self) -> bool:
        return False

    @contextmanager
    def editing(self) -> Iterator[Entry]:
        self._edited = True
        yield self.record

    def cell_has_run(self, cell: str) -> None:
        if self._edited:
            write_atomic(self._room.entry, self.record.model_dump_json())
            self._edited = False
        self._room.passed(cell).touch()

    def path(self, name: str) -> Path:
        return self._room.outputs / name

    def kept_at(self, source: Saved, name: str) -> Path | None:
        if source != self.source and source not in (room.source for room in self._beside):
            return super().kept_at(source, name)
        room = Room(self.run, source)
        if source != self.source:
            room.wait_for(rf"\.keep\(.*\b{name}=")
        return room.table(name) if room.table(name).is_file() else None

    def store(self, name: str, content: bytes) -> None:
        with self.editing() as record:
            record.kept += [name] * (name not in record.kept)
        write_atomic(self._room.table(name), content)
