"""`collab import folder`: sort a heap of uploads into a study's sessions. The originals are only ever read."""

from pathlib import Path

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.importers.folder.copying import copy_accepted
from collab_utils.importers.folder.proposing import propose
from collab_utils.study import load_study
from collab_utils.study.folders import tables_in


def import_folder(source: Path, target: Path, *, accept: bool = False) -> str:
    """Write or extend the proposal of which file goes where or, with `accept`, follow it. Returns what to tell."""
    source, target = source.expanduser().resolve(), target.expanduser().resolve()
    if not source.is_dir():
        raise InputError(f"{shown(source)} is not a folder. Give --from the folder of uploads, unpacked.")
    if "sessions" not in tables_in(target):
        raise InputError(
            f"{shown(target)} is not a folder with a table of sessions, so there is nothing to match the files to.\n"
            "Make a folder for the study, and save the assignment sheet in it as sessions.csv."
        )
    if source.is_relative_to(target) or target.is_relative_to(source):
        raise InputError(
            f"One of {shown(source)} and {shown(target)} lies within the other.\n"
            "Keep the uploads apart from the study, so that originals and copies are never confused."
        )
    return (copy_accepted if accept else propose)(source, load_study(target))
