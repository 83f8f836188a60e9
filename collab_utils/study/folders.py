"""Find a study's files and folders, whatever letter case or Unicode form their names were saved in."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from collab_utils._errors import InputError
from collab_utils._files import is_hidden, shown
from collab_utils.study.findings import listed
from collab_utils.study.formats import SUFFIXES
from collab_utils.study.ids import fold, folder_name


def find_folder(parent: Path, id: str) -> str:
    """Return the name of an id's folder: the one that is there, or else the one to create."""
    name = folder_name(id)
    return name if (parent / name).is_dir() else folders_in(parent).get(fold(name), name)


def folders_in(parent: Path) -> Mapping[str, str]:
    """Return the names of the folders in a folder, by their folded form."""
    if not parent.is_dir():
        return {}
    state = parent.stat()
    return _listing(parent, (state.st_mtime_ns, state.st_nlink))


@lru_cache(maxsize=8)
def _listing(parent: Path, _version: tuple[int, int]) -> Mapping[str, str]:
    """Cached until the folder changes, or each session without a folder would cost a listing of all the others."""
    return {fold(entry.name): entry.name for entry in _visible(parent) if entry.is_dir()}


def tables_in(folder: Path) -> dict[str, list[Path]]:
    """Return the table files in a folder, by their folded name without the suffix."""
    found: dict[str, list[Path]] = {}
    for entry in _visible(folder) if folder.is_dir() else []:
        if entry.suffix.lower() in SUFFIXES and fold(entry.stem) != "readme" and not entry.is_dir():
            found.setdefault(fold(entry.stem), []).append(entry)
    return found


def the_one(files: list[Path]) -> Path:
    if len(files) > 1:
        names = listed(file.name for file in files)
        raise InputError(f"{shown(files[0].parent)} has {names}, and only one can be read.\nMove the others out.")
    return files[0]


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not is_hidden(entry.name))
    except OSError as error:
        raise InputError(f"{shown(folder)} cannot be listed: {error.strerror}.\nCheck its permissions.") from None
