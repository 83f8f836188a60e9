"""What the top of the report claims, on studies that invite it to claim too much."""

import shutil

import numpy as np
import pandas as pd
import pytest
from projects import project, report, run, table, top
from studies import write

from collab_utils import load_study, rating
from collab_utils._commands import sample

SPREADS = {"human_sd": 5, "task_sd": 5, "noise_sd": 5}


def until_07(folder, study, *flags):
    run(
        folder,
        "collab",
        "run",
        str(study),
        "--out",
        "out",
        "--from",
        "07",
        "--until",
        "07",
        "--set",
        "DRAWS=10",
        *flags,
    )
    return folder / "out"


@pytest.mark.parametrize(
    ("name", "flags", "said", "unsaid"),
    [
        ("outlier", ["--score-range", "0", "100000"], "The pick hangs on one stray score, in row 2", "P01"),
        ("low_stray", [], "The pick hangs on one stray score, in row 4", "Bob"),
        ("binary", [], "not proven", "winner"),
        ("disconnected", [], "is an association", "likely to be best"),
        ("disconnected", ["--assigned"], "likely to be best", "rest on the prior"),
    ],
)
def test_a_sheet_gets_no_more_than_it_holds(shared, tmp_path, name, flags, said, unsaid):
    results = until_07(project(tmp_path), shutil.copy(shared / f"faults/sheets/{name}.csv", tmp_path), *flags)
    assert said in top(results) and unsaid not in report(results)


def test_an_early_look_needs_more_than_the_last(tmp_path):
    sessions = rating.simulate(20, 4, {"a": 60, "b": 64}, 20, **SPREADS, seed=1).sessions
    assert 0.001 < rating.calibrate(sessions).p_value("a", "b") < 0.05
    write(project(tmp_path), {"s/sessions.csv": sessions.to_csv(index=False), "s/study.toml": "planned_sessions = 81"})
    assert "early look" in top(until_07(tmp_path, "s"))
    write(tmp_path, {"s/study.toml": "planned_sessions = 80"})
    assert "b is the winner on new tasks" in top(until_07(tmp_path, "s"))


def test_classes_that_share_an_agent_give_no_winner(tmp_path):
    rng, room = np.random.default_rng(0), np.arange(240) // 40
    score = np.array([50, 70, 56, 52, 58, 62])[room] + rng.normal(0, 4, 240)
    sheet = pd.DataFrame({"person": range(240), "tool": np.where(room % 2, "b", "a"), "room": room, "score": score})
    write(project(tmp_path), {"t.csv": sheet.to_csv(index=False)})
    assert "b is the winner" in top(until_07(tmp_path, "t.csv", "--assigned", "--no-cluster"))
    assert "not proven" in top(until_07(tmp_path, "t.csv", "--assigned", "--fresh"))


@pytest.fixture(scope="module")
def judged():
    """Two equal agents. The scores give `a` 12 points more, and halve all other differences."""
    truth = rating.simulate(30, 4, {"a": 55, "b": 55}, 12, **SPREADS).sessions
    scores = 25 + truth["score"] / 2 + 12 * (truth["agent_id"] == "a")
    files = {f"sessions/{id}/deliverables/work.txt": str(score) for id, score in truth[["session_id", "score"]].values}
    files |= {f"tasks/{task}/prompt.md": task for task in truth["task_id"].unique()}
    return truth, files | {"sessions.csv": truth.assign(score=scores).to_csv(index=False)}


def test_a_sample_from_the_real_sampler_takes_a_false_winner_away(judged, tmp_path):
    study = write(project(tmp_path) / "s", judged[1])
    assert "a is the winner" in top(until_07(tmp_path, "s"))
    run(tmp_path, "collab", "sample", "s", "--to", "blind", "--size", "40")
    sheet = pd.read_csv(tmp_path / "blind/grades.csv")
    sheet["score"] = [(tmp_path / f"blind/{item}/work/work.txt").read_text() for item in sheet["item"]]
    sheet.to_csv(tmp_path / "blind/grades.csv", index=False)
    run(tmp_path, "collab", "sample", "s", "--from", "blind", "--grader", "ann")

    results = until_07(tmp_path, "s")
    assert not table(results, "verdict").at[0, "decided"]
    assert "By the judges alone, a is clearly ahead" in report(results)
    by_people = rating.calibrate(judged[0]).difference("a", "b").mean
    mu = table(results, "agents_calibrated").set_index("agent_id")["mu"]
    assert mu["a"] - mu["b"] == pytest.approx(by_people, abs=1e-3)  # the judge's bias is a straight line

    pd.read_csv(study / "grades.csv")[["session_id", "grader_id", "score"]].to_csv(study / "grades.csv", index=False)
    results = until_07(tmp_path, "s")  # grades of unknown origin correct nothing, but they do show the scores up
    assert not (results / "tables/judge_correction.csv").exists() and not table(results, "verdict").at[0, "decided"]


def test_over_many_of_the_samplers_draws_the_correction_has_no_bias(judged, tmp_path):
    truth, study = judged[0], load_study(write(tmp_path, judged[1]))
    pieces = sample._stratified(study, sample._gradable(study), "generated")
    error = pieces["session_id"].map(truth.set_index("session_id")["score"]) - pieces["score"]
    error += np.random.default_rng(0).normal(0, 5, len(error))
    found = []
    for seed in range(60):
        drawn = sample.draw(pieces, 30, seed, "generated")[1].assign(grade=pieces["score"] + error)
        drawn = drawn.assign(grade=drawn["grade"].where(drawn["drawn"]), human_id=drawn["session_id"])
        fit = rating.calibrate(drawn, terms=[], checked="grade", chances="chance")
        found.append(fit.correction["correction"].to_numpy())
    off = np.mean(found, axis=0) - error.groupby(pieces["agent_id"]).mean()
    assert (abs(off) < 3 * np.std(found, axis=0) / 60**0.5).all()
