"""Sheets that once gave a false claim, or hid a true one, from the file to the top of the report."""

import shutil

import numpy as np
import pandas as pd
import pytest
from projects import advice, edit, project, report, run, table, top
from studies import write

from collab_utils import load_study, rating


@pytest.fixture
def analysed(shared, tmp_path):
    def analyse(name, *flags, until="07"):
        shutil.copy(shared / f"misleading/claims/{name}.csv", project(tmp_path))
        first = ["--from", "07", "--until", until] if until else []
        run(tmp_path, "collab", "run", f"{name}.csv", "--set", "DRAWS=10", *first, *flags)
        return tmp_path / "figures" / name

    return analyse


def verdict(results):
    return table(results, "verdict").iloc[0]


def failed(results):
    return table(results, "verdict_checks").query("holds == False").iloc[0]


@pytest.mark.parametrize(
    ("name", "flags", "named"),
    [
        ("one_linker", [], "association"),
        ("difficulty", ["--no-task"], "Difficulty"),
        ("weeks", [], "Date"),
    ],
)
def test_equal_agents_give_no_winner_and_the_headline_has_the_gap_among_like_sessions(
    analysed, tmp_path, name, flags, named
):
    results = analysed(name, *flags, until="08")
    assert verdict(results)["low"] > 0 and not verdict(results)["decided"] and not table(results, "gaps")["clear"].any()
    like = failed(results)
    assert abs(like["estimate"]) < 2 and like["low"] < 0 < like["high"]
    assert named in top(results).splitlines()[0] and like["check"] in top(results).splitlines()[1]
    assert "99%" not in report(results)

    study = load_study(tmp_path / f"{name}.csv")
    assert rating.verdict(rating.calibrate(study.for_rating(), **study.design())).why_not == verdict(results)["why_not"]


def test_one_order_for_everyone_gives_no_winner_and_no_practice(analysed, tmp_path):
    sheet = pd.read_csv(analysed("order").parents[1] / "order.csv")
    assert np.isnan(failed(tmp_path / "figures/order")["estimate"]) and "Order" in top(tmp_path / "figures/order")
    sheet.rename(columns={"Order": "order"}).to_csv(tmp_path / "t.csv", index=False)
    run(tmp_path, "collab", "run", "t.csv", "--from", "07", "--until", "09")
    assert table(tmp_path / "figures/t", "practice")["estimate"].isna().all()


def test_scores_out_of_different_totals_give_a_winner_only_if_that_is_ignored(analysed, tmp_path):
    assert not verdict(results := analysed("out_of", "--cluster", "Out of"))["decided"]
    run(tmp_path, "collab", "run", "out_of.csv", "--fresh", "--ignore", "Out of", "--from", "07", "--until", "07")
    assert verdict(results)["decided"]


def test_a_tutor_cannot_be_told_from_its_one_teacher(analysed):
    results = analysed("one_teacher", "--assigned", "--cluster", "Teacher", until=None)
    assert not (results / "tables/effects.csv").exists() and "Teacher" in top(results) and "clearly" not in top(results)


def test_eight_classes_show_no_effect(analysed):
    results = analysed("classes_1_to_4", "--assigned", "--cluster", "agent_id:Class", until="08")
    (effect,) = table(results, "effects").to_dict("records")
    assert effect["df"] == pytest.approx(6, abs=0.1) and not effect["clear"]


def test_an_agent_with_most_of_its_cells_blank_is_no_winner(analysed):
    flags = ["--agent-column", "Alpha", "--agent-column", "Gamma", "--higher-is-better", "--assigned"]
    results = analysed("wide_blanks", *flags)
    assert not verdict(results)["decided"] and "25" in failed(results)["check"]


def test_blanks_on_one_task_make_no_clear_difference_by_task(analysed):
    results = analysed("by_task_blanks", "--assigned", until="09")
    (by_task,) = table(results, "effect_differences").to_dict("records")
    assert by_task["p_holm"] < 0.05 and not by_task["clear"] and "differs by task" not in report(results)


def test_ai_that_hurts_where_it_is_wrong_has_helped_on_average(analysed):
    results = analysed("ai_wrong", "--assigned", until="08")
    effect = table(results, "effects").set_index("tasks").loc["these"]
    assert effect["clear"] and effect[["estimate", "low", "high"]].tolist() == pytest.approx(
        [17.5, 9.7, 25.3], abs=0.05
    )
    assert table(results, "checks")["high"].iloc[-1] < 0
    assert advice(results) == "depends" and "ai_correct is 0" in top(results)


def test_the_parameters_for_poor_scores_reach_the_verdict(tmp_path):
    rng, is_b = np.random.default_rng(0), np.arange(40) % 2
    score = rng.normal(50 + 15 * is_b, 6).round()
    sessions = pd.DataFrame({"session_id": range(40), "human_id": range(40), "agent_id": is_b, "score": score})
    grades = sessions[["session_id"]].assign(grader_id="g", score=rng.normal(score - 20, 8).round())
    assert 0.4 < grades["score"].corr(sessions["score"]) < 0.9
    tables = {"sessions": sessions.replace({"agent_id": {0: "a", 1: "b"}}), "grades": grades}
    write(project(tmp_path), {f"s/{name}.csv": rows.to_csv(index=False) for name, rows in tables.items()})

    def decided(*flags):
        run(tmp_path, "collab", "run", "s", "--assigned", "--from", "07", "--until", "07", *flags)
        return verdict(tmp_path / "figures/s")["decided"]

    assert decided()
    edit(tmp_path, "07", "POOR_R = 0.4", "POOR_R = 0.9")
    assert not decided() and decided("--set", "FEW_GRADES=41")
