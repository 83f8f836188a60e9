import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from oracles import table
from scipy import stats

from collab_utils import rating
from collab_utils._errors import InputError
from collab_utils.rating._mixed import model as mixed
from collab_utils.rating._mixed import reml

SPREADS = {"human_sd": 10, "task_sd": 13, "noise_sd": 15.5}


def study(people=30, each=4, tasks=12, seed=0, **changes):
    return rating.simulate(people, each, {"a": 62, "b": 70, "c": 74}, tasks, **SPREADS | changes, seed=seed).sessions


def by_agent(fit, column="mu"):
    return fit.agents.set_index("agent_id")[column].sort_index()


def said(fit, words):
    return any(words in note for note in fit.notes)


def modelled(fit, *weights):
    """The model's own estimate, 95% interval, degrees of freedom and p."""
    found = fit.plain.model.contrasts(np.array([weights], dtype=float))
    return np.ravel([found.mean, *found.interval(0.95), found.df, found.p]).tolist()


def textbook(sessions, variances):
    """REML's score equations, the predictions and Kenward-Roger, from the covariance of all the scores."""
    x, zh, zt = (pd.get_dummies(sessions[c], dtype=float).to_numpy() for c in ("agent_id", "human_id", "task_id"))
    y, parts = sessions["score"].to_numpy(), [zh @ zh.T, zt @ zt.T, np.eye(len(x))]
    human = variances["human"]
    vi = np.linalg.inv(human * parts[0] + variances["task"] * parts[1] + variances["noise"] * parts[2])
    phi = np.linalg.inv(x.T @ vi @ x)
    p = vi - vi @ x @ phi @ x.T @ vi
    w = np.linalg.inv([[np.trace(p @ g @ p @ h) / 2 for h in parts] for g in parts])
    first = [x.T @ vi @ g @ vi @ x for g in parts]
    second = [[x.T @ vi @ g @ vi @ h @ vi @ x for h in parts] for g in parts]
    bias = sum(w[i, j] * (second[i][j] - first[i] @ phi @ first[j]) for i in range(3) for j in range(3))
    return {
        "score": np.array([y @ p @ g @ p @ y / np.trace(p @ g) - 1 for g in parts]),
        "mu": phi @ x.T @ vi @ y,
        "plain": phi,
        "covariance": phi + 2 * phi @ bias @ phi,
        "human_mu": human * zh.T @ p @ y,
        "human_sigma": np.sqrt(human - human**2 * np.diag(zh.T @ p @ zh)),
        "residual": variances["noise"] * p @ y,
    }


@pytest.mark.parametrize(("people", "each", "tasks"), [(30, 4, 12), (12, 8, 40), (25, 5, 200), (90, 4, 80)])
def test_the_fit_matches_dense_algebra_whichever_term_is_larger(people, each, tasks):
    sessions = study(people, each, tasks)
    fit = rating.calibrate(sessions, k=2)
    known, humans = textbook(sessions, fit.variances), fit.humans.sort_values("human_id")
    np.testing.assert_allclose(known["score"], 0, atol=1e-6)
    np.testing.assert_allclose(by_agent(fit), known["mu"], rtol=1e-9)
    np.testing.assert_allclose(fit.covariance, known["covariance"], rtol=1e-8)
    np.testing.assert_allclose(humans["mu"], known["human_mu"], atol=1e-8)
    np.testing.assert_allclose(humans["conservative"], known["human_mu"] - 2 * known["human_sigma"], atol=1e-8)
    np.testing.assert_allclose(fit.residuals["residual"], known["residual"], atol=1e-8)
    np.testing.assert_allclose(fit.residuals.sum(axis=1), sessions["score"])
    assert list(fit.agents) == list(rating.rate(sessions).agents)


@pytest.mark.parametrize("table_size", [0, 1e9], ids=["by products", "by a table"])
def test_sparse_products_give_the_fit_that_dense_ones_do(monkeypatch, table_size):
    sessions = study(600, 1 + np.arange(600) % 6, 150)
    dense = rating.calibrate(sessions)
    monkeypatch.setattr(reml, "SPARSE_COST", 0)
    monkeypatch.setattr(reml, "MAX_TABLE", table_size)
    thin = rating.calibrate(sessions)
    pd.testing.assert_frame_equal(thin.humans, dense.humans, rtol=1e-8)
    pd.testing.assert_frame_equal(thin.intervals(), dense.intervals(), rtol=1e-8)


@pytest.mark.parametrize("seed", [9, 15, 72])
def test_the_search_ends_at_a_minimum_where_the_noise_is_as_good_as_zero(seed):
    """There one ratio is at its bound, and the deviance must be level in the other."""
    sessions = study(60, [2] + [1] * 59, 150, seed=seed, task_sd=25)
    fit = rating.calibrate(sessions)
    assert said(fit, "noise is estimated at zero")
    assert textbook(sessions, fit.variances)["score"][0] == pytest.approx(0, abs=1e-7)


def test_the_models_own_intervals_match_kenward_roger_in_r(pilot):
    fit = rating.calibrate(pilot)
    assert fit.variances == pytest.approx({"human": 117.0814895, "task": 73.9271701, "noise": 179.8276062}, rel=1e-5)
    assert modelled(fit, 1, -1, 0)[:3] == pytest.approx((-9.12532708, -25.5189827, 7.26832859), rel=1e-5)
    assert modelled(fit, 0, 1, -1)[:3] == pytest.approx((2.26145194, -13.3628624, 17.8857662), rel=1e-5)
    assert modelled(fit, 1, 0, -1)[3:] == pytest.approx([17.3283609, 0.339475531], rel=1e-5)
    assert modelled(fit, 1, 0, 0)[:3] == pytest.approx([55.4185135, 41.004692, 69.832335])


def test_a_variance_at_zero_matches_r_and_is_noted(pilot):
    ease = pilot["task_id"].map({"t1": 9, "t2": -14, "t3": 3, "t4": -8, "t5": 16, "t6": 0, "t7": -5})
    fit = rating.calibrate(pilot.assign(score=pilot["score"] - ease))
    assert fit.variances == pytest.approx({"human": 179.629972, "task": 0, "noise": 163.485129}, rel=1e-5)
    assert modelled(fit, 1, -1, 0)[:3] == pytest.approx((-12.2563952, -27.6039273, 3.09113682), rel=1e-5)
    assert said(fit, "tasks differ no more than chance")


def test_variances_match_statsmodels():
    from statsmodels.formula.api import mixedlm

    sessions = study(15, 4, 8)
    terms = {"human": "0 + C(human_id)", "task": "0 + C(task_id)"}
    model = mixedlm("score ~ 0 + agent_id", sessions, groups=np.ones(60), re_formula="0", vc_formula=terms)
    theirs = model.fit(method="lbfgs")
    assert list(rating.calibrate(sessions).variances.values()) == pytest.approx([*theirs.vcomp, theirs.scale], rel=1e-3)


def test_everyone_trying_both_agents_once_is_the_paired_t_test():
    a, b = [61, 75, 40, 88, 57, 70], [55, 77, 31, 80, 58, 59]
    sessions = table(*((agent, f"h{i}", y) for agent, ys in (("a", a), ("b", b)) for i, y in enumerate(ys)))
    found = rating.calibrate(sessions).difference("a", "b", level=0.9)
    assert found[1:] == pytest.approx(tuple(stats.ttest_rel(a, b).confidence_interval(0.9)), rel=1e-6)


def test_one_session_a_person_is_the_two_sample_t_test():
    a, b = [61, 75, 40, 88, 57, 70], [55, 77, 31, 80, 58, 59]
    fit = rating.calibrate(table(*((agent, f"{agent}{y}", y) for agent, ys in (("a", a), ("b", b)) for y in ys)))
    assert fit.difference("a", "b")[1:] == pytest.approx(tuple(stats.ttest_ind(a, b).confidence_interval()))
    assert said(fit, "person and noise cannot be told apart")
    assert said(fit, "No person links")
    assert fit.variation["source"].tolist() == ["agent", "noise"]
    assert np.isnan(fit.reliability(3))


def test_halie_summarization_matches_lme4(shared):
    rows = pd.read_csv(shared / "data/halie/data/std/summarization/event_blocks.csv")
    c, r, h = (rows[f"edited_{grade}_third_party"] for grade in ("consistency", "relevance", "coherency"))
    sessions = rows.rename(columns={"worker_id": "human_id", "model": "agent_id"}).assign(
        task_id=rows["prompt"].astype(str) + "-" + rows["order_id"].astype(str),
        score=100 * (c + (r - 1) / 4 + (h - 1) / 4) / 3,
    )
    fit = rating.calibrate(sessions)
    assert fit.variances == pytest.approx({"human": 22.207, "task": 26.998, "noise": 180.075}, rel=1e-4)
    np.testing.assert_allclose(by_agent(fit), [80.913, 89.167, 83.607, 82.762], atol=1e-3)
    assert fit.difference("InstructBabbage", "InstructDavinci").mean == pytest.approx(5.560, abs=1e-3)
    gap, plain = np.array([0, 1, -1, 0]), textbook(sessions.dropna(subset="score"), fit.variances)["plain"]
    assert np.sqrt(gap @ plain @ gap) == pytest.approx(2.245, abs=1e-3)


def test_halie_question_puts_people_at_zero(shared):
    rows = pd.read_csv(shared / "data/halie/data/std/question/event_blocks.csv").query("question_type == 'lm'")
    fit = rating.calibrate(
        pd.DataFrame({"human_id": rows["worker_id"], "agent_id": rows["model"], "score": 100 * rows["user_correct"]})
    )
    assert fit.variances == pytest.approx({"human": 0, "task": 0, "noise": 2393.785}, rel=1e-6)
    assert said(fit, "people differ no more than chance")
    assert fit.reliability(5) == 0


def test_penicillin_is_crossed_and_has_one_agent(shared):
    rows = pd.read_csv(shared / "data/lme4/data/Penicillin.csv")
    names = {"plate": "human_id", "sample": "task_id", "diameter": "score"}
    fit = rating.calibrate(rows.rename(columns=names).assign(agent_id="only"))
    assert fit.variances == pytest.approx({"human": 0.71691, "task": 3.73092, "noise": 0.30242}, rel=1e-4)
    assert fit.agents["mu"].tolist() == pytest.approx([22.9722], abs=1e-4)
    assert fit.variation["source"].tolist() == ["person", "task", "noise"]


def test_neither_row_order_nor_units_move_the_fit():
    sessions = study()
    sessions.loc[::5, "task_id"] = None
    fit, shuffled = rating.calibrate(sessions), rating.calibrate(sessions.sample(frac=1, random_state=1))
    pd.testing.assert_frame_equal(shuffled.humans, fit.humans, rtol=1e-9)
    pd.testing.assert_frame_equal(shuffled.intervals(), fit.intervals(), rtol=1e-9)
    pd.testing.assert_frame_equal(shuffled.residuals.sort_index(), fit.residuals, rtol=1e-9)
    rescaled = rating.calibrate(sessions.assign(score=1e4 + sessions["score"] / 100))
    np.testing.assert_allclose(100 * np.array(rescaled.difference("a", "b")), fit.difference("a", "b"), rtol=1e-6)


def test_an_agent_with_few_sessions_is_not_pulled_down():
    sessions = study()
    sessions = sessions.drop(sessions.index[sessions["agent_id"] == "c"][2:])
    sessions.loc[sessions["agent_id"] == "c", "score"] += 3 - rating.calibrate(sessions).difference("c", "b").mean
    agents = rating.calibrate(sessions).agents
    assert agents["agent_id"].iloc[0] == "c"
    assert agents["conservative"].idxmax() != 0


@pytest.mark.parametrize("blank", [None, np.nan, "", "  "])
def test_blank_tasks_are_no_tasks_or_tasks_of_their_own(blank):
    sessions = study()
    none = rating.calibrate(sessions.assign(task_id=blank))
    assert none.variances == rating.calibrate(sessions.drop(columns="task_id")).variances
    assert none.variances == rating.calibrate(sessions, terms=["human_id"]).variances
    assert said(none, "name no tasks")

    named = sessions.index % 4 > 0
    some = rating.calibrate(sessions.assign(task_id=sessions["task_id"].where(named, blank)))
    own = rating.calibrate(sessions.assign(task_id=sessions["task_id"].where(named, sessions["session_id"])))
    assert some.variances == pytest.approx(own.variances)
    assert said(some, "blank in 30 of 120")


def test_unscored_sessions_are_left_out():
    sessions = study()
    fit = rating.calibrate(sessions.assign(score=sessions["score"].where(sessions.index >= 10)))
    assert fit.variances == rating.calibrate(sessions[10:]).variances
    assert fit.residuals.index.equals(sessions.index[10:])


@pytest.mark.parametrize(
    ("task", "note"),
    [("session_id", "task and noise cannot be told apart"), ("human_id", "Both count as person"), ("one", "one task")],
)
def test_tasks_that_cannot_be_separated_are_left_out_with_a_note(task, note):
    sessions = study().assign(one="t")
    fit = rating.calibrate(sessions.assign(task_id=sessions[task]))
    assert fit.variances == rating.calibrate(sessions, terms=["human_id"]).variances
    assert said(fit, note)


def test_one_repeat_that_happens_to_agree_does_not_erase_the_noise():
    sessions = study(each=1).drop(columns="task_id")
    fit = rating.calibrate(pd.concat([sessions, sessions[:1]]))
    assert said(fit, "Too few sessions share a person")
    assert fit.variances["noise"] > 200


def test_small_noise_is_measured_when_repeats_are_many():
    assert rating.calibrate(study(noise_sd=0.1)).variances["noise"] == pytest.approx(0.01, rel=0.4)


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([], "No session has a score"),
        ([("a", "h1", None)], "No session has a score"),
        ([("a", "h1", 1), ("b", "h2", 2)], "too few scored sessions"),
        ([("a", "h1", 4), ("a", "h2", 4), ("b", "h1", 4)], "Every score is 4"),
        ([("a", "h1", 4), ("a", "h2", 4), ("b", "h1", 2), ("b", "h2", 2)], "no chance variation"),
        ([(a, f"h{h}", h + (a == "a")) for a in "ab" for h in range(4)], "no chance variation"),
        ([("a", "h1", 4), ("a", "h1", 5), ("b", "h2", 2), ("b", "h2", 1)], "several people"),
    ],
)
def test_no_fit_comes_with_a_reason(rows, reason):
    with pytest.raises(rating.NoFit, match=reason):
        rating.calibrate(table(*rows))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: rating.calibrate(s, terms=["taskid"]), "Did you mean task_id"),
        (lambda s: rating.calibrate(s, tasks="all"), "tasks is 'all'"),
        (lambda s: rating.calibrate(s, chances="order"), "Name the column of their grades"),
        (lambda s: rating.calibrate(s).p_value("a", "d"), "No agent 'd'"),
        (lambda s: rating.calibrate(s).weights_of(["a", "d"]), "No agent 'd'"),
        (lambda s: rating.calibrate(s, k=-1), "k is -1"),
        (lambda s: rating.calibrate(s).intervals(95), "level is 95"),
        (lambda s: rating.calibrate(s).reliability(0), "above 0"),
    ],
)
def test_bad_arguments_are_refused(pilot, call, message):
    with pytest.raises(InputError, match=message):
        call(pilot)


@pytest.mark.filterwarnings("error")
def test_any_tiny_table_gives_finite_intervals_or_a_reason():
    rng, fitted = np.random.default_rng(0), 0
    for _ in range(90):
        n = rng.integers(2, 16)
        columns = {"agent_id": 3, "human_id": 12, "task_id": 30, "score": 5}
        sessions = pd.DataFrame({c: rng.integers(rng.integers(1, top + 1), size=n) for c, top in columns.items()})
        try:
            fit = rating.calibrate(sessions)
        except rating.NoFit:
            continue
        fitted += 1
        assert np.isfinite(fit.intervals()).all(axis=None)
        assert np.isfinite(fit.humans).all(axis=None)
        assert np.isfinite(fit.about("these").intervals()).all(axis=None)
        assert "nan" not in " ".join(rating.verdict(fit, draws=100).sentences())
    assert fitted > 35


def test_the_agents_share_is_corrected_for_sampling_error():
    fits = [rating.calibrate(rating.simulate(20, 4, [60, 70, 80], 10, **SPREADS, seed=s).sessions) for s in range(3)]
    for fit in fits:
        mu, cov = by_agent(fit).to_numpy(), fit.covariance.to_numpy()
        pairs = [(mu[i] - mu[j]) ** 2 - (cov[i, i] + cov[j, j] - 2 * cov[i, j]) for i, j in [(0, 1), (0, 2), (1, 2)]]
        assert fit.variation["variance"].iloc[0] == pytest.approx(np.mean(pairs) / 2)
        assert fit.variation["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("tasks", [20, 100_000])
def test_reliability_is_the_squared_correlation_with_true_skill(tasks):
    truth = rating.simulate(600, 3, [70, 75], tasks, **SPREADS)
    fit = rating.calibrate(truth.sessions)
    both = fit.humans.merge(truth.humans)
    assert fit.reliability(3) == pytest.approx(both["mu"].corr(both["skill"]) ** 2, abs=0.07)


def test_with_too_many_people_and_tasks_the_most_used_tasks_are_kept(monkeypatch):
    sessions = study(200, 5, 30)
    sessions.loc[::4, "task_id"] = None
    exact = rating.calibrate(sessions)
    monkeypatch.setattr(mixed, "MAX_LEVELS", 50)
    rough = rating.calibrate(sessions)
    assert said(rough, "Only the 30 most used tasks")
    assert rough.difference("a", "b") == pytest.approx(exact.difference("a", "b"), abs=0.5)


def test_one_repeated_id_gives_no_reliability():
    sessions = study(60, 1).drop(columns="task_id")
    fit = rating.calibrate(pd.concat([sessions, sessions[:1].assign(score=lambda s: s["score"] + 15)]))
    assert fit.variances["human"] > 0
    assert np.isnan(fit.reliability(1))


@pytest.mark.parametrize("tasks", [None, 12, 100])
def test_a_large_study_needs_no_matrix_over_people_or_over_a_tasks_sessions(tasks):
    sessions = study(20_000, 3, tasks) if tasks else study(20_000, 3, 12).drop(columns="task_id")
    tracemalloc.start()
    fit = rating.calibrate(sessions)
    fit.intervals()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    noise = 15.5**2 if tasks else sessions["score"].var() - 100 - fit.agents["mu"].var(ddof=0)
    assert [fit.variances["human"], fit.variances["noise"]] == pytest.approx([100, noise], rel=0.05)


def test_importing_the_rating_loads_nothing_slow():
    code = "import sys, collab_utils.rating; print({'scipy.stats', 'scipy.optimize', 'statsmodels'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_suggested_priors_recover_the_spreads_of_the_scores():
    rng, person = np.random.default_rng(0), np.arange(2000) // 5
    score = 60 + rng.normal(0, 8, 400)[person] + rng.normal(0, 12, 2000)
    sessions = pd.DataFrame({"human_id": person, "agent_id": rng.choice(["a", "b"], 2000), "score": score})
    assert rating.suggest_priors(sessions) == pytest.approx({"mu0": 30, "sigma0": 8, "beta": 12}, rel=0.1)
    assert rating.suggest_priors(sessions.assign(score=1.0)) is None
