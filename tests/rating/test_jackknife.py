"""The closed form against really leaving each cluster out, by dense generalised least squares."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from collab_utils import rating
from collab_utils._errors import InputError
from collab_utils.rating import algebra
from collab_utils.rating._mixed import jackknife
from collab_utils.rating._mixed.inverses import Near

SPREADS = {"human_sd": 10, "task_sd": 13, "noise_sd": 15.5}
GAP = np.array([1.0, -1, 0])


def study(people=40, each=4, tasks=9, seed=0, **changes):
    sessions = rating.simulate(
        people, each, {"a": 62, "b": 70, "c": 74}, tasks, **SPREADS | changes, seed=seed
    ).sessions
    return sessions.assign(room=pd.factorize(sessions["human_id"])[0] % 7)


def dummies(sessions, column):
    return pd.get_dummies(sessions[column], dtype=float).to_numpy()


def refits(sessions, variances, by, contrast):
    """Return V, the contrast's weights on the scores, and how they change as each cluster is left out."""
    x, zh, zt = (dummies(sessions, column) for column in ("agent_id", "human_id", "task_id"))
    v = variances["human"] * zh @ zh.T + variances["task"] * zt @ zt.T + variances["noise"] * np.eye(len(x))

    def weights(kept):
        result, solved = np.zeros(len(x)), np.linalg.solve(v[np.ix_(kept, kept)], x[kept])
        result[kept] = solved @ np.linalg.solve(x[kept].T @ solved, contrast)
        return result

    cluster, full = sessions.groupby(by).ngroup().to_numpy(), weights(np.ones(len(x), bool))
    return v, full, np.array([full - weights(cluster != g) for g in range(cluster.max() + 1)])


def by_refits(sessions, variances, ways, contrast):
    """Return the half-width of the widest 95% interval."""

    def one(by):
        v, full, changes = refits(sessions, variances, by, contrast)
        g = changes @ v @ changes.T
        return np.sum((changes @ sessions["score"]) ** 2) * (full @ v @ full) / g.trace(), g.trace() ** 2 / np.sum(g**2)

    found = {way: one([way]) for way in ways}
    options = list(found.values())
    for i, a in enumerate(ways):
        options += [(found[a][0] + found[b][0] - one([a, b])[0], min(found[a][1], found[b][1])) for b in ways[:i]]
    return max(stats.t.ppf(0.975, df) * np.sqrt(max(variance, 0)) for variance, df in options)


@pytest.mark.parametrize(("tasks", "seed"), [(9, 0), (9, 1), (60, 2), (60, 3)])
def test_the_closed_form_agrees_with_leaving_each_cluster_out(tasks, seed):
    sessions = study(tasks=tasks, seed=seed, agent_by_task_sd=8)
    fit = rating.calibrate(sessions)
    grouped = rating.calibrate(sessions, clusters=["room"])
    cases = [
        (fit, ["human_id", "task_id"]),
        (fit.about("these"), ["human_id"]),
        (grouped, ["human_id", "task_id", "room"]),
    ]
    for found, ways in cases:
        gap = found.difference("a", "b")
        assert gap.high - gap.mean == pytest.approx(by_refits(sessions, fit.variances, ways, GAP), rel=1e-9)
    level = fit.intervals().set_index("agent_id").loc["c"]
    expected = by_refits(sessions, fit.variances, ["human_id", "task_id"], np.array([0, 0, 1.0]))
    assert level["high"] - level["mu"] == pytest.approx(expected, rel=1e-9)


def test_the_p_value_the_chance_and_the_interval_say_the_same():
    fit = rating.calibrate(study())
    p = fit.p_value("c", "a")
    assert fit.difference("c", "a", 1 - p).low == pytest.approx(0, abs=1e-7)
    assert fit.prob_better("c", "a") == pytest.approx(1 - p / 2)


def test_a_full_grid_of_few_tasks_is_the_t_test_of_the_tasks_gaps():
    rng = np.random.default_rng(1)
    grid = pd.MultiIndex.from_product([["a", "b"], range(30), range(4)], names=["agent_id", "human_id", "task_id"])
    score = rng.normal(0, 5, (2, 30, 4)) + rng.normal(0, 20, (2, 1, 4)) + rng.normal(0, 9, (30, 1))
    fit = rating.calibrate(pd.DataFrame({"score": score.ravel()}, grid).reset_index())
    gaps = score[0] - score[1]
    for found, means in ((fit, gaps.mean(axis=0)), (fit.about("these"), gaps.mean(axis=1))):
        assert found.difference("a", "b")[1:] == pytest.approx(tuple(stats.ttest_1samp(means, 0).confidence_interval()))


def test_on_these_tasks_an_agents_level_leaves_out_the_luck_of_the_tasks():
    sessions = study(150, 3, 3, task_sd=25)
    fit = rating.calibrate(sessions, tasks="these")
    v, weights, changes = refits(sessions, fit.variances, ["human_id"], np.array([1.0, 0, 0]))
    loading = dummies(sessions, "task_id").T @ weights
    variance = weights @ v @ weights + fit.variances["task"] * (np.sum((loading - 1 / 3) ** 2) - loading @ loading)
    variance *= np.sum((changes @ sessions["score"]) ** 2) / np.trace(changes @ v @ changes.T)
    assert fit.contrasts(np.eye(3)[:1]).se[0] == pytest.approx(np.sqrt(variance))
    these, new = (np.ptp(found.intervals().loc[0, ["low", "high"]]) for found in (fit, fit.about("new")))
    assert these < new / 4


@pytest.mark.parametrize(("people", "each", "tasks"), [(200, 5, 12), (200, 5, 100), (250, 2, 300)])
def test_the_approximation_for_large_studies_is_close(people, each, tasks, monkeypatch):
    sessions, rows = study(people, each, tasks, agent_by_task_sd=8), np.vstack([GAP, np.eye(3)])
    exact = rating.calibrate(sessions).contrasts(rows)
    monkeypatch.setattr(jackknife, "EXACT_WORK", 0)
    monkeypatch.setattr(algebra, "BLOCK", 1)
    near = rating.calibrate(sessions).contrasts(rows)
    np.testing.assert_allclose(near.interval(0.95)[1] - near.mean, exact.interval(0.95)[1] - exact.mean, rtol=0.04)


@pytest.mark.parametrize("name", ["human", "task", "column room", ("human", "task")])
def test_the_near_inverse_is_the_noise_and_what_other_clusters_leave_unknown(name):
    sessions = study(20, 6, 9)
    fit = rating.calibrate(sessions, clusters=["room"])
    solution, way = fit.plain.solution, fit.jackknife.ways[name]
    together, expected = way.level[:, None] == way.level, np.eye(len(sessions))
    same = {term: (z := dummies(sessions, f"{term}_id")) @ z.T for term in ("human", "task")}
    ratio = {term: fit.variances[term] / fit.variances["noise"] for term in same}
    for term, other in (("human", "task"), ("task", "human")):
        worth = 1 / (1 + 1 / (1 / ratio[other] + same[other].sum(axis=1) - 1))
        expected += together * same[term] / (1 / ratio[term] + (same[term] * ~together) @ worth)
    near, w = Near(solution, way), np.random.default_rng(0).normal(size=(len(sessions), 2))
    np.testing.assert_allclose(near.times(w), expected @ w)
    np.testing.assert_allclose(near.forms(w), way.totals @ (w * (expected @ w)))
    np.testing.assert_allclose(near.pull @ w, way.totals @ (solution.residuals[:, None] * (expected @ w)))


def test_a_contrast_does_not_depend_on_those_asked_for_before():
    sessions, rows = study(agent_by_task_sd=8), np.vstack([GAP, np.eye(3), -GAP])
    fit = rating.calibrate(sessions)
    fit.about("these").difference("b", "a")
    fit.contrasts(rows[2:3])
    for tasks in ("new", "these"):
        alone = [rating.calibrate(sessions, tasks=tasks).contrasts(row[None]) for row in rows]
        np.testing.assert_allclose(fit.about(tasks).contrasts(rows), np.hstack(alone))


def test_a_few_people_who_happen_to_agree_give_no_short_interval():
    scores = {"a": [80, 70, 60], "b": [79, 69, 59], "c": [50, 75, 40]}
    sessions = pd.DataFrame(scores).rename_axis("human_id").reset_index().melt("human_id", None, "agent_id", "score")
    fit = rating.calibrate(sessions)
    assert fit.difference("a", "b").high == pytest.approx(fit.plain.model.contrasts(GAP[None]).interval(0.95)[1][0])


@pytest.mark.parametrize(
    ("column", "unit"), [("session_id", "person"), ("human_id", "person"), ("task_id", "task"), ("room", "room")]
)
def test_an_agent_seen_in_one_cluster_gets_a_wide_interval_and_a_note(column, unit):
    sessions = study(each=6)
    first = sessions.loc[sessions["agent_id"] == "c", column].iloc[0]
    fit = rating.calibrate(sessions[(sessions["agent_id"] != "c") | (sessions[column] == first)], clusters=["room"])
    assert fit.degrees_of_freedom("a", "c") == 1 < fit.degrees_of_freedom("a", "b")
    assert any(f"Only one {unit} speaks for c" in note for note in fit.notes)


@pytest.mark.parametrize(("task", "about", "count"), [("t", "these", 1), (" ", None, 0), (None, None, 0)])
def test_one_task_or_none_cannot_speak_of_new_tasks(task, about, count):
    fit = rating.calibrate(study().assign(task_id=task))
    assert (fit.tasks, fit.about("new").tasks, fit.task_count) == (about, about, count)


def test_blank_and_single_clusters_are_noted_and_confounded_ones_refused():
    sessions = study()
    plain = rating.calibrate(sessions).difference("a", "b")
    for room, note in ((None, "room is blank in 160 of 160"), ("one", "only one room")):
        fit = rating.calibrate(sessions.assign(room=room), clusters="room")
        assert fit.difference("a", "b") == pytest.approx(plain)
        assert note in " ".join(fit.notes)
    with pytest.raises(rating.NoFit, match="a has one room to itself"):
        rating.calibrate(sessions.assign(room=sessions["agent_id"]), clusters=["room"])
    with pytest.raises(InputError, match="Did you mean room"):
        rating.calibrate(sessions, clusters=["rooms"])


def graded(seed=0):
    """A judge halves the scores and favours a. People grade high scores more often than low."""
    sessions, rng = study(60, 5, 40, seed), np.random.default_rng(seed)
    judged = rng.normal(sessions["score"] / 2 + 6 * (sessions["agent_id"] == "a"), 3)
    chance = np.where(judged > 35, 0.6, 0.25)
    drawn = rng.random(len(judged)) < chance
    return sessions.assign(score=judged, grade=sessions["score"].where(drawn), chance=pd.Series(chance).where(drawn))


def predicted_and_errors(sessions):
    """Regress grade on agent and score in the sample, with weights that add up to each agent's sessions."""
    weight = 1 / sessions["chance"]
    weight /= weight.fillna(0).groupby(sessions["agent_id"]).transform("mean")
    sample = sessions.dropna(subset="grade")
    predicted = smf.wls("grade ~ agent_id + score", sample, weights=weight[sample.index]).fit().predict(sessions)
    return predicted, (weight * (sessions["grade"] - predicted)).fillna(0)


def test_the_correction_applies_the_fits_own_weights_to_predicted_grades_and_their_errors():
    sessions = graded()
    plain = rating.calibrate(sessions)
    fit = rating.calibrate(sessions, tasks="these", checked="grade", chances="chance")
    values = sum(predicted_and_errors(sessions))
    weights = np.array([refits(sessions, plain.variances, ["human_id"], row)[1] for row in np.eye(3)])
    np.testing.assert_allclose(fit.agents.sort_values("agent_id")["mu"], weights @ values, atol=0.05)
    expected = [sessions.groupby("agent_id")["grade"].count(), weights @ sessions["score"]]
    np.testing.assert_allclose(fit.correction[["checked", "judged"]].T, expected)
    assert (fit.variances, plain.correction) == (plain.variances, None)

    gap = fit.difference("a", "b")
    by_hand = by_refits(sessions.assign(score=values), plain.variances, ["human_id"], GAP)
    assert by_hand < gap.high - gap.mean < 1.05 * by_hand  # since a regression fits its own sample too well


def test_a_judge_that_halves_gaps_on_uneven_tasks_gives_the_gap_and_the_d_of_peoples_grades():
    truth = study(100, 6, 30).query("agent_id != 'c'")
    is_easy = truth.groupby("task_id")["score"].transform("mean") > truth["score"].mean()
    truth = truth[(is_easy == (truth["agent_id"] == "b")) | (truth.index % 3 == 0)]
    judged = truth.assign(score=30 + truth["score"] / 2, grade=truth["score"][::2])
    theirs, ours = (
        rating.effects(fit, "a") for fit in (rating.calibrate(truth), rating.calibrate(judged, checked="grade"))
    )
    assert np.ptp(truth.groupby("agent_id")["score"].mean()) > theirs["estimate"].item() + 5
    np.testing.assert_allclose(ours[["estimate", "low", "high"]], theirs[["estimate", "low", "high"]], rtol=1e-5)
    assert ours["standardised"].item() == pytest.approx(theirs["standardised"].item(), rel=0.1)


def with_heavy_users():
    """Two people have most sessions. With them b is 20 worse than with the others."""
    sessions = study(40, [150, 100, *[4] * 38], 12)
    is_heavy = sessions["human_id"].isin(sessions["human_id"].unique()[:2])
    return sessions.assign(score=sessions["score"] - 20 * (is_heavy & (sessions["agent_id"] == "b")))


def test_heavy_users_count_as_sessions_that_share_their_luck(monkeypatch):
    sessions = with_heavy_users()
    fit, n = rating.calibrate(sessions), sessions.groupby(["human_id", "agent_id"])["score"].transform("size")
    variances = fit.variances | {"noise": fit.variances["noise"] * (1 + 0.1 * (n.to_numpy() - 1))}
    gap = fit.difference("a", "b")
    assert fit.is_weighted and not rating.calibrate(study()).is_weighted
    assert gap.mean == pytest.approx(refits(sessions, variances, ["human_id"], GAP)[1] @ sessions["score"])
    assert gap.mean < fit.plain.model.contrasts(GAP[None]).mean[0] - 5
    assert gap.high - gap.mean == pytest.approx(by_refits(sessions, variances, ["human_id", "task_id"], GAP))
    monkeypatch.setattr(jackknife, "EXACT_WORK", 0)
    assert rating.calibrate(sessions).difference("a", "b").high - gap.mean == pytest.approx(
        gap.high - gap.mean, rel=0.04
    )


@pytest.mark.filterwarnings("error")
def test_a_judge_that_is_only_lenient_changes_no_gap():
    sessions = study()
    for leniency in (0, 5):
        fit = rating.calibrate(sessions.assign(grade=sessions["score"][::3] - leniency), checked="grade")
        assert fit.difference("a", "b") == pytest.approx(rating.calibrate(sessions).difference("a", "b"))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"grade": np.nan}, rating.NoFit, "graded none of the sessions of a"),
        ({"grade": lambda s: s["grade"].mask(s["agent_id"] == "b")}, rating.NoFit, "none of the sessions of b"),
        ({"grade": lambda s: s.dropna().groupby("agent_id")["grade"].head(2)}, rating.NoFit, "at least 3"),
        ({"grade": "good"}, InputError, "Row 0 of the sessions has grade 'good'"),
        ({"chance": None}, InputError, "its chance is blank"),
        ({"chance": 20}, InputError, "its chance is 20"),
    ],
)
def test_grades_that_cannot_correct_say_why(change, error, message):
    with pytest.raises(error, match=message):
        rating.calibrate(graded().assign(**change), checked="grade", chances="chance")


def test_a_slope_is_jackknifed_by_its_clusters():
    sessions, rng = study(70, 6, 30), np.random.default_rng(0)
    sessions["x"] = rng.normal(size=len(sessions))
    sessions["score"] += sessions["x"] * rng.normal(0, 15, 7)[sessions["room"]]
    plain, grouped = rating.slope(sessions, "x"), rating.slope(sessions, "x", clusters=["room"])
    by_room = [np.polyfit(rows["x"], rows["score"], 1)[0] for _, rows in sessions.groupby("room")]
    assert grouped.high - grouped.low == pytest.approx(
        np.ptp(stats.ttest_1samp(by_room, 0).confidence_interval()), rel=0.25
    )
    assert grouped.high - grouped.low > 1.5 * (plain.high - plain.low)
