"""How firm is the order of the agents? The bootstrap, and leaving one person or task out.

Both refit the paper's rating with a weight on every session, many sets of weights at a time. An agent that has no
session left in a refit has no rank in it: the prior alone would be a made-up rating.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from collab_utils.errors import InputError
from collab_utils.rating.design import Design, codes
from collab_utils.rating.fit import ranks
from collab_utils.rating.posterior import BLOCK, Priors


@dataclass(frozen=True)
class Resampled:
    """Each agent's rank in every refit, and a summary in the order of the full-data ranking.

    `agents` has agent_id, rank (on the full data), mean_rank, p_first and absent (refits without the agent).
    Agents that tie for first place share that refit's win. `mean_tau` is Kendall's tau-b against the full-data
    ranking, over the refits where it is defined.
    """

    agents: pd.DataFrame
    ranks: pd.DataFrame
    mean_tau: float


def bootstrap(
    sessions: pd.DataFrame,
    draws: int = 10_000,
    seed: int = 0,
    mu0: float = 0,
    sigma0: float = 1,
    beta: float = 1,
    k: float = 3,
) -> Resampled:
    """Draw as many sessions as there are, with replacement, and rank the agents again, `draws` times."""
    if draws < 1:
        raise InputError(f"draws is {draws}. Give 1 or more.")
    refit = _Refit(Design.of(sessions), Priors(mu0, sigma0, beta, k))
    rng, n = np.random.default_rng(seed), len(refit.order)
    batches = []
    for start in range(0, draws, refit.batch):
        size = min(refit.batch, draws - start)
        picks = rng.integers(n, size=(size, n)) + n * np.arange(size)[:, None]
        batches.append(refit(np.bincount(picks.ravel(), minlength=size * n).reshape(size, n)))
    return refit.summarise(batches, pd.RangeIndex(draws, name="draw"))


def leave_one_out(
    sessions: pd.DataFrame, column: str, mu0: float = 0, sigma0: float = 1, beta: float = 1, k: float = 3
) -> Resampled:
    """Rank the agents again without all sessions of each value of `column`, such as human_id or task_id."""
    design = Design.of(sessions)
    refit = _Refit(design, Priors(mu0, sigma0, beta, k))
    group, ids = codes(design.sessions, column)
    left_out = np.arange(len(ids))[:, None]
    batches = [refit(group[refit.order] != left_out[i : i + refit.batch]) for i in range(0, len(ids), refit.batch)]
    return refit.summarise(batches, ids)


class _Refit:
    """The elimination of `posterior.rate`, for a batch of session weights at once."""

    def __init__(self, design: Design, priors: Priors) -> None:
        if not len(design.score):
            raise InputError("No session has a score, so there is nothing to resample.")
        self.design, self.priors = design, priors
        # Weights refer to this order, so that a seed draws the same sessions however the table was sorted.
        self.order = np.lexsort((design.score, design.human, design.agent))
        agent, human = design.agent[self.order], design.human[self.order]
        excess, row = design.score[self.order] - 2 * priors.mu0, np.arange(len(agent))
        agents, humans = self.shape = len(design.agent_ids), len(design.human_ids)

        self.counts = sparse.csr_array((np.ones(len(row)), (row, agent * humans + human)), (len(row), agents * humans))
        self.by_agent = sparse.csr_array((excess, (row, agent)), (len(row), agents))
        self.by_human = sparse.csr_array((excess, (row, human)), (len(row), humans))
        self.batch = max(1, BLOCK // max(len(row), agents * humans, agents**2))

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """Return the agents' ranks, a row for each row of weights."""
        priors, diagonal = self.priors, np.arange(self.shape[0])
        counts = np.ascontiguousarray(weights @ self.counts).reshape(len(weights), *self.shape)
        n_agent = counts.sum(axis=2)
        share = counts / (counts.sum(axis=1, keepdims=True) + priors.ridge)
        precision = -share @ counts.transpose(0, 2, 1)
        precision[:, diagonal, diagonal] += n_agent + priors.ridge
        inverse = np.linalg.inv(precision)
        evidence = (weights @ self.by_agent)[:, :, None] - share @ (weights @ self.by_human)[:, :, None]
        mu = priors.mu0 + (inverse @ evidence)[:, :, 0]
        sigma = priors.beta * np.sqrt(inverse[:, diagonal, diagonal])
        return ranks(np.where(n_agent > 0, mu - priors.k * sigma, np.nan))

    def summarise(self, batches: list[np.ndarray], index: pd.Index) -> Resampled:
        full = self(np.ones((1, len(self.order))))[0]
        table = pd.DataFrame(np.concatenate(batches), index=index, columns=self.design.agent_ids)
        first = table.eq(1)
        agents = pd.DataFrame(
            {
                "rank": full.astype(int),
                "mean_rank": table.mean(),
                "p_first": first.div(first.sum(axis=1), axis=0).mean(),
                "absent": table.isna().sum(),
            }
        )
        taus = pd.Series(np.concatenate([_kendall_tau(batch, full) for batch in batches]))
        return Resampled(agents.sort_values("rank", kind="stable").reset_index(), table, float(taus.mean()))


def _kendall_tau(rows: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Return tau-b of each row against the baseline, over the agents in that row. scipy takes one row at a time."""
    i, j = np.triu_indices(len(baseline), k=1)
    ours = np.sign(rows[:, i] - rows[:, j])
    theirs = np.where(np.isnan(ours), np.nan, np.sign(baseline[i] - baseline[j]))
    scale = np.sqrt(np.nansum(ours**2, axis=1) * np.nansum(theirs**2, axis=1))
    return np.nansum(ours * theirs, axis=1) / np.where(scale > 0, scale, np.nan)
