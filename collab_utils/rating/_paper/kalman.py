"""The paper's rating as a Kalman filter, one session at a time.

The filter is exact only if it keeps the covariance between everyone. It does, in factored form: given the agents'
skills `a`, people are independent, each with mean `offset - slope @ a` and a variance of their own. A session is then
two small Kalman updates, one of the agents and one of its person, and no matrix over all people is needed.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from collab_utils._long_steps import progress
from collab_utils.rating._paper.posterior import Priors
from collab_utils.rating.design import Design
from collab_utils.rating.fit import Fit, tables


@dataclass(frozen=True)
class Filtered(Fit):
    """The beliefs after the last session, and the agents' `history`: step, agent_id, mu, sigma."""

    history: pd.DataFrame


def kalman_filter(
    sessions: pd.DataFrame, mu0: float = 0, sigma0: float = 1, beta: float = 1, k: float = 3, frames: int = 500
) -> Filtered:
    """Rate by the paper's model, taking in one session at a time. It ends where `rate` does.

    Parameters
    ----------
    sessions
        The sessions, in the order in which they are to be taken in.
    mu0, sigma0, beta, k
        The priors, as in `rate`.
    frames
        At how many evenly spaced steps, at most, the beliefs about the agents are kept.

    Returns
    -------
    Filtered
        The final `agents` and `humans`, and a `history` with the step, agent_id, mu and sigma.

    Examples
    --------
    >>> history = rating.kalman_filter(sessions).history
    >>> history.query("agent_id == 'a'")["sigma"].round(9).is_monotonic_decreasing
    True
    """
    Priors(mu0, sigma0, beta, k)
    design = Design.of(sessions)
    agents, humans = len(design.agent_ids), len(design.human_ids)
    mean, cov = np.full(agents, float(mu0)), sigma0**2 * np.eye(agents)
    offset, variance = np.full(humans, float(mu0)), np.full(humans, float(sigma0**2))
    slope = np.zeros((humans, agents))

    kept = set(np.linspace(0, len(design.score), frames + 1).round().astype(int).tolist())
    beliefs = {0: (mean, np.sqrt(np.diag(cov)))}
    rows = zip(design.agent.tolist(), design.human.tolist(), design.score.tolist(), strict=True)
    for step, (a, h, y) in enumerate(progress(rows, "Filtering", len(design.score)), start=1):
        # With the person's skill written in terms of the agents', y - offset = x @ skills + noise.
        x = -slope[h]
        x[a] += 1
        surprise, noise = y - offset[h], variance[h] + beta**2

        spread = cov @ x
        gain = spread / (x @ spread + noise)
        mean, cov = mean + gain * (surprise - x @ mean), cov - gain[:, None] * spread

        own_gain = variance[h] / noise
        offset[h] += own_gain * surprise
        slope[h] += own_gain * x
        variance[h] *= beta**2 / noise
        if step in kept:
            beliefs[step] = mean, np.sqrt(np.diag(cov))

    human_sigma = np.sqrt(variance + ((slope @ cov) * slope).sum(axis=1))
    index = pd.MultiIndex.from_product([list(beliefs), design.agent_ids], names=["step", "agent_id"])
    history = pd.DataFrame(np.hstack(list(beliefs.values())).T, index, ["mu", "sigma"]).reset_index()
    return Filtered(*tables(design, mean, cov, offset - slope @ mean, human_sigma, k), history)
