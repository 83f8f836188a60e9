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

    for pair in (rating.calibrate(two_groups(15, each=3), assigned=True), rating.rate(two_groups(1, each=3))):
        assert rating.rank_chances(pair, 100_000).at["a", 1] == pytest.approx(pair.prob_better("a", "b"), abs=0.004)


def test_a_close_call_still_gives_a_pick_its_chance_and_its_risk():
    fit = rating.calibrate(two_groups(3), assigned=True)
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
        "b could still be as good or better.",
        "Choose a for now: it is likely the best (a chance of about 83%), though that is not proven.",
    ]


def test_a_clear_lead_names_a_winner():
    found = rating.verdict(rating.calibrate(two_groups(30), assigned=True))
    assert (found.decided, found.more_sessions, found.loss_if_wrong) == (True, 0, None)
    assert "a is the winner" in found.sentences()[1]
    assert found.sentences()[2].startswith("Choose a:")


def test_alpha_decides_and_sets_the_interval():
    fit = rating.calibrate(two_groups(6), assigned=True)
    strict, loose = rating.verdict(fit), rating.verdict(fit, alpha=0.2)
    assert (strict.decided, loose.decided) == (False, True)
    assert strict.lead.low < 0 < loose.lead.low
    assert "80% interval" in loose.sentences()[0]


def test_a_barely_tried_third_agent_keeps_the_question_open():
    found = rating.verdict(rating.calibrate(pd.concat([two_groups(10), table(("c", "c0", 58.0))])))
    assert found.lead.low > 0
    assert (found.runner_up, found.rival, found.decided) == ("b", "c", False)


def test_a_tie_is_called_level_and_no_size_is_promised():
    found = rating.verdict(rating.calibrate(two_groups(0), assigned=True))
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


def crossed(lead, edge, tasks=4, people=30):
    """Everyone does every task with both agents. The lead of a swings by `edge` from one task to the next."""
    rng = np.random.default_rng(0)
    grid = pd.MultiIndex.from_product(
        [["a", "b"], range(people), range(tasks)], names=["agent_id", "human_id", "task_id"]
    )
    score = rng.normal(60, 5, (2, people, tasks)) + rng.normal(0, 5, (people, 1))
    score[0] += lead + edge * (-1) ** np.arange(tasks)
    return pd.DataFrame({"score": score.ravel()}, grid).reset_index()


def test_a_lead_on_these_tasks_is_no_winner_and_says_whether_it_carries():
    fit = rating.calibrate(crossed(8, 9))
    new, these = rating.verdict(fit), rating.verdict(fit.about("these"))
    assert (new.decided, these.decided, these.winner, these.carries) == (False, True, False, False)
    assert "on new tasks" in new.sentences()[2] and "not proven" in new.sentences()[2]
    assert "a is ahead on the study's 4 tasks. The study does not show whether that carries" in these.sentences()[1]
    assert "winner" not in " ".join(new.sentences() + these.sentences())

    steady = rating.calibrate(crossed(8, 0))
    assert "a is the winner on new tasks" in rating.verdict(steady).sentences()[1]
    assert "That carries over" in rating.verdict(steady.about("these")).sentences()[1]
    assert (
        "ahead on the study's 1 task. One task cannot"
        in rating.verdict(rating.calibrate(crossed(8, 0, 1))).sentences()[1]
    )


def test_the_advice_says_whether_it_takes_new_people_or_new_tasks():
    fit = rating.calibrate(crossed(8, 9))
    gap, found = fit.difference("a", "b"), rating.verdict(fit)
    sd = 2 * (gap.high - gap.mean) / stats.t.ppf(0.975, 3)  # of the four tasks' gaps
    tasks = 4 + found.more_tasks
    assert stats.nct.sf(stats.t.ppf(0.975, tasks - 1), tasks - 1, gap.mean / sd * tasks**0.5) == pytest.approx(
        0.8, abs=0.06
    )
    assert f"That takes new people and about {found.more_tasks} new tasks." in found.sentences()[-1]

    sessions = crossed(0, 0, tasks=30, people=6)
    sessions["score"] += (sessions["agent_id"] == "a") * np.array([9, -5, 8, -4, 6, 1])[sessions["human_id"]]
    assert rating.verdict(rating.calibrate(sessions)).sentences()[-1].endswith("new people; the same tasks will do.")


def test_an_early_look_needs_the_stricter_bound():
    fair, clear = (rating.calibrate(two_groups(gap), assigned=True) for gap in (10, 12))
    assert clear.p_value("a", "b") < 0.001 < fair.p_value("a", "b") < 0.05
    early = rating.verdict(fair, interim=True)
    assert (rating.verdict(fair).winner, early.winner, rating.verdict(clear, interim=True).winner) == (
        True,
        False,
        True,
    )
    assert "early look" in early.sentences()[1]
    assert "winner" not in " ".join(early.sentences())


def test_a_gap_between_unlinked_groups_is_an_association_unless_agents_were_assigned():
    found = rating.verdict(rating.calibrate(two_groups(30)))
    assert (found.decided, found.why_not, found.unlinked, found.loss_if_wrong) == (False, "not linked", "b", None)
    assert np.isnan(found.p_best)
    assert "an association: it may be the people's" in found.sentences()[1]
    assert not any(word in " ".join(found.sentences()) for word in ("winner", "chance"))
    assert "No person links" not in " ".join(rating.calibrate(two_groups(30), assigned=True).notes)


def test_stray_rows_that_change_the_verdict_are_named():
    sessions = crossed(6, 0, 1, 40).drop(columns="task_id").rename(index=lambda i: f"s{i}")
    assert rating.verdict(rating.calibrate(sessions)).stray is None
    sessions.loc["s45", "score"] = 600
    found = rating.verdict(rating.calibrate(sessions))
    assert (found.best, found.stray) == ("b", (("s45",), "a", True))
    assert "The pick hangs on one stray score, in row s45: without it, the pick is a." in found.sentences()[1]
    sessions.loc["s50", "score"] = 500
    assert "rows s45 and s50" in rating.verdict(rating.calibrate(sessions)).sentences()[1]


def test_a_stray_that_changes_nothing_and_a_close_call_raise_no_alarm():
    sessions = crossed(30, 0)
    sessions.loc[0, "score"] = 0
    assert rating.verdict(rating.calibrate(sessions)).stray is None
    for seed in range(8):
        close = rating.simulate(8, 4, [70, 70], 5, human_sd=10, task_sd=13, noise_sd=15, seed=seed).sessions
        assert rating.verdict(rating.calibrate(close), draws=1).stray is None


def test_the_long_tail_of_times_is_no_stray_but_a_slip_among_them_is():
    logs = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    times = table(*(("ab"[i % 2], i, 60 * np.exp(log) + 4 * (i % 2 == 0)) for i, log in enumerate(logs)))
    with_longest, without = (rating.verdict(rating.calibrate(rows)) for rows in (times, times[:-1]))
    assert (with_longest.best, without.best, with_longest.stray) == ("b", "a", None)
    times.loc[199, "score"] *= 10
    assert rating.verdict(rating.calibrate(times)).stray.rows == (199,)


def test_one_person_who_decides_is_told_of_but_not_named():
    sessions = crossed(2, 0, tasks=10, people=12)
    sessions.loc[(sessions["human_id"] == 7) & (sessions["agent_id"] == "a"), "score"] -= 50
    apart = table(*((a, f"{a}{i}", 60 + 3 * (a == "a") + i % 3 + j) for a in "ab" for i in range(8) for j in range(3)))
    apart.loc[apart["human_id"] == "b7", "score"] += 40
    for found in (rating.verdict(rating.calibrate(rows, assigned=True)) for rows in (sessions, apart)):
        assert (found.best, found.stray.rows, found.stray.best) == ("b", (), "a")
        assert "The pick hangs on one person, whose scores are unlike the others'" in found.sentences()[1]


def test_chances_of_ranks_follow_the_jackknife():
    fit = rating.calibrate(crossed(8, 9))
    assert rating.rank_chances(fit, 100_000).at["a", 1] == pytest.approx(fit.prob_better("a", "b"), abs=0.004)
    assert fit.prob_better("a", "b") < 0.95
