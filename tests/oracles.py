"""Slow, plain versions of the rating that share no code with the package."""

import numpy as np
import pandas as pd


def table(*rows):
    return pd.DataFrame(rows, columns=["agent_id", "human_id", "score"])


def random_sessions(rng, n=None, agents=None, humans=None):
    n, agents, humans = n or rng.integers(1, 80), agents or rng.integers(1, 7), humans or rng.integers(1, 25)
    return pd.DataFrame(
        {
            "agent_id": [f"a{i}" for i in rng.choice(agents, n, p=rng.dirichlet(np.full(agents, 2.0)))],
            "human_id": [f"h{i}" for i in rng.integers(humans, size=n)],
            "task_id": [f"t{i}" for i in rng.integers(6, size=n)],
            "score": rng.uniform(0, 100, n),
        }
    )


def condition(sessions, mu0=0.0, sigma0=1.0, beta=1.0):
    """Condition the joint normal of skills and scores on the scores. Returns the means and the covariance."""
    x = pd.get_dummies(sessions[["agent_id", "human_id"]], prefix="", prefix_sep="", dtype=float)
    ids, x = x.columns, x.to_numpy()
    gain = sigma0**2 * np.linalg.solve(sigma0**2 * x @ x.T + beta**2 * np.eye(len(x)), x).T
    mean = mu0 + gain @ (sessions["score"].to_numpy() - 2 * mu0)
    return pd.Series(mean, ids), pd.DataFrame(sigma0**2 * (np.eye(len(ids)) - gain @ x), ids, ids)


def agent_ranks(sessions, k=3.0, **priors):
    mean, cov = condition(sessions, **priors)
    rating = (mean - k * np.sqrt(np.diag(cov)))[sorted(set(sessions["agent_id"]))]
    return rating.round(8).rank(ascending=False, method="min")
