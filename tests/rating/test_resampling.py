import numpy as np
import pandas as pd
import pytest
from oracles import agent_ranks, random_sessions, table
from scipy.stats import kendalltau

from collab_utils import rating
from collab_utils.rating._paper.resampling import _nameless
from collab_utils.rating.design import Design

PRIORS = {"mu0": 25.0, "sigma0": 6.0, "beta": 9.0, "k": 2.0}


@pytest.mark.parametrize(
    ("filled", "in_cache", "block"),
    [(0, 1, 500), (5, 1, 500), (5, 50_000, 50_000)],
    ids=["sparse", "dense", "dense and in batches"],
)
def test_the_bootstrap_matches_a_loop_of_dense_refits(monkeypatch, filled, in_cache, block):
    monkeypatch.setattr("collab_utils.rating._paper.refits.FILLED", filled)
    monkeypatch.setattr("collab_utils.rating._paper.refits.IN_CACHE", in_cache)
    monkeypatch.setattr("collab_utils.rating.algebra.BLOCK", block)
    sessions = random_sessions(np.random.default_rng(3), n=24, agents=5, humans=8)
    place = _nameless(Design.of(sessions)).human  # the order that the draws refer to
    ordered = sessions.assign(place=place).sort_values(["place", "agent_id", "score"])
    picks = np.random.default_rng(11).spawn(1)[0].integers(24, size=(100, 24), dtype=np.uint8)
    expected = pd.DataFrame([agent_ranks(ordered.iloc[rows], **PRIORS) for rows in picks]).sort_index(axis=1)
    full = agent_ranks(sessions, **PRIORS)
    taus = [kendalltau(row, full, nan_policy="omit").statistic for row in expected.to_numpy()]

    found = rating.bootstrap(sessions, draws=100, seed=11, **PRIORS)

    assert expected.isna().any(axis=None)
    np.testing.assert_array_equal(found.ranks, expected)
    agents = found.agents.set_index("agent_id").sort_index()
    np.testing.assert_allclose(agents["rank"], full)
    np.testing.assert_allclose(agents["mean_rank"], expected.mean())
    np.testing.assert_allclose(agents["p_first"], (expected == 1).mean())
    assert found.mean_tau == pytest.approx(np.mean(taus))


def test_neither_row_order_nor_peoples_names_move_the_bootstrap():
    sessions = random_sessions(np.random.default_rng(4), n=40, agents=4)
    renamed = sessions[::-1].assign(human_id=sessions["human_id"].str[::-1])
    pd.testing.assert_frame_equal(rating.bootstrap(sessions, 300).ranks, rating.bootstrap(renamed, 300).ranks)


def test_draws_that_lack_an_agent_are_counted_and_give_it_no_rank():
    rows = [("ab"[i % 2], f"h{i % 5}", 30.0 + i) for i in range(19)]
    found = rating.bootstrap(table(*rows, ("c", "h0", 100.0)), mu0=20, sigma0=50, k=0).agents.set_index("agent_id")
    assert found.at["c", "absent"] / 10_000 == pytest.approx(0.95**20, abs=0.02)
    assert found.at["c", "mean_rank"] == 1
    assert found["p_first"].sum() == pytest.approx(1)


def test_agents_tied_for_first_share_the_win():
    found = rating.leave_one_out(table(*[(a, h, 50.0) for a in "ab" for h in "xyz"]), "human_id")
    assert found.agents["p_first"].tolist() == [0.5, 0.5]
    assert np.isnan(found.mean_tau)


@pytest.mark.parametrize("column", ["human_id", "task_id"])
@pytest.mark.parametrize("shaky", [1e3, 0], ids=["with updates", "by sums"])
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("few", [0, 1000], ids=["from the full fit", "from the sessions"])
def test_leaving_one_out_matches_a_loop_of_dense_refits(monkeypatch, column, shaky, seed, few):
    monkeypatch.setattr("collab_utils.rating._paper.refits.SHAKY", shaky)
    monkeypatch.setattr("collab_utils.rating._paper.refits.FEW_BATCHES", few)
    monkeypatch.setattr("collab_utils.rating.algebra.BLOCK", 100 ** (seed + 1))  # several blocks, and one
    sessions = random_sessions(np.random.default_rng(seed), n=30, agents=5, humans=9)
    expected = {x: agent_ranks(sessions[sessions[column] != x], **PRIORS) for x in sorted(set(sessions[column]))}
    found = rating.leave_one_out(sessions, column, **PRIORS).ranks
    np.testing.assert_array_equal(found, pd.DataFrame(expected).T.sort_index(axis=1))


@pytest.mark.parametrize("column", ["human_id", "task_id", "agent_id"])
@pytest.mark.parametrize("sigma0", [1, 1e4])
def test_leaving_one_out_matches_rating_again_with_many_agents_and_a_wide_prior(column, sigma0):
    skills = np.linspace(40, 80, 70).tolist()
    sessions = rating.simulate(40, 5, skills, 30, human_sd=10, task_sd=5, noise_sd=10).sessions
    found = rating.leave_one_out(sessions, column, sigma0=sigma0, k=0).ranks
    for left_out, ranks in found.iterrows():
        again = rating.rate(sessions[sessions[column] != left_out], sigma0=sigma0, k=0).agents
        assert ranks.dropna().to_dict() == again.set_index("agent_id")["rank"].to_dict()
