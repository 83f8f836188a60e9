import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import pytest

from collab_utils import rating
from collab_utils._errors import InputError

VARIANCES = {"human": 100, "task": 169, "noise": 240}
SPREADS = {"human_sd": 10, "task_sd": 13, "noise_sd": 15.5}


def ids(column, count, **more):
    return pd.DataFrame({column: [f"{column[0]}{i}" for i in range(count)], **more})


def unevenness(sheet, by):
    counts = pd.crosstab(sheet[by], sheet["agent_id"])
    return (counts.max(axis=1) - counts.min(axis=1)).max()


def test_a_simulated_ceiling_has_the_stated_expected_scores():
    study = rating.simulate(
        30_000, 1, {"a": 88, "b": 20}, 30_000, human_sd=16, task_sd=21, noise_sd=25, lift=9, ceiling=100
    )
    together, alone = (rows.groupby("agent_id")["score"].mean() for rows in (study.sessions, study.solo))
    np.testing.assert_allclose(together, study.agents["expected"], atol=0.6)
    np.testing.assert_allclose(together - alone, study.agents["lift"], atol=0.6)
    assert study.sessions["score"].between(0, 100).all()


def test_a_simulation_follows_its_seed_and_its_counts():
    first, again, other = (rating.simulate(3, [1, 3, 2], [60, 70], 4, **SPREADS, seed=s).sessions for s in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert first["order"].tolist() == [1, 1, 2, 3, 1, 2]


@pytest.mark.parametrize(("people", "agents", "each"), list(product([4, 7, 23], [2, 5], [2, 3, 6])))
def test_a_sheet_is_balanced_and_connected(people, agents, each):
    sheet = rating.assign(ids("human_id", people), ids("task_id", 8), list("abcde")[:agents], each, seed=people)
    assert list(sheet) == ["session_id", "human_id", "agent_id", "task_id", "order", "score"]
    assert sheet["session_id"].is_unique
    assert sheet["score"].isna().all()
    assert sheet.groupby("human_id")["task_id"].nunique().tolist() == [each] * people
    assert max(unevenness(sheet.assign(all=1), by) for by in ("human_id", "order", "all")) <= 1
    assert unevenness(sheet, "task_id") <= 2
    assert np.ptp(sheet["task_id"].value_counts()) <= 2
    assert rating.linked_groups(sheet.assign(score=1)) == [list("abcde")[:agents]]


def test_tasks_suit_the_occupation_and_only_the_seed_changes_the_sheet():
    roster = ids("human_id", 9, occupation=["Nurse", " nurse", "Editor"] * 3)
    tasks = ids("task_id", 7, occupation=["nurse"] * 3 + ["EDITOR"] * 2 + [None, "Pilot"])
    sheet = rating.assign(roster, tasks, ["a", "b", "c"], 3, seed=1)
    done = sheet.groupby(sheet.merge(roster)["occupation"].str.strip().str.lower())["task_id"].apply(set)
    assert done.to_dict() == {"editor": {"t3", "t4", "t5"}, "nurse": {"t0", "t1", "t2", "t5"}}
    assert sheet.equals(rating.assign(roster[::-1], tasks[::-1], ["c", "b", "a"], 3, seed=1))
    assert not sheet.equals(rating.assign(roster, tasks, ["a", "b", "c"], 3, seed=2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sessions_each": 1}, "at least 2 sessions"),
        ({"sessions_each": 2.5}, "whole number"),
        ({"sessions_each": 5}, "needs 5 different tasks, but the task list has 4"),
        ({"agents": list("abcdefg")}, "at least 3 sessions"),
        ({"agents": ["a", "a"]}, "each agent once"),
        ({"roster": ids("human_id", 3, occupation="Nurses")}, "Did you mean nurse"),
        ({"roster": pd.DataFrame({"human_id": ["x", "x"]})}, "'x' twice"),
        ({"roster": pd.DataFrame({"human_id": ["x", " "]})}, "Row 1 of the roster"),
        ({"tasks": ids("name", 4)}, "column task_id"),
    ],
)
def test_a_sheet_that_cannot_be_made_says_why(change, message):
    plan = {"roster": ids("human_id", 3), "tasks": ids("task_id", 4, occupation="Nurse"), "agents": ["a", "b"]}
    with pytest.raises(InputError, match=message):
        rating.assign(**plan | {"sessions_each": 2} | change)


def test_power_agrees_with_a_fresh_simulation_of_the_whole_analysis():
    planned = rating.power(16, [20], [3], 3, 10, VARIANCES | {"agent_by_task": 36}, rounds=200).iloc[0]
    sheet = rating.assign(ids("human_id", 20), ids("task_id", 10), ["a", "b", "c"], 3, seed=5)
    agent, human, task = (pd.factorize(sheet[column])[0] for column in ("agent_id", "human_id", "task_id"))
    rng, wins = np.random.default_rng(9), []
    for _ in range(100):
        chance = rng.normal(0, 10, 20)[human] + rng.normal(0, 13, 10)[task] + rng.normal(0, 240**0.5, 60)
        chance += rng.normal(0, 6, (3, 10))[agent, task]
        fit = rating.calibrate(sheet.assign(score=16 * (sheet["agent_id"] == "b") + chance))
        wins.append(all(fit.difference("b", other).low > 0 for other in "ac"))
    assert 0.2 < planned["power"] < 0.8
    assert abs(planned["power"] - np.mean(wins)) < 2.5 * np.hypot(planned["se"], np.std(wins) / np.sqrt(100))


def test_when_agents_differ_by_task_more_tasks_buy_more_than_more_people():
    found = rating.power(12, [20, 40], [4], 2, [4, 20], VARIANCES | {"agent_by_task": 64}, rounds=30)
    power = found.set_index(["tasks", "people"])["power"]
    assert power[20, 20] > power[4, 40] + 0.15


def test_the_agent_by_task_variance_matches_lme4(pilot):
    edge = 12 * (pilot["agent_id"].map({"a": 1, "b": 2, "c": 3}) * pilot["task_id"].str[1].astype(int) % 4)
    found = rating.agent_by_task(rating.calibrate(pilot.assign(score=pilot["score"] + edge)))
    assert found.sd == pytest.approx(14.3277234, rel=1e-5)
    assert found.p >= 0.0840335  # never surer than lme4's likelihood ratio
    assert [found.variances[name] for name in ("human", "noise")] == pytest.approx([154.897281, 119.53116], rel=1e-5)


def test_a_noisy_agent_seldom_passes_for_one_with_an_edge():
    found = []
    for seed in range(30):
        sessions = rating.simulate(40, 6, [60] * 4, 8, **SPREADS, shares=[4, 4, 4, 1], seed=seed).sessions
        rare = sessions["agent_id"] == sessions["agent_id"].value_counts().idxmin()
        sessions["score"] += rare * np.random.default_rng(seed).normal(0, 50, len(sessions))
        found.append(rating.agent_by_task(rating.calibrate(sessions)).p < 0.05)
    assert sum(found) <= 3


def test_a_simulated_edge_is_found_in_a_part_of_a_large_study(monkeypatch):
    monkeypatch.setattr("collab_utils.rating._mixed.interaction.MAX_CELLS", 120)
    sessions = rating.simulate(300, 10, [60, 70, 65], 60, **SPREADS, agent_by_task_sd=8).sessions
    assert rating.agent_by_task(rating.calibrate(sessions)).sd == pytest.approx(8, abs=1.5)


def test_halies_quiz_has_agents_that_differ_by_question(shared):
    rows = pd.read_csv(shared / "data/halie/data/std/question/event_blocks.csv").query("question_type == 'lm'")
    names = {"worker_id": "human_id", "model": "agent_id", "question_id": "task_id"}
    found = rating.agent_by_task(rating.calibrate(rows.rename(columns=names).assign(score=100 * rows["user_correct"])))
    assert round(found.sd, 1) == 9.2 and 0.00025 < found.p < 0.001  # lme4's likelihood ratio gives 0.0003


@pytest.mark.parametrize("change", [{"task_id": None}, {"task_id": "t"}, {"agent_id": "a"}, {"task_id": range(28)}])
def test_an_undefined_interaction_has_a_reason_and_can_still_be_planned_with(pilot, change):
    found = rating.agent_by_task(rating.calibrate(pilot.assign(**change)))
    assert found.reason and np.isnan(found.p)
    assert found.variances["agent_by_task"] == 0


class Remote(ThreadPoolExecutor):
    """Pickles the work, as an executor of other processes would."""

    def submit(self, fn, /, *args):
        return super().submit(pickle.loads(pickle.dumps(fn)), *args)


def test_power_is_the_same_for_any_workers_and_any_grid():
    plan = {"agents": 2, "tasks": 6, "variances": VARIANCES, "rounds": 15, "seed": 3}
    alone = rating.power(10, [8, 16], [1, 4], **plan)
    with Remote(3) as workers:
        pd.testing.assert_frame_equal(rating.power(10, [8, 16], [1, 4], **plan, executor=workers), alone)
    assert rating.power(10, [16], [4], **plan).iloc[0].tolist() == alone.iloc[3].tolist()
    assert alone["power"].isna().tolist() == alone["reason"].str.contains("cannot link").tolist() == [True, False] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"agents": 1}, "2 or more"),
        ({"people": [0]}, "people is 0"),
        ({"variances": {"person": 1}}, "Give human, task and noise"),
        ({"variances": VARIANCES | {"task": -1}}, "task variance is -1"),
    ],
)
def test_a_senseless_plan_is_refused(change, message):
    plan = {"people": [8], "sessions_each": [2], "agents": 2, "tasks": 6, "variances": VARIANCES}
    with pytest.raises(InputError, match=message):
        rating.power(5, **plan | change)
