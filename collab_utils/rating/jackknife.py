"""Intervals that do not lean on the model: how far does an estimate move when a whole cluster is left out?

In the notation of `reml`, a contrast l is estimated by w'y, where w = V^-1 X Phi l. With the variances held still,
leaving out the cluster g changes it by

    d_g = b_g' (P y)_g,        b_g = P_gg^-1 w_g

Under the model the d have covariance s^2 G, where G_gh = b_g' P_gh b_h. So sum(d^2) l' Phi l / tr G estimates the
contrast's variance without bias there, on (tr G)^2 / |G|^2 degrees of freedom, and follows the data elsewhere.

Sessions are clustered in several ways: by person, by task, by any named column, and by each two of these at once (the
two variances less that of their cells, on the fewer degrees of freedom). The way with the widest 95% interval is used.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from collab_utils.rating.fit import reach
from collab_utils.rating.kenward_roger import Coefficients, Contrasts
from collab_utils.rating.mixed import indicators
from collab_utils.rating.posterior import BLOCK
from collab_utils.rating.reml import Layout, Solution

EXACT_WORK = 3e8  # multiplications, beyond which P_gg^-1 is approximated, and G is taken to be diagonal
FEW_CLUSTERS = 30  # G is worked out in full for this many, whatever the cost
FEW_PEOPLE = 19.5  # with fewer degrees of freedom by person, no interval is shorter than the model's
ZERO = 1e-9  # an eigenvalue of P_gg, or a share of a variance, that is only rounding

Way = str | tuple[str, str]


class Clustering:
    """One way to cluster the sessions. `level` numbers each one's cluster, and a cluster may be empty."""

    def __init__(self, level: np.ndarray, count: int = 0) -> None:
        self.level, self.sizes = level, np.bincount(level, minlength=count)
        self.count, n = len(self.sizes), len(level)
        self.totals = sparse.csc_array((np.ones(n), level, np.arange(n + 1)), shape=(self.count, n))

    def within(self, other: np.ndarray) -> "Clustering":
        """Split the clusters by another set of levels."""
        return Clustering(pd.factorize(self.level * (other.max() + 1) + other)[0])

    def spread(self, agent: np.ndarray) -> np.ndarray:
        """Return the number of clusters that each agent's sessions fall in."""
        return np.bincount(pd.unique(agent * self.count + self.level) // self.count)

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        """For each size of cluster, a matrix whose rows list the sessions of the clusters of that size."""
        order, first = np.argsort(self.level, kind="stable"), self.sizes.cumsum() - self.sizes
        return [order[first[self.sizes == m, None] + np.arange(m)] for m in np.unique(self.sizes[self.sizes > 0])]


def clusterings(levels: Mapping[str, np.ndarray]) -> dict[Way, Clustering]:
    """Return the ways to cluster, and the cells of each two that cross. A lone person's sessions each stand alone."""
    ways = {name: Clustering(level) for name, level in levels.items() if level.any()}
    ways = {"human": ways.get("human") or Clustering(np.arange(len(levels["human"])))} | ways
    found: dict[Way, Clustering] = {name: way for name, way in ways.items()}  # noqa: C416
    for a, b in combinations(ways, 2):
        cells = ways[a].within(ways[b].level)
        if cells.count > max(ways[a].count, ways[b].count):
            found[a, b] = cells
    return found


class Influence:
    """What each cluster does to the coefficients of one solution, whose first columns are the agents."""

    def __init__(self, solution: Solution, ways: Mapping[Way, Clustering], agent: np.ndarray) -> None:
        self.solution, self.ways, self.agent = solution, ways, agent
        self._shrink = (solution.ratios[:1].sum() * solution.d)[:, None]  # g1 D
        self._inverses: dict[Clustering, Callable[[np.ndarray], np.ndarray]] = {}
        self.lone = {
            name: np.flatnonzero(way.spread(agent) == 1) for name, way in ways.items() if isinstance(name, str)
        }

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """Return w, a column for each contrast."""
        layout = self.solution.layout
        solved = self.solution.k[:, layout.q :] @ rows.T
        return layout.u @ solved - layout.z1 @ (self._shrink * (layout.c @ solved))

    def solve(self, way: Clustering, columns: np.ndarray) -> np.ndarray:
        """Multiply each cluster's rows by P_gg^-1."""
        if way not in self._inverses:
            self._inverses[way] = self._exact_inverse(way) if self._small(way) else self._near_inverse(way)
        return self._inverses[way](columns)

    def changes(self, name: Way, w: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return d (clusters by contrasts), tr G and the degrees of freedom."""
        way, layout = self.ways[name], self.solution.layout
        b = self.solve(way, w)
        d = way.totals @ (b * self.solution.residuals[:, None])
        work = way.count * (way.count * max(len(layout.n), 1) + len(layout.utu) ** 2 + layout.c.size)
        if isinstance(name, str) and (way.count <= FEW_CLUSTERS or 20 * work <= EXACT_WORK):
            trace, squares = self._moments(way, b)
            return d, trace, trace**2 / np.maximum(squares, np.finfo(float).tiny)
        diagonal = way.totals @ (b * w)
        trace = diagonal.sum(axis=0)
        count = np.maximum(trace**2 / np.maximum(np.square(diagonal).sum(axis=0), np.finfo(float).tiny), 1)
        df = np.maximum(count - 2, count / 2)  # each of two agents' means may use up one cluster
        return d, trace if self._small(way) else trace * df / count, df

    def _small(self, way: Clustering) -> bool:
        layout = self.solution.layout
        cubes = np.power(way.sizes, 3, dtype=float).sum()
        return max(cubes, layout.u.shape[0] * len(layout.utu) * max(len(layout.utu) / 10, 100)) <= EXACT_WORK

    def _moments(self, way: Clustering, b: np.ndarray) -> np.ndarray:
        """Return tr G and |G|^2. With B holding each b_g in a column of its own, G = B' P B."""
        layout, entries, found = self.solution.layout, self._entries, []
        place, size = entries.col.astype(int) * way.count + way.level[entries.row], entries.shape[1] * way.count
        for column in b.T:
            totals = np.bincount(place, entries.data * column[entries.row], size).reshape(-1, way.count)
            first, rest = totals[: len(layout.n)], totals[len(layout.n) :]
            shrunk = self._shrink * first
            rest = rest - layout.c.T @ shrunk
            g = np.diag(np.bincount(way.level, column**2, way.count)) - first.T @ shrunk
            g -= rest.T @ (self.solution.k @ rest)
            found.append((g.trace(), np.vdot(g, g)))
        return np.array(found).T

    @cached_property
    def _entries(self) -> sparse.coo_array:
        return sparse.hstack([self.solution.layout.z1, self.solution.layout.u], format="csr").tocoo()

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        """T = H^-1 U and T K, so that P = H^-1 - T K T'."""
        layout = self.solution.layout
        t = layout.u.toarray() - layout.z1 @ (
            self._shrink * (layout.c.toarray() if sparse.issparse(layout.c) else layout.c)
        )
        return t, t @ self.solution.k

    def _exact_inverse(self, way: Clustering) -> Callable[[np.ndarray], np.ndarray]:
        """Invert the blocks. One that holds all of an agent's sessions is singular, and says nothing of that agent."""
        z1, (t, tk), inverses = self.solution.layout.z1, self._factors, []
        level, shrink = _levels(z1), z1 @ self._shrink
        for rows in way.blocks:
            shared = level[rows][:, :, None] == level[rows][:, None]
            inverses.append(_pseudo_inverse(np.eye(rows.shape[1]) - shared * shrink[rows] - tk[rows] @ t[rows].mT))
        return partial(_by_blocks, way.blocks, inverses)

    def _near_inverse(self, way: Clustering) -> Callable[[np.ndarray], np.ndarray]:
        """P_gg^-1 is the covariance of a cluster's scores given all the others: the noise, and what those leave unknown
        of each person and task. In a large study that is nearly a matter of counting them.
        """
        terms = [(_levels(z), g) for z, g in zip(self.solution.layout.terms, self.solution.ratios, strict=True)]
        doubts = [(level > 0) * g / (1 + g * (np.bincount(level)[level] - 1)) for level, g in terms]
        parts = []
        for (level, g), own in zip(terms, doubts, strict=True):
            worth, cells = 1 / (1 + sum(doubts) - own), way.within(level)
            outside = np.bincount(level, worth)[level] - np.bincount(cells.level, worth)[cells.level]
            parts.append((cells.totals, sparse.diags_array((level > 0) * g / (1 + g * outside)) @ cells.totals.T))
        return partial(_by_cells, parts)


class Jackknife:
    """Contrasts of a fit's coefficients, with standard errors from its clusters.

    `added` is a second estimate from some of the same sessions, such as a correction to each agent. The sum is
    jackknifed as one statistic, since a cluster moves both.
    """

    def __init__(
        self, model: Coefficients, influence: Influence, added: tuple[Coefficients, Influence] | None = None
    ) -> None:
        self.parts = [(model, influence), *([added] if added else [])]
        self.ways = influence.ways
        self._known: dict[tuple[int, str], Contrasts] = {}  # a verdict and its chances ask for the same gaps

    def contrasts(self, rows: np.ndarray, tasks: str = "new") -> Contrasts:
        """Estimate the combination that each row gives, on "new" tasks or on "these"."""
        if (key := (hash((rows + 0.0).tobytes()), tasks)) not in self._known:
            step = max(1, BLOCK // len(self.ways["human"].level))
            found = [self._contrasts(rows[start : start + step], tasks) for start in range(0, len(rows), step)]
            self._known[key] = Contrasts(*np.hstack(found))
        return Contrasts(*np.array(self._known[key]))

    def _contrasts(self, rows: np.ndarray, tasks: str) -> np.ndarray:
        names = [
            name for name in self.ways if tasks == "new" or "task" not in (name if isinstance(name, tuple) else [name])
        ]
        mean, modelled, model_df = 0.0, [], []
        changes: dict[Way, list[np.ndarray]] = {name: [] for name in names}
        dfs: dict[Way, list[np.ndarray]] = {name: [] for name in names}
        blind = {name: np.zeros(len(rows), bool) for name in names}
        for model, influence in self.parts:
            own, solution = rows[:, : len(model.mean)], influence.solution
            known = _luck_of_the_tasks(influence, own) if tasks == "these" else 0.0
            target, plain = ((own @ solution.covariance()) * own).sum(axis=1) - known, model.contrasts(own)
            mean += plain.mean
            modelled.append(plain.se**2 - solution.noise * known)
            model_df.append(plain.df)
            w = influence.weights(own)
            for name in names:
                d, trace, df = influence.changes(name, w)
                seen = trace > ZERO * target
                changes[name].append(d * np.sqrt(target / np.where(seen, trace, np.inf)))
                dfs[name].append(np.maximum(df, 1))
                if isinstance(name, str):
                    blind[name] |= ~seen | own[:, influence.lone[name]].any(axis=1)

        floor = np.sum(modelled, axis=0)
        variance = {name: np.square(sum(changes[name])).sum(axis=0) for name in names}
        freedom = {name: _pooled([np.square(d).sum(axis=0) for d in changes[name]], dfs[name]) for name in names}
        options = []
        for name in names:
            if isinstance(name, tuple):
                a, b = name
                options.append((variance[a] + variance[b] - variance[name], np.minimum(freedom[a], freedom[b])))
            else:  # an agent seen in one cluster is known no better than one seen in two
                options += [
                    (variance[name], freedom[name]),
                    (blind[name] * np.maximum(variance[name], floor), np.ones(len(rows))),
                ]
        # A few people may agree by luck, and so may any number on a coarse scale.
        doubtful = (freedom["human"] < FEW_PEOPLE) | (variance["human"] < ZERO * floor)
        options.append((doubtful * floor, np.maximum(_pooled(modelled, model_df), freedom["human"])))
        variances, df = np.array(options).swapaxes(0, 1)
        se = np.sqrt(variances.clip(0))
        widest = (se * reach(0.95, df)).argmax(axis=0), np.arange(len(rows))
        return np.array([mean, se[widest], df[widest]])


def weighted_means(
    values: np.ndarray, weights: np.ndarray, agent: np.ndarray, ways: Mapping[Way, Clustering]
) -> tuple[Coefficients, Influence]:
    """Return each agent's weighted mean, as a regression with no random term, and what the clusters do to it."""
    root = np.sqrt(weights)
    layout = Layout(sparse.csr_array(indicators(agent) * root[:, None]), {})
    with np.errstate(divide="ignore"):  # values that are all alike have no deviance, and none is needed
        solution = Solution(layout, root * values, np.empty(0))
    return Coefficients.of(solution, np.zeros(agent.max() + 1)), Influence(solution, ways, agent)


def _luck_of_the_tasks(influence: Influence, rows: np.ndarray) -> np.ndarray | float:
    """Return the part of l' Phi l that is doubt about the mean ease of these tasks. A gap has none of it."""
    layout = influence.solution.layout
    if "task" not in layout.names:
        return 0.0
    i = layout.names.index("task")
    level = rows[:, : influence.agent.max() + 1].sum(axis=1)
    share = layout.terms[i].nnz / layout.terms[i].shape[0]  # below 1 where only the most used tasks have an effect
    return influence.solution.ratios[i] * (share * level) ** 2 / layout.terms[i].shape[1]


def _pooled(variances: list[np.ndarray], dfs: list[np.ndarray]) -> np.ndarray:
    """Return Satterthwaite's degrees of freedom of a sum. Its parts share clusters, so it has no more than the best."""
    parts = np.array(variances) + np.finfo(float).tiny
    return np.minimum(1 / (np.square(parts / parts.sum(axis=0)) / dfs).sum(axis=0), np.max(dfs, axis=0))


def _levels(z: sparse.csr_array) -> np.ndarray:
    """Return each session's level in a term, from 1, or 0 if it has none."""
    return (z @ np.arange(1, z.shape[1] + 1)).astype(int)


def _pseudo_inverse(blocks: np.ndarray) -> np.ndarray:
    """Invert symmetric matrices. Few are singular, and the plain inverse is several times faster."""
    with suppress(np.linalg.LinAlgError):
        if np.abs(inverse := np.linalg.inv(blocks)).max() < ZERO**-0.5:
            return inverse
    values, axes = np.linalg.eigh(blocks)
    return (axes / np.where(values > ZERO, values, np.inf)[:, None]) @ axes.mT


def _by_blocks(blocks: list[np.ndarray], inverses: list[np.ndarray], columns: np.ndarray) -> np.ndarray:
    result = np.empty_like(columns)
    for rows, inverse in zip(blocks, inverses, strict=True):
        result[rows] = inverse @ columns[rows]
    return result


def _by_cells(parts: list[tuple[sparse.sparray, sparse.sparray]], columns: np.ndarray) -> np.ndarray:
    return sum((back @ (totals @ columns) for totals, back in parts), columns)
