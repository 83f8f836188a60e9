"""Run the notebooks in order with papermill, in this Python environment."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from jupyter_client.manager import KernelManager

from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils.outputs.folder import Results
from collab_utils.workbook import freshness, parameters
from collab_utils.workbook.kernel import CellFailed, run_notebook, started
from collab_utils.workbook.places import NOTEBOOKS, PLANNER, RUN_VARIABLE, Run


class NotebookFailed(Exception):
    """A cell raised an error or its kernel died."""


def steps_between(first: str | None, last: str | None) -> list[str]:
    def step(text: str) -> str:
        for number, name in NOTEBOOKS.items():
            if text in (number, number[1], name, name.removesuffix(".ipynb")):
                return number
        raise InputError(f"There is no notebook {text}. Give a number from 01 to 06.")

    start, end = step(first or "01"), step(last or "06")
    if start > end:
        raise InputError(f"A run from {start} until {end} has no notebook in it. Swap the two.")
    return [number for number in NOTEBOOKS if start <= number <= end]


def run_notebooks(run: Run, steps: list[str], settings: Mapping[str, Any], *, remember: bool = True) -> None:
    """Check all that can be checked, then run. Nothing is removed or written until the checks have passed."""
    with _kernels(run, [NOTEBOOKS[step] for step in steps]) as kernels:
        _run_on(kernels, run, steps, settings, remember)


def _run_on(
    kernels: Iterator[KernelManager], run: Run, steps: list[str], settings: Mapping[str, Any], remember: bool
) -> None:
    injected = parameters.for_run(run.root / "notebooks", steps, settings)
    _check_priors(run, injected)
    results, study = Results(run.out, run.study), run.load()
    freshness.require_earlier(steps[0], run, results)
    try:
        if not results.steps:
            results.save()
        lock = FileLock(results.scratch / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {shown(run.out)}. Wait for it, or name another --out.") from None
    except OSError as error:
        raise InputError(f"{shown(run.out)} cannot be written: {error.strerror}. Name another --out.") from None

    with lock:
        print(f"Study: {study.name}{' (simulated)' * study.config.simulated}, {shown(run.study)}", flush=True)
        results.clear_from(steps[0])
        for stale in (name for step, name in NOTEBOOKS.items() if step >= steps[0]):
            (results.scratch / stale).unlink(missing_ok=True)
        if remember:
            run.remember()
        spent = 0.0
        for step, kernel in zip(steps, kernels, strict=True):
            if injected[step].get("BUDGET") is not None:  # one budget for the whole run
                injected[step]["BUDGET"] = max(0.0, injected[step]["BUDGET"] - spent)
            began = time.perf_counter()
            _execute(run, NOTEBOOKS[step], injected[step], kernel)
            if not (ledger := results.scratch / step / "spent.json").is_file():
                raise InputError(f"{NOTEBOOKS[step]} never called nb.finish(). Put that back as its last line.")
            spent += json.loads(ledger.read_bytes())
            print(f"  {NOTEBOOKS[step]:<30}{time.perf_counter() - began:5.1f} s", flush=True)


def run_planner(run: Run, settings: dict[str, Any]) -> Path:
    """Run the planner's notebook, and return the executed copy."""
    (run.out / "run").mkdir(parents=True, exist_ok=True)
    with _kernel(run, PLANNER) as kernel:
        _execute(run, PLANNER, settings, kernel)
    return run.out / "run" / PLANNER


def snapshot() -> None:
    """Run the example and the planner, and save their outputs into notebooks/."""
    from collab_utils.workbook.snapshot import with_outputs

    run = Run.of("example")
    run_notebooks(run, list(NOTEBOOKS), {}, remember=False)
    run_planner(run, {})
    for name in [*NOTEBOOKS.values(), PLANNER]:
        source = run.root / "notebooks" / name
        write_atomic(source, with_outputs(source, run.out / "run" / name))


def _check_priors(run: Run, injected: dict[str, dict[str, Any]]) -> None:
    """Each prior may be sound and the set of them not."""
    from collab_utils.rating.posterior import Priors

    if "04" in injected:
        values = parameters.in_cell(run.root / "notebooks" / NOTEBOOKS["04"]) | injected["04"]
        if all(name in values for name in ("MU0", "SIGMA0", "BETA", "K")):
            Priors(*(float(values[name]) for name in ("MU0", "SIGMA0", "BETA", "K")))


@contextlib.contextmanager
def _kernels(run: Run, names: list[str]) -> Iterator[Iterator[KernelManager]]:
    """Give a fresh kernel for each notebook. Starting takes seconds, so one is always started ahead."""

    def in_turn(ready: KernelManager) -> Iterator[KernelManager]:
        for name in names[1:]:
            current, ready = ready, alive.enter_context(_kernel(run, name))
            yield current
        yield ready

    with contextlib.ExitStack() as alive:
        yield in_turn(alive.enter_context(_kernel(run, names[0])))


def _kernel(run: Run, name: str) -> contextlib.AbstractContextManager[KernelManager]:
    return started(run.root / "notebooks" / name, {RUN_VARIABLE: run.as_text()})


def _execute(run: Run, name: str, injected: dict[str, Any], kernel: KernelManager) -> None:
    """Run one notebook into the results' run/ folder."""
    copy = run.out / "run" / name
    try:
        run_notebook(kernel, run.root / "notebooks" / name, copy, injected)
    except CellFailed as failure:
        where = f"{name}, {failure.cell}"
        if failure.name in ("InputError", "NoFit"):
            raise InputError(str(failure)) from None
        if failure.name is None:
            raise NotebookFailed(f"{where}: the kernel died, perhaps out of memory.") from None
        raise NotebookFailed(f"{where}: {failure.name}: {failure}\nSee {shown(copy)}") from None
