"""Replies on disk: one JSON file each, written whole. No finished one is ever changed.

replies/<kind>/<key>.json                 the first valid reply
replies/<kind>/<key>.2.json               a regrade that the user asked for, which is used in its place
replies/<kind>/<key>.failed-<id>.json     an invalid reply or a refusal; never a result
replies/<kind>/<key>.unfinished.json      a judge's steps with its tools so far, until they are stored with its verdict
"""

import functools
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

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

    def would_recur(self, cap: int | None) -> bool:
        """A reply that was cut off at the budget's limit may yet be whole under another `cap`."""
        return self.final and self.cap in (None, cap)


class Stored(NamedTuple):
    """What a store has about one question."""

    reply: Record | None
    failures: list[Record]  # oldest first

    @property
    def was_split(self) -> bool:
        """Whether its halves are asked in its place. A reply to the whole comes first."""
        return not self.reply and any(failure.split for failure in self.failures)


class Store:
    """The replies in one folder, as they were when the store was opened."""

    def __init__(self, study: Study, kind: str) -> None:
        self.folder = study.file("replies", kind)
        self.forms = StoredForms(record.files for record in self.records())
        self._read_once = functools.cache(_read)
        self._paths = defaultdict[str, list[Path]](list)  # by key
        for path in self.folder.glob("[0-9a-f]*.json"):
            self._paths[path.name.partition(".")[0]].append(path)

    def find(self, keys: Iterable[str]) -> Stored:
        """Go through a question's keys until one has a valid reply, and gather the failures on the way."""
        reply = None
        failed = set[Path]()
        for key in filter(self._paths.get, keys) if self._paths else ():  # former keys take time to compute
            failed.update(path for path in self._paths[key] if ".failed-" in path.name)
            if _attempt_number(latest := self.path_of(key)):
                reply = self._read_once(latest)
                break
        return Stored(reply, sorted(map(self._read_once, failed), key=lambda record: record.time))

    def path_of(self, key: str) -> Path:
        """Return the file of a key's latest valid reply, or another of its files if it has none."""
        return max(self._paths[key], key=_attempt_number)

    def records(self) -> Iterator[Record]:
        """Yield the valid replies, and then the rest. One that is damaged is reported only when it is needed."""
        for path in sorted(chain(*self._paths.values()), key=lambda path: (not _attempt_number(path), path)):
            with suppress(InputError):
                yield self._read_once(path)

    def unfinished(self, keys: Iterable[str]) -> Record | None:
        """Return the steps that have been paid for and have led to no verdict yet, for the first key that has any."""
        if not (path := next(filter(Path.is_file, map(self._draft, keys)), None)):
            return None
        steps = _read(path)
        verdict = self.find([steps.key]).reply
        return None if verdict and verdict.time >= steps.time else steps  # a kill may have come between the two

    def _draft(self, key: str) -> Path:
        return self.folder / f"{key}.unfinished.json"

    def add_step(self, record: Record) -> None:
        write_atomic(self._draft(record.key), as_json(record.model_dump()), durable=True)

    def add(self, record: Record) -> None:
        """Store a record. The caller holds the study's lock, so no other run can be taking the same name."""
        paths = self._paths[record.key]
        ending = ""
        if record.failure:
            ending = f".failed-{uuid.uuid4().hex[:8]}"
        elif earlier := max(map(_attempt_number, paths), default=0):
            ending = f".{earlier + 1}"
        write_atomic(path := self.folder / f"{record.key}{ending}.json", as_json(record.model_dump()), durable=True)
        paths.append(path)
        if record.exchange:
            self._draft(record.key).unlink(missing_ok=True)


def _attempt_number(path: Path) -> int:
    """Return 1 for a key's first valid reply, 2 for its regrade and so on, and 0 for any other file."""
    ending = path.stem.partition(".")[2] or "1"
    return int(ending) if ending.isdigit() else 0


def _read(path: Path) -> Record:
    try:
        record = Record.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        remedy = "Restore it from a backup, or delete it so that a live run asks again."
        raise InputError(f"{shown(path)} is not a readable reply.\n{remedy}") from None
    if record.format > 1:
        raise InputError(f"{shown(path)} was stored by a newer workbook. Upgrade this one to read it.")
    return record
