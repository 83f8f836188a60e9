"""Ids are text: one spelling for each across a study's files, and a safe folder name for each."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass, field

import pandas as pd

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*%]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 200  # bytes; file systems allow 255, and a rubric's name gains a suffix


def folder_name(id: str) -> str:
    """Return the id itself, with whatever some system forbids in a file's name percent-encoded."""
    name = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", id)
    if _WINDOWS_DEVICE.fullmatch(name):
        name = f"%{ord(name[0]):02X}{name[1:]}"
    if len(name.encode()) > _LONGEST_NAME:
        name = f"{name[:40]}%~{hashlib.sha256(id.encode()).hexdigest()[:16]}"
    return name


def fold(id: str) -> str:
    """Return what is the same for every spelling of one id."""
    return unicodedata.normalize("NFC", id).strip().casefold()


@dataclass
class Spellings:
    """The spelling in use for each id of each column, and a note of every other spelling that was met."""

    notes: list[str]
    known: dict[str, dict[str, str]] = field(default_factory=dict)

    def unify(self, ids: pd.Series, file: str) -> pd.Series:
        """Respell ids as an earlier file did, or else as most rows of this one do."""
        known = self.known.setdefault(str(ids.name), {})
        respelt = {}
        for typed in ids.value_counts().sort_index().sort_values(ascending=False, kind="stable").index:
            if (spelling := known.setdefault(fold(typed), typed.strip())) != typed:
                respelt[typed] = spelling
        if not respelt:
            return ids
        examples = ", ".join(f'"{typed}" as "{spelling}"' for typed, spelling in list(respelt.items())[:5])
        more = f" and {len(respelt) - 5} more" if len(respelt) > 5 else ""
        self.notes.append(f"{file}: {ids.name} differs only in case or outer spaces, so read {examples}{more}.")
        return ids.map(respelt).fillna(ids).astype("str")
