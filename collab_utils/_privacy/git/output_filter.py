"""Git's clean filter for notebooks: a notebook comes in as it was saved, and goes out with no study in its outputs.

It does nbstripout's job, but can tell the example's outputs, which stay. A copy of this file runs from the .git folder,
so that it works on any branch and without the environment. Hence it uses only the standard library.
"""

import hashlib
import json
import subprocess
import sys
from typing import Any

SEAL = "example_outputs"  # in a notebook's metadata: the hash of the outputs that `make snapshot` saved
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)  # what a damaged notebook raises


def uses_the_workbook(saved: bytes) -> bool:
    """Say whether a notebook imports this package. The user may keep others in the same folder."""
    return b"from collab_utils" in saved or b"import collab_utils" in saved


def code_cells(notebook: dict[str, Any]) -> list[dict[str, Any]]:
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


def outputs(notebook: dict[str, Any]) -> list[Any]:
    """Return all that running a notebook leaves in it. Some editors save the widgets' state too."""
    of_cells = [cell["outputs"] for cell in code_cells(notebook) if cell.get("outputs")]
    return [of_cells, notebook["metadata"].get("widgets")]


def outputs_hash(notebook: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(outputs(notebook), sort_keys=True).encode()).hexdigest()


def shows_the_example(notebook: dict[str, Any]) -> bool:
    return notebook["metadata"].get(SEAL) == outputs_hash(notebook)


def clear_outputs(notebook: dict[str, Any]) -> None:
    notebook["metadata"].pop("widgets", None)
    for cell in code_cells(notebook):
        cell.update(outputs=[], execution_count=None)
        cell.get("metadata", {}).pop("execution", None)  # when it ran


def as_text(notebook: dict[str, Any]) -> str:
    """Return a notebook as Jupyter writes it."""
    return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


def clean(saved: bytes, staged: bytes = b"") -> bytes:
    """Return what git may have of a notebook. `staged` is what it has so far, and is empty for a new file."""
    if not saved.strip() or saved.replace(b"\r\n", b"\n") == staged.replace(b"\r\n", b"\n"):
        return saved
    notebook = json.loads(saved)
    if shows_the_example(notebook):
        return saved
    clear_outputs(notebook)
    if SEAL.encode() in staged:
        _restore_the_example(notebook, json.loads(staged))
    return as_text(notebook).encode("utf-8", "backslashreplace")


def _restore_the_example(notebook: dict[str, Any], staged: dict[str, Any]) -> None:
    """While the code is the same, git keeps the example's outputs. So running a notebook is no change to commit."""
    cells, staged_cells = code_cells(notebook), code_cells(staged)
    same_code = ["".join(cell["source"]) for cell in cells] == ["".join(cell["source"]) for cell in staged_cells]
    if same_code and shows_the_example(staged):
        notebook["metadata"][SEAL] = staged["metadata"][SEAL]
        for number, cell in enumerate(staged_cells):
            cells[number].update(outputs=cell["outputs"], execution_count=cell["execution_count"])


def main(path: str) -> None:
    saved = sys.stdin.buffer.read()
    staged = subprocess.run(["git", "cat-file", "blob", f":0:{path}"], capture_output=True, check=False).stdout
    try:
        sys.stdout.buffer.write(clean(saved, staged) if uses_the_workbook(saved) else saved)
    except UNREADABLE:
        if b"\n<<<<<<< " not in saved:
            sys.exit(f"{path} is not a readable notebook, so its outputs cannot be kept out of git. Mend it first.")
        sys.stdout.buffer.write(saved)  # a merge's conflict, which git made of what it has already


if __name__ == "__main__":
    main(sys.argv[1])
