"""The search for what is left of a person after an erasure. It errs towards listing a file."""

import contextlib
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from collab_utils import documents
from collab_utils._commands.export import may_be_export_of
from collab_utils._commands.leaver import Leaver
from collab_utils._commands.own_rows import columns_of, sheets_of
from collab_utils._line_ends import digests
from collab_utils._privacy.git import output_filter
from collab_utils._privacy.names import heads_a_role, is_distinctive
from collab_utils._privacy.withdrawn import read_withdrawn
from collab_utils._text import decode, key
from collab_utils.study.tables import headers, is_table

_LONG_NUMBER = 3  # digits, from which an id is unlikely to be a rating
_MOST_BYTES = 50_000_000  # searched in one file, or in one member of an archive
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a")  # whose bytes spell any short name by chance
_BASE64 = re.compile(r"[A-Za-z0-9+/]{200,}")  # likewise


def is_in_outputs(leaver: Leaver, notebook: dict[str, Any]) -> bool:
    """Say whether a notebook's outputs name them. The example's do not count."""
    text = _searchable(json.dumps(output_filter.outputs(notebook)))
    return not output_filter.shows_the_example(notebook) and leaver.is_mentioned_in(text)


def is_in_file(leaver: Leaver, path: Path) -> bool:
    """Say whether a file names them. In code the case must match, or `max` would count as a person called Max."""
    if leaver.is_mentioned_in(path.name):
        return True
    with contextlib.suppress(*output_filter.UNREADABLE, OSError):
        if path.suffix == ".ipynb":
            notebook = json.loads(path.read_bytes())
            cells = "\n".join("".join(cell["source"]) for cell in notebook["cells"])
            return is_in_outputs(leaver, notebook) or leaver.is_mentioned_in(cells, as_typed=True)
    return any(leaver.is_mentioned_in(text, as_typed=path.suffix in (".py", ".j2")) for text in _texts(path))


def traces(leaver: Leaver, files: list[Path]) -> dict[Path, str]:
    """Return the files that still seem to hold something of theirs, each with why."""
    study = leaver.after.path
    record = read_withdrawn(study)  # which by now has their files
    hashes = {path: _hash(path) for path in files}
    still_in_use = {hash for path, hash in hashes.items() if path.is_relative_to(study)}
    found = {}
    for path, hash in hashes.items():
        if hash is None:
            found[path] = "cannot be read"
        elif is_in_file(leaver, path) or leaver.is_mentioned_in(path.parent.name):
            found[path] = "names them"
        elif is_table(path) and _has_their_id(path, leaver):
            found[path] = "has their id in a column of people"
        elif hash not in still_in_use and path.stat().st_size and record.has("file", hash):
            found[path] = "is a copy of a file that was handed in by someone who has withdrawn"
        elif record.has("trace", trace_mark(leaver, path)):
            found[path] = "was listed last time, and has not changed"
    return found


def unsearchable(leaver: Leaver, in_project: list[Path]) -> dict[Path, str]:
    """Return the files that hold their rows in a form that no search for an id would find."""
    exports = [path for path in in_project if may_be_export_of(leaver.before, path)]
    found = dict.fromkeys(exports, "is of an export, which has their rows under a pseudonym: export again")
    for source in leaver.after.sources.values():
        if source.withdrawn and source.sheet and b"pivotCacheRecords" in source.path.read_bytes():  # a member's name
            found[source.path] = "has a pivot table, which keeps a copy of the rows: refresh it"
    return found


def trace_mark(leaver: Leaver, path: Path) -> str:
    """Return what to record of a listed file. A second attempt knows only their id, and must list it again."""
    return f"{leaver.person} {_hash(path)}"


def _hash(path: Path) -> str | None:
    try:
        return digests(path).lf
    except OSError:
        return None


def _has_their_id(path: Path, leaver: Leaver) -> bool:
    """A number could be anything, so it counts only under a header for people, or among other people's ids."""
    if is_distinctive(leaver.person):
        return False
    for_people = headers.vocabulary(["human_id"], {"human_id": leaver.before.headers.get("human_id", "human_id")})
    for header, cells in (column for grid in sheets_of(path) for column in columns_of(grid, leaver)):
        if headers.key(header) in for_people or heads_a_role(header):
            if any(map(leaver.is_called, cells.unique())):
                return True
        elif len(key(leaver.person)) >= _LONG_NUMBER and cells.eq(leaver.person).any():
            numbers = cells[cells.str.isdigit() & cells.ne(leaver.person)]
            if len(numbers) and all(map(leaver.is_someone_else, numbers.unique())):
                return True
    return False


def _texts(path: Path) -> Iterator[str]:
    with contextlib.suppress(OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error):
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES)
        if data.startswith(b"%PDF"):
            yield documents.extract(path).text
        elif data.startswith(b"PAR1"):
            yield from (grid.cells.to_csv() for grid in sheets_of(path))
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                for member in archive.namelist():
                    with archive.open(member) as inner:
                        yield f"{member}\n{_text(inner.read(_MOST_BYTES))}"
        else:
            yield _text(data)


def _text(data: bytes) -> str:
    return "" if _PICTURE.match(data) else _searchable(decode(data, errors="replace"))


def _searchable(text: str) -> str:
    """Drop encoded pictures, and spell out what JSON escapes: a line break, or an accented letter."""
    text = _BASE64.sub("", text).replace("\\n", "\n")
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), text)
