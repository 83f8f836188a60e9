"""The record of who has withdrawn, which keeps them out of a study without holding their ids."""

import secrets
import tomllib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Literal, Self

import pandas as pd
import tomli_w

from collab_utils._errors import InputError
from collab_utils._files import digest, shown, write_atomic
from collab_utils._former_keys import readings
from collab_utils._text import decode, fold

# Uploads are recognised by a name or a file. A trace is a file that `collab forget` had to leave.
Kind = Literal["person", "session", "name", "file", "trace"]

_MOST_GAPS = 3  # between the words of an id, for each way of typing them to be tried
_HEADING = """\
# Written by `collab forget`. It keeps people who have withdrawn out of this study, so keep it with the study.
# It holds no id, but whoever has it can test a guess at one. Do not publish it.
"""


@dataclass(frozen=True)
class Withdrawn:
    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    hashes: frozenset[str] = frozenset()

    def has(self, kind: Kind, value: str) -> bool:
        if not self.hashes:
            return False
        spellings = (spelling for reading in readings(value) for spelling in _spacings(reading))
        return any(self._hash(kind, spelling) in self.hashes for spelling in spellings)

    def among(self, kind: Kind, ids: pd.Series) -> pd.Series:
        """Say for each id whether it has withdrawn, hashing each distinct one once."""
        return ids.isin([id for id in ids.dropna().unique() if self.has(kind, id)] if self.hashes else [])

    def adding(self, kind: Kind, values: Iterable[str]) -> Self:
        return replace(self, hashes=self.hashes | {self._hash(kind, fold(value)) for value in values})

    def save(self, study: Path) -> None:
        record = tomli_w.dumps({"salt": self.salt, "hashes": sorted(self.hashes)}, indent=2)
        write_atomic(record_path(study), _HEADING + record, durable=True)

    def _hash(self, kind: Kind, folded: str) -> str:
        return digest([self.salt, kind, folded])


def _spacings(id: str) -> set[str]:
    """Return the forms under which an id may be on record. Older records hold it with its spaces as they were typed."""
    found = {fold(id), unicodedata.normalize("NFC", id).strip().casefold()}
    first, *others = fold(id).split(" ")
    if len(others) <= _MOST_GAPS:
        for gaps in product([" ", "  ", "\N{NO-BREAK SPACE}"], repeat=len(others)):
            found.add(first + "".join(gap + word for gap, word in zip(gaps, others, strict=True)))
    return found


def record_path(study: Path) -> Path:
    return study.with_name(f"{study.stem}.withdrawn.toml") if study.is_file() else study / "withdrawn.toml"


def read_withdrawn(study: Path) -> Withdrawn:
    if not (path := record_path(study)).is_file():
        return Withdrawn()
    try:
        match tomllib.loads(decode(path.read_bytes())):
            case {"salt": str(salt), "hashes": list(hashes)} if salt.isalnum() and all(map(str.isalnum, hashes)):
                return Withdrawn(salt, frozenset(hashes))
    except (OSError, ValueError, TypeError, RecursionError):
        pass
    raise InputError(
        f"{shown(path)} is not a readable record of withdrawals.\n"
        "Restore it from a backup: without it, people who have withdrawn could come back into the study."
    )
