"""`workbook.start`: find which notebook and study this is, catch up, and open the `nb`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from IPython import get_ipython

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils.workbook import runner
from collab_utils.workbook.figures import use_style
from collab_utils.workbook.handout import Handout
from collab_utils.workbook.ledger import Ledger
from collab_utils.workbook.notebook import Notebook
from collab_utils.workbook.places import NOTEBOOK_VARIABLE, RUN_VARIABLE, Run, project_root
from collab_utils.workbook.sources import Saved, code_of, every_notebook
from collab_utils.workbook.staging import Room, Staged
from collab_utils.workbook.watch import history


def begin(step: str | None, namespace: dict[str, Any], *, to_root: bool) -> Notebook:
    if step is not None and not (step := str(step).zfill(2))[:2].isdecimal():
        raise InputError(f'workbook.start takes the number of a notebook, such as "09", and not {step!r}.')
    root, by_hand, step = project_root(), RUN_VARIABLE not in os.environ, step and step[:2]
    source = _this_notebook(root, step, namespace)
    if to_root and Path.cwd().resolve() != root:
        sys.path.append(str(Path.cwd()))  # a module beside the notebook can still be imported
        os.chdir(root)
    chooses = by_hand and "01" in (step, source.number) and "STUDY" in source.parameters
    run = (chooses and Run.chosen(namespace)) or Run.current()
    run = replace(run, in_notebook=True) if by_hand else run
    study = (handout := Handout(run)).study
    if by_hand:
        earlier = Ledger(run, source, step).earlier  # which also refuses a folder that is not this study's
        run.remember()
        runner.catch_up(run, handout, earlier)
    use_style()

    kind = Staged if not by_hand and Room(run, source).folder.is_dir() else Ledger
    nb = Notebook(kind(run, source, step), study, namespace, by_hand=by_hand)
    given = ", ".join(f"{name} = {value!r}" for name, value in run.overrides.items())
    nb.say(" ".join([f"Study: {study.name} ({shown(run.study, root)}{given and f', read with {given}'}).", *nb.labels]))
    if not source.number:
        nb.say(
            f"This notebook is a draft: its files go to {shown(run.out / source.key, root)}, and not into the report. "
            "To have it run and reported with the others, save it under a name such as 09_mine.ipynb."
        )
    return nb


def _this_notebook(root: Path, step: str | None, namespace: dict[str, Any]) -> Saved:
    """A run says which notebook it is, and so does Lab, unless it was renamed since. Else, find the running cell."""
    if name := os.environ.get(NOTEBOOK_VARIABLE):
        return Saved(root / "notebooks" / name)
    opened = str(namespace.get("__session__") or namespace.get("__vsc_ipynb_file__") or "")
    if opened.endswith(".ipynb"):
        for path in (Path(opened), root / "notebooks" / Path(opened).name):
            if path.is_absolute() and path.is_file():
                return Saved(path.parent.resolve() / path.name)
    shell, sources = get_ipython(), every_notebook(root)
    holding = [source for source in sources if shell and history(shell)[-1] in code_of([source])]
    same_number = [source for source in sources if step and source.number == step]
    likely = [*(source for source in same_number if source in holding), *holding, *([] if opened else same_number)]
    return likely[0] if likely else Saved(root / "notebooks" / "Untitled.ipynb")
