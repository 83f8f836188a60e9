"""Claims and their checks, against t tests of rows that are chosen by hand."""

import pkgutil
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from collab_utils import InputError, rating
from collab_utils.rating import _claims
from collab_utils.rating._claims.causes import Check
from collab_utils.rating._claims.checking import CHECKS
from collab_utils.rating._mixed import calibration

PAIR = pd.DataFrame({"agent_id": ["AI"], "versus": "none", "claimed": True})


def normal(n, mean, sd=8, seed=0):
    """Scores with no luck in their spread, in a shuffled order."""
    return np.random.default_rng(seed).permutation(stats.norm.ppf((np.arange(n) + 0.5) / n, mean, sd))


def trial(**arms):
    """One session for each person."""
    rows = [(arm, score) for arm, scores in arms.items() for score in scores]
    sessions = pd.DataFrame(rows, columns=["agent_id", "score"])
    return sessions.assign(human_id=sessions.index, session_id=[f"s{i}" for i in sessions.index])


def checked(sessions, pairs=PAIR, options=None, **causes):
    fit = rating.calibrate(sessions, assigned=True, **options or {})
    return rating.check(fit, pairs, rating.Causes(unscored=sessions[sessions["score"].isna()], **causes))


def assert_is_t_test(row, agent, versus):
    test = stats.ttest_ind(agent, versus, equal_var=False)
    assert row["n"] == len(agent) + len(versus)
    assert row["estimate"] == pytest.approx(np.mean(agent) - np.mean(versus))
    assert row["high"] - row["low"] == pytest.approx(np.ptp(test.confidence_interval()), rel=0.03)


def assert_is_lees_bound(row, thinner, trimmed):
    """Lee (2009), proposition 3, for 24 of 40 that are scored against 60 of 60, and so a share of 0.4 trimmed."""
    of_trimming = (trimmed.mean() - trimmed.min()) ** 2 * (0.4 / 36 + 0.4 / 24)
    se = np.sqrt(thinner.var(ddof=1) / 24 + trimmed.var(ddof=1) / 36 + of_trimming)
    assert row["estimate"] == pytest.approx(thinner.mean() - trimmed.mean())
    assert row["high"] - row["low"] == pytest.approx(2 * stats.t.ppf(0.975, 50) * se, rel=0.03)


@pytest.fixture
def fits(monkeypatch):
    """The sessions of each refit."""
    made, calibrate = [], calibration.calibrate
    monkeypatch.setattr(calibration, "calibrate", lambda rows, **more: made.append(rows) or calibrate(rows, **more))
    return made


def test_a_study_with_no_cause_has_one_row_and_no_refit(fits):
    ai, none = normal(40, 60), normal(30, 50)
    table = checked(trial(AI=ai, none=none))
    assert table[["outcome", "agent_id", "versus", "holds"]].to_numpy().tolist() == [["score", "AI", "none", True]]
    assert_is_t_test(table.iloc[0], ai, none)
    assert fits == []


@pytest.mark.parametrize(("gap", "holds"), [(0, False), (15, True)])
def test_where_the_leader_lacks_scores_the_other_arm_loses_as_many_of_its_worst(gap, holds):
    ai, none = np.sort(normal(40, 50 + gap)), normal(60, 50)
    table = checked(trial(AI=[*[np.nan] * 16, *ai[16:]], none=none))
    assert table["holds"].tolist() == [True, holds, holds]
    assert_is_lees_bound(table.iloc[1], ai[16:], np.sort(none)[24:])
    assert_is_t_test(table.iloc[2], ai.clip(min=ai[16]), none)


def test_an_erratic_arm_that_wins_only_among_the_sessions_that_finish_makes_no_claim():
    ai, none = np.sort(normal(40, 46, 20)), normal(40, 50, 3)
    assert checked(trial(AI=[*[np.nan] * 16, *ai[16:]], none=none))["holds"].tolist() == [True, True, False]


@pytest.mark.parametrize("pairs", [PAIR, PAIR.assign(agent_id="none", versus="AI")])
def test_where_the_loser_lacks_scores_the_leader_loses_its_best_whichever_is_named_first(pairs):
    ai, none = normal(40, 50), np.sort(normal(40, 50))
    table = checked(trial(AI=ai, none=[*none[:24], *[np.nan] * 16]), pairs)
    assert table["holds"].tolist() == [True, False, False]
    assert table.at[1, "estimate"] == pytest.approx(0, abs=1e-9)
    assert abs(table.at[2, "estimate"]) == pytest.approx(ai.mean() - none.clip(max=none[23]).mean())


def test_scores_that_are_lost_evenly_are_no_cause(fits):
    assert len(checked(trial(AI=[*normal(36, 60), *[np.nan] * 4], none=[*normal(35, 50), *[np.nan] * 5]))) == 1
    assert fits == []


def test_scores_that_are_lost_for_being_low_on_their_task_make_no_claim():
    task = np.arange(200) % 10
    luck = np.r_[normal(200, 0, 3), normal(200, 0, 3, seed=1)]
    sessions = trial(AI=10 * task, none=10 * task).assign(task_id=np.tile(task, 2))
    lost = (sessions["agent_id"] == "AI") & (luck < np.quantile(luck, 0.3))
    table = checked(sessions.assign(score=(sessions["score"] + luck).mask(lost)))
    assert table["holds"][:2].tolist() == [True, False]


def test_an_arm_that_lacks_most_of_its_scores_is_no_winner_however_good_the_rest():
    ai, none = normal(5, 90, 3), normal(12, 55, 3)
    table = checked(trial(AI=[*ai, *[np.nan] * 7], none=none), worst=0)
    assert table["holds"].tolist() == [True, True, False]
    assert table.at[2, "estimate"] == pytest.approx(ai.sum() / 12 - none.mean())


def test_a_claim_must_hold_without_flagged_work_and_fails_if_nothing_else_is_left():
    honest, none = normal(20, 48), normal(40, 50)
    sessions = trial(AI=[*[100] * 20, *honest], none=none)
    table = checked(sessions, flagged=sessions["session_id"][:20])
    assert table["holds"].tolist() == [True, False]
    assert_is_t_test(table.iloc[1], honest, none)
    all_flagged = checked(sessions, flagged=sessions["session_id"][:40]).iloc[1]
    assert np.isnan(all_flagged["estimate"]) and not all_flagged["holds"]
    assert checked(sessions, flagged=["s0", "of another study"])["holds"].tolist() == [True, True]


def test_a_harm_that_one_stray_score_makes_is_not_claimed():
    ai, none = normal(30, 47, 4), normal(30, 49, 4)
    table = checked(trial(AI=[*ai, 12], none=none)).set_index("cause")
    assert not table.at["stray score", "holds"]
    assert_is_t_test(table.loc["stray score"], ai, none)


def test_each_judge_alone_must_give_the_same_sign_though_not_a_clear_one():
    sessions = trial(AI=normal(30, 60), none=normal(30, 50))
    score, is_ai = (sessions.set_index("session_id")[name] for name in ("score", "agent_id"))
    for tilt, holds in [(9, True), (12, False)]:
        by_judge = pd.DataFrame({"fond": score + tilt * is_ai.eq("AI"), "cold": score - tilt * is_ai.eq("AI")})
        table = checked(sessions, by_judge=by_judge[::-1])
        assert table["estimate"].tolist() == pytest.approx([10, 10 + tilt, 10 - tilt])
        assert table["holds"].tolist() == [True, True, holds]


def test_scores_that_are_no_better_than_guessing_fail_unless_grades_correct_them():
    sessions = trial(AI=normal(30, 60), none=normal(30, 50))
    score = sessions.set_index("session_id")["score"][::2]
    unrelated = pd.Series(normal(30, 55, seed=5), score.index)
    assert checked(sessions, grades=unrelated)["holds"].tolist() == [True, False]
    assert len(checked(sessions, grades=unrelated[:9])) == 1
    assert len(checked(sessions, grades=score - 25)) == 1  # only lenient
    sample = sessions.assign(grade=sessions["session_id"].map(unrelated))
    assert len(checked(sample, options={"checked": "grade"}, grades=unrelated)) == 1


@pytest.mark.parametrize(
    ("thresholds", "clear"), [({}, True), ({"poor_r": 0.9}, False), ({"poor_r": 0.9, "few_grades": 31}, True)]
)
def test_the_thresholds_of_poor_scores_reach_their_check(thresholds, clear):
    sessions = trial(AI=normal(30, 60), none=normal(30, 50))
    score = sessions.set_index("session_id")["score"][::2]
    grades = score - 25 + normal(30, 0, seed=5)
    assert 0.4 < score.corr(grades) < 0.9
    fit = rating.calibrate(sessions, assigned=True)
    assert rating.verdict(fit, causes=rating.Causes(grades=grades), **thresholds).decided == clear


@pytest.mark.parametrize(("gap", "holds"), [(10, True), (1, False)])
def test_a_judge_that_failed_its_probes_is_left_out_and_with_none_left_the_claim_fails(gap, holds):
    sound = trial(AI=normal(30, 50 + gap), none=normal(30, 50)).set_index("session_id", drop=False)
    by_judge = pd.DataFrame({"sound": sound["score"], "failed": sound["score"] + 20 * sound["agent_id"].eq("AI")})
    sessions = sound.assign(score=by_judge.mean(axis=1)).reset_index(drop=True)
    table = checked(sessions, by_judge=by_judge, failed_judges=["failed"])
    assert table["holds"].tolist() == [True, holds]
    assert_is_t_test(table.iloc[1], sound["score"][:30], sound["score"][30:])
    assert checked(sessions, by_judge=by_judge, failed_judges=list(by_judge))["holds"].tolist() == [True, False]


def test_claims_are_corrected_within_each_family_and_need_more_at_an_early_look():
    arms = {"none": normal(30, 50), "a": normal(30, 54.5), "b": normal(30, 56), "c": normal(30, 50)}
    fit = rating.calibrate(trial(**arms), assigned=True)
    effects = rating.effects(fit, "none").assign(versus="none").reset_index().set_axis(list("xyz"))
    p = [stats.ttest_ind(arms[arm], arms["none"]).pvalue for arm in "bac"]
    together = rating.claims(effects, fit).table
    assert together["p_holm"].tolist() == pytest.approx([3 * p[0], 2 * p[1], 1], rel=1e-3)
    assert together["clear"].to_dict() == {"x": True, "y": False, "z": False}
    assert rating.claims(effects.assign(family=[1, 2, 2]), fit).table["p_holm"]["x"] == pytest.approx(p[0], rel=1e-3)
    assert not rating.claims(effects, fit, interim=True).table["clear"].any()
    average = rating.effects(fit).assign(versus="the average agent").reset_index()
    assert average["p"].min() < 0.01 and not rating.claims(average, fit).table["clear"].any()


@pytest.mark.parametrize(("gain", "clear"), [(0, False), (20, True)])
def test_blanks_on_one_task_make_no_difference_between_tasks(gain, clear):
    arms = {"AI": [*normal(60, 50), *normal(60, 50 + gain)], "none": [*normal(60, 50, seed=1), *normal(60, 50, seed=2)]}
    sessions = trial(**arms).assign(kind=np.tile(np.repeat(["memo", "budget"], 60), 2))
    place = sessions.groupby(["agent_id", "kind"])["score"].rank(pct=True)
    sessions.loc[(sessions["agent_id"] == "AI") & (sessions["kind"] == "budget") & (place <= 0.45), "score"] = np.nan
    by_kind = rating.effects_by_kind(sessions, sessions["kind"], "none")
    table, checks = rating.claims(pd.DataFrame({"p": [by_kind.p], "weights": [by_kind.weights]}), by_kind.fit)
    assert table.loc[0, ["claimed", "clear"]].tolist() == [True, clear]
    assert abs(checks["estimate"].iloc[1]) == pytest.approx(gain / 2, abs=1e-6)  # each is half the difference away


def beside_solo(lift, people=100):
    sessions = trial(AI=50 + lift + normal(people, 0)).assign(task_id=np.arange(people) % 25)
    return sessions, pd.DataFrame({"session_id": range(25), "agent_id": "AI", "task_id": range(25), "score": 50.0})


@pytest.mark.parametrize(("lift", "clear"), [(0, False), (10, True)])
def test_a_lift_that_is_made_of_blanks_is_not_clear(lift, clear):
    sessions, solo = beside_solo(lift)
    sessions["score"] = sessions["score"].mask(sessions["score"].rank(pct=True) <= 0.3)
    found = rating.lift(sessions, solo, causes=rating.Causes()).iloc[0]
    assert (found["claimed"], found["clear"]) == (True, clear)


@pytest.mark.parametrize(("lift", "clear"), [(0, False), (10, True)])
def test_a_lift_by_one_judge_sets_its_own_scores_against_each_other(lift, clear):
    sessions, solo = beside_solo(lift)
    sound = pd.concat([sessions, solo]).set_index("session_id")["score"] - 30  # and harsh
    by_judge = pd.DataFrame({"sound": sound, "failed": sound + 60 + 20 * sound.index.isin(sessions["session_id"])})
    causes = rating.Causes(by_judge=by_judge, failed_judges=["failed"])
    found = rating.lift(sessions.assign(score=sessions["score"] + 10), solo, causes=causes).iloc[0]
    assert (found["claimed"], found["clear"]) == (True, clear)


def phased(in_test, people=20):
    arms = {
        "practice": (normal(people, 90, 4), normal(people, 50, 4)),
        "test": (normal(people, 50 + in_test, 4), normal(people, 50, 4)),
    }
    sessions = trial(AI=[*arms["practice"][0], *arms["test"][0]], none=[*arms["practice"][1], *arms["test"][1]])
    spare = pd.DataFrame({"phase": np.tile(np.repeat(list(arms), people), 2)}, sessions["session_id"])
    return sessions, spare[::-1], arms["test"]


@pytest.mark.parametrize(("in_test", "qualifies"), [(-10, True), (-1, False), (10, False)])
def test_an_effect_that_clearly_reverses_within_a_kind_stands_with_a_caveat(in_test, qualifies):
    sessions, spare, test = phased(in_test)
    table = checked(sessions, spare=spare.assign(note=spare.index, same="x"))
    assert table["qualifies"].tolist() == [False, qualifies] and rating.survives(PAIR, table).item()
    assert_is_t_test(table.iloc[1], *test)


def test_a_reversal_must_outdo_the_number_of_kinds_that_were_tried():
    sessions, spare, test = phased(-3.4)
    assert 0.05 / 12 < stats.ttest_ind(*test).pvalue < 0.05 / 2
    assert checked(sessions, spare=spare)["qualifies"].any()
    noise = {letter: np.random.default_rng(ord(letter)).permutation(80) % 2 for letter in "abcde"}
    assert checked(sessions, spare=spare.assign(**noise))["holds"].tolist() == [True] * 7


def test_a_large_study_refits_only_the_kinds_that_point_the_other_way(fits):
    sessions, spare, _ = phased(10, people=6_000)
    assert len(checked(sessions, spare=spare)) == 1 and fits == []
    sessions, spare, _ = phased(-1, people=6_000)
    assert checked(sessions, spare=spare)["qualifies"].tolist() == [False, True]
    assert [len(rows) for rows in fits] == [12_000]


def test_the_analysts_choices_are_shown_and_decide_nothing():
    before = np.r_[normal(30, 45), normal(30, 55)]
    sessions = trial(AI=before[:30] + 10, none=before[30:]).assign(before=before)
    sessions["score"] += normal(60, 0, 2)
    everyone = pd.concat([sessions, sessions.assign(human_id=sessions["human_id"] + 60, score=50.0)])
    table = checked(sessions, options={"covariates": ["before"]}, unselected=everyone)
    assert table["cause"].tolist() == ["none", "covariates", "selection"]
    assert table["holds"].isna().tolist() == [False, True, True] and table["holds"].all()
    assert_is_t_test(table.iloc[1], sessions["score"][:30], sessions["score"][30:])
    assert table.at[2, "n"] == 120


def test_a_winner_is_checked_against_each_rival_and_a_gap_that_is_no_claim_is_not_trimmed():
    sessions = trial(a=[*normal(20, 70), *[np.nan] * 10], b=normal(30, 50), c=[*normal(20, 60), *[np.nan] * 10])
    leads = rating.leads(rating.calibrate(sessions), "a")
    assert leads.set_index("versus")["estimate"].to_dict() == pytest.approx({"c": 10, "b": 20})
    table = checked(sessions, leads.assign(claimed=True))
    assert table.groupby("versus")["cause"].agg(set).to_dict() == {"c": {"none"}, "b": {"none", "missing scores"}}
    assert checked(sessions, leads.assign(claimed=False))["holds"].tolist() == [False, False]


def test_the_order_of_the_rows_changes_no_check():
    sessions = rating.simulate(30, 6, {"AI": 70, "none": 55}, 8, human_sd=8, task_sd=8, noise_sd=10).sessions
    sessions["score"] = sessions["score"].round(-1).mask((sessions["agent_id"] == "AI") & (sessions["score"] < 60))
    pd.testing.assert_frame_equal(checked(sessions), checked(sessions[::-1]), rtol=1e-4)


@pytest.mark.parametrize("pairs", [PAIR.drop(columns="claimed"), PAIR.assign(versus="nobody")])
def test_pairs_that_cannot_be_checked_are_refused(pairs):
    with pytest.raises(InputError):
        checked(trial(AI=normal(9, 60), none=normal(9, 50)), pairs)


def test_every_check_that_is_written_is_made_and_has_a_cause_of_its_own():
    modules = [import_module(f"{_claims.__name__}.{each.name}") for each in pkgutil.iter_modules(_claims.__path__)]
    written = {each for module in modules for each in vars(module).values() if isinstance(each, Check)}
    assert written == set(CHECKS.values()), "List its module in CHECKS."
