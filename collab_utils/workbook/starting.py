"""`workbook.start`: find which notebook and study this is, catch up, and open the `nb`."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from IPython import get_ipython

from collab_utils._errors import InputError
from collab_utils._files import digest, shown
from collab_utils._git import keep_out_of_git
from collab_utils.workbook import report, runner
from collab_utils.workbook.cells import running_source
from collab_utils.workbook.figures import use_style
from collab_utils.workbook.notebook import Notebook
from collab_utils.workbook.places import NOTEBOOK_VARIABLE, RUN_VARIABLE, Run, project_root
from collab_utils.workbook.recorder import Recorder
from collab_utils.workbook.results import Entry
from collab_utils.workbook.sources import Saved, every_notebook
from collab_utils.workbook.stamps import Status, stamp

_LAST_START = "_workbook_start"  # in a notebook's namespace: the stamp, and the names that were there before


def begin(step: str | None, after: Sequence[str] | None, namespace: dict[str, Any]) -> Notebook:
    if step is not None and not str(step).zfill(2)[:2].isdecimal():
        raise InputError(f'workbook.start takes the number of a notebook, such as "11", and not {step!r}.')
    root, by_hand, step = project_root(), RUN_VARIABLE not in os.environ, step and str(step).zfill(2)[:2]
    source = _this_notebook(root, step, namespace)
    if Path.cwd().resolve() != root:
        sys.path.append(str(Path.cwd()))  # a module beside the notebook can still be imported
        os.chdir(root)
    chooses = by_hand and "01" in (step, source.number) and "STUDY" in source.parameters
    run = (chooses and Run.chosen(namespace)) or Run.current()
    run = replace(run, in_notebook=True) if by_hand else run
    if after is None and step and not source.number:  # a draft stands where its step says
        after = [other.number for other in every_notebook(root) if other.number and other.number < step]

    if by_hand:  # before a refusal can quote the study in this notebook's outputs
        keep_out_of_git(root, run.study, run.out)
    try:
        study = report.load_or_mark_refused(run)
    except InputError:
        if by_hand and run.study.exists():
            from collab_utils.workbook.form import show_form  # a run does without ipywidgets

            show_form(run)
        raise
    subject = report.Subject.of(study)
    if by_hand:
        earlier = Status(run).upstream(source, after)  # which also refuses a folder that is not this study's
        run = run.saving_answers(study)
        run.remember()
        runner.catch_up(run, subject, earlier)
    recorder = Recorder(Status(run), source, after, subject, namespace, by_hand=by_hand)
    with recorder.results.editing():
        recorder.results.settings = run.given.model_dump(exclude_defaults=True)
    _remove_stale_variables(namespace, source, run, recorder.started)
    use_style()

    nb = Notebook(recorder, study)
    settings = f", read with {flags}" if (flags := run.flags(study)) else ""
    nb.say(" ".join([f"Study: {study.name} ({shown(run.study, root)}{settings}).", *nb.labels]))
    if not source.number:
        nb.say(
            f"This notebook is a draft: its files go to {shown(run.out / 'drafts' / source.path.stem, root)}, and not "
            "into the report. To have it run and reported with the others, save it under a name such as 11_mine.ipynb."
        )
    return nb


def _remove_stale_variables(namespace: dict[str, Any], source: Saved, run: Run, record: Entry) -> None:
    """Under a new stamp, what the cells made under the old one goes. A stale number is then a NameError."""
    # A live run adds replies, and a hand may edit tables, under what is still the same stamp for this purpose.
    inputs = {name: hash for name, hash in record.inputs.items() if not name.startswith("replies/")}
    now = digest([str(run.study), stamp(record.model_copy(update={"inputs": inputs, "edited_tables": ""}))])
    last, from_before = namespace.get(_LAST_START, (now, set(namespace)))
    if last != now:
        spared = from_before | source.names_above_start
        for name, value in list(namespace.items()):
            is_imported = isinstance(value, ModuleType) or (callable(value) and _is_from_a_module(value))
            if not (name in spared or name.startswith("_") or is_imported):
                del namespace[name]
    namespace[_LAST_START] = now, from_before


def _is_from_a_module(value: Any) -> bool:
    """Say whether a function or class is one that a module defines, and not one that a cell has made."""
    module = getattr(value, "__module__", "__main__")
    return module != "__main__" and hasattr(sys.modules.get(module), getattr(value, "__name__", ""))


def _this_notebook(root: Path, step: str | None, namespace: dict[str, Any]) -> Saved:
    """A run says which notebook it is, and so does Lab, unless it was renamed since. Else, find the running cell."""
    if name := os.environ.get(NOTEBOOK_VARIABLE):
        return Saved(root / "notebooks" / name)
    opened = str(namespace.get("__session__") or namespace.get("__vsc_ipynb_file__") or "")
    if opened.endswith(".ipynb"):
        for path in (Path(opened), root / "notebooks" / Path(opened).name):
            if path.is_absolute() and path.is_file():
                return Saved(path.parent.resolve() / path.name)
    sources, running = every_notebook(root), running_source(get_ipython())
    holding = [source for source in sources if source.has_cell(running)]
    likely = [source for source in holding if source.number == step] or holding
    return likely[0] if likely else Saved(root / "notebooks" / "Untitled.ipynb")
