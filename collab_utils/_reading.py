"""Documents and logs read once: many at a time, on any executor, and remembered by their bytes."""

import functools
import unicodedata
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from operator import methodcaller
from pathlib import Path
from typing import Any

import chardet
import pandas as pd
from pydantic import ConfigDict, TypeAdapter

from collab_utils import _text, documents, logs, words
from collab_utils._errors import InputError
from collab_utils._files import digest, digest_file, write_atomic
from collab_utils._former_keys import Hashes, Listed, folder_forms
from collab_utils._line_ends import Digests, digests
from collab_utils._long_steps import progress
from collab_utils._scratch import watched_folder
from collab_utils.documents import Document, libreoffice
from collab_utils.documents.extraction import list_folder
from collab_utils.study import Study

_DOCUMENT = TypeAdapter(list[Document], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))
_LOG = TypeAdapter(logs.Log)


@functools.cache
def reader_version() -> str:
    return f"{documents.READER_VERSION}{'+libreoffice' if libreoffice.program() else ''}"


@functools.cache
def _code_version() -> str:
    """A hash of the readers and the decoder, so that nothing remembered outlives the code that made it."""
    sources = [Path(_text.__file__), Path(words.__file__)]
    for folder in (*documents.__path__, *logs.__path__):
        sources += sorted(Path(folder).glob("*.py"))
    return digest([reader_version(), chardet.__version__, *map(digest_file, sources)])


@dataclass(frozen=True)
class Files:
    """A folder of documents, with each file's relative name and hash. Line ends do not change a hash."""

    folder: Path
    hashes: Hashes
    pictures: bool = False
    listed: Listed = ()

    @classmethod
    def of(cls, folder: Path) -> "Files":
        listing = list_folder(folder)
        named = {
            path: (unicodedata.normalize("NFC", path.relative_to(folder).as_posix()), _digests(path))
            for path in sorted([*listing.files, *listing.sidecars], key=Path.as_posix)
        }
        hashes = tuple((name, each.lf) for name, each in map(named.__getitem__, listing.files))
        return cls(folder, hashes, listed=tuple(named.values()))

    def forms(self, *, mixed: bool = True) -> list[Hashes]:
        """Return `hashes`, and then what earlier releases may have made of the same files."""
        return folder_forms(self.hashes, self.listed, mixed)

    @property
    def identity(self) -> list[Any]:
        return ["documents", self.hashes, self.pictures]

    def read(self) -> bytes:
        return _DOCUMENT.dump_json([documents.extract(self.folder, pictures=self.pictures)])


@dataclass(frozen=True)
class LogFile:
    """A log with its hashes, and which conversation is meant if it holds several."""

    path: Path
    digests: Digests
    conversation: str | None = None

    @classmethod
    def of(cls, path: Path, conversation: object = None) -> "LogFile":
        return cls(path, _digests(path), conversation if isinstance(conversation, str) else None)

    @property
    def identity(self) -> list[Any]:
        return ["log", self.digests.lf, self.conversation]

    def read(self) -> bytes:
        try:
            return _LOG.dump_json(logs.read_log(self.path, conversation=self.conversation))
        except InputError as error:  # one bad log costs its own session's counts, not the run
            return _LOG.dump_json(logs.Log("unreadable", warnings=[str(error)]))


def _digests(path: Path) -> Digests:
    try:
        return digests(path)
    except OSError:  # the reader will say why
        return Digests(*[f"unopenable {path}"] * 3)


class Reader:
    """Keeps what it reads in the folder `cache`, or else in a temporary one for as long as it lives."""

    def __init__(self, cache: Path | None = None, executor: Executor | None = None) -> None:
        self._cache = cache
        self._map: Callable[..., Iterable[bytes]] = executor.map if executor else map

    def prefetch(self, sources: Iterable[Files | LogFile]) -> None:
        """Read all that is not yet remembered."""
        new = {path: source for source in sources if not (path := self._path(source)).is_file()}
        results = progress(self._map(methodcaller("read"), new.values()), "Reading files", len(new))
        for path, content in zip(new, results, strict=True):
            write_atomic(path, content)

    def document(self, files: Files) -> Document:
        return _DOCUMENT.validate_json(self._recall(files))[0]

    def log(self, file: LogFile) -> logs.Log:
        return _LOG.validate_json(self._recall(file))

    def _recall(self, source: Files | LogFile) -> bytes:
        if not (path := self._path(source)).is_file():
            write_atomic(path, source.read())
        return path.read_bytes()

    def _path(self, source: Files | LogFile) -> Path:
        if self._cache is None:
            at_the_end = ExitStack()
            self._cache, _ = at_the_end.enter_context(watched_folder())
            weakref.finalize(self, at_the_end.close)
        return self._cache / f"{digest([_code_version(), source.identity])}.json"


def session_logs(study: Study) -> dict[str, LogFile]:
    """Return the log of each session that has one."""
    sessions = study.with_folders(study.sessions).reindex(columns=["session_id", "conversation"])
    return {
        session_id: LogFile.of(path, conversation)
        for session_id, conversation in sessions.itertuples(index=False)
        if (path := study.log_path(session_id))
    }


def log_table(study: Study, reader: Reader) -> pd.DataFrame:
    """Return what each session's log counts. What a format cannot show is NaN."""
    files = session_logs(study)
    rows = {}
    reader.prefetch(files.values())
    for session_id, file in files.items():
        log = reader.log(file)
        minutes = None if log.duration_s is None else log.duration_s / 60
        tokens = None if log.input_tokens is None or log.output_tokens is None else log.input_tokens + log.output_tokens
        rows[session_id] = log.format, log.turns, log.tool_calls, minutes, tokens, "; ".join(log.warnings)
    counts = ["turns", "tool_calls", "minutes", "tokens"]
    table = pd.DataFrame(rows.values(), pd.Index(rows, dtype="str", name="session_id"), ["format", *counts, "warnings"])
    return table.astype(dict.fromkeys(counts, float))
