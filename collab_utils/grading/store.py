"""Replies on disk: one JSON file each, written whole. No finished one is ever changed.

replies/<kind>/<key>.json                 the first valid reply
replies/<kind>/<key>.2.json               a regrade that the user asked for, which is used in its place
replies/<kind>/<key>.failed-<id>.json     an invalid reply or a refusal; never a result
replies/<kind>/<key>.unfinished.json      a judge's steps with its tools so far, until they are stored with its verdict
"""

import itertools
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from collab_utils._errors import InputError
from collab_utils._files import as_json, shown, write_atomic
from collab_utils._former_keys import StoredForms
from collab_utils.study import Study


class Record(BaseModel):
    format: int = 1
    key: str
    time: str
    model: str  # as the study names it
    answered_by: str | None = None  # as the server names it
    reply: str | None = None
    finish_reason: str | None = None
    failure: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0  # of the input, those read from the provider's cache
    cost_usd: float | None = None
    saved_usd: float | None = 0.0  # by that cache, less what writing to it cost
    final: bool = False  # the same call would fail again, and be paid for again
    is_checked: bool = False  # that the server read the whole prompt. Replies of 0.2.0 are checked when they are used
    cap: int | None = None  # the limit that BUDGET set, if the reply was cut off there
    tools: list[str] | None = None  # those that the judge had
    exchange: list[dict[str, Any]] = []  # its steps and their results. Tokens and cost are those of all its calls
    wording: int = 1  # of a judge's question: see `wording`
    split: bool = False  # the question was too large, and its halves are asked in its place
    sent: str = ""  # a digest of the messages and the schema
    reader: str = ""  # which version of the file readers made the material
    material: str = ""  # a digest of what they made
    length: int = 0
    warnings: list[str] = []
    # What it was about, so that a withdrawal finds the replies to work that has since been replaced.
    files: list[str] = []
    sessions: list[str] = []


class Store:
    """The replies of one kind, as they were when the store was opened."""

    def __init__(self, study: Study, kind: str) -> None:
        self.folder = study.file("replies", kind)
        self._valid: dict[str, list[Path]] = defaultdict(list)
        self._failed: dict[str, list[Path]] = defaultdict(list)
        self._records: dict[Path, Record] = {}  # those read or written so far
        self.forms = StoredForms(record.files for record in self.records())
        for path in self.folder.glob("[0-9a-f]*.json"):
            key, _, rest = path.name.partition(".")
            if rest.startswith("failed-"):
                self._failed[key].append(path)
            elif rest == "json" or rest.removesuffix(".json").isdigit():
                self._valid[key].append(path)

    def reply(self, keys: Iterable[str]) -> Record | None:
        """Return the reply that counts for the first of these keys that has one."""
        key = next(filter(self._valid.get, keys), None) if self._valid else None
        return self._record(self.path_of(key)) if key else None

    def path_of(self, key: str) -> Path:
        """Return the file of a key's latest valid reply."""
        return max(self._valid[key], key=_attempt_number)

    def records(self) -> Iterator[Record]:
        """Yield every reply, and then every failure. One that is damaged is reported only when it is needed."""
        for index in (self._valid, self._failed):
            for path in sorted(path for paths in index.values() for path in paths):
                with suppress(InputError):
                    yield self._record(path)

    def first(self) -> Record | None:
        """Return any one record, if there is one. It may be the steps of a judge that has no verdict yet."""
        return next(itertools.chain(self.records(), map(_read, self.folder.glob("[0-9a-f]*.unfinished.json"))), None)

    def failures(self, keys: Iterable[str]) -> list[Record]:
        """Return the failures under any of these keys, oldest first."""
        paths = {path for key in keys for path in self._failed.get(key, [])} if self._failed else ()
        return sorted(map(self._record, paths), key=lambda record: record.time)

    def _record(self, path: Path) -> Record:
        if path not in self._records:
            self._records[path] = _read(path)
        return self._records[path]

    def unfinished(self, keys: Iterable[str]) -> Record | None:
        """Return the steps that have been paid for and have led to no verdict yet, for the first key that has any."""
        if not (path := next(filter(Path.is_file, map(self._draft, keys)), None)):
            return None
        steps = _read(path)
        verdict = self.reply([steps.key])
        return None if verdict and verdict.time >= steps.time else steps  # a kill may have come between the two

    def add_step(self, record: Record) -> None:
        write_atomic(self._draft(record.key), as_json(record.model_dump()), durable=True)

    def _draft(self, key: str) -> Path:
        return self.folder / f"{key}.unfinished.json"

    def add(self, record: Record) -> None:
        """Store a record. The caller holds the study's lock, so no other run can be taking the same name."""
        index = self._failed if record.failure else self._valid
        if record.failure:
            name = f"{record.key}.failed-{uuid.uuid4().hex[:8]}.json"
        else:
            earlier = max(map(_attempt_number, index[record.key]), default=0)
            name = f"{record.key}.{earlier + 1}.json" if earlier else f"{record.key}.json"
        write_atomic(path := self.folder / name, as_json(record.model_dump()), durable=True)
        self._records[path] = record
        index[record.key].append(path)
        if record.exchange:
            self._draft(record.key).unlink(missing_ok=True)


def _attempt_number(path: Path) -> int:
    return int(path.stem.partition(".")[2] or 1)


def _read(path: Path) -> Record:
    try:
        record = Record.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        remedy = "Restore it from a backup, or delete it so that a live run asks again."
        raise InputError(f"{shown(path)} is not a readable reply.\n{remedy}") from None
    if record.format > 1:
        raise InputError(f"{shown(path)} was stored by a newer workbook. Upgrade this one to read it.")
    return record
