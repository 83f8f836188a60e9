"""Which files of a folder belong to the work."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from collab_utils._files import is_litter


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    passed_over: list[tuple[Path, str]] = field(default_factory=list)  # each with what it is
    locked: list[Path] = field(default_factory=list)  # folders that could not be listed


def files_in(folder: Path) -> list[Path]:
    """Return the files that `extract(folder)` reads, sorted by relative POSIX name."""
    return list_folder(folder).files if folder.is_dir() else []


def list_folder(folder: Path) -> Listing:
    listing = Listing()
    root = folder.resolve()
    pending = [folder]
    while pending:
        parent = pending.pop()
        try:
            entries = [(path, _what(path, root)) for path in parent.iterdir() if not is_litter(path.name)]
        except OSError:
            listing.locked.append(parent)
            continue
        for path, what in entries:
            if what == "file":
                listing.files.append(path)
            elif what == "folder":
                pending.append(path)
            else:
                listing.passed_over.append((path, what))
    listing.files.sort(key=Path.as_posix)
    return listing


def _what(path: Path, root: Path) -> str:
    target = Path(os.path.realpath(path))  # unlike Path.resolve, this bears a loop of links
    if not target.is_relative_to(root):
        return "a link that leads out of the folder"
    if path.is_dir():
        # Comparing paths also catches Windows junctions, which are not symbolic links.
        return "folder" if target == path.parent.resolve() / path.name else "a link to a folder"
    return "file" if path.is_file() else "a broken link or a special file"
