"""Writing a file whole or not at all, and naming and hashing files."""

import builtins
import errno
import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from collab_utils._errors import FileInUse, InputError

DRAFT = re.compile(r"\.[0-9a-f]{32}\.part")  # the name of a file or folder that is not yet whole
_LOCKS_OPEN_FILES = os.name == "nt"
_PAUSES_S = (0.02, 0.1, 0.4, 0)
# Add no name to these two: replies' keys hold every other file, so stored replies would no longer be found.
_SYSTEM = {".ds_store", "thumbs.db", "desktop.ini", "__macosx", ".git", ".gitkeep", ".ipynb_checkpoints", "__pycache__"}
_SYSTEM_PREFIXES = ("~$", ".~lock.", "._")  # Office's and LibreOffice's locks, and macOS's resource forks
# A colon, as WSL, macOS and Samba, cloud drives, URLs and unzip write it where a name cannot hold one.
_COLON = r"(?:[:\uf03a\uf022\uff1a\ua789\u2236]|%3A|%EF%80%BA|[#]003A|[#]Uf03a)"
_SIDECAR = re.compile(
    rf"""(
        # These names are enough by themselves, even if the colon is garbled or gone.
        ( (?<![a-z])zone | (?-i:Zone) ) ([ -]+copy)? (\ ?\(\d+\) | \ \d+)? ( \.identifier | (?-i:_Identifier) )
      | sec\.endpointdlp | com\.dropbox\.attr(ibute)?s | AFP_AfpInfo | AFP_Resource | OECustomProperty
        # These could end a name of the user's, so they count only after a suffix and a colon.
      | \.\w+ {_COLON} (SmartScreen | mshield | encryptable | ms-properties | com\.apple\..+)
    ) (\ ?\(\d+\))? $
    | ({_COLON}|_) (\$|%24)DATA $  # the type that ends any stream's full name
    """,
    re.IGNORECASE | re.VERBOSE,
)


def draft_name() -> str:
    return f".{uuid.uuid4().hex}.part"


def is_litter(name: str) -> bool:
    """Say whether this is something that systems and programs drop beside a user's files."""
    return is_system_file(name) or is_sidecar(name)


def is_system_file(name: str) -> bool:
    return name.lower() in _SYSTEM or name.startswith(_SYSTEM_PREFIXES)


def is_sidecar(name: str) -> bool:
    """Say whether this is one of a file's hidden streams, such as `memo.txt:Zone.Identifier`.

    Windows keeps notes in them, such as the site that a file came from. Copied elsewhere, each becomes a file.
    """
    return _SIDECAR.search(name) is not None


def is_hidden(name: str) -> bool:
    """Say whether a study passes over this name: litter, or anything that starts with a dot."""
    return name.startswith(".") or is_litter(name)


def write_atomic(path: Path, content: str | bytes, *, durable: bool = False) -> None:
    """Write so that a kill or a full disk leaves the old file or the new one. `durable` outlasts a power cut too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(draft_name())
    try:
        with draft.open("wb") as file:
            with suppress(FileNotFoundError, PermissionError):  # a new file, or a disk that has no permissions
                shutil.copymode(path, draft)  # first, so that private content is never open to others
                if hasattr(os, "chown"):
                    os.chown(draft, -1, (old := path.stat()).st_gid)
                    os.chown(draft, old.st_uid, -1)
            file.write(content.encode("utf-8", errors="backslashreplace") if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        _retry_while_open(lambda: draft.replace(path), path)
    except FileInUse:
        raise
    except OSError as error:
        error.filename, error.filename2 = shown(path), None  # a full disk names no file, and other errors the draft
        raise
    finally:
        draft.unlink(missing_ok=True)


def remove_file(path: Path) -> None:
    _retry_while_open(lambda: path.unlink(missing_ok=True), path)


def _retry_while_open(change: Callable[[], object], path: Path) -> None:
    """Change a file that another program may have open. A virus scanner soon lets go of it, and Excel does not."""
    for pause in _PAUSES_S:
        with suppress(PermissionError):
            change()
            return
        time.sleep(pause)
    raise FileInUse(shown(path))


def require_closed(paths: Iterable[Path]) -> None:
    """Refuse to begin a change of many files if it would stop half way, at one that is open in another program."""
    for path in filter(Path.is_file, paths) if _LOCKS_OPEN_FILES else ():
        try:
            path.open("r+b").close()
        except PermissionError:
            raise FileInUse(shown(path)) from None


def as_json(value: Any) -> str:
    """Return JSON as we write it to files: indented, with text as typed."""
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def read_json(path: Path) -> Any:
    """Return one of our own notes, which is empty until it is first written."""
    return json.loads(path.read_bytes()) if path.is_file() else {}


def digest(value: Any) -> str:
    """Return the SHA-256 of a value's canonical JSON. Stored replies are found by it, so it must never change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def digest_file(path: Path) -> str:
    """Return the SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def shown(path: Path, base: Path | None = None) -> str:
    """Return a path as a message should give it: from `base` or the working folder, where it lies below that."""
    path, base = path.absolute(), base or Path.cwd()
    return (path.relative_to(base) if path.is_relative_to(base) else path).as_posix()


def as_typed(path: str | Path) -> Path:
    """Return a path that a user gave. In a notebook it may start from the project's root, and has to exist."""
    path = Path(path).expanduser()
    if path.is_absolute() or path.exists() or not hasattr(builtins, "__IPYTHON__"):
        return path
    if Path.cwd().name == "notebooks" and (from_root := Path.cwd().parent / path).exists():
        return from_root
    raise InputError(f"There is no {path.as_posix()}. Give a path from the project's root, such as data/example.")


def relative(path: Path, start: Path) -> str:
    """Return the way from the folder `start` to `path`, or `path` itself if it is on another drive."""
    return os.path.relpath(path, start) if path.drive == start.drive else str(path)


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Yield a draft folder, and move it to `target` once it is whole. Nothing that exists is overwritten."""
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise InputError(f"{shown(target)} already exists, and nothing is ever overwritten. Name a new folder.")
    draft = target.absolute().with_name(draft_name())
    try:
        draft.mkdir(parents=True)
        yield draft
        if target.exists():
            target.rmdir()
        draft.rename(target)
    except OSError as error:
        if error.errno == errno.ENOSPC:
            error.filename, error.filename2 = shown(target), None
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
