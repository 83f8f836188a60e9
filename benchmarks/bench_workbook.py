"""Whole runs: the example beside notebooks that only import, a million sessions, and ten thousand deliverables."""

import contextlib
import io
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
from bench_rating import study
from fake_llm import FakeLLM
from measure import Measured, Row, command, in_turns
from projects import project
from studies import judged, write_gradable

from collab_utils.workbook.places import NOTEBOOKS

PAPERMILL = "import papermill, sys; [papermill.execute_notebook(name, 'out.ipynb') for name in sys.argv[1:]]"
LIBRARIES = {  # what each notebook comes to load, itself or through the package
    "01": "numpy, pandas, scipy.sparse.csgraph, matplotlib.pyplot",
    "02": "numpy, pandas",
    "03": "numpy, pandas, scipy.stats, statsmodels.stats.multitest, matplotlib.pyplot",
    "04": "numpy, pandas, scipy.sparse.csgraph, matplotlib.pyplot",
    "05": "numpy, pandas, scipy.stats, statsmodels.stats.multitest, matplotlib.pyplot",
    "06": "numpy, pandas, matplotlib.pyplot",
}


def reproduce(folder: Path, *settings: str) -> Measured:
    return command(
        "make",
        "reproduce",
        *settings,
        folder=folder,
        MAKEFLAGS="",
        CONDA_DEFAULT_ENV="collabskill",
        CONDA_PREFIX=sys.prefix,
    )


def example() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = project(Path(scratch), example=True)
        for step, libraries in LIBRARIES.items():
            kernel = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python 3"}}
            cells = [nbformat.v4.new_code_cell(f"import pydantic, {libraries}")]
            nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), folder / f"{step}.ipynb")
        for first, work in (("01", "`make reproduce`"), ("04", "`make reproduce FROM=04`")):
            empty = [f"{step}.ipynb" for step in NOTEBOOKS if step >= first]
            bare = partial(command, sys.executable, "-c", PAPERMILL, *empty, folder=folder)
            ours, theirs = in_turns(partial(reproduce, folder, f"FROM={first}"), bare)
            ratio, beside = ours.seconds / theirs.seconds, f"{len(empty)} notebooks that only import"
            yield Row(work, ours, beside, theirs, f"{ratio:.2f}× the time", "at most 2×", ratio <= 2)


def write_large_study(folder: Path) -> None:
    """A million sessions with start times, solo runs and both surveys, so that few steps are skipped."""
    rng, sessions = np.random.default_rng(1), study((1_000_000, 100_000, 20, 1_000))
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


def scale() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = project(Path(scratch))
        write_large_study(folder / "data/large")
        ours = reproduce(folder, "STUDY=large")
        work = "Six notebooks: 1,000,000 sessions, 100,000 people, 20 agents, 1,000 tasks"
        yield Row(work, ours, "", None, "", "under 10 minutes and 4 GB", ours.seconds < 600 and ours.megabytes < 4096)


def replay() -> Iterator[Row]:
    with FakeLLM() as server, tempfile.TemporaryDirectory() as scratch:
        works = [f"quality {i % 101 / 100} number {i}" for i in range(10_000)]
        with contextlib.redirect_stderr(io.StringIO()):
            judged(folder := write_gradable(project(Path(scratch)) / "data/graded", works, [server.toml()]))
        ours, sent = reproduce(Path(scratch), f"STUDY={folder.name}", "UNTIL=03"), len(server.requests)
        parsed = len(list(Path(scratch).glob("figures/graded/run/cache/[0-9a-f][0-9a-f]*.json")))  # a parse is cached
        work, calls = "Notebooks 01 to 03: replay of 10,000 deliverables", sent - len(works)
        yield Row(
            work, ours, "", None, f"{parsed} files parsed, {calls} calls", "no parse, no call", not parsed + calls
        )
