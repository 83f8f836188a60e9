"""Run the example and the planner, and save their outputs into notebooks/. Git takes no other outputs."""

import json
import sys
from contextlib import closing
from pathlib import Path

import nbformat

from collab_utils._files import write_atomic
from collab_utils._privacy.git import output_filter
from collab_utils.workbook.kernels import Pool
from collab_utils.workbook.places import Run
from collab_utils.workbook.runner import run_notebooks
from collab_utils.workbook.sources import Saved, numbered


def snapshot() -> None:
    run, current = Run.of("example"), Run.last()
    planner = Saved(run.root / "notebooks" / "plan_a_study.ipynb")
    with closing(Pool()) as pool, closing(pool.take()) as kernel:
        run_notebooks(run, pool, None, None, {})
        kernel.execute(planner, run.out / "run" / planner.name, {}, {}, sys.stderr)
    current.remember()
    for source in [*numbered(run.root), planner]:
        write_atomic(source.path, with_outputs(source.path, run.out / "run" / source.name))


def with_outputs(source: Path, executed: Path) -> str:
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


if __name__ == "__main__":
    snapshot()
