"""Every way in which an earlier release may have hashed the same text or files.

Replies' keys, rubrics' digests, samples' items, withdrawals and folders' names hold what was read at the time.
Earlier releases differed in three ways:

    encodings    some files in UTF-8 were read as Windows-1252, or the reverse
    line ends    were hashed as they stood, and git or an editor may have changed them since
    sidecars     such as `memo.txt:Zone.Identifier` counted as files, and people may have deleted them since

Each function gives today's form first. A wrong guess does no harm, since nothing is stored under it.
"""

import contextlib
import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from collab_utils._line_ends import Digests
from collab_utils._text import STRAY_BYTE

Hashes = tuple[tuple[str, str], ...]  # each file's relative name and hash
Listed = Sequence[tuple[str, Digests]]  # a folder's files and their sidecars

_MOST_MIXES = 32
_USUAL_COLONS = (":", "\uf03a", "\uf022", "\uff1a", "%3A", "_", "-", "")


def readings(text: str) -> list[str]:
    """Return a text, and then what its bytes become if UTF-8 is taken for Windows-1252 or the reverse."""
    found = [text]
    for written in () if text.isascii() else ("utf-8", "cp1252"):
        with contextlib.suppress(UnicodeEncodeError):
            parts = enumerate(STRAY_BYTE.split(text))
            data = b"".join(bytes.fromhex(part) if n % 2 else part.encode(written) for n, part in parts)
            found += [data.decode(read, "replace") for read in ("utf-8", "cp1252")]
    return list(dict.fromkeys(found))


def folder_forms(hashes: Hashes, listed: Listed, mixed: bool) -> list[Hashes]:
    """Return a folder's hashes with and without its sidecars, with each style of line end.

    `mixed` adds each mix of line ends among the files, if there are few enough.
    """
    own = dict(hashes)
    forms = [hashes]
    for files in ([(name, each) for name, each in listed if name in own], listed):
        names = [name for name, _ in files]
        choices = list(zip(*(each for _, each in files), strict=True))  # all files alike
        distinct = [dict.fromkeys(each) for _, each in files]
        if mixed and math.prod(map(len, distinct)) <= _MOST_MIXES:
            choices += itertools.product(*distinct)
        forms += [tuple(zip(names, choice, strict=True)) for choice in choices]
    return list(dict.fromkeys(forms))


def variants(instructions: str, inputs: Mapping[str, Any], forms: Mapping[str, Iterable[Any]]) -> Iterator[Any]:
    """Yield a question's instructions and inputs with each of the `forms` of those inputs, under every reading."""
    for choice in itertools.product(*forms.values()):
        former = {**inputs, **{name: form for name, form in zip(forms, choice, strict=True) if form}}
        parts = (json.dumps(part, ensure_ascii=False) for part in (instructions, *former.values()))
        for text, *values in itertools.product(*(map(json.loads, readings(part)) for part in parts)):
            yield text, dict(zip(former, values, strict=True))


class SharedForms(dict[Any, dict[Any, None]]):
    """Copies that differ only in sidecars or line ends are one question, so a reply to any of them answers it."""

    def pool(self, forms: Sequence[Any]) -> Iterable[Any]:
        """Add one copy's forms, and return those of all its copies. Copies that are added later appear there too."""
        pooled = self.setdefault(forms[0], {})
        pooled |= dict.fromkeys(forms)
        return pooled


class StoredForms:
    """The files' hashes that stored replies list. They tell of a deleted sidecar, and of any mix of line ends."""

    def __init__(self, file_lists: Iterable[Sequence[str]]) -> None:
        self._file_lists = file_lists  # not read until a key is missing

    @cached_property
    def _by_hash(self) -> dict[str, set[tuple[str, ...]]]:
        index = defaultdict(set)
        for hashes in self._file_lists:
            for hash in hashes:
                index[hash].add(tuple(hashes))
        return index

    def of(self, hashes: Hashes, listed: Listed) -> list[Hashes]:
        """Return the folder's other forms that a reply lists. A sidecar's name follows from its file's."""
        digests = dict(listed)
        files = {name: digests[name] for name, _ in hashes}
        holding = ([self._by_hash[hash] for hash in each] for each in files.values())
        fewest = min(holding, key=lambda groups: sum(map(len, groups)), default=[])
        guesses = {
            _named(files, stored, f"{colon}Zone.Identifier")
            for stored in set().union(*fewest)
            if all(set(each) & set(stored) for each in files.values())
            for colon in _USUAL_COLONS
        }
        return sorted(guesses - {hashes})


def _named(files: Mapping[str, Digests], stored: Sequence[str], sidecar_ending: str) -> Hashes:
    """Name each stored hash: as the next of `files` if it is that file's, and else as the last file's sidecar."""
    named = []
    remaining = list(files)
    last_name = ""
    for hash in stored:
        if remaining and hash in files[remaining[0]]:
            last_name = remaining.pop(0)
            named.append((last_name, hash))
        else:
            named.append((last_name + sidecar_ending, hash))
    return (*named, *((name, files[name].lf) for name in remaining))
