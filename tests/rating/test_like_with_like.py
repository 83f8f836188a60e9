"""An agent is not credited with its users, its tasks or its weeks. The refits are held to least squares."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from collab_utils import rating


def team(gap=0, people=24, each=6, seed=0):
    """The agent b has most of the last three sessions, which `late` marks. Nothing but `gap` tells the agents apart."""
    rng = np.random.default_rng(seed)
    human, turn = np.divmod(np.arange(people * each), each)
    is_b = (turn >= each / 2) != (rng.random(len(human)) < 0.15)
    score = rng.normal(60 + gap * is_b + rng.normal(0, 8, people)[human], 4)
    sessions = pd.DataFrame({"human_id": human, "agent_id": np.where(is_b, "b", "a"), "score": score})
    return sessions, pd.Series(turn), pd.Series(turn >= each / 2)


def verdict(sessions, **design):
    return rating.verdict(rating.calibrate(sessions, **design), draws=1)


def failed(found):
    return found.checks.loc[~found.checks["holds"].fillna(True), "cause"].tolist()


def least_squares(sessions, terms):
    return smf.ols(f"score ~ agent_id + {terms}", sessions).fit().params["agent_id[T.b]"]


@pytest.mark.parametrize(("gap", "decided"), [(0, False), (10, True)])
def test_abler_people_who_choose_one_agent_do_not_make_it_the_winner(gap, decided):
    rng, human = np.random.default_rng(0), np.arange(180) // 3
    skill = rng.normal(0, 10, 60)[human]
    is_b = skill + rng.normal(0, 4, 180) > 0
    sessions = pd.DataFrame({"human_id": human, "agent_id": np.where(is_b, "b", "a")})
    sessions["score"] = rng.normal(60 + skill + gap * is_b, 8)
    found = verdict(sessions)
    assert found.lead.low > 0 and found.decided == decided and verdict(sessions, assigned=True).decided
    within = found.checks.set_index("cause").loc["people"]
    assert within["estimate"] == pytest.approx(least_squares(sessions, "C(human_id)"))

    fit = rating.calibrate(sessions)
    effect, checks = rating.claims(rating.leads(fit, "b"), fit, rating.Causes(control="a"))
    assert (effect["clear"].item(), checks["qualifies"].any()) == (True, not decided)


@pytest.mark.parametrize("linkers", [1, 2])
def test_one_or_two_people_who_used_both_agents_make_no_winner_however_they_scored(linkers):
    apart = [(f"{agent}{i}", agent, mean + i % 7) for agent, mean in [("a", 60), ("b", 80)] for i in range(15)]
    both = [(i, agent, score) for i in range(linkers) for agent, score in [("a", 62 + i), ("b", 84 - 3 * i)]]
    found = verdict(pd.DataFrame(apart + both, columns=["human_id", "agent_id", "score"]))
    assert (found.why_not, failed(found)) == ("failed check", ["people"]) and np.isnan(found.p_best)


@pytest.mark.parametrize(("gap", "decided"), [(0, False), (10, True)])
@pytest.mark.parametrize("labels", [["easy", "hard"], [1, 5], ["easy", None]])
def test_a_column_that_goes_with_the_agent_is_allowed_for(gap, decided, labels):
    sessions, _, is_easy = team(gap)
    sessions = sessions.assign(score=sessions["score"] + 15 * is_easy, level=np.where(is_easy, *labels))
    found = verdict(sessions)
    assert found.lead.low > 0 and found.decided == decided
    row = found.checks.set_index("cause").loc["column"]
    assert row["subject"] == "level" and (decided or "level" in found.sentences()[1])
    assert row["estimate"] == pytest.approx(least_squares(sessions.assign(x=is_easy), "x + C(human_id)"), abs=0.2)
    assert verdict(sessions, assigned=True).decided and verdict(sessions, ignore=["level"]).decided


def days(turn):
    return pd.Timestamp("2026-03-02") + pd.to_timedelta(7 * turn, "D")


@pytest.mark.parametrize(("gap", "decided"), [(0, False), (10, True)])
@pytest.mark.parametrize(
    "column",
    [
        lambda turn: {"started_at": days(turn)},
        lambda turn: {"Finished": days(turn).astype("str")},
        lambda turn: {"Task order": turn.astype("str")},
        lambda turn: {"trialNumber": turn.astype("str")},
        lambda turn: {"week_no": "Week " + turn.astype("str")},
        lambda turn: {"started_at": days(turn + 50 * (turn.index // 6))},  # only each person's own order shows it
    ],
)
def test_time_is_allowed_for_even_where_agents_were_assigned(gap, decided, column):
    sessions, turn, _ = team(gap)
    sessions["score"] += 4 * turn
    found = verdict(sessions.assign(**column(turn)), assigned=True)
    assert found.lead.low > 0 and found.decided == decided
    expected = least_squares(sessions.assign(turn=turn), "turn + C(human_id)")
    assert found.checks.set_index("cause").at["time", "estimate"] == pytest.approx(expected, abs=0.2)
    assert verdict(sessions.sort_values("agent_id"), assigned=True).decided  # the order of the rows is no evidence


@pytest.mark.parametrize(("column", "cause"), [("Period", "time"), ("Out of", "column")])
def test_a_column_that_cannot_be_told_from_the_agent_leaves_no_winner(column, cause):
    sessions = team(10)[0]
    found = verdict(sessions.assign(**{column: sessions["agent_id"].map({"a": 20, "b": 50})}))
    assert failed(found)[0] == cause and np.isnan(found.checks.at[1, "estimate"])


@pytest.mark.parametrize(("gap", "decided"), [(0, False), (10, True)])
@pytest.mark.parametrize("tasks", [2, 36])
def test_tasks_that_go_with_the_agent_are_compared_within(gap, decided, tasks):
    sessions, _, is_easy = team(gap)
    task = 2 * (np.random.default_rng(1).integers(tasks // 2, size=len(sessions))) + is_easy
    sessions = sessions.assign(task_id=task, score=sessions["score"] + 6 * is_easy)
    fit = rating.calibrate(sessions, tasks="these")
    found = rating.verdict(fit, draws=1)
    assert found.decided == decided and (tasks == 2 or "tasks" in set(found.checks["cause"]))
    within = rating.calibrate(sessions, terms=["task_id"], within=["task_id"]).difference("b", "a")
    assert within.mean == pytest.approx(least_squares(sessions, "C(task_id)"))


def test_two_causes_that_each_leave_a_gap_are_allowed_for_together():
    rng, human = np.random.default_rng(0), np.arange(600) // 6
    first, second = rng.integers(2, size=(2, 600))
    is_b = rng.random(600) < 0.1 + 0.4 * first + 0.4 * second
    sessions = pd.DataFrame({"human_id": human, "agent_id": np.where(is_b, "b", "a"), "x": first, "y": second})
    assert failed(verdict(sessions.assign(score=rng.normal(10 * first + 10 * second, 4)))) == ["together"]


def test_a_name_for_each_person_does_not_go_with_the_agent_and_takes_no_effect_away():
    rng, human = np.random.default_rng(0), np.arange(120) // 4
    sessions = pd.DataFrame({"human_id": human, "agent_id": np.where(human % 2, "AI", "none")})
    fit = rating.calibrate(sessions.assign(score=rng.normal(20 * (human % 2), 5), name=[f"N{i}" for i in human]))
    assert rating.claims(rating.leads(fit, "AI"), fit, rating.Causes(control="none")).table["clear"].item()


def test_an_arm_that_cannot_be_told_from_a_column_spoils_no_gap_between_the_others():
    sessions = team(10)[0].assign(site=lambda table: np.where(table.index % 2, "north", "south"))
    third = sessions[:24].assign(agent_id="c", site="east", score=lambda table: table["score"] + 30)
    fit = rating.calibrate(pd.concat([sessions, third], ignore_index=True))
    gaps = rating.claims(rating.gaps(fit), fit).table
    assert gaps["claimed"].all() and gaps["clear"].tolist() == [False, False, True]
