"""Effects overall and by kind, and their correction by people's grades, against plain means and least squares."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from collab_utils import rating


def trial(means, people=25, seed=0):
    """One session for each person. `means` has each cell's, by kind and arm."""
    cells = pd.DataFrame(
        [(*cell, mean) for cell, mean in means.items()] * people, columns=["level", "agent_id", "mean"]
    )
    score = np.random.default_rng(seed).normal(cells.pop("mean"), 6)
    return cells.assign(score=score, human_id=cells.index)


TWO_KINDS = {("new", "none"): 40, ("new", "AI"): 60, ("old", "none"): 70, ("old", "AI"): 72}


def test_effects_are_those_of_least_squares_against_the_control_or_the_average():
    sessions = trial({("any", arm): mean for arm, mean in {"none": 50, "a": 53, "b": 60}.items()})[:-2]
    fit = rating.calibrate(sessions)
    ols = smf.ols("score ~ C(agent_id, Treatment('none'))", sessions).fit(cov_type="HC2", use_t=True)
    found = rating.effects(fit, "none", 0.9)
    assert found.index.tolist() == ["b", "a"]
    np.testing.assert_allclose(found["estimate"][::-1], ols.params[1:])
    np.testing.assert_allclose(found[["low", "high"]][::-1], ols.conf_int(0.1)[1:], atol=0.05)
    means = sessions.groupby("agent_id")["score"].mean()
    assert rating.effects(fit)["estimate"].to_dict() == pytest.approx((means - means.mean()).to_dict())
    with pytest.raises(rating.NoFit):
        rating.effects(fit, "absent")


def test_gaps_has_each_pair_once_with_its_t_test():
    sessions = trial({("any", arm): mean for arm, mean in {"a": 50, "b": 60, "c": 55}.items()})
    gaps, scores = rating.gaps(rating.calibrate(sessions)), dict(list(sessions.groupby("agent_id")["score"]))
    assert (gaps["agent_id"] + gaps["versus"]).tolist() == ["bc", "ba", "ca"]
    for gap in gaps.itertuples():
        test = stats.ttest_ind(scores[gap.agent_id], scores[gap.versus])
        assert [gap.low, gap.high, gap.p] == pytest.approx([*test.confidence_interval(), test.pvalue])


def test_each_kind_has_its_own_t_interval_and_the_test_is_of_the_interaction():
    sessions = trial(TWO_KINDS | {("old", "AI"): 85})
    found = rating.effects_by_kind(sessions, sessions["level"], "none")
    for level, own in sessions.groupby("level"):
        ai, none = (own.loc[own["agent_id"] == arm, "score"] for arm in ("AI", "none"))
        cell, welch = found.cells.loc[level, "AI"], stats.ttest_ind(ai, none, equal_var=False)
        assert cell["raw"] == pytest.approx(ai.mean() - none.mean())
        assert cell[["raw_low", "raw_high"]].tolist() == pytest.approx(welch.confidence_interval(), abs=0.05)
    ols = smf.ols("score ~ level * agent_id", sessions).fit(cov_type="HC2", use_t=True)
    assert found.p == pytest.approx(ols.pvalues.iloc[-1], rel=0.05)


def test_a_kind_with_too_few_people_is_left_out_and_one_kind_is_no_comparison():
    sessions = pd.concat([trial(TWO_KINDS), trial({("rare", "none"): 0, ("rare", "AI"): 90}, 4)], ignore_index=True)
    sessions["human_id"] = sessions.index
    assert rating.effects_by_kind(sessions, sessions["level"], "none").cells.index.unique("kind").tolist() == [
        "new",
        "old",
    ]
    found = rating.effects_by_kind(sessions, sessions["level"].where(sessions["level"] != "old"), "none")
    assert found.cells.empty and np.isnan(found.p) and found.reason


def test_peoples_grades_correct_each_kind_by_itself_or_it_is_withheld():
    sessions = trial(TWO_KINDS)
    rng, favoured = np.random.default_rng(1), (sessions["agent_id"] == "AI") & (sessions["level"] == "new")
    chance = np.where(sessions["score"] > sessions["score"].median(), 0.8, 0.4)
    grade = (sessions["score"] - 30 * favoured + rng.normal(0, 2, 100)).where(rng.random(100) < chance)
    sessions = sessions.assign(grade=grade, chance=chance)
    found = rating.effects_by_kind(sessions, sessions["level"], "none", checked="grade", chances="chance")

    graded = sessions.dropna()
    weights = 25 / graded["chance"] / graded.groupby(["agent_id", "level"])["chance"].transform(lambda p: sum(1 / p))
    regression = smf.wls("grade ~ agent_id * level + score", graded, weights=weights).fit()
    means = regression.predict(sessions).groupby([sessions["agent_id"], sessions["level"]]).mean()
    np.testing.assert_allclose(found.cells["raw"], means["AI"] - means["none"])
    assert found.cells.at[("new", "AI"), "raw_high"] < 0

    ungraded = sessions.assign(grade=grade.mask(favoured))
    withheld = rating.effects_by_kind(ungraded, sessions["level"], "none", checked="grade", chances="chance")
    assert withheld.cells.empty and withheld.reason


def test_numbers_are_split_at_their_median_and_labels_stay():
    halves = rating.kinds_of(pd.Series([1, 2, 3, 4, 9, None]))
    assert halves.factorize()[0].tolist() == [0, 0, 0, 1, 1, -1]
    assert rating.kinds_of(pd.Series([1, 2, 5, 5, 5])).factorize()[0].tolist() == [0, 0, 1, 1, 1]
    assert rating.kinds_of(pd.Series([1, 2, 3, 4, None] * 5)).factorize()[0].tolist() == [0, 1, 2, 3, -1] * 5
    assert rating.kinds_of(pd.Series([1, 2, 3, 4.5] * 5)).nunique() == 2
    assert rating.kinds_of(pd.Series(["a", "3", "b"])).tolist() == ["a", "3", "b"]


def judged_runs(seed, solo_chance=0.5):
    """People add 5 points. The judges give sessions 20 too many, and solo runs 8."""
    rng = np.random.default_rng(seed)
    human, task = np.divmod(np.arange(120), 6)[0], rng.permutation(120) % 20
    ease = rng.normal(50, 8, 20)
    together = pd.DataFrame({"human_id": human, "task_id": task, "true": 5 + ease[task] + rng.normal(0, 4, 20)[human]})
    alone = pd.DataFrame({"task_id": range(20), "true": ease})
    for runs, bias, chance in [(together, 20, 0.3), (alone, 8, solo_chance)]:
        true = rng.normal(runs.pop("true"), 4)
        runs["agent_id"], runs["score"], runs["chance"] = "a", rng.normal(true + bias, 4), chance
        runs["grade"] = np.where(rng.permutation(len(runs)) < chance * len(runs), true, np.nan)
    return together, alone


def test_a_corrected_lift_takes_a_bias_off_the_sessions_and_another_off_the_solo_runs():
    sessions, solo = judged_runs(0)
    sessions["grade"], solo["grade"] = sessions["score"][::3] - 20, solo["score"][::2] - 8
    found = rating.lift(sessions, solo, checked="grade", chances="chance").iloc[0]
    plain = rating.lift(sessions, solo).iloc[0]
    columns = ["together", "alone", "mean", "low", "high"]
    assert (plain[columns] - found[columns]).tolist() == pytest.approx([20, 8, 12, 12, 12])


def test_a_corrected_lift_has_an_error_as_large_as_its_spread_over_studies():
    lifts = pd.concat(rating.lift(*judged_runs(seed), checked="grade", chances="chance") for seed in range(60))
    assert ((lifts["low"] < 5) & (lifts["high"] > 5)).mean() > 0.88
    assert (lifts["high"] - lifts["low"]).mean() / (4 * lifts["mean"].std()) == pytest.approx(1.1, abs=0.3)


def test_a_lift_is_withheld_if_people_graded_no_solo_run():
    sessions, solo = judged_runs(0)
    found = rating.lift(sessions, solo.drop(columns=["grade", "chance"]), checked="grade", chances="chance").iloc[0]
    assert found[["together", "alone", "mean", "low", "high", "p"]].isna().all() and found["reason"]
