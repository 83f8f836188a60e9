"""People keep edited copies of the notebooks. Those of the first release are frozen here, and never regenerated."""

import html
import shutil
import sys

import pandas as pd
import pytest
from projects import RELEASE, outputs, project, run, table


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("release"), example=True)
    shutil.rmtree(folder / "notebooks")
    shutil.copytree(RELEASE / "notebooks", folder / "notebooks")
    run(folder, "make", "reproduce")
    return folder


@pytest.mark.parametrize("name", ["scores", "agents", "humans"])
def test_they_give_the_same_scores_and_the_same_papers_ratings(folder, name):
    pd.testing.assert_frame_equal(table(folder / "figures/example", name), table(RELEASE, name), rtol=1e-9)


def test_they_write_all_that_they_wrote(folder):
    assert outputs(folder / "figures/example").keys() == set((RELEASE / "outputs.txt").read_text().splitlines())


def test_their_report_has_its_verdict(folder):
    report = html.unescape((folder / "figures/example/report.html").read_text(encoding="utf-8"))
    verdict = report.partition('class="verdict"')[2].partition("</section>")[0]
    assert "The best pick today is sim-heron" in verdict
    assert "Leaderboard" in report and "Chance best" in report and "against using them" in report


def test_their_planner_runs(folder):
    planner = ["plan_a_study.ipynb", "planned.ipynb", "-p", "ROUNDS", "5", "--cwd", "."]
    run(folder / "notebooks", sys.executable, "-m", "papermill", *planner)
    assert "planned_sessions = " in (folder / "notebooks/planned.ipynb").read_text(encoding="utf-8")
