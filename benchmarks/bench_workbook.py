"""Whole runs: the example and large studies beside the last release, and ten thousand deliverables."""

import contextlib
import io
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bench_rating import PAPER, Size, lme4_reml, study
from fake_llm import FakeLLM
from jupyter_client import run_kernel
from measure import ROOT, Measured, Row, command, function, in_turns, slower
from projects import edit, opened, project
from studies import judged, write_gradable

RELEASE = "d69e8a3"  # whole runs are timed beside this commit's


def reproduce(folder: Path, *settings: str) -> Measured:
    """Time `make reproduce` in this environment. A folder that has its own copy of the package uses that."""
    variables = {"MAKEFLAGS": "", "CONDA_DEFAULT_ENV": "collabskill", "CONDA_PREFIX": sys.prefix}
    variables["PYTHONDONTWRITEBYTECODE"] = ""  # as for a user, or each kernel would compile the package anew
    return command("make", "reproduce", *settings, folder=folder, PYTHONPATH=str(folder), **variables)


@contextlib.contextmanager
def ours_and_released() -> Iterator[tuple[Path, Path]]:
    """Yield a project with today's notebooks, and a checkout of the release. Neither has any results."""
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as released:
        archive = ["git", "archive", RELEASE, "Makefile", "collab_utils", "data", "notebooks"]
        packed = subprocess.run(archive, cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x"], cwd=released, input=packed, check=True)
        yield project(Path(ours), example=True), Path(released)


def example() -> Iterator[Row]:
    priors = (f"SIGMA0={10 + round}" for round in itertools.count())

    def from_nothing(folder: Path) -> Measured:
        shutil.rmtree(folder / "figures", ignore_errors=True)
        return reproduce(folder)

    def with_a_new_prior(folder: Path) -> Measured:
        return reproduce(folder, "FROM=04", next(priors))

    with ours_and_released() as folders:
        for work, run, most in [
            ("`make reproduce`, from nothing", from_nothing, 0.5),
            ("`make reproduce FROM=04`, a new prior", with_a_new_prior, 0.5),
        ]:
            ours, theirs = in_turns(*(partial(run, folder) for folder in folders), rounds=3)
            yield slower(work, ours, f"Release {RELEASE}", theirs, most)


@contextlib.contextmanager
def open_in_lab(path: Path) -> Iterator[Callable[[], None]]:
    """Yield Run All for a notebook, on a kernel that is started and spoken to as JupyterLab does it."""
    variables = {"JPY_SESSION_NAME": str(path), "PYTHONPATH": str(path.parents[1]), "PYTHONDONTWRITEBYTECODE": ""}
    with run_kernel(cwd=path.parent, env=os.environ | variables, stderr=subprocess.DEVNULL) as client:

        def run_all() -> None:
            cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
            for cell in cells:
                reply = client.execute_interactive("".join(cell["source"]), output_hook=lambda _: None)["content"]
                if reply["status"] != "ok":
                    raise RuntimeError(f"{path.name}: {reply['evalue']}")

        yield run_all


def in_lab() -> Iterator[Row]:
    """Both notebooks are open and have been run, as they have when someone tweaks a prior."""

    def prepared(folder: Path, stack: contextlib.ExitStack) -> Callable[[], Measured]:
        reproduce(folder)
        notebooks = [stack.enter_context(open_in_lab(*folder.glob(f"notebooks/{n}*.ipynb"))) for n in ("04", "06")]
        for run_all in notebooks:
            run_all()
        priors = itertools.pairwise(f"SIGMA0 = {value}.0" for value in itertools.count(1))

        def with_a_new_prior() -> Measured:
            edit(folder, "04", *next(priors))
            start = time.perf_counter()
            for run_all in notebooks:
                run_all()
            return Measured(time.perf_counter() - start, 0)

        return with_a_new_prior

    with ours_and_released() as folders, contextlib.ExitStack() as stack:
        ours, theirs = in_turns(*(prepared(folder, stack) for folder in folders))
    yield slower("In Lab, a saved prior: Run All in 04, then in 06", ours, f"Release {RELEASE}", theirs, 0.5)


def redraw(by_slider: bool) -> Callable[[], object]:
    """Notebook 04's own chart, at the paper's size, with a new prior each time."""
    import matplotlib.pyplot as plt

    from collab_utils import plots, rating
    from collab_utils.workbook.figures import use_style
    from collab_utils.workbook.sliders import sliders

    use_style()
    names = {"sessions": study(PAPER), "rating": rating, "plots": plots}
    exec(opened(ROOT, "04").cell("def chart").source, names)
    priors, values = {"mu0": 0.0, "sigma0": 1.0, "beta": 1.0, "k": 3.0}, itertools.count(2)
    slider = sliders(names["chart"], priors, None, 100, str, "").children[1]

    def alone() -> None:
        figure = names["chart"](**priors | {"sigma0": next(values)}).figure
        figure.savefig(io.BytesIO(), format="png", dpi=150)
        plt.close(figure)

    return (lambda: setattr(slider, "value", next(values))) if by_slider else alone


def slider() -> Iterator[Row]:
    ours, theirs = in_turns(*(partial(function, redraw, by_slider, repeats=10) for by_slider in (True, False)))
    yield slower("A slider's redraw, paper's size", ours, "That chart alone", theirs, 1.5)


def write_large_study(folder: Path, size: Size) -> None:
    """Sessions with start times, solo runs and both surveys, so that few steps are skipped."""
    rng, sessions = np.random.default_rng(1), study(size)
    sessions["score"] = sessions["score"].clip(0, 100).round(1)
    sessions["started_at"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(10**7, size=len(sessions)), "s")
    (folder / "surveys").mkdir(parents=True)
    (folder / "study.toml").write_text("simulated = true\n", encoding="utf-8")
    sessions.to_csv(folder / "sessions.csv", index=False)
    sessions.drop_duplicates(["agent_id", "task_id"], keep="last")[["agent_id", "task_id"]].assign(
        score=lambda solo: rng.uniform(30, 100, len(solo)).round(1)
    ).to_csv(folder / "solo.csv", index=False)
    people = pd.Index(sessions["human_id"].unique(), name="human_id")
    for name in ("pre", "post"):
        answers = rng.integers(1, 8, (len(people), 3))
        pd.DataFrame(answers, people, ["agent_familiarity", "trust", "role_concern"]).to_csv(
            folder / f"surveys/{name}.csv"
        )


def run_large_study(folder: Path, size: Size) -> Measured:
    write_large_study(folder / "data/large", size)
    return reproduce(folder, "STUDY=large")


def every_notebook(size: Size) -> str:
    return "Every notebook: {:,} sessions, {:,} people, {:,} agents, {:,} tasks".format(*size)


def beside_lme4() -> Iterator[Row]:
    size = (100_000, 10_000, 5, 1_000)
    with tempfile.TemporaryDirectory() as scratch:
        ours = run_large_study(project(Path(scratch)), size)
    work, beside = every_notebook(size), "One fit by lme4, as a process"
    theirs = lme4_reml(size, 1, as_a_process=True)
    yield slower(work, ours, beside, theirs, 0.8) if theirs else Row(work, ours, beside, None, "", "at most 0.8×", None)


def scale() -> Iterator[Row]:
    for size in [(1_000_000, 100_000, 20, 1_000), (75_000, 3_000, 1_100, 165)]:
        with ours_and_released() as folders:
            ours, theirs = (run_large_study(folder, size) for folder in folders)
        row = slower(every_notebook(size), ours, f"Release {RELEASE}", theirs, 0.5)
        yield row._replace(target=f"{row.target}, under 2 GB", met=row.met and ours.megabytes < 2048)


def replay() -> Iterator[Row]:
    with FakeLLM() as server, tempfile.TemporaryDirectory() as scratch:
        works = [f"quality {i % 101 / 100} number {i}" for i in range(10_000)]
        with contextlib.redirect_stderr(io.StringIO()):
            judged(folder := write_gradable(project(Path(scratch)) / "data/graded", works, [server.toml()]))
        ours, sent = reproduce(Path(scratch), f"STUDY={folder.name}", "UNTIL=03"), len(server.requests)
        cached = Path(scratch).glob("figures/graded/run/cache/[0-9a-f][0-9a-f]*.json")  # each parse is
        parsed = [json.loads(path.read_bytes())[0]["text"].splitlines()[-1] for path in cached]
        page = next(Path(scratch).glob("figures/graded/run/03*.ipynb")).read_text(encoding="utf-8")
        unseen = sum(text not in page for text in parsed)
        work, calls = "Notebooks 01 to 03: replay of 10,000 deliverables", sent - len(works)
        finding = f"calls: {calls}; files parsed: {len(parsed) - unseen} to be shown in 03, {unseen} for grading"
        yield Row(work, ours, "", None, finding, "no call, no parse for grading", not unseen + calls)
