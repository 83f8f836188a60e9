"""What was computed from a study. Everyone's rating depends on everyone's sessions, so all of it goes."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from collab_utils._files import shown, write_atomic
from collab_utils.lifecycle.step import Step, remove
from collab_utils.outputs.folder import Results
from collab_utils.study import Study

_HOUSEKEEPING = (".lock", "study.txt")


def result_steps(results: Results) -> Iterator[Step]:
    cached = [path for path in results.scratch.glob("*") if path.name not in _HOUSEKEEPING]
    checkpoints = list(results.folder.rglob(".ipynb_checkpoints"))

    def clear() -> None:
        results.clear_from("01")
        remove([*cached, *checkpoints])

    if results.steps or cached or checkpoints:
        yield Step(f"all results, executed notebooks and caches in {shown(results.folder)}", clear)


def notebook_steps(folder: Path, study: Study) -> Iterator[Step]:
    """Clear the outputs of notebooks that were saved on this study, as the line at their top says. Code stays."""
    for path in sorted(folder.rglob("*.ipynb")):
        try:
            notebook = json.loads(path.read_bytes())
            outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", [])]
        except (ValueError, LookupError, TypeError):
            continue
        texts = ("".join(output.get("data", {}).get("text/plain", "")) for output in outputs)
        if any(text.startswith(f"Study: {study.name} (") for text in texts):
            yield Step(f"the outputs saved in {shown(path)}", functools.partial(_clear_outputs, path, notebook))


def _clear_outputs(path: Path, notebook: dict[str, Any]) -> None:
    notebook["metadata"].pop("widgets", None)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell |= {"outputs": [], "execution_count": None}
    write_atomic(path, json.dumps(notebook, indent=1, ensure_ascii=False) + "\n")
