import numpy as np
import pandas as pd
import pytest
from scipy import stats

from collab_utils import rating
from collab_utils._errors import InputError
from collab_utils.rating._mixed import reml

SOLO = pd.DataFrame({"agent_id": "a", "task_id": [f"t{i}" for i in range(1, 8)], "score": [55, 71, 60, 80, 48, 66, 73]})


def test_lift_is_lme4s_estimate_with_the_interval_of_the_calibrated_gains(pilot):
    (row,) = rating.lift(pilot.assign(agent_id="a"), SOLO).to_dict("records")
    gains = pilot.assign(agent_id="a", score=pilot["score"] - pilot["task_id"].map(SOLO.set_index("task_id")["score"]))
    assert row["mean"] == pytest.approx(-3.63434075, rel=1e-5)
    assert [row["low"], row["high"]] == pytest.approx(
        rating.calibrate(gains).intervals().loc[0, ["low", "high"]].tolist()
    )
    assert (row["n"], row["reason"]) == (28, "")
    assert row["together"] == pytest.approx(pilot["score"].mean())


def test_agents_with_few_sessions_share_their_variances():
    study = rating.simulate(12, 4, [70, 74, 78], 6, human_sd=10, task_sd=13, noise_sd=15, seed=1)
    pairs = study.sessions.merge(study.solo, on=["agent_id", "task_id"], suffixes=("", "_alone"))
    gains = pairs.assign(score=pairs["score"] - pairs["score_alone"], task_id=pairs["agent_id"] + pairs["task_id"])
    expected = rating.calibrate(gains).intervals().sort_values("agent_id")[["mu", "low", "high"]]
    shared, apart = (rating.lift(study.sessions, study.solo, few=few)[["mean", "low", "high"]] for few in (30, 0))
    np.testing.assert_allclose(shared, expected, rtol=1e-5)
    assert not np.allclose(apart, expected, rtol=1e-2)


def test_solo_runs_of_a_task_are_averaged_and_unscored_ones_left_out(pilot):
    runs = pd.concat([SOLO.assign(score=SOLO["score"] + change) for change in (-5, 5, np.nan)])
    pd.testing.assert_frame_equal(rating.lift(pilot[::-1], runs), rating.lift(pilot, SOLO), rtol=1e-6)


def test_many_sessions_do_not_make_up_for_few_solo_runs():
    study = rating.simulate(300, 2, [70], 8, human_sd=10, task_sd=13, noise_sd=15)
    found = rating.lift(study.sessions, study.solo).iloc[0]
    assert found["high"] - found["mean"] > 15 / np.sqrt(8)


@pytest.mark.parametrize(
    ("change", "solo", "reason"),
    [
        (lambda s: s, SOLO[:0], "no scored solo run"),
        (lambda s: s, pd.DataFrame(columns=SOLO.columns), "no scored solo run"),
        (lambda s: s.drop(columns="task_id"), SOLO, "no scored solo run"),
        (lambda s: s.assign(task_id=""), SOLO.assign(task_id=""), "no scored solo run"),
        (lambda s: s, SOLO[6:], "two tasks"),
        (lambda s: s.assign(human_id="h"), SOLO, "two people"),
        (lambda s: s.assign(score=70.0), SOLO.assign(score=60), "same amount"),
    ],
)
def test_an_undefined_lift_has_a_reason(pilot, change, solo, reason):
    found = rating.lift(change(pilot), solo).set_index("agent_id")
    assert reason in found.at["a", "reason"]
    assert found[["low", "high", "p"]].isna().all(axis=None)
    assert found["n"].tolist()[1:] == [0, 0]


def test_a_solo_score_that_is_no_number_is_refused(pilot):
    with pytest.raises(InputError, match="Row 0 of the solo runs has the score 'good'"):
        rating.lift(pilot, SOLO.assign(score="good"))


@pytest.mark.parametrize("zero_method", ["wilcox", "pratt"])
def test_the_paired_test_counts_people_but_is_no_surer_than_the_solo_runs_allow(zero_method):
    gain = np.random.default_rng(0).integers(-3, 4, (25, 7)) + np.array([9, -12, 4, 0, -6, 11, -5])
    grid = pd.MultiIndex.from_product([range(25), SOLO["task_id"]], names=["human_id", "task_id"])
    sessions = pd.DataFrame({"agent_id": "a", "score": (gain + SOLO["score"].to_numpy()).ravel()}, grid).reset_index()
    row, totals = rating.solo_paired_test(sessions, SOLO, zero_method), gain.sum(axis=1)
    assert list(row) == ["n", "up", "down", "w", "se", "estimate", "low", "high", "p", "reason"]
    assert [row["n"], row["up"], row["down"]] == [25, sum(totals > 0), sum(totals < 0)]
    assert row["w"] == stats.wilcoxon(totals, zero_method=zero_method).statistic
    by_task = stats.ttest_1samp(gain.mean(axis=0), 0)
    assert [row["low"], row["high"], row["p"]] == pytest.approx([*by_task.confidence_interval(), by_task.pvalue])


@pytest.mark.parametrize(
    ("solo", "score", "reason"),
    [(SOLO[:0], 70, "fewer than 2 pairs"), (SOLO[6:], 70, "2 tasks"), (SOLO.assign(score=60), 70, "no variation")],
)
def test_an_undefined_paired_test_has_a_reason(pilot, solo, score, reason):
    row = rating.solo_paired_test(pilot.assign(agent_id="a", score=score), solo)
    assert reason in row["reason"]
    assert np.isnan(row["p"])


def test_gains_that_cancel_within_each_person_have_an_interval_and_no_reason():
    sessions = pd.DataFrame({"human_id": list("ppqqrr"), "task_id": list("tututu"), "score": [1, 0, 1, 0, 1, 0]})
    solo = pd.DataFrame({"agent_id": "a", "task_id": ["t", "u"], "score": [0, 1]})
    row = rating.solo_paired_test(sessions.assign(agent_id="a"), solo)
    assert (row["estimate"], row["p"], row["reason"]) == (pytest.approx(0), pytest.approx(1), "")
    assert rating.solo_paired_test(sessions.assign(agent_id="a")[:1], solo)["estimate"] == 1


def win_rates(human_sd, studies, tasks):
    """Mean win rates by quartile of skill, where people leave at will and agents differ in how often they win."""
    held_out, papers = [], []
    for seed in range(studies):
        each = np.random.default_rng([1, seed]).integers(2, 9, size=93)
        study = rating.simulate(93, each, [60, 70, 80], tasks, human_sd=human_sd, task_sd=13, noise_sd=15.5, seed=seed)
        solo = study.solo.assign(alone=study.solo["score"] - 10 * (study.solo["agent_id"] == "agent-3"))
        sessions = study.sessions.merge(solo[["agent_id", "task_id", "alone"]], how="left")
        won = sessions["score"] > sessions["alone"]
        held_out.append(won.groupby(pd.qcut(rating.held_out_skill(sessions), 4, labels=False)).mean())
        skill = rating.rate(sessions).humans.set_index("human_id")["conservative"]
        papers.append(won.groupby(sessions["human_id"].map(pd.qcut(skill, 4, labels=False))).mean())
    return np.mean(held_out, axis=0), np.mean(papers, axis=0)


@pytest.mark.parametrize("tasks", [165, 10])
def test_win_rates_are_flat_when_people_do_not_differ_while_the_papers_slope(tasks):
    held_out, papers = win_rates(human_sd=0, studies=80, tasks=tasks)
    assert np.ptp(held_out) < 0.03
    assert papers[-1] - papers[0] > 0.12


def test_win_rates_rise_when_people_do_differ():
    held_out, _ = win_rates(human_sd=10, studies=10, tasks=165)
    assert held_out[-1] - held_out[0] > 0.15


def test_held_out_skill_by_hand():
    scores = [10, 20, 60, 50, np.nan, 10]
    sessions = pd.DataFrame({"agent_id": "a", "human_id": list("xxxyyz"), "score": scores}, index=list("abcdef"))
    excess = np.array(scores) - rating.calibrate(sessions).agents["mu"].iloc[0]
    others = excess[:3].sum() - excess[:3]
    found = rating.held_out_skill(sessions, prior_sessions=2)
    np.testing.assert_allclose(found, [*others / 4, np.nan, np.nan, np.nan])
    assert found.index.equals(sessions.index)


def test_a_second_try_at_a_task_is_held_out_with_the_first(pilot):
    skill = rating.held_out_skill(pilot)
    assert skill[0] == skill[2]  # both are h1 on t7
    np.testing.assert_allclose(rating.held_out_skill(pilot[::-1]).sort_index(), skill, atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_a_lift_does_not_depend_on_the_path_that_the_search_took(seed, monkeypatch):
    """Another processor rounds differently, and so takes another path."""
    study = rating.simulate(30, 4, [60, 65, 70], 12, human_sd=8, task_sd=10, noise_sd=9, lift=5, seed=seed)
    guess, found = reml._first_guess, []
    for factor in (1, 0.3, 2):
        monkeypatch.setattr(reml, "_first_guess", lambda *data, factor=factor: factor * guess(*data))
        found.append(rating.lift(study.sessions, study.solo)[["mean", "low", "high"]])
    assert np.ptp(found, axis=0).max() < 1e-10
