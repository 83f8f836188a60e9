"""The arithmetic of `resampling`: the agents' ranks in the paper's rating, with sessions drawn again or left out.

The notation is that of `posterior`.
"""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from scipy import sparse

from collab_utils._errors import InputError
from collab_utils._long_steps import progress
from collab_utils.rating._paper.posterior import Priors
from collab_utils.rating.algebra import batches, invert, scale_rows
from collab_utils.rating.clustering import Clustering
from collab_utils.rating.design import Design
from collab_utils.rating.fit import ranks

IN_CACHE = 50_000  # numbers in a batch of refits; larger batches are slower
FILLED = 5  # pairs of person and agent for each session, below which dense products beat sparse ones
FEW_AGENTS, FEW_BATCHES = 10, 4  # up to both, adding up the sessions again is faster than any update
SHAKY = 1e3  # an update that makes some variance this many times larger loses too many digits

Sums = tuple[np.ndarray, np.ndarray, np.ndarray]  # for each refit: sessions by agent, C' D^-1 C, the right-hand side


class Sorted:
    """The sessions in one fixed order, so that a seed draws the same ones however the table was sorted."""

    def __init__(self, design: Design, priors: Priors) -> None:
        if not len(design.score):
            raise InputError("No session has a score, so there is nothing to resample.")
        self.agent_ids, self.priors = design.agent_ids, priors
        self.shape = len(design.agent_ids), len(design.human_ids)
        self.order = np.lexsort((design.score, design.agent, design.human))
        self.agent, self.human = design.agent[self.order], design.human[self.order]
        self.excess = design.score[self.order] - 2 * priors.mu0
        (agents, humans), n = self.shape, len(self.order)
        self.is_dense = agents * humans <= max(FILLED * n, IN_CACHE)
        self.refits_at_once = max(1, IN_CACHE // max(n, agents * humans))
        self._starts = np.r_[0, np.bincount(self.human).cumsum()]

        # Sparse matrices that turn the sessions' weights into counts by pair, and totals by agent and by person.
        each, ones = np.arange(n + 1), np.ones(n)
        self._by_agent = sparse.csc_array((self.excess, self.agent, each), (agents, n))
        self._by_human = sparse.csr_array((self.excess, each[:-1], self._starts), (humans, n))
        self._pairs = sparse.csc_array((ones, self.agent * humans + self.human, each), (agents * humans, n))
        self.whole = self.sums(ones[:, None])

    def sums(self, weights: np.ndarray) -> Sums:
        """Eliminate the people from each refit. `weights` has a column for each, of how often it holds each session.

        It takes up to `refits_at_once` columns, which is one unless `is_dense`.
        """
        (agents, humans), by_agent, by_human = self.shape, (self._by_agent @ weights).T, (self._by_human @ weights).T
        if not self.is_dense:
            counts = sparse.csr_array((weights[:, 0], self.agent, self._starts), (humans, agents))
            share = scale_rows(counts, 1 / (counts.sum(axis=1) + self.priors.ridge))
            return counts.sum(axis=0)[None], (counts.T @ share).toarray()[None], by_agent - by_human @ share
        counts = np.ascontiguousarray((self._pairs @ weights).T).reshape(-1, agents, humans)
        n_agent, n_human = counts @ np.ones(humans), np.ones(agents) @ counts  # a product is faster than a sum
        root = 1 / np.sqrt(n_human + self.priors.ridge)
        counts *= root[:, None]
        return n_agent, counts @ counts.mT, by_agent - (counts @ (root * by_human)[:, :, None])[:, :, 0]

    def refits(self, weights: Iterable[np.ndarray]) -> np.ndarray:
        """Return the agents' ranks in each refit, given the `weights` of `sums` in batches."""
        return self.ranks(*map(np.concatenate, zip(*map(self.sums, weights), strict=True)))

    def ranks(self, n_agent: np.ndarray, shared: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Solve each refit's system, as `posterior.rate` does, and return the agents' ranks."""
        priors, diagonal, precision = self.priors, np.arange(self.shape[0]), -shared
        precision[:, diagonal, diagonal] += n_agent + priors.ridge
        inverse = invert(precision)
        return self.ranked(n_agent, (inverse @ evidence[:, :, None])[:, :, 0], inverse[:, diagonal, diagonal])

    def ranked(self, n_agent: np.ndarray, solution: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        """Return the ranks from each refit's solution and the diagonal of its inverse."""
        priors = self.priors
        mu, sigma = priors.mu0 + solution, priors.beta * np.sqrt(diagonal.clip(0))
        return ranks(np.where(n_agent > 0, mu - priors.k * sigma, np.nan))


def without_each(data: Sorted, group: np.ndarray, title: str) -> np.ndarray:
    """Return the ranks without each group. A small one updates the full solution, and any other the full sums."""
    way, agents = Clustering(group), len(data.agent_ids)
    if agents <= FEW_AGENTS and way.count <= FEW_BATCHES * data.refits_at_once:
        in_batches = np.array_split(np.arange(way.count), math.ceil(way.count / data.refits_at_once))
        return data.refits((group[:, None] != left_out).astype(float) for left_out in in_batches)
    full, found = Full(data), np.empty((way.count, agents))
    work = [rows[batch] for rows in way.blocks for batch in batches(len(rows), 8 * rows.shape[1] * agents)]
    for rows in progress(work, title, len(work)):
        is_done = np.zeros(len(rows), bool)
        if rows.shape[1] <= 0.6 * agents:
            with suppress(np.linalg.LinAlgError):
                found[group[rows[:, 0]]], is_done = full.updated(rows)
        rest = rows[~is_done]
        for batch in batches(len(rest), agents**2):
            found[group[rest[batch, 0]]] = full.refitted(rest[batch])
    return found


class Full:
    """The solution of all the sessions, and the agents' ranks without some.

    Each of the `rows` that a method takes lists one group's sessions, by their rising positions in `data`.
    """

    def __init__(self, data: Sorted) -> None:
        self.data, (agents, humans), ridge = data, data.shape, data.priors.ridge
        self.counts = np.zeros((humans, agents))
        np.add.at(self.counts, (data.human, data.agent), 1.0)
        self.n_human, self.totals = np.bincount(data.human), np.bincount(data.human, data.excess)
        (self.n_agent,), (shared,), (evidence,) = data.whole
        self.inverse = invert(np.diag(self.n_agent + ridge) - shared)
        self.mean = self.inverse @ evidence
        self.carried = self.counts @ self.inverse

    def updated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Use Woodbury's identity, which inverts a matrix no larger than a row. Say too where that is accurate.

        A row's sessions go one after another. Given those of its person that remain, each is a measure of x @ skills,
        independent of the others: x is its agent, less a `share` of each remaining session's agent.
        """
        agent, human, excess = self.data.agent[rows], self.data.human[rows], self.data.excess[rows]
        (groups, size), shape = rows.shape, (*rows.shape, len(self.mean))
        gone = np.tril(human[:, :, None] == human[:, None])
        left = self.n_human[human] - gone.sum(axis=2)
        noise = 1 + (shrink := 1 / (left + self.data.priors.ridge))
        share, (g, i, j) = shrink * (left > 0), np.nonzero(gone)  # with none left, it would only magnify rounding
        own = sparse.coo_array(((i == j) + share[g, i], (g * size + i, agent[g, j])), (rows.size, shape[2]))
        x = own.toarray().reshape(shape) - share[:, :, None] * self.counts[human]
        spread = (own @ self.inverse).reshape(shape) - share[:, :, None] * self.carried[human]  # x @ inverse
        residuals = excess - share * (self.totals[human] - np.einsum("gij,gj->gi", gone, excess)) - x @ self.mean

        middle = invert(np.eye(size) * noise[:, None] - spread @ x.mT)
        gain, growth = middle @ spread, middle.diagonal(axis1=1, axis2=2) * noise
        mean = self.mean - (residuals[:, None] @ gain)[:, 0]
        variance = self.inverse.diagonal() + np.einsum("gia,gia->ga", gain, spread)
        n_agent = np.tile(self.n_agent, (groups, 1))
        np.subtract.at(n_agent, (np.arange(groups)[:, None], agent), 1.0)
        return self.data.ranked(n_agent, mean, variance), ((growth > 0) & (growth < SHAKY)).all(axis=1)

    def refitted(self, rows: np.ndarray) -> np.ndarray:
        """Take each group's people out of the sums, and put back what is left of them."""
        data, group = self.data, np.arange(len(rows))[:, None]
        agent, human, excess = data.agent[rows], data.human[rows], data.excess[rows]
        person = (np.diff(human, prepend=-1) != 0).cumsum(axis=1) - 1  # counted within the group
        who = np.zeros((len(rows), person.max() + 1), int)  # a short row is filled with someone who loses no session
        who[group, person] = human
        counts, totals = self.counts[who], self.totals[who]

        def sums() -> Sums:
            share = (counts / (counts.sum(axis=2, keepdims=True) + data.priors.ridge)).mT
            return counts.sum(axis=1), share @ counts, -np.einsum("gap,gp->ga", share, totals)

        before = sums()
        np.subtract.at(counts, (group, person, agent), 1.0)
        np.subtract.at(totals, (group, person), excess)
        n_agent, shared, evidence = (
            whole - was + now for whole, was, now in zip(data.whole, before, sums(), strict=True)
        )
        np.subtract.at(evidence, (group, agent), excess)
        return data.ranks(n_agent, shared, evidence)
