"""Main effects and interactions, against statsmodels and lme4."""

import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from collab_utils import rating

FACTORS = ["accuracy", "explanation"]


def design(people, repeats=1, levels=(("low", "high"), ("no", "yes")), person_sd=0):
    """With repeats, each person meets several combinations and tasks, and some sessions are lost."""
    rng, cells, rows = np.random.default_rng(3), list(itertools.product(*levels)), []
    task_effect = rng.normal(0, 4, 12)
    for person in range(people):
        skill = rng.normal(0, person_sd)
        for repeat in range(repeats):
            (a, b), task = cells[(person + repeat) % len(cells)], rng.integers(12)
            mean = 50 + 8 * (a == "high") + 3 * (b == "yes") + 6 * (a == "high") * (b == "yes") + skill
            score = mean + task_effect[task] * (repeats > 1) + rng.normal(0, 5)
            rows.append((f"{person}-{repeat}", f"p{person}", f"{a}-{b}", f"t{task}", a, b, score))
    sessions = pd.DataFrame(rows, columns=["session_id", "human_id", "agent_id", "task_id", *FACTORS, "score"])
    return sessions.drop(columns="task_id") if repeats == 1 else sessions[rng.random(len(sessions)) > 0.15]


def effects_of(sessions):
    return rating.factor_effects(rating.calibrate(sessions), rating.factor_cells(sessions, FACTORS))


def test_a_balanced_design_agrees_with_statsmodels():
    sessions = design(120)
    coded = sessions.assign(a=(sessions["accuracy"] == "high") - 0.5, b=(sessions["explanation"] == "yes") - 0.5)
    theirs = smf.ols("score ~ a * b", coded).fit()
    ours = effects_of(sessions)
    assert ours["term"].tolist() == ["accuracy", "explanation", "accuracy:explanation"]
    np.testing.assert_allclose(ours["estimate"], theirs.params[1:])
    np.testing.assert_allclose(ours[["low", "high"]], theirs.conf_int()[1:], rtol=1e-3)


def test_repeated_sessions_agree_with_lme4():
    """lme4 1.1.31: lmer(score ~ a * b + (1 | human_id) + (1 | task_id)), with a and b coded as -0.5 and 0.5."""
    ours = effects_of(design(60, repeats=3, person_sd=6))
    np.testing.assert_allclose(ours["estimate"], [10.4747, 7.8839, 4.6974], atol=1e-3)
    np.testing.assert_allclose(
        ours["se"], [0.874, 0.818, 1.596], rtol=0.25
    )  # ours is the jackknife's, and theirs the model's


def test_each_of_three_levels_is_set_against_the_first():
    sessions = design(120, levels=(("10", "2", "30"), ("no", "yes")))
    means = sessions.groupby(FACTORS)["score"].mean().unstack()
    ours = effects_of(sessions).groupby("term")["estimate"].agg(list)
    gain = means["yes"] - means["no"]
    assert ours["accuracy"] == pytest.approx((means.mean(axis=1) - means.loc["2"].mean())[["10", "30"]].tolist())
    assert ours["accuracy:explanation"] == pytest.approx((gain - gain["2"])[["10", "30"]].tolist())


def test_a_combination_that_nobody_had_gives_no_effects():
    with pytest.raises(rating.NoFit):
        effects_of(design(40).query("agent_id != 'high-yes'"))


def test_a_main_effect_that_is_made_of_lost_scores_fails_its_check():
    sessions = design(240)
    cells = rating.factor_cells(sessions, FACTORS)
    accuracy, explanation, _ = effects_of(sessions)["contrast"]
    assert rating.failed_check(rating.calibrate(sessions), cells, accuracy, rating.Causes()) == ""

    sessions["score"] = np.random.default_rng(1).normal(50, 10, len(sessions))
    is_lost = (sessions["explanation"] == "yes") & (sessions["score"] < 50)
    kept, lost = sessions[~is_lost], sessions[is_lost].assign(score=np.nan)
    assert effects_of(kept).at[1, "p"] < 0.001
    causes = rating.Causes(unscored=lost)
    assert rating.failed_check(rating.calibrate(kept), cells, explanation, causes) == "missing scores"
    fit = rating.calibrate(pd.concat([kept, lost]), assigned=True, ignore=FACTORS)
    found = rating.claims(rating.factor_effects(fit, cells, weights=True), fit).table
    assert found.loc[1, ["claimed", "clear"]].tolist() == [True, False]


@pytest.mark.parametrize("levels", [["60%", "80%", "100%"], ["2 s", "5 s", "10 s"], ["low", "medium", "high"]])
def test_levels_go_in_their_natural_order(levels):
    arms = pd.DataFrame({"agent_id": ["x", "y", "z"], "factor": levels[::-1]})
    assert rating.factor_cells(arms, ["factor"])["factor"].cat.categories.tolist() == levels
