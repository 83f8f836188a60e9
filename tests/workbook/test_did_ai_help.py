"""Trials with a control, from the file to the top of the report, against answers computed without this project."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from projects import ROOT, advice, project, report, run, table, top
from studies import write

from collab_utils import rating


def effects(results, name="effects"):
    return table(results, name).set_index("agent_id")


def test_halies_quiz_is_in_the_box_and_one_agent_clearly_helps(tmp_path):
    shutil.copytree(ROOT / "data/halie-quiz", project(tmp_path) / "data/halie-quiz")
    said, results = run(tmp_path, "make", "reproduce", "STUDY=halie-quiz", "DRAWS=10"), tmp_path / "figures/halie-quiz"
    new = effects(results).query("tasks == 'new'")
    lme4 = {"InstructDavinci": 20.173, "Jumbo": 5.426, "InstructBabbage": 4.685, "Davinci": 0.099}
    assert new["estimate"].to_dict() == pytest.approx(lme4, abs=1e-3)
    assert new.index[new["p_holm"] < 0.05].tolist() == ["InstructDavinci"]
    assert advice(results) == "use" and "20.2 percentage points" in top(results)
    assert "<h1>Did AI help?" in report(results) and "differs by task" in report(results)
    assert "rest on the prior" not in said + report(results)
    assert all("No AI" not in effects(results, name).index for name in ("agents", "agents_calibrated", "rank_chances"))


def test_conformal_sets_help_on_these_tasks_and_more_on_some(shared, tmp_path):
    sheet = shutil.copy(shared / "data/conformal/conformal.csv", tmp_path)
    flags = ["--control", "control", "--assigned"]
    run(project(tmp_path), "collab", "run", sheet, *flags, "--set", "DRAWS=10")
    these = effects(results := tmp_path / "figures/conformal").query("tasks == 'these'")
    assert these.loc[["conformal", "topk"], "estimate"].tolist() == pytest.approx([9.22, 5.25], abs=0.005)
    by_task = effects(results, "effects_by_task").loc["conformal"].set_index("task_id")
    assert by_task["raw"].to_dict() == pytest.approx(
        {"object-net": 3.74, "go-emotions": 11.24, "few-nerd": 12.68}, abs=0.005
    )
    assert 0 < np.ptp(by_task["estimate"]) < np.ptp(by_task["raw"])
    assert "on the study's 3 tasks" in top(results) and "not clear on new tasks" in top(results)
    assert "The effect of AI differs by task" in report(results) and "winner" not in report(results)


def test_echoes_gives_a_ratio_of_times_as_an_association(shared, tmp_path):
    flags = ["--column", "score=minutes", "--lower-is-better", "--log-scale", "--unit", "minutes"]
    flags += ["--outcome", "codehealth; higher_is_better", "--no-task"]
    run(
        project(tmp_path),
        "collab",
        "run",
        shutil.copy(shared / "data/echoes/echoes.csv", tmp_path),
        "--control",
        "No AI",
        *flags,
    )
    found = table(results := tmp_path / "figures/echoes", "effects").set_index("outcome")[["estimate", "low", "high"]]
    np.testing.assert_allclose(found, [[0.672, 0.513, 0.880], [0.033, -0.045, 0.111]], atol=0.004)
    assert all(words in top(results) for words in ("33% less time (12 to 49)", "codehealth", "an association"))
    assert advice(results) == "use" and "Give people" not in top(results)
    assert "30.7%" in report(results) and 'id="people"' not in report(results)


def trial():
    """AI harms, by 8 points, and experts by 20 more. Alone, the agent is worse still."""
    made = rating.simulate(60, 6, {"No AI": 70, "bot": 62}, 12, human_sd=4, task_sd=4, noise_sd=5)
    expert = made.sessions["human_id"].factorize(sort=True)[0] % 2
    sessions = made.sessions.assign(score=made.sessions["score"] - 20 * expert * (made.sessions["agent_id"] == "bot"))
    people = sessions[["human_id"]].assign(level=np.where(expert, "expert", "beginner"), gpa=4 - expert)
    solo = made.solo.query("agent_id == 'bot'").assign(score=lambda runs: runs["score"] - 25)
    tables = {"sessions": sessions.round(1), "humans": people.drop_duplicates(), "solo": solo.round(1)}
    return {f"s/{name}.csv": rows.to_csv(index=False) for name, rows in tables.items()}


def test_a_control_that_wins_is_no_best_partner_and_the_team_is_set_against_both_members(tmp_path):
    write(project(tmp_path), trial())
    run(tmp_path, "collab", "run", "s", "--control", "No AI", "--assigned", draw=True)
    text = report(results := tmp_path / "figures/s")
    assert advice(results) == "avoid" and "best partner" not in text
    assert "is not shown to beat both of its members. Against the person alone" in text
    assert (results / "alone_and_together.png").is_file()

    sessions = pd.read_csv(tmp_path / "s/sessions.csv").merge(pd.read_csv(tmp_path / "s/humans.csv"))
    means = sessions.groupby(["level", "human_id", "agent_id"])["score"].mean().unstack()
    plain = (means["bot"] - means["No AI"]).groupby("level").mean()
    by_level = table(results, "effects_by_kind").query("column == 'level'").set_index("kind")["estimate"]
    assert by_level.to_dict() == pytest.approx(plain.to_dict(), abs=2)
    assert 'differs by level. Against No AI, bot did best for level "beginner"' in text
    assert table(results, "attitudes").set_index("item").at["gpa", "estimate"] > 0.7


def test_without_a_control_each_agent_is_set_against_the_average_one(tmp_path):
    run(write(project(tmp_path), {"t.csv": trial()["s/sessions.csv"]}), "collab", "run", "t.csv", "--no-control")
    assert "<h1>Which agent" in report(tmp_path / "figures/t")
    assert set(table(tmp_path / "figures/t", "effects_by_task")["versus"]) == {"the average agent"}


def test_times_are_never_points_and_rows_that_lack_a_covariate_are_counted(tmp_path):
    rng = np.random.default_rng(0)
    size, agent = rng.normal(4, 1, 80), np.resize(["a", "b"], 80)
    minutes = np.exp(size - 0.7 * (agent == "b") + rng.normal(0, 0.2, 80))
    sheet = {"person": np.arange(80) // 4, "tool": agent, "score": minutes, "size": np.r_[[np.nan] * 3, size[3:]]}
    write(project(tmp_path), {"t.csv": pd.DataFrame(sheet).to_csv(index=False)})
    flags = ["--lower-is-better", "--log-scale", "--unit", "minutes", "--covariate", "size"]
    run(tmp_path, "collab", "run", "t.csv", *flags, "--set", "DRAWS=10")
    text = report(results := tmp_path / "figures/t")
    lead = re.search(r"b is rated best. Against a: (.+)% less time \((.+?) to (.+?)\)", top(results))
    saved, low, high = map(float, lead.groups())
    assert low < 100 * (1 - np.exp(-0.7)) < high < saved + 8
    assert " points" not in text
    assert "lack of size: 3 of 80" in text and "fixed before the session" in text
