"""The notebooks and the example as they are shipped: `collab init` copies them, and `snapshot` saves their outputs."""

import json
from pathlib import Path

import nbformat

from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils._privacy.git import EXAMPLES, output_filter
from collab_utils._privacy.git.project_files import set_up_git
from collab_utils.words import count
from collab_utils.workbook.kernels import Pool
from collab_utils.workbook.places import PLANNER, SHIPPED, Run
from collab_utils.workbook.runner import run_notebooks, run_planner
from collab_utils.workbook.sources import numbered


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


def snapshot(pool: Pool) -> None:
    """Run the example and the planner, and save their outputs into notebooks/."""
    run = Run.of("example")
    run_notebooks(run, pool, None, None, {}, remember=False)
    run_planner(run, {})
    for path in [*(source.path for source in numbered(run.root)), run.root / PLANNER]:
        write_atomic(path, _with_outputs(path, run.out / "run" / path.name))


def _with_outputs(source: Path, executed: Path) -> str:
    """Return the source notebook with the executed copy's outputs, less its progress bars, and sealed for git."""
    notebook = nbformat.read(source, as_version=4)
    ran = output_filter.code_cells(nbformat.read(executed, as_version=4))
    ran = [cell for cell in ran if "injected-parameters" not in cell["metadata"].get("tags", [])]
    for number, (cell, done) in enumerate(zip(output_filter.code_cells(notebook), ran, strict=True), start=1):
        outputs = [output for output in done["outputs"] if "\r" not in output.get("text", "")]
        for output in outputs:
            if "execution_count" in output:
                output["execution_count"] = number
        cell.update(execution_count=number, outputs=outputs)
    written = json.loads(nbformat.writes(notebook))
    written["metadata"].pop("widgets", None)
    written["metadata"][output_filter.SEAL] = output_filter.outputs_hash(written)
    return output_filter.as_text(written)
