"""What to do about an agent, given its effects on several outcomes, and about a pick that is only likely."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from collab_utils import rating

EFFECTS = {
    "gain": {"low": 1, "high": 3, "claimed": True, "clear": True},
    "harm": {"low": -3, "high": -1, "claimed": True, "clear": True},
    "hint of gain": {"low": 1, "high": 3},
    "hint of harm": {"low": -3, "high": -1},
    "failed": {"low": 1, "high": 3, "claimed": True},
    "reversing": {"low": 1, "high": 3, "claimed": True, "clear": True, "reverses_with": "phase"},
    "none": {"low": -1, "high": 1},
}


def effects(agent, *found):
    plain = {"agent_id": agent, "claimed": False, "clear": False, "reverses_with": "", "objection": ""}
    return pd.DataFrame([plain | EFFECTS[name] | {"title": f"outcome {i}"} for i, name in enumerate(found)])


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (["gain", "none"], "use"),
        (["none", "gain"], "use"),
        (["gain", "harm"], "trade-off"),
        (["gain", "hint of harm"], "settle first"),
        (["gain", "failed"], "settle first"),
        (["reversing"], "depends"),
        (["none", "harm"], "avoid"),
        (["failed"], "fails a check"),
        (["hint of gain"], "likely helps"),
        (["hint of gain", "hint of harm"], "unknown"),
        (["hint of harm"], "likely harms"),
        (["none"], "unknown"),
    ],
)
def test_an_agent_is_favoured_only_if_nothing_points_to_a_harm(found, expected):
    assert rating.advice(effects("a", *found))["advice"].item() == expected


def test_an_agent_that_only_helps_comes_before_a_trade_off():
    both = pd.concat([effects("a", "gain", "harm"), effects("b", "gain", "none")], ignore_index=True)
    assert rating.advice(both)["agent_id"].tolist() == ["b", "a"]


def team(fit_of_agent, repeats=4, lead=2.5):
    """Ten people use both agents. Agent a suits each by so much more or less than the average."""
    rng = np.random.default_rng(3)
    grid = pd.MultiIndex.from_product([["a", "b"], range(10), range(repeats)], names=["agent_id", "human_id", "n"])
    score = rng.normal(0, 8, (2, 10, repeats))
    score -= score.mean(axis=(1, 2), keepdims=True)
    score[0] += lead + fit_of_agent * np.tile([1, -1], 5)[:, None]
    return pd.DataFrame({"score": 60 + score.ravel()}, grid).reset_index().drop(columns="n")


def test_the_same_people_can_settle_a_gap_that_is_hidden_by_noise():
    found = rating.verdict(rating.calibrate(team(0, lead=3), assigned=True))
    each = (80 + found.more_by_same_people) / 2
    power = stats.nct.sf(stats.t.ppf(0.975, 9), 9, 3 / (8 * np.sqrt(2 / each)))
    assert not found.decided and power == pytest.approx(0.8, abs=0.15)


def test_they_cannot_where_the_gap_differs_between_them():
    found = rating.verdict(rating.calibrate(team(10, lead=5), assigned=True))
    assert found.more_by_same_people == np.inf and found.more_sessions > 0


def test_without_repeats_nothing_is_said_of_the_same_people():
    assert rating.verdict(rating.calibrate(team(0, repeats=1), assigned=True)).more_by_same_people is None


def test_a_likely_pick_that_drew_the_easy_work_is_not_recommended():
    sessions = team(0, lead=0)
    is_easy = np.where(sessions["agent_id"] == "a", np.arange(80) % 4 > 0, np.arange(80) % 4 == 0)
    sessions = sessions.assign(work=np.where(is_easy, "easy", "hard"), score=sessions["score"] + 7 * is_easy)
    found, blind = (rating.verdict(rating.calibrate(rows)) for rows in (sessions, sessions.drop(columns="work")))
    assert found.why_not == "too close" and found.p_best > 0.9
    assert "work" in found.sentences()[2] and "%" not in found.sentences()[2] and "%" in blind.sentences()[2]
