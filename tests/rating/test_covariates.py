import numpy as np
import pytest

from collab_utils import rating
from collab_utils._errors import InputError


def test_slopes_match_kenward_roger_in_r(pilot):
    plain, within = rating.slope(pilot, "order"), rating.slope(pilot, "order", within=True)
    assert plain[:5] == pytest.approx((-0.902552207, -7.15049379, 5.34538938, 0.765928838, 28), rel=1e-5)
    assert within[:5] == pytest.approx((-0.370878444, -6.70227077, 5.96051388, 0.902560466, 28), rel=1e-5)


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
