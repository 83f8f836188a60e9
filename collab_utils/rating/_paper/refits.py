"""The arithmetic of `resampling`: the agents' ranks in the paper's rating, with sessions drawn again or left out.

The notation is that of `posterior`.
"""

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
