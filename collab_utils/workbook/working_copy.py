"""`collab init`: the notebooks and the example, for someone who installed the package and has no clone."""

import shutil
from pathlib import Path

from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils.workbook.places import SHIPPED

_IGNORED = """\
# Studies and their results hold people's data, and so may whatever is uploaded here or beside the notebooks.
/*
!/.gitignore
!/*.md
!/notebooks/
/notebooks/*
!/notebooks/*.ipynb
!/notebooks/*.py
!/data/
/data/*
!/data/example/
"""


def init(target: Path) -> tuple[int, int]:
    """Copy what `target` lacks, and overwrite nothing. Returns how many files were copied, and how many left alone."""
    files = [*SHIPPED.glob("notebooks/*.ipynb"), *(SHIPPED / "data" / "example").rglob("[!.]*")]
    places = {target / path.relative_to(SHIPPED): path for path in files if path.is_file()}
    new = {place: path for place, path in places.items() if not place.exists() and not place.is_symlink()}
    try:
        for place, path in new.items():
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, place)
        if not (target / ".gitignore").exists():
            write_atomic(target / ".gitignore", _IGNORED)
    except OSError as error:
        raise InputError(f"{shown(target)} cannot be written: {error.strerror}. Name another folder.") from None
    return len(new), len(places) - len(new)
