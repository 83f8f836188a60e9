"""Search files for a name, to tell the user what an erasure could not decide for them."""

import contextlib
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from collab_utils._text import decode
from collab_utils.study.names import key

_SHORTEST = 3  # characters; anything shorter, or a number, is in every file
_MOST = 50_000_000  # bytes searched in one file, or in one member of an archive


def files_naming(names: Iterable[str], files: Iterable[Path]) -> list[Path]:
    """Return the files that have one of the names in their own name or their text, inside zipped formats too."""
    distinctive = [name for name in names if len(key(name)) >= _SHORTEST and not key(name).isdigit()]
    if not distinctive:
        return []
    spaced = (r"[\W_]?".join(re.findall(r"[^\W_]+", name)) for name in distinctive)
    pattern = re.compile(rf"(?<![^\W_])({'|'.join(spaced)})(?![^\W_])", re.IGNORECASE)
    return [path for path in files if path.is_file() and any(map(pattern.search, _texts(path)))]


def _texts(path: Path) -> Iterator[str]:
    yield path.name
    with contextlib.suppress(OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                for member in archive.namelist():
                    with archive.open(member) as file:
                        yield f"{member}\n{_text(file.read(_MOST))}"
        else:
            with path.open("rb") as file:
                yield _text(file.read(_MOST))


def _text(data: bytes) -> str:
    """Part a word from the escaped line break before it, as JSON writes one."""
    return decode(data).replace("\\n", "\n")
