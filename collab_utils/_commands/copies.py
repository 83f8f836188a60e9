"""The copies of a study's data that the workbook and JupyterLab make in a project, and the steps that erase them."""

import contextlib
import functools
import json
import os
import re
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

from collab_utils._commands.leaver import Leaver, Step, erasing, remove
from collab_utils._commands.own_rows import duplicates, erase_rows, sheets_of
from collab_utils._commands.sample import RECORD
from collab_utils._commands.traces import is_in_file, is_in_outputs
from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils._privacy.git import EXAMPLES, output_filter
from collab_utils._reading import Files
from collab_utils.workbook.places import CHECKOUT, project_root
from collab_utils.workbook.screen import placeholder

_CHECKPOINTS = ".ipynb_checkpoints"
_TOOL_FOLDER = re.compile(r"\.git|\.hypothesis|\.\w+_cache|__pycache__|node_modules|\.virtual_documents")
_OUR_SOURCE = (
    *(".ci", ".github", "benchmarks", "collab_utils", "docs", "scripts", "tests"),
    *("CHANGELOG.md", "CITATION.cff", "LICENSE", "Makefile", "README.md"),
    *("constraints.txt", "environment.yml", "pyproject.toml"),
)


def project_files() -> list[Path]:
    """Return all the project's files that could hold a user's data. Outside a project there are none."""
    try:
        root = project_root()
    except InputError:
        return []
    shipped = {root / name for name in (*EXAMPLES, *(_OUR_SOURCE if root == CHECKOUT else ()))}
    files = []
    for top, folders, names in os.walk(root):
        folders[:] = [name for name in folders if Path(top, name) not in shipped and not _is_tool_folder(top, name)]
        files += [Path(top, name) for name in names]
    return sorted(filter(Path.is_file, set(files) - shipped))


def _is_tool_folder(parent: str, name: str) -> bool:
    """Say whether a folder is a Python environment, or belongs to git, a cache or the like."""
    is_environment = any(Path(parent, name, sign).exists() for sign in ("pyvenv.cfg", "conda-meta"))
    return is_environment or bool(_TOOL_FOLDER.fullmatch(name))


def checkpoint_steps(leaver: Leaver, files: list[Path]) -> Iterator[Step]:
    """Lab copies each file that it opens. The copy outlives a file that is moved or deleted outside Lab."""
    study = leaver.after.path
    beside = study.parent.glob(f"{_CHECKPOINTS}/*") if study.is_file() else study.glob(f"**/{_CHECKPOINTS}/*")

    def is_a_copy(checkpoint: Path) -> bool:
        original = checkpoint.parent.with_name(checkpoint.stem.removesuffix("-checkpoint") + checkpoint.suffix)
        if original.is_relative_to(study / "sessions") or not original.exists():  # it may be someone's only copy
            return checkpoint.suffix != ".ipynb" and is_in_file(leaver, checkpoint)
        return original.is_relative_to(study) or original in duplicates(study)

    checkpoints = {*beside, *(path for path in files if path.parent.name == _CHECKPOINTS)}
    copies = sorted(path for path in checkpoints if path.is_file() and is_a_copy(path))
    return erasing("JupyterLab's checkpoints of the study's files", copies)


def sample_steps(leaver: Leaver, files: list[Path], own_files: Set[str]) -> Iterator[Step]:
    """A sample for graders has copies of their work, under neutral names, so the copies are found by their hashes."""
    for sample in (path.parent for path in files if path.name == RECORD):
        theirs = []
        for item in sample.glob("work-*"):
            hashes = frozenset(hash for _, hash in Files.of(item / "work").hashes)
            if hashes and hashes <= own_files and hashes not in leaver.remaining_work:
                theirs.append(item)
        what = f"their work in the sample {shown(sample)}"
        yield from erasing(what, theirs, functools.partial(_take_out_of_sample, sample))


def _take_out_of_sample(sample: Path, items: list[Path]) -> None:
    sheet = sample / "grades.csv"
    for grid in sheets_of(sheet):
        rows = grid.cells.index[grid.cells.isin([item.name for item in items]).any(axis="columns")]
        erase_rows(sheet, grid.sheet, set(rows))
    remove([*items, sample / _CHECKPOINTS])


def notebook_steps(leaver: Leaver, files: list[Path]) -> Iterator[Step]:
    """Clear the outputs of notebooks that were saved on this study. Code stays."""
    for path in files:
        with contextlib.suppress(*output_filter.UNREADABLE):  # the search for what is left reads it as text
            if path.suffix == ".ipynb" and _was_saved_on(notebook := json.loads(path.read_bytes()), leaver):
                output_filter.clear_outputs(notebook)
                save = functools.partial(write_atomic, path, output_filter.as_text(notebook))
                yield Step(f"the outputs saved in {shown(path)}", save)


def _was_saved_on(notebook: dict[str, Any], leaver: Leaver) -> bool:
    """Say whether a notebook's outputs are of this study. One that names no study counts if it names the person."""
    outputs = [output for cell in output_filter.code_cells(notebook) for output in cell.get("outputs", [])]
    texts = ["".join(output.get("data", {}).get("text/plain", "")) for output in outputs]
    if placeholder(project_root(), leaver.after.path) in texts:
        return True
    if top_lines := [text for text in texts if text.startswith("Study: ")]:
        return any(line.startswith(f"Study: {leaver.after.name} (") for line in top_lines)
    return is_in_outputs(leaver, notebook)
