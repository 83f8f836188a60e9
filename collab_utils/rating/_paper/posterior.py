"""The paper's rating: the exact posterior of score = agent + person + noise under fixed priors.

Order the unknowns as agents, then people, and scale the precision by beta^2. With C the person-by-agent session
counts and ridge = beta^2 / sigma0^2, the posterior mean of (skill - mu0) solves

    [ diag(n_agent + ridge)   C'                    ] [a]   [sum of (y - 2 mu0) by agent ]
    [ C                       diag(n_human + ridge) ] [h] = [sum of (y - 2 mu0) by person]

The people's block is diagonal, so they can be eliminated, which leaves a system no larger than the agents.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from collab_utils._errors import InputError
from collab_utils.rating.algebra import invert, quadratic_forms, scale_rows
from collab_utils.rating.design import Design
from collab_utils.rating.fit import Fit, tables


@dataclass(frozen=True)
class Priors:
    """The model's three constants, and the `k` of mu - k sigma."""

    mu0: float
    sigma0: float
    beta: float
    k: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not math.isfinite(value):
                raise InputError(f"{name} is {value}. Give a finite number.")
        for name, value in (("sigma0", self.sigma0), ("beta", self.beta)):
            if value <= 0:
                raise InputError(f"{name} is {value:g}, but it is a standard deviation. Give a number above 0.")
        if self.k < 0:
            raise InputError(f"k is {self.k:g}, which would reward thin evidence. Give 0 or more.")
        if not 1e-6 <= self.sigma0 / self.beta <= 1e6:
            raise InputError(
                f"sigma0 is {self.sigma0:g} and beta is {self.beta:g}. So far apart, rounding would decide the "
                "ratings. Keep them within a factor of a million."
            )

    @property
    def ridge(self) -> float:
        """The prior's weight, counted in sessions."""
        return (self.beta / self.sigma0) ** 2


def rate(sessions: pd.DataFrame, mu0: float = 0, sigma0: float = 1, beta: float = 1, k: float = 3) -> Fit:
    """Rate agents and people by the paper's model, in time linear in the number of sessions.

    Parameters
    ----------
    sessions
        A row for each session, with agent_id, human_id and score.
    mu0
        The prior mean of every skill.
    sigma0
        The prior SD of a skill.
    beta
        The SD of one session's noise.
    k
        How many SDs are taken off for the conservative rating, by which agents and people are ranked.

    Returns
    -------
    Fit
        Its `agents` and `humans` have the id, mu, sigma, conservative, n and rank. Both carry the priors in their
        `attrs`.

    Examples
    --------
    >>> fit = rating.rate(sessions, mu0=30, sigma0=10, beta=8)
    >>> fit.agents["agent_id"].tolist()
    ['b', 'a']
    >>> fit.prob_better("b", "a") > 0.99
    True
    """
    priors, design = Priors(mu0, sigma0, beta, k), Design.of(sessions)
    counts = design.pairings()
    n_agent, n_human = counts.sum(axis=0), counts.sum(axis=1)
    excess = design.score - 2 * mu0
    by_agent, by_human = np.bincount(design.agent, excess), np.bincount(design.human, excess)

    shrink = 1 / (n_human + priors.ridge)
    share = scale_rows(counts, shrink)  # a person's skill falls by this much of each agent's
    inverse = invert(np.diag(n_agent + priors.ridge) - (counts.T @ share).toarray())
    agent_mu = inverse @ (by_agent - share.T @ by_human)
    human_mu = shrink * by_human - share @ agent_mu
    human_sigma = beta * np.sqrt(shrink + quadratic_forms(share, inverse))

    fit = Fit(*tables(design, mu0 + agent_mu, beta**2 * inverse, mu0 + human_mu, human_sigma, k))
    fit.agents.attrs = fit.humans.attrs = {name: float(value) for name, value in vars(priors).items()}
    return fit
