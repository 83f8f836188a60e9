"""`workbook.start`: find which notebook and study this is, catch up, and open the `nb`."""

import os
import sys
from collections.abc import Sequence, Set
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from IPython import get_ipython

from collab_utils._errors import InputError
from collab_utils._files import digest, shown
from collab_utils._privacy.git import keep_out_of_git
from collab_utils.workbook import handover, report, runner
from collab_utils.workbook.cells import running_source, stop_following
from collab_utils.workbook.figures import use_style
from collab_utils.workbook.notebook import Notebook
from collab_utils.workbook.places import NOTEBOOK_VARIABLE, RUN_VARIABLE, Run, project_root
from collab_utils.workbook.recorder import Recorder
from collab_utils.workbook.results import package_hash
from collab_utils.workbook.screen import choose_screen
from collab_utils.workbook.sources import OURS, Saved, every_notebook
from collab_utils.workbook.stamps import Status, stamp

_LAST_START = "_workbook_start"  # in a notebook's namespace: the stamp, and the names that were there before


def begin(step: str | None, after: Sequence[str] | None, namespace: dict[str, Any]) -> Notebook:
    try:
        return _begin(step, after, namespace)
    except BaseException:  # Run All may go on, and must not show the last study under this error
        if shell := get_ipython():
            stop_following(shell)
        _remove_variables(namespace, stamp="")
        raise


def _begin(step: str | None, after: Sequence[str] | None, namespace: dict[str, Any]) -> Notebook:
    if package_hash() != package_hash.__wrapped__():
        raise InputError("collab_utils has changed since this kernel imported it. Restart the kernel, and Run All.")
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

    if by_hand:
        run = _caught_up(run, source, after)
    status = Status(run)
    study = handover.study_read_from(status, status.study_inputs(source, after))
    recorder = Recorder(status, source, after, report.Subject.of(study), namespace, by_hand=by_hand)
    with recorder.results.editing():
        recorder.results.settings = run.given.model_dump(exclude_defaults=True)
    # A live run adds replies, and a hand may edit tables, under what is still the same stamp for this purpose.
    inputs = {name: hash for name, hash in recorder.started.inputs.items() if not name.startswith("replies/")}
    unedited = recorder.started.model_copy(update={"inputs": inputs, "edited_tables": ""})
    _remove_variables(namespace, digest([str(run.study), stamp(unedited)]), source.names_above_start)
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


def _caught_up(run: Run, source: Saved, after: Sequence[str] | None) -> Run:
    """Do for a notebook that is run by hand what a command does first. If the study does not read, show its form."""
    keep_out_of_git(run.root, run.study, run.out)  # before a refusal can quote the study in this notebook's outputs
    choose_screen(run.root, run.study, source.path)
    earlier = Status(run).upstream(source, after)  # which also refuses a folder that is not this study's
    try:
        with report.marked_if_refused(run):
            run, study = handover.ingest(run)
    except InputError:
        from collab_utils.workbook.form import show_form  # a run does without ipywidgets

        show_form(run)
        raise
    run.remember()
    runner.catch_up(run, report.Subject.of(study), earlier)
    return run


def _remove_variables(namespace: dict[str, Any], stamp: str, above_start: Set[str] = frozenset()) -> None:
    """Under a new stamp, what the cells made under the old one goes. A stale number is then a NameError."""
    last, spared = namespace.get(_LAST_START, (stamp, set(namespace)))
    spared |= above_start
    if last != stamp:
        for name, value in list(namespace.items()):
            is_imported = isinstance(value, ModuleType) or (callable(value) and _is_from_a_module(value))
            if not (name in spared or name.startswith("_") or is_imported):
                del namespace[name]
    namespace[_LAST_START] = stamp, spared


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
    # A new notebook may have been renamed, and saved with none of its cells yet.
    renamed = [source for source in sources if opened and source.number == step and source.path.stem not in OURS]
    empty = [source for source in sources if opened and source.number and not source.cells]
    likely = [source for source in holding if source.number == step] or holding or (renamed if step else empty)
    return likely[0] if likely else Saved(root / "notebooks" / "Untitled.ipynb")
