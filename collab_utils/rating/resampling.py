"""How firm is the order of the agents? The bootstrap, and leaving one person or task out.

Both refit the paper's rating many times at once. An agent that has no session left in a refit has no rank in it:
the prior alone would be a made-up rating.
"""

import dataclasses
import functools
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from collab_utils._errors import InputError
from collab_utils._long_steps import progress
from collab_utils.rating.design import Design, codes
from collab_utils.rating.fit import ranks
from collab_utils.rating.posterior import BLOCK, Priors

SHARE = 1_000  # draws that a worker takes at a time, at most
IN_CACHE = 50_000  # numbers in a batch of draws; larger batches are slower
SMALL = 10_000  # multiplications in leaving out one group, beyond which groups are taken one at a time
FILLED = 5  # pairs of person and agent for each session, below which one dense product beats a sparse one
DENSE = 100  # dense multiplications for each session, beyond which sparse arithmetic is faster


@dataclass(frozen=True)
class Resampled:
    """Each agent's rank in every refit, and a summary in the order of the full-data ranking.

    `agents` has agent_id, rank (on the full data), mean_rank, p_first and absent (refits without the agent).
    Agents that tie for first place share that refit's win. `mean_tau` is Kendall's tau-b against the full-data
    ranking, over the refits where it is defined.
    """

    agents: pd.DataFrame
    ranks: pd.DataFrame

    @functools.cached_property
    def mean_tau(self) -> float:
        full = self.agents.set_index("agent_id")["rank"][self.ranks.columns].to_numpy(dtype=float)
        rows, step = self.ranks.to_numpy(), max(1, BLOCK // len(full) ** 2)
        taus = np.concatenate([_kendall_tau(rows[i : i + step], full) for i in range(0, len(rows), step)])
        return float(np.nanmean(taus)) if not np.isnan(taus).all() else np.nan


def bootstrap(
    sessions: pd.DataFrame,
    draws: int = 10_000,
    seed: int = 0,
    mu0: float = 0,
    sigma0: float = 1,
    beta: float = 1,
    k: float = 3,
    executor: Executor | None = None,
) -> Resampled:
    """Draw as many sessions as there are, with replacement, and rank the agents again, `draws` times.

    Each share of the draws has its own stream of the seed, so the result is the same on any number of workers.
    """
    if draws < 1:
        raise InputError(f"draws is {draws}. Give 1 or more.")
    data = _Sorted(_nameless(Design.of(sessions)), Priors(mu0, sigma0, beta, k))
    share = max(1, min(SHARE, 10 * BLOCK // len(data.excess)))
    sizes = np.diff([*range(0, draws, share), draws])
    streams = np.random.SeedSequence(seed).spawn(len(sizes))
    parts = (executor.map if executor else map)(functools.partial(_draw, data), sizes, streams)
    return data.summarise(list(progress(parts, "Bootstrap", len(sizes))), pd.RangeIndex(draws, name="draw"))


def leave_one_out(
    sessions: pd.DataFrame, column: str, mu0: float = 0, sigma0: float = 1, beta: float = 1, k: float = 3
) -> Resampled:
    """Rank the agents again without all sessions of each value of `column`, such as human_id or task_id.

    Only the people who lose a session change, so each refit takes their terms out of the full sums and puts what is
    left of them back in.
    """
    design = Design.of(sessions)
    data = _Sorted(design, Priors(mu0, sigma0, beta, k))
    group, ids = codes(design.sessions, column)
    group, (agents, humans) = group[data.order], data.shape
    pairs, pair = np.unique(group * humans + data.human, return_inverse=True)  # a person within a group
    starts = np.searchsorted(pairs, np.arange(len(ids) + 1) * humans)

    def by_agent(code: np.ndarray, size: int, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(code * agents + data.agent, values, size * agents).reshape(size, agents)

    def people(counts: np.ndarray, totals: np.ndarray, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add up, over each run of rows, what eliminating a person takes from the matrix and the right-hand side."""
        share = counts / (counts.sum(axis=1, keepdims=True) + data.priors.ridge)
        outer = share[:, :, None] * counts[:, None, :]
        return np.add.reduceat(outer, firsts), np.add.reduceat(share * totals[:, None], firsts)

    counts, totals = by_agent(data.human, humans), np.bincount(data.human, data.excess)
    lost, lost_total = by_agent(pair, len(pairs)), np.bincount(pair, data.excess)
    whole = data.whole
    n_agent, evidence = whole[0] - by_agent(group, len(ids)), whole[2] - by_agent(group, len(ids), data.excess)

    def update(g: int) -> np.ndarray:
        """Correct the full inverse for the few agents that these people used (Woodbury), without inverting again."""
        rows = slice(starts[g], starts[g + 1])
        who = pairs[rows] % humans
        used = np.flatnonzero(counts[who].any(axis=0))
        was, now, ridge = counts[who][:, used], (counts[who] - lost[rows])[:, used], data.priors.ridge
        before, after = (c.T / (c.sum(axis=1) + ridge) for c in (was, now))
        change, own = before @ was - after @ now - np.diag((was - now).sum(axis=0)), evidence[g].copy()
        own[used] += before @ totals[who] - after @ (totals[who] - lost_total[rows])
        near = inverse[used]
        pull = np.linalg.solve(np.eye(len(used)) + change @ near[:, used], change) @ near
        shift = solved + (own - whole[2][0])[used] @ near
        return np.array([shift - (near @ own) @ pull, inverse.diagonal() - (near * pull).sum(axis=0)])

    def refit(groups: slice) -> np.ndarray:
        bounds = starts[groups.start : groups.stop + 1]
        rows, firsts = slice(bounds[0], bounds[-1]), bounds[:-1] - bounds[0]
        who = pairs[rows] % humans
        was = people(counts[who], totals[who], firsts)
        now = people(counts[who] - lost[rows], totals[who] - lost_total[rows], firsts)
        return data.ranks(n_agent[groups], whole[1] - was[0] + now[0], evidence[groups] + was[1] - now[1])

    if agents**2 * len(pairs) > SMALL * len(ids):
        inverse = np.linalg.inv(np.diag(whole[0][0] + data.priors.ridge) - whole[1][0])
        solved = inverse @ whole[2][0]
        found = np.array(list(progress(map(update, range(len(ids))), f"Without each {column}", len(ids))))
        return data.summarise([data.ranked(n_agent, found[:, 0], found[:, 1])], ids)
    step = max(1, BLOCK * len(ids) // (agents**2 * len(pairs)))
    blocks = [slice(first, first + step) for first in range(0, len(ids), step)]
    parts = list(progress(map(refit, blocks), f"Without each {column}", len(blocks)))
    return data.summarise(parts, ids)


Sums = tuple[np.ndarray, np.ndarray, np.ndarray]  # for each refit: sessions by agent, C' D^-1 C, the right-hand side


def _nameless(design: Design) -> Design:
    """Number people by their sessions instead of their ids, so that pseudonyms leave a seed's draws as they were."""
    marks = pd.util.hash_array(design.score.round(6) + 0.0) ^ pd.util.hash_array(design.agent.astype(np.int64) + 1)
    signature = np.zeros(len(design.human_ids), np.uint64)
    np.add.at(signature, design.human, pd.util.hash_array(marks))
    order = signature.argsort(kind="stable")
    return dataclasses.replace(design, human_ids=design.human_ids[order], human=order.argsort()[design.human])


class _Sorted:
    """The sessions in one fixed order, so that a seed draws the same ones however the table was sorted."""

    def __init__(self, design: Design, priors: Priors) -> None:
        if not len(design.score):
            raise InputError("No session has a score, so there is nothing to resample.")
        self.agent_ids, self.priors = design.agent_ids, priors
        self.shape = len(design.agent_ids), len(design.human_ids)
        self.order = np.lexsort((design.score, design.agent, design.human))
        self.agent, self.human = design.agent[self.order], design.human[self.order]
        self.excess = design.score[self.order] - 2 * priors.mu0
        self.dense = (
            self.shape[0] ** 2 * self.shape[1] <= DENSE * len(self.order) and self.shape[0] * self.shape[1] < IN_CACHE
        )

    @functools.cached_property
    def whole(self) -> Sums:
        """The sums of the full data."""
        if not self.dense:
            return self.sparse_sums(np.arange(len(self.excess)))
        (agents, humans), excess = self.shape, self.excess
        counts = np.bincount(self.agent * humans + self.human, minlength=agents * humans).reshape(agents, humans, 1)
        return self._eliminate(
            counts, np.bincount(self.agent, excess)[:, None], np.bincount(self.human, excess)[:, None]
        )

    def sparse_sums(self, picks: np.ndarray) -> Sums:
        """Return the sums for one set of drawn sessions."""
        (agents, humans), weights = self.shape, np.bincount(picks, minlength=len(self.excess)).astype(float)
        starts, weighted = self._starts, weights * self.excess
        counts = sparse.csr_array((weights, self.agent, starts), (humans, agents))
        shrink = 1 / (np.add.reduceat(weights, starts[:-1]) + self.priors.ridge)
        evidence = np.bincount(self.agent, weighted) - (shrink * np.add.reduceat(weighted, starts[:-1])) @ counts
        if agents * humans <= FILLED * len(weights):
            root = counts.toarray() * np.sqrt(shrink)[:, None]
            shared = root.T @ root
        else:
            shared = (counts.T @ (counts * shrink[:, None])).toarray()
        return np.bincount(self.agent, weights)[None], shared[None], evidence[None]

    @functools.cached_property
    def _starts(self) -> np.ndarray:
        return np.r_[0, np.bincount(self.human).cumsum()]

    @functools.cached_property
    def _tally(self) -> sparse.csr_array:
        """Turns the sessions' weights into counts by agent and person, then totals by agent, then totals by person."""
        (agents, humans), n = self.shape, len(self.excess)
        rows = [self.agent * humans + self.human, agents * humans + self.agent, agents * (humans + 1) + self.human]
        return sparse.csr_array(
            (np.r_[np.ones(n), self.excess, self.excess], (np.concatenate(rows), np.tile(np.arange(n), 3)))
        )

    def dense_sums(self, picks: np.ndarray) -> Sums:
        """Return the sums for each row of drawn sessions. Refits lie along the last axis, where loops are longest."""
        (agents, humans), (refits, n) = self.shape, picks.shape
        weights = np.bincount((picks * np.intp(refits) + np.arange(refits)[:, None]).ravel(), minlength=n * refits)
        tallies = self._tally @ weights.reshape(n, refits).astype(float)
        counts, by_agent, by_human = np.split(tallies, [agents * humans, agents * (humans + 1)])
        return self._eliminate(counts.reshape(agents, humans, refits), by_agent, by_human)

    def _eliminate(self, counts: np.ndarray, by_agent: np.ndarray, by_human: np.ndarray) -> Sums:
        share = counts * (1 / (counts.sum(axis=0) + self.priors.ridge))
        evidence = by_agent - np.einsum("ahr,hr->ar", share, by_human)
        return counts.sum(axis=1).T, np.einsum("ahr,bhr->rab", share, counts), evidence.T

    def ranks(self, n_agent: np.ndarray, shared: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Solve each refit's system, as `posterior.rate` does, and return the agents' ranks."""
        priors, diagonal, precision = self.priors, np.arange(self.shape[0]), -shared
        precision[:, diagonal, diagonal] += n_agent + priors.ridge
        inverse = np.linalg.inv(precision)
        return self.ranked(n_agent, (inverse @ evidence[:, :, None])[:, :, 0], inverse[:, diagonal, diagonal])

    def ranked(self, n_agent: np.ndarray, solution: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        """Return the ranks from each refit's solution and the diagonal of its inverse."""
        priors = self.priors
        mu, sigma = priors.mu0 + solution, priors.beta * np.sqrt(diagonal.clip(0))
        return ranks(np.where(n_agent > 0, mu - priors.k * sigma, np.nan))

    def summarise(self, parts: list[np.ndarray], index: pd.Index) -> Resampled:
        full, rows = self.ranks(*self.whole)[0], np.concatenate(parts)
        present, first = ~np.isnan(rows), rows == 1
        wins = first[first.any(axis=1)]
        with np.errstate(invalid="ignore"):  # an agent may be in no refit at all
            summary = {
                "agent_id": self.agent_ids,
                "rank": full.astype(int),
                "mean_rank": np.nansum(rows, axis=0) / present.sum(axis=0),
                "p_first": (wins / wins.sum(axis=1, keepdims=True)).sum(axis=0) / len(wins),
                "absent": len(rows) - present.sum(axis=0),
            }
        order = np.argsort(full, kind="stable")
        agents = pd.DataFrame({name: column[order] for name, column in summary.items()}, copy=False)
        return Resampled(agents, pd.DataFrame(rows, index, self.agent_ids, copy=False))


def _draw(data: _Sorted, draws: int, stream: np.random.SeedSequence) -> np.ndarray:
    """Return the agents' ranks in so many resamples."""
    n, (agents, humans) = len(data.excess), data.shape
    picks = np.random.default_rng(stream).integers(n, size=(draws, n), dtype=np.min_scalar_type(n))
    if not data.dense:
        return np.concatenate([data.ranks(*data.sparse_sums(row)) for row in picks])
    batch = max(1, IN_CACHE // (agents * humans))
    sums = zip(*(data.dense_sums(picks[i : i + batch]) for i in range(0, draws, batch)), strict=True)
    return data.ranks(*map(np.concatenate, sums))


def _kendall_tau(rows: np.ndarray, baseline: np.ndarray) -> np.ndarray:
    """Return tau-b of each row against the baseline, over the agents in that row. scipy takes one row at a time."""
    i, j = np.triu_indices(len(baseline), k=1)
    ours = np.sign(rows[:, i] - rows[:, j])
    theirs = np.where(np.isnan(ours), np.nan, np.sign(baseline[i] - baseline[j]))
    scale = np.sqrt(np.nansum(ours**2, axis=1) * np.nansum(theirs**2, axis=1))
    return np.nansum(ours * theirs, axis=1) / np.where(scale > 0, scale, np.nan)
