"""The notebooks' committed outputs: a run on the example, with nothing in it that belongs to one machine or moment."""

import json
from pathlib import Path

import nbformat

from collab_utils._files import write_atomic
from collab_utils.workbook.places import PLANNER, Run
from collab_utils.workbook.runner import run_notebooks, run_planner
from collab_utils.workbook.sources import numbered


def refresh() -> None:
    """Run the example and the planner, and save their outputs into notebooks/."""
    run = Run.of("example")
    run_notebooks(run, sources := numbered(run.root), {}, remember=False)
    run_planner(run, {})
    for path in [*(source.path for source in sources), run.root / PLANNER]:
        write_atomic(path, with_outputs(path, run.out / "run" / path.name))


def with_outputs(source: Path, executed: Path) -> str:
    """Return the source notebook with the executed copy's outputs, less its progress bars."""
    notebook = nbformat.read(source, as_version=4)
    ran = [cell for cell in json.loads(executed.read_bytes())["cells"] if cell["cell_type"] == "code"]
    ran = [cell for cell in ran if "injected-parameters" not in cell["metadata"].get("tags", [])]
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for count, (cell, done) in enumerate(zip(cells, ran, strict=True), start=1):
        outputs = [output for output in done["outputs"] if "\r" not in "".join(output.get("text", ""))]
        for output in outputs:
            if "execution_count" in output:
                output["execution_count"] = count
        cell.execution_count, cell.outputs = count, nbformat.from_dict(outputs)
    return nbformat.writes(notebook) + "\n"
