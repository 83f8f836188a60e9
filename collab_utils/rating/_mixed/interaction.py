"""Are agents good at different tasks? score = agent + task + person + agent-by-task + noise.

Tasks are fixed effects here, which leaves two random terms: the person, and the cell of agent and task. The test is of
the ratio of the restricted likelihoods with and without the cells. A variance cannot be below zero, so its p is halved.

That test takes a noisy agent for one with an edge. So a wild bootstrap, which keeps each session's own noise, also asks
whether the cells' residuals add up to more than chance, and the larger p is given.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaincc, ndtr

from collab_utils.rating._mixed.calibration import Calibrated
from collab_utils.rating._mixed.jackknife import Jackknife
from collab_utils.rating._mixed.model import Model, NoFit
from collab_utils.rating._mixed.reml import Solution
from collab_utils.rating.algebra import extended, indicators
from collab_utils.rating.clustering import Clustering

MAX_AGENTS, MAX_CELLS = 30, 1_000  # a larger study is judged by its most used agents and tasks
ROUNDS, AT_ONCE = 500, 20


class Interaction(NamedTuple):
    """The SD of an agent's edge from task to task, and the p of there being none. Else NaN and a `reason`.

    `variances` is what `power` takes: human, task, noise and agent_by_task, which is 0 where it cannot be estimated.
    """

    sd: float
    p: float
    variances: dict[str, float]
    reason: str = ""


def agent_by_task(fit: Calibrated) -> Interaction:
    """Estimate how much the agents' skills change from task to task.

    Parameters
    ----------
    fit
        A fit from `calibrate`.

    Returns
    -------
    Interaction
        The `variances` of a model that has a term for it, and the `p` of there being none.

    Examples
    --------
    >>> rating.agent_by_task(rating.calibrate(sessions)).p > 0.05  # none was simulated
    True
    """
    try:
        return _interaction(fit)
    except NoFit as error:
        return Interaction(math.nan, math.nan, fit.variances | {"agent_by_task": 0.0}, str(error))


def _interaction(fit: Calibrated) -> Interaction:
    design, task = fit.design, fit.design.task
    agents = min(len(design.agent_ids), MAX_AGENTS)
    kept = _most_used(design.agent, task >= 0, agents)
    kept = np.flatnonzero(_most_used(task, kept, MAX_CELLS // agents))
    kept = kept[np.lexsort([key[kept] for key in (design.score, design.human, task, design.agent)])]  # for the draws
    agent, task, human = (
        np.unique(level[kept], return_inverse=True)[1] for level in (design.agent, task, design.human)
    )
    layout, first = fit.plain.solution.layout, len(design.agent_ids)
    score = (design.score - layout.u[:, layout.q + first :] @ fit.plain.model.mean[first:])[kept]

    if not agent.any() or not task.any():
        raise NoFit("It takes at least two agents and two tasks.")
    cell = pd.factorize(agent * len(task) + task, sort=True)[0]
    x = extended(indicators(agent), indicators(task))
    if cell.max() + 1 <= x.shape[1]:
        raise NoFit("Too few tasks were done with several agents.")
    without, full = (Model(x, {"human": human} | more).fit(score) for more in ({}, {"task": cell}))
    if "task" not in full.variances:
        raise NoFit("Too few tasks were done by several people with the same agent to tell its edge from noise.")
    by_cell, gain = full.variances["task"], max(without.solution.deviance - full.solution.deviance, 0)
    variances = fit.variances | full.variances | {"task": max(fit.variances["task"] - by_cell / agents, 0)}
    p = max(float(ndtr(-math.sqrt(gain))), _wild_p(without.solution, agent, cell)) if by_cell else 1.0
    return Interaction(math.sqrt(by_cell), p, variances | {"agent_by_task": by_cell})


def _wild_p(solution: Solution, agent: np.ndarray, cell: np.ndarray) -> float:
    """Flip the residuals' signs and draw the people afresh. The tail is that of a gamma with the rounds' moments."""
    layout, rng, cells, n = solution.layout, np.random.default_rng(0), Clustering(cell), len(cell)
    each_alone = Jackknife(solution, {}, agent).inverse(Clustering(np.arange(n)))
    noise = solution.residuals[:, None] * np.sqrt(each_alone.times(np.ones((n, 1))))

    def share(residuals: np.ndarray) -> np.ndarray:
        return np.square(cells.totals @ residuals).sum(axis=0) / (np.square(residuals).sum(axis=0) + 1e-300)

    def without_people(y: np.ndarray) -> np.ndarray:
        return y - layout.z1 @ (solution.shrink[:, None] * (layout.z1.T @ y))

    rounds = []
    for _ in range(ROUNDS // AT_ONCE):
        people = rng.standard_normal((len(layout.n), AT_ONCE)) * math.sqrt(solution.ratios.sum() * solution.noise)
        y = noise * rng.choice([-1, 1], (n, AT_ONCE)) + layout.z1 @ people
        rounds.append(share(without_people(y - layout.u @ (solution.k @ (layout.u.T @ without_people(y))))))
    mean, variance = np.mean(rounds), np.var(rounds)
    return float(gammaincc(mean**2 / variance, share(solution.residuals) * mean / variance)) if variance else 1.0


def _most_used(level: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """Narrow a choice of sessions to those of the `count` levels that have most."""
    return among & np.isin(level, np.argsort(-np.bincount(level[among]), kind="stable")[:count])
