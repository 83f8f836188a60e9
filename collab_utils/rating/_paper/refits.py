"""The arithmetic of `resampling`: the agents' ranks in the paper's rating, with sessions drawn again or left out.

The notation is that of `posterior`.
"""

import functools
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

IN_CACHE = 50_000  # numbers in a batch of draws; larger batches are slower
FILLED = 5  # pairs of person and agent for each session, below which one dense product beats a sparse one
DENSE = 100  # dense multiplications for each session, beyond which sparse arithmetic is faster
FEW_AGENTS = 10  # with so few, solving again is faster than any update
SMALL = 10_000  # multiplications for a group, beyond which it is worth a matrix product of its own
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
        self.dense = (
            self.shape[0] ** 2 * self.shape[1] <= DENSE * len(self.order) and self.shape[0] * self.shape[1] < IN_CACHE
        )

    @functools.cached_property
    def whole(self) -> Sums:
        """The sums of the full data."""
        if not self.dense:
            return self.sums(np.arange(len(self.excess)))
        (agents, humans), excess = self.shape, self.excess
        counts = np.bincount(self.agent * humans + self.human, minlength=agents * humans).reshape(agents, humans, 1)
        return self._eliminate(
            counts, np.bincount(self.agent, excess)[:, None], np.bincount(self.human, excess)[:, None]
        )

    def sums(self, picks: np.ndarray) -> Sums:
        """Return the sums for one set of drawn sessions."""
        drawn = np.zeros(len(self.excess), np.uint8)  # bytes stay in the cache, and no session is drawn 256 times
        np.add.at(drawn, picks, np.uint8(1))
        filled = self.shape[0] * self.shape[1] <= FILLED * len(drawn)
        n_agent, shared, evidence = self._filled_sums(drawn) if filled else self._sparse_sums(drawn.astype(float))
        return n_agent[None], shared[None], evidence[None]

    def _sparse_sums(self, weights: np.ndarray) -> Sums:
        starts, weighted = self._starts, weights * self.excess
        counts = sparse.csr_array((weights, self.agent, starts), self.shape[::-1])
        shrink = 1 / (np.add.reduceat(weights, starts[:-1]) + self.priors.ridge)
        evidence = np.bincount(self.agent, weighted) - (shrink * np.add.reduceat(weighted, starts[:-1])) @ counts
        return np.bincount(self.agent, weights), (counts.T @ scale_rows(counts, shrink)).toarray(), evidence

    def _filled_sums(self, drawn: np.ndarray) -> Sums:
        agents = self.shape[0]
        n_agent, shared, evidence = np.zeros(agents), np.zeros((agents, agents)), np.zeros(agents)
        for rows, cell, people in self._runs:
            weights, each, everyone = drawn[rows].astype(float), np.ones(agents), np.ones(people)
            counts, totals = (
                np.bincount(cell, values, agents * people).reshape(agents, people)
                for values in (weights, weights * self.excess[rows])
            )
            shrink = 1 / (each @ counts + self.priors.ridge)  # a product with ones is faster than a sum
            n_agent += counts @ everyone
            evidence += totals @ everyone - counts @ (shrink * (each @ totals))
            counts *= np.sqrt(shrink)
            shared += counts @ counts.T
        return n_agent, shared, evidence

    @functools.cached_property
    def _starts(self) -> np.ndarray:
        return np.r_[0, np.bincount(self.human).cumsum()]

    @functools.cached_property
    def _runs(self) -> list[tuple[slice, np.ndarray, int]]:
        """People in runs that fit in the cache: their sessions, each session's cell, and how many people."""
        (agents, humans), runs = self.shape, []
        for first in range(0, humans, step := max(IN_CACHE // agents, agents)):
            people = min(step, humans - first)
            rows = slice(self._starts[first], self._starts[first + people])
            runs.append((rows, self.agent[rows] * people + self.human[rows] - first, people))
        return runs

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
        inverse = invert(precision)
        return self.ranked(n_agent, (inverse @ evidence[:, :, None])[:, :, 0], inverse[:, diagonal, diagonal])

    def ranked(self, n_agent: np.ndarray, solution: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        """Return the ranks from each refit's solution and the diagonal of its inverse."""
        priors = self.priors
        mu, sigma = priors.mu0 + solution, priors.beta * np.sqrt(diagonal.clip(0))
        return ranks(np.where(n_agent > 0, mu - priors.k * sigma, np.nan))


class Full:
    """The solution of all the sessions, and the agents' ranks without some. Sessions are positions in `data`."""

    def __init__(self, data: Sorted) -> None:
        self.data, (agents, humans), ridge = data, data.shape, data.priors.ridge
        cell = data.human * agents + data.agent
        self.counts = np.bincount(cell, np.ones(len(cell)), humans * agents).reshape(humans, agents)
        self.n_human, self.totals = np.bincount(data.human), np.bincount(data.human, data.excess)
        (self.n_agent,), (shared,), (evidence,) = data.whole
        self.inverse = invert(np.diag(self.n_agent + ridge) - shared)
        self.mean = self.inverse @ evidence
        self.carried = self.counts @ self.inverse

    def without_each(self, group: np.ndarray, title: str) -> np.ndarray:
        """Return the ranks without each group. A small one updates the full solution, and any other the full sums."""
        way, agents = Clustering(group), len(self.mean)
        found, done = np.empty((way.count, agents)), np.zeros(way.count, bool)
        small = [rows for rows in way.blocks if rows.shape[1] <= 0.6 * agents] if agents > FEW_AGENTS else []
        work = [rows[batch] for rows in small for batch in batches(len(rows), 8 * rows.shape[1] * agents)]
        for rows in progress(work, title, len(work)):
            with suppress(np.linalg.LinAlgError):
                found[group[rows[:, 0]]], done[group[rows[:, 0]]] = self._updated(rows)

        rest, order = np.flatnonzero(~done), np.flatnonzero(~done[group])
        order, starts = order[group[order].argsort(kind="stable")], np.r_[0, way.sizes[rest].cumsum()]
        runs = batches(len(rest), agents**2 * len(order) // max(len(rest), 1))
        for run in progress(runs, title, len(runs)):
            sizes = way.sizes[rest[run]]
            rows = order[starts[run.start] :][: sizes.sum()]
            found[rest[run]] = self._refitted(rows, np.repeat(np.arange(len(sizes)), sizes))
        return found

    def _updated(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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

    def _refitted(self, rows: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Take each group's people out of the sums, and put back what is left of them. Rows are sorted by group."""
        data, agents, groups = self.data, len(self.mean), group[-1] + 1
        agent, human, excess = data.agent[rows], data.human[rows], data.excess[rows]
        new = np.diff(group * len(self.totals) + human, prepend=-1) != 0  # a person within a group
        who, person, firsts = human[new], new.cumsum() - 1, np.searchsorted(group[new], np.arange(groups))

        def by_agent(code: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
            return np.bincount(code * agents + agent, values, (code[-1] + 1) * agents).reshape(-1, agents)

        def people(counts: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Add up, for each group, what eliminating its people takes from the matrix and the right-hand side."""
            share = counts / (counts.sum(axis=1, keepdims=True) + data.priors.ridge)
            if agents**2 * len(who) > SMALL * groups:
                pairs = zip(np.split(share, firsts[1:]), np.split(counts, firsts[1:]), strict=True)
                shared = np.array([a.T @ b for a, b in pairs])
            else:
                shared = np.add.reduceat(share[:, :, None] * counts[:, None], firsts)
            return shared, np.add.reduceat(share * totals[:, None], firsts)

        counts, totals, (n_agent, shared, evidence) = self.counts[who], self.totals[who], data.whole
        was, now = people(counts, totals), people(counts - by_agent(person), totals - np.bincount(person, excess))
        evidence = evidence - by_agent(group, excess) + was[1] - now[1]
        return data.ranks(n_agent - by_agent(group), shared - was[0] + now[0], evidence)
