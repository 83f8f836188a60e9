"""People keep edited copies of the notebooks. Those of the first release are frozen here, and never regenerated."""

import html
import shutil
import sys

import pandas as pd
import pytest
from projects import RELEASE, SCORES, edit, opened, outputs, project, report, run, table
from studies import write


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("release"), example=True)
    shutil.rmtree(folder / "notebooks")
    shutil.copytree(RELEASE / "notebooks", folder / "notebooks")
    run(folder, "make", "reproduce", draw=True)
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


def test_they_run_by_hand_and_beside_the_notebooks_that_came_later(tmp_path, in_process):
    shutil.copytree(RELEASE / "notebooks", project(tmp_path) / "notebooks", dirs_exist_ok=True)
    write(tmp_path, {"t.csv": SCORES})
    edit(tmp_path, "01", 'STUDY = ""', 'STUDY = "../t.csv"')
    opened(tmp_path, "01").run()
    assert "Bringing" in opened(tmp_path, "04").run()
    said = opened(tmp_path, "07").run()
    assert "04_filter_skills" not in said and "goes to 07_check_the_verdict/residuals.png" in said
    assert "The best pick today is c" in report(tmp_path / "figures/t")


def test_results_that_the_first_release_left_are_taken_over(tmp_path):
    entry = {
        "finished": True,
        "parameters": {},
        "inputs": {},
        "labels": [],
        "outputs": ["residuals.png", "report.html"],
    }
    old = {"manifest.json": {"study": "t", "notebooks": {"04": entry}}, "residuals.png": "old", "report.html": "old"}
    write(project(tmp_path), {"t.csv": SCORES} | {f"figures/t/{name}": content for name, content in old.items()})
    write(tmp_path, {"figures/.current": {"study": "t.csv", "out": "figures/t", "overrides": {}, "scheduler": None}})
    run(tmp_path, "make", "reproduce", "STUDY=t.csv", "FROM=05")
    assert b"old" not in outputs(tmp_path / "figures/t").values()
    assert not (tmp_path / "figures/t/OUT-OF-DATE.txt").exists()


def test_their_planner_runs(folder):
    planner = ["plan_a_study.ipynb", "planned.ipynb", "-p", "ROUNDS", "5", "--cwd", "."]
    run(folder / "notebooks", sys.executable, "-m", "papermill", *planner)
    assert "planned_sessions = " in (folder / "notebooks/planned.ipynb").read_text(encoding="utf-8")
