import tracemalloc

import numpy as np
import pandas as pd
import pytest
from oracles import condition, random_sessions, table
from scipy.stats import norm

from collab_utils import rating
from collab_utils._errors import InputError

REFERENCE = table(("A1", "H1", 3.0), ("A2", "H1", 2.0), ("A1", "H2", 1.0))
both_solvers = pytest.mark.parametrize("solve", [rating.rate, rating.kalman_filter])


def everyone(fit):
    return pd.concat([fit.agents.set_index("agent_id"), fit.humans.set_index("human_id")]).sort_index()


@both_solvers
def test_the_authors_reference_case(solve):
    fit = solve(REFERENCE)
    found = everyone(fit)
    assert list(fit.agents) == ["agent_id", "mu", "sigma", "conservative", "n", "rank"]
    assert found["n"].tolist() == [2, 1, 2, 1]
    np.testing.assert_allclose(21 * found["mu"], [19, 8, 26, 1], rtol=1e-12)
    np.testing.assert_allclose(21 * found["sigma"] ** 2, [10, 13, 10, 13], rtol=1e-12)
    np.testing.assert_allclose(found["conservative"], [-1.165435, -1.979435, -0.832101, -2.312768], atol=1e-6)
    np.testing.assert_allclose(21 * fit.covariance, [[10, 2], [2, 13]], rtol=1e-12)
    assert fit.prob_better("A1", "A2") == pytest.approx(0.709076, abs=1e-6)
    assert fit.prob_better("A1", "A2", covariance=False) == pytest.approx(0.691645, abs=1e-6)


@both_solvers
def test_one_session_is_shared_equally_with_the_noise(solve):
    found = everyone(solve(table(("a", "h", 60.0))))
    np.testing.assert_allclose(found[["mu", "sigma"]], [[20, np.sqrt(2 / 3)]] * 2)


@both_solvers
def test_no_sessions_give_an_empty_ranking(solve):
    fit = solve(table())
    assert fit.agents.empty and fit.humans.empty


def test_with_k_zero_the_rating_is_the_mean():
    agents = rating.rate(REFERENCE, k=0).agents
    assert agents["conservative"].equals(agents["mu"])


def test_under_a_zero_prior_agents_and_people_sum_alike():
    fit = rating.rate(random_sessions(np.random.default_rng(0), n=60))
    assert fit.agents["mu"].sum() == pytest.approx(fit.humans["mu"].sum())


@pytest.mark.parametrize("seed", range(60))
def test_filter_and_batch_fit_match_gaussian_conditioning_in_any_order(seed):
    rng = np.random.default_rng(seed)
    sessions = random_sessions(rng)
    priors = {"mu0": rng.uniform(-20, 50), "sigma0": rng.uniform(0.2, 20), "beta": rng.uniform(0.5, 25)}
    mean, cov = condition(sessions, **priors)
    for solve in (rating.rate, rating.kalman_filter):
        for rows in (sessions, sessions[::-1]):
            fit = solve(rows, **priors)
            found, agents = everyone(fit).loc[mean.index], fit.covariance.index
            np.testing.assert_allclose(found["mu"], mean, rtol=0, atol=1e-9)
            np.testing.assert_allclose(found["sigma"], np.sqrt(np.diag(cov)), rtol=0, atol=1e-9)
            np.testing.assert_allclose(fit.covariance, cov.loc[agents, agents], rtol=0, atol=1e-9)


def test_every_step_of_the_filter_is_the_posterior_so_far():
    sessions = random_sessions(np.random.default_rng(1), n=25, agents=3, humans=6)
    history = rating.kalman_filter(sessions, mu0=30, sigma0=5, beta=7).history.set_index(["step", "agent_id"])
    np.testing.assert_allclose(history.loc[0], [[30, 5]] * 3)
    for step in range(1, 26):
        mean, cov = condition(sessions[:step], mu0=30, sigma0=5, beta=7)
        for agent in set(sessions["agent_id"][:step]):
            np.testing.assert_allclose(history.loc[step, agent], [mean[agent], np.sqrt(cov.at[agent, agent])])


def test_a_difference_uses_the_joint_posterior():
    expected = norm(11 / 21, np.sqrt(19 / 21))
    assert rating.rate(REFERENCE).difference("A1", "A2") == pytest.approx((11 / 21, *expected.interval(0.95)))


@both_solvers
def test_equal_ratings_share_a_rank_despite_rounding(solve):
    scores = [70.1, 33.3, 91.7]
    rows = [("a", f"h{i}", y) for i, y in enumerate(scores)] + [("b", f"h{i}", y) for i, y in enumerate(scores[::-1])]
    agents = solve(table(*rows, ("c", "h1", 5.0))).agents
    assert agents[["agent_id", "rank"]].to_numpy().tolist() == [["a", 1], ["b", 1], ["c", 3]]


def test_an_agent_and_a_person_may_share_an_id():
    fit = rating.rate(table(("2", "2", 3.0), ("1", "2", 2.0), ("2", "1", 1.0)))
    np.testing.assert_allclose(21 * fit.agents["mu"], [19, 8])


@pytest.mark.parametrize("ids", [["H1", "H1", 2], pd.Categorical(["b", "b", "a"], ["z", "b", "a"]), [5, 5, 3]])
def test_ids_may_be_of_any_type(ids):
    humans = rating.rate(REFERENCE.assign(human_id=ids)).humans
    assert humans["human_id"].tolist() == [ids[0], ids[2]]
    np.testing.assert_allclose(21 * humans["mu"], [26, 1])


def test_a_session_without_a_score_is_not_a_zero():
    with_blank = pd.concat([REFERENCE, table(("A3", "H1", np.nan))])
    pd.testing.assert_frame_equal(rating.rate(with_blank).agents, rating.rate(REFERENCE).agents)


def test_groups_that_no_person_links_are_found():
    apart = table(("a", "h1", 1.0), ("a", "h2", 1.0), ("b", "h3", 1.0), ("b", "h4", 1.0))
    assert rating.linked_groups(apart) == [["a"], ["b"]]
    assert rating.linked_groups(pd.concat([apart, table(("b", "h1", np.nan))])) == [["a"], ["b"]]
    assert rating.linked_groups(pd.concat([apart, table(("b", "h1", 2.0))])) == [["a", "b"]]


@both_solvers
def test_memory_does_not_grow_with_the_square_of_the_people(solve):
    sessions = random_sessions(np.random.default_rng(0), n=10_000, agents=4, humans=8_000)
    tracemalloc.start()
    people = len(solve(sessions).humans)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * people**2 / 20


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rating.rate(REFERENCE, sigma0=0), "sigma0 is 0"),
        (lambda: rating.rate(REFERENCE, beta=-1), "beta is -1"),
        (lambda: rating.rate(REFERENCE, mu0=np.nan), "mu0 is nan"),
        (lambda: rating.rate(REFERENCE, sigma0=1e9), "factor of a million"),
        (lambda: rating.rate(table(("a", "h", "good"))), "Row 0 .* 'good'"),
        (lambda: rating.rate(table(("a", None, 1.0))), "no human_id"),
        (lambda: rating.rate(REFERENCE.drop(columns="score")), "no column score"),
        (lambda: rating.rate(REFERENCE).prob_better("A1", "A1"), "with itself"),
        (lambda: rating.rate(REFERENCE).difference("a1", "A2"), "Did you mean A1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_penicillin_gives_its_known_posterior(shared):
    data = pd.read_csv(shared / "data/lme4/data/Penicillin.csv")
    sessions = data.rename(columns={"sample": "agent_id", "plate": "human_id", "diameter": "score"})
    agents = rating.rate(sessions).agents.sort_values("agent_id")
    known = [19.891613, 16.811613, 19.651613, 17.691613, 17.771613, 14.891613]
    np.testing.assert_allclose(agents["mu"], known, atol=1e-5)
    np.testing.assert_allclose(agents["sigma"], 0.266398, atol=1e-5)
