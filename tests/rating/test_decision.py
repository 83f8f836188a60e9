import numpy as np
import pandas as pd
import pytest
from oracles import table
from scipy import integrate, stats

from collab_utils import rating
from collab_utils._errors import InputError


def two_groups(gap, each=20):
    """Two agents with the same spread of scores, each session by a different person."""
    spread = 10 * stats.norm.ppf((np.arange(each) + 0.5) / each)
    return table(*((a, f"{a}{i}", 60 + gap * (a == "a") + y) for a in "ab" for i, y in enumerate(spread)))


def test_rank_chances_add_up_and_agree_with_prob_better(pilot):
    fit = rating.calibrate(pilot)
    chances = rating.rank_chances(fit, draws=5_000, seed=1)
    assert chances.index.tolist() == fit.agents["agent_id"].tolist()
    assert chances.columns.tolist() == [1, 2, 3]
    np.testing.assert_allclose([chances.sum(axis=0), chances.sum(axis=1)], 1)
    pd.testing.assert_frame_equal(chances, rating.rank_chances(rating.calibrate(pilot[::-1]), draws=5_000, seed=1))

    for pair in (rating.calibrate(two_groups(15, each=3)), rating.rate(two_groups(1, each=3))):
        assert rating.rank_chances(pair, 100_000).at["a", 1] == pytest.approx(pair.prob_better("a", "b"), abs=0.004)


def test_a_close_call_still_gives_a_pick_its_chance_and_its_risk():
    fit = rating.calibrate(two_groups(3))
    found = rating.verdict(fit, draws=100_000)
    gap = stats.t(38, loc=3, scale=np.sqrt(2 * fit.variances["noise"] / 20))
    assert (found.best, found.runner_up, found.decided) == ("a", "b", False)
    assert found.lead == pytest.approx((3, *gap.interval(0.95)))
    assert found.p_best == pytest.approx(gap.sf(0), abs=0.005)
    shortfall = -integrate.quad(lambda x: x * gap.pdf(x), -np.inf, 0)[0] / gap.cdf(0)
    assert found.loss_if_wrong == pytest.approx(shortfall, rel=0.03)
    textbook_size = 4 * fit.variances["noise"] * (1.96 + 0.84) ** 2 / 3**2
    assert found.more_sessions == pytest.approx(textbook_size - 40, rel=0.04)
    assert found.sentences("is rated highest")[:3] == [
        "a is rated highest, 3.0 points ahead of b (95% interval -3.4 to 9.4).",
        "It is too close to call: b could be as good or better.",
        "The best pick today is a: its chance of being the best is about 83%.",
    ]


def test_a_clear_lead_names_a_winner():
    found = rating.verdict(rating.calibrate(two_groups(30)))
    assert (found.decided, found.more_sessions, found.loss_if_wrong) == (True, 0, None)
    assert "a is the winner" in found.sentences()[1]
    assert "over 99%" in found.sentences()[2]


def test_alpha_decides_and_sets_the_interval():
    fit = rating.calibrate(two_groups(6))
    strict, loose = rating.verdict(fit), rating.verdict(fit, alpha=0.2)
    assert (strict.decided, loose.decided) == (False, True)
    assert strict.lead.low < 0 < loose.lead.low
    assert "80% interval" in loose.sentences()[0]


def test_a_barely_tried_third_agent_keeps_the_question_open():
    found = rating.verdict(rating.calibrate(pd.concat([two_groups(10), table(("c", "c0", 58.0))])))
    assert found.lead.low > 0
    assert (found.runner_up, found.rival, found.decided) == ("b", "c", False)


def test_a_tie_is_called_level_and_no_size_is_promised():
    found = rating.verdict(rating.calibrate(two_groups(0)))
    assert found.more_sessions is None
    assert found.sentences()[0].startswith("a and b are level")
    assert "too small to say" in found.sentences()[-1]


def test_one_agent_is_the_pick_but_no_winner(pilot):
    found = rating.verdict(rating.calibrate(pilot.assign(agent_id="a")))
    assert (found.best, found.runner_up, found.lead, found.decided) == ("a", None, None, False)
    assert found.sentences() == ["a is the only agent, so there is nothing to compare it with."]


def test_a_verdict_refuses_the_papers_fit_and_a_percentage(pilot):
    with pytest.raises(InputError, match="from calibrate"):
        rating.verdict(rating.rate(pilot))
    with pytest.raises(InputError, match="alpha is 5"):
        rating.verdict(rating.calibrate(pilot), alpha=5)
