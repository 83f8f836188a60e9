"""Writing a file whole or not at all, and naming and hashing files."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any


def write_atomic(path: Path, content: str | bytes, *, durable: bool = False) -> None:
    """Write so that a kill or a full disk leaves the old file or the new one. `durable` outlasts a power cut too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.write(content.encode("utf-8", errors="backslashreplace") if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_json(value: Any) -> str:
    """Return JSON as we write it to files: indented, with text as typed."""
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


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
