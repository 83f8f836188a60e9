"""`collab init`: a working copy of the notebooks and the example as they are shipped."""

import os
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
    names = [path.relative_to(SHIPPED) for path in files if path.is_file()]
    new = [name for name in names if not os.path.lexists(target / name)]
    try:
        changes = set_up_git(target.resolve())
        for name in new:
            content = (SHIPPED / name).read_bytes()  # a clone's notebooks may hold its user's study
            write_atomic(target / name, output_filter.clean(content) if name.suffix == ".ipynb" else content)
    except OSError as error:
        raise InputError(f"{shown(target)} cannot be written: {error.strerror}. Name another folder.") from None
    kept = len(names) - len(new)
    left = f", and left {kept:,} that were there" if kept else ""
    print(*changes, f"Copied {count(len(new), 'file')} to {target.resolve()}{left}.", sep="\n")
    if had_notebooks:
        print(
            "The notebooks that were there are unchanged. If they are an earlier release's, they do not fit the new "
            "ones: move everything out of notebooks/, and run this again."
        )
    print("Next, in that folder: collab run, or jupyter lab notebooks/start_here.ipynb")
