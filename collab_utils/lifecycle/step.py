"""One part of an erasure, which is shown before it is done."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple


class Step(NamedTuple):
    what: str  # empty for a step that erases nothing
    do: Callable[[], object]


def remove(paths: Iterable[Path]) -> None:
    """Delete files and folders. A link is deleted, and never what it leads to."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
