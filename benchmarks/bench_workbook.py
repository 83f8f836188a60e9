"""Whole runs: the example beside notebooks that only import, large studies, and ten thousand deliverables."""

import contextlib
import io
import itertools
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
from bench_rating import PAPER, Size, study
from fake_llm import FakeLLM
from measure import ROOT, Measured, Row, command, function, in_turns, slower
from projects import opened, project
from studies import judged, write_gradable

PAPERMILL = "import papermill, sys; [papermill.execute_notebook(name, 'out.ipynb') for name in sys.argv[1:]]"
BARE = """\
import sys, pandas
from collab_utils import rating
sessions = pandas.read_csv(sys.argv[1])
rating.rate(sessions), rating.calibrate(sessions)
"""
LIBRARIES = {  # of the notebooks that only import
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
        priors = (f"SIGMA0={10 + round}" for round in itertools.count())

        def from_nothing() -> Measured:
            shutil.rmtree(folder / "figures", ignore_errors=True)
            return reproduce(folder, next(priors))

        for first, work, ours, most in [
            ("01", "`make reproduce`, from nothing", from_nothing, 1.4),
            ("01", "`make reproduce`, a new prior", lambda: reproduce(folder, next(priors)), 1.4),
            ("04", "`make reproduce FROM=04`, a new prior", lambda: reproduce(folder, "FROM=04", next(priors)), 1),
        ]:
            empty = [f"{step}.ipynb" for step in LIBRARIES if step >= first]
            times = in_turns(ours, partial(command, sys.executable, "-c", PAPERMILL, *empty, folder=folder))
            yield slower(work, times[0], f"{len(empty)} notebooks that only import", times[1], most)


def redraw(by_slider: bool) -> Callable[[], object]:
    """Notebook 04's own chart, at the paper's size, with a new prior each time."""
    import matplotlib.pyplot as plt

    from collab_utils import plots, rating
    from collab_utils.workbook.figures import use_style
    from collab_utils.workbook.sliders import sliders

    use_style()
    names = {"sessions": study(PAPER), "rating": rating, "plots": plots}
    exec("import seaborn as sns\n" + opened(ROOT, "04").cell("def chart").source, names)
    priors, values = {"mu0": 0.0, "sigma0": 1.0, "beta": 1.0, "k": 3.0}, itertools.count(2)
    slider = sliders(names["chart"], priors, None, 100, str, "").children[1]

    def alone() -> None:
        figure = names["chart"](**priors | {"sigma0": next(values)})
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


def scale() -> Iterator[Row]:
    for size, most in [((1_000_000, 100_000, 20, 1_000), 5), ((75_000, 3_000, 1_100, 165), 10)]:
        with tempfile.TemporaryDirectory() as scratch:
            write_large_study((folder := project(Path(scratch))) / "data/large", size)
            ours = reproduce(folder, "STUDY=large")
            theirs = command(sys.executable, "-c", BARE, folder / "data/large/sessions.csv")
            rounds = (folder / "figures/large/tables/bootstrap.md").read_text(encoding="utf-8").split()[2]
        work = "Every notebook: {:,} sessions, {:,} people, {:,} agents, {:,} tasks".format(*size)
        row = slower(work, ours, "Reading them and fitting both ratings", theirs, most)
        small = ours.megabytes < 2048
        yield row._replace(
            finding=f"{row.finding}; {rounds} bootstrap rounds",
            target=f"{row.target}, under 2 GB",
            met=row.met and small,
        )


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
