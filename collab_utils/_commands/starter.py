"""`collab init`: a working copy of the notebooks and the example as they are shipped."""

from pathlib import Path

from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils._privacy.git import EXAMPLES, output_filter
from collab_utils._privacy.git.project_files import set_up_git
from collab_utils.words import count
from collab_utils.workbook.places import SHIPPED


def init(target: Path) -> None:
    """Copy what `target` lacks, overwrite nothing, and say what was done."""
    had_notebooks = any(target.glob("notebooks/*.ipynb"))
    files = [path for pattern in ("*.ipynb", "*.j2", "report/*.j2") for path in SHIPPED.glob(f"notebooks/{pattern}")]
    files += [path for study in EXAMPLES for path in (SHIPPED / study).rglob("[!.]*") if path.name != "answers.toml"]
    places = {target / path.relative_to(SHIPPED): path for path in files if path.is_file()}
    new = {place: path for place, path in places.items() if not place.exists() and not place.is_symlink()}
    try:
        changes = set_up_git(target.resolve())
        for place, path in new.items():
            content = path.read_bytes()  # a clone's notebooks may have been saved with its user's study in them
            write_atomic(place, output_filter.clean(content) if path.suffix == ".ipynb" else content)
    except OSError as error:
        raise InputError(f"{shown(target)} cannot be written: {error.strerror}. Name another folder.") from None
    kept = len(places) - len(new)
    left = f", and left {kept:,} that were there" if kept else ""
    print(*changes, f"Copied {count(len(new), 'file')} to {target.resolve()}{left}.", sep="\n")
    if had_notebooks:
        print(
            "The notebooks that were there are unchanged. If they are an earlier release's, they do not fit the new "
            "ones: move everything out of notebooks/, and run this again."
        )
    print("Next, in that folder: collab run, or jupyter lab notebooks/start_here.ipynb")
