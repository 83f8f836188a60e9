import numpy as np
import pandas as pd
import pytest

from collab_utils import rating
from collab_utils._errors import InputError


def test_slopes_match_lme4_and_in_a_pilot_are_no_surer_than_kenward_roger(pilot):
    plain, within = rating.slope(pilot, "order"), rating.slope(pilot, "order", within=True)
    assert (plain.estimate, within.estimate, plain.n) == pytest.approx((-0.902552207, -0.370878444, 28), rel=1e-5)
    assert 5.34538 < plain.high < 7
    assert 5.96051 < within.high < 8


def test_the_within_form_is_not_fooled_by_weaker_people_leaving():
    study = rating.simulate(1_500, 5, [70, 75], 20, human_sd=10, task_sd=13, noise_sd=15)
    stays = np.ceil(5 * study.humans.set_index("human_id")["skill"].rank(pct=True))
    sessions = study.sessions[study.sessions["order"] <= study.sessions["human_id"].map(stays)]
    within = rating.slope(sessions, "order", within=True)
    assert rating.slope(sessions, "order").low > 1
    assert within.low < 0 < within.high


def test_a_habit_of_the_person_is_judged_by_the_number_of_people():
    sessions = rating.simulate(12, 30, [70], 1, human_sd=10, task_sd=0, noise_sd=5).sessions
    sessions["habit"] = sessions["human_id"] < "person-07"
    means = sessions.groupby(["habit", "human_id"])["score"].mean()
    found = rating.slope(sessions, "habit")
    assert found.estimate == pytest.approx(means[True].mean() - means[False].mean())
    se = np.sqrt((means[True].var() + means[False].var()) / 6)
    assert found.high - found.estimate == pytest.approx(2.228139 * se, rel=1e-5)  # t with 10 degrees of freedom


def test_sessions_without_the_column_are_left_out(pilot):
    gaps = pilot.assign(order=pilot["order"].astype("Int64").where(pilot.index >= 3))
    assert rating.slope(gaps, "order") == rating.slope(pilot[3:], "order")


@pytest.mark.parametrize(
    ("x", "reason", "n"),
    [
        (lambda s: np.nan, "No session has both", 0),
        (lambda s: 1, "is 1 in every session", 28),
        (lambda s: s["agent_id"] == "a", "only with the agent", 28),
        (lambda s: s["human_id"] < "h5", "never changes between one person's sessions", 28),
        (lambda s: s["score"], "no chance variation", 28),
    ],
)
def test_an_undefined_slope_has_a_reason(pilot, x, reason, n):
    found = rating.slope(pilot.assign(x=x), "x", within=True)
    assert reason in found.reason
    assert np.isnan(found[:4]).all()
    assert found.n == n


def test_a_column_that_is_missing_or_text_is_refused(pilot):
    with pytest.raises(InputError, match="Did you mean order"):
        rating.slope(pilot, "ordre")
    with pytest.raises(InputError, match="Row 0 of the sessions has task_id 't7'"):
        rating.slope(pilot, "task_id")


def test_a_fit_with_a_number_and_a_category_matches_lme4(pilot):
    fit = rating.calibrate(pilot.assign(site=list("xyzxxyy") * 4), covariates=["order", "site"])
    assert fit.variances == pytest.approx({"human": 108.258463, "task": 158.040353, "noise": 171.780475}, rel=1e-5)
    expected = [57.183300424, 63.373731405, 62.727858563]
    np.testing.assert_allclose(fit.agents.sort_values("agent_id")["mu"], expected, rtol=1e-6)
    assert fit.difference("b", "a").mean == pytest.approx(expected[1] - expected[0], rel=1e-5)


def test_a_covariates_units_and_coding_do_not_matter(pilot):
    late = pilot["order"] > 2
    forms = [late, 1e6 + 1e3 * late, late.astype(int).astype(str), late.map({True: "a", False: "b"})]
    first, *others = (rating.calibrate(pilot.assign(x=x), covariates=["x"]).intervals() for x in forms)
    for other in others:
        pd.testing.assert_frame_equal(other, first, rtol=1e-8)


def test_rows_that_lack_a_covariate_are_left_out_and_counted(pilot):
    fit = rating.calibrate(pilot.assign(order=[None, " ", np.nan, *pilot["order"][3:]]), covariates=["order"])
    assert "Left out for lack of order: 3 of 28 scored sessions." in fit.notes
    pd.testing.assert_frame_equal(fit.intervals(), rating.calibrate(pilot[3:], covariates=["order"]).intervals())


def test_a_covariate_that_adds_nothing_is_noted(pilot):
    fit = rating.calibrate(pilot.assign(one=1, twice=2 * pilot["order"]), covariates=["one", "order", "twice"])
    assert [note.split()[0] for note in fit.notes] == ["one", "twice"]
    pd.testing.assert_frame_equal(fit.intervals(), rating.calibrate(pilot, covariates=["order"]).intervals())


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (None, "Every scored session lacks x"),
        (lambda s: s["agent_id"], "x goes with the agent"),
        (["ten", *range(27)], "Row 0 of the sessions has x 'ten'"),
    ],
)
def test_a_covariate_that_cannot_be_used_says_why(pilot, x, message):
    with pytest.raises(InputError, match=message):
        rating.calibrate(pilot.assign(x=x), covariates=["x"])
