"""Intervals that do not rely on the model: how far does an estimate move when a whole cluster is left out?

In the notation of `reml`, a contrast l is estimated by w'y, where w = V^-1 X Phi l. With the variances held still,
leaving out the cluster g changes it by

    d_g = b_g' (P y)_g,        b_g = P_gg^-1 w_g

Under the model the d have covariance s^2 G, where G_gh = b_g' P_gh b_h. So sum(d^2) l' Phi l / tr G estimates the
contrast's variance without bias there, on (tr G)^2 / |G|^2 degrees of freedom, and follows the data elsewhere.

Sessions are clustered in several ways: by person, by task, by any named column, and by each two of these at once (the
two variances less that of their cells, on the fewer degrees of freedom). The way with the widest 95% interval is used.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from collab_utils.rating._mixed.inverses import ZERO, Exact, Near
from collab_utils.rating._mixed.kenward_roger import Coefficients, Contrasts
from collab_utils.rating._mixed.reml import Solution
from collab_utils.rating.algebra import batches
from collab_utils.rating.clustering import Clustering, Way
from collab_utils.rating.fit import t_critical

EXACT_WORK = 3e8  # multiplications, beyond which P_gg^-1 is approximated, and G is taken to be diagonal
FEW_CLUSTERS = 30  # G is worked out in full for this many, whatever the cost
FEW_PEOPLE = 19.5  # with fewer degrees of freedom by person, no interval is shorter than the model's


class Influence:
    """What each cluster does to the coefficients of one solution, whose first columns are the agents."""

    def __init__(self, solution: Solution, ways: Mapping[Way, Clustering], agent: np.ndarray) -> None:
        self.solution, self.ways, self.agent = solution, ways, agent
        self._shrink = (solution.ratios[:1].sum() * solution.d)[:, None]  # g1 D
        self._inverses: dict[Way, Exact | Near] = {}
        self.lone = {name: np.flatnonzero(way.confines(agent)) for name, way in ways.items() if isinstance(name, str)}

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """Return w, a column for each contrast."""
        layout = self.solution.layout
        solved = self.solution.k[:, layout.q :] @ rows.T
        return layout.u @ solved - layout.z1 @ (self._shrink * (layout.c @ solved))

    def inverse(self, way: Way | Clustering) -> Exact | Near:
        """Return P_gg^-1 for each cluster of a way. That of a named way is kept."""
        if isinstance(way, Clustering):
            return Exact(self.solution, way, *self._factors) if self._small(way) else Near(self.solution, way)
        if way not in self._inverses:
            self._inverses[way] = self.inverse(self.ways[way])
        return self._inverses[way]

    def changes(self, name: Way, w: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return d (clusters by contrasts), tr G and the degrees of freedom."""
        way, layout, inverse = self.ways[name], self.solution.layout, self.inverse(name)
        d = inverse.pull @ w
        work = way.count * (way.count * max(len(layout.n), 1) + len(layout.utu) ** 2 + layout.c.size)
        if isinstance(name, str) and (way.count <= FEW_CLUSTERS or 20 * work <= EXACT_WORK):
            trace, squares = self._moments(way, inverse.times(w))
            return d, trace, trace**2 / np.maximum(squares, np.finfo(float).tiny)
        diagonal = inverse.forms(w)
        trace = np.einsum("gc->c", diagonal)
        count = np.maximum(trace**2 / np.maximum(_dots(diagonal, diagonal), np.finfo(float).tiny), 1)
        df = np.maximum(count - 2, count / 2)  # each of two agents' means may use up one cluster
        return d, trace if isinstance(inverse, Exact) else trace * df / count, df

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
        c = layout.c.toarray() if sparse.issparse(layout.c) else layout.c
        t = layout.u.toarray() - layout.z1 @ (self._shrink * c)
        return t, t @ self.solution.k


class Jackknife:
    """Contrasts of a fit's coefficients, with standard errors from its clusters."""

    def __init__(self, solution: Solution, mean: np.ndarray, ways: Mapping[Way, Clustering], agent: np.ndarray) -> None:
        self.model, self.influence, self.ways = Coefficients.of(solution, mean), Influence(solution, ways, agent), ways
        self._known: dict[tuple[int, str], Contrasts] = {}  # a verdict and its chances ask for the same gaps
        self._sums: dict[tuple[int, Way], np.ndarray] = {}  # by row, whatever its sign and the scope of tasks

    def contrasts(self, rows: np.ndarray, tasks: str = "new") -> Contrasts:
        """Estimate the combination that each row gives, on "new" tasks or on "these"."""
        if (key := (_key(rows), tasks)) not in self._known:
            self._known[key] = Contrasts(*self._contrasts(rows, tasks))
        return Contrasts(*np.array(self._known[key]))

    def _summed(self, rows: np.ndarray, names: list[Way]) -> dict[Way, np.ndarray]:
        """Return sum(d^2), tr G and the degrees of freedom for each way. Only rows not met before are worked out."""
        keys = [min(_key(row), _key(-row)) for row in rows]
        new = [i for i, key in enumerate(keys) if any((key, name) not in self._sums for name in names)]
        for batch in batches(len(new), 2 * len(self.ways["human"].level)):  # w and d
            w = self.influence.weights(rows[new[batch]])
            for name in names:
                d, trace, df = self.influence.changes(name, w)
                sums = np.transpose([_dots(d, d), trace, df])
                self._sums |= {(keys[i], name): own for i, own in zip(new[batch], sums, strict=True)}
        return {name: np.transpose([self._sums[key, name] for key in keys]) for name in names}

    def _contrasts(self, rows: np.ndarray, tasks: str) -> np.ndarray:
        names = [
            name for name in self.ways if tasks == "new" or "task" not in (name if isinstance(name, tuple) else [name])
        ]
        solution, modelled = self.influence.solution, self.model.contrasts(rows)
        known = _variance_of_task_mean(self.influence, rows) if tasks == "these" else 0.0
        target = ((rows @ solution.covariance()) * rows).sum(axis=1) - known
        floor = modelled.se**2 - solution.noise * known

        variance, freedom, options = {}, {}, []
        for name, (squares, trace, df) in self._summed(rows, names).items():
            seen = trace > ZERO * target
            variance[name], freedom[name] = squares * target / np.where(seen, trace, np.inf), np.maximum(df, 1)
            if isinstance(name, tuple):
                a, b = name
                options.append((variance[a] + variance[b] - variance[name], np.minimum(freedom[a], freedom[b])))
            else:  # an agent seen in one cluster is known no better than one seen in two
                blind = ~seen | rows[:, self.influence.lone[name]].any(axis=1)
                options += [
                    (variance[name], freedom[name]),
                    (blind * np.maximum(variance[name], floor), np.ones(len(rows))),
                ]
        # A few people may agree by chance, and so may any number on a coarse scale.
        use_model = (freedom["human"] < FEW_PEOPLE) | (variance["human"] < ZERO * floor)
        options.append((use_model * floor, np.maximum(modelled.df, freedom["human"])))
        variances, df = np.array(options).swapaxes(0, 1)
        se = np.sqrt(variances.clip(0))
        widest = (se * t_critical(0.95, df)).argmax(axis=0), np.arange(len(rows))
        return np.array([modelled.mean, se[widest], df[widest]])


def _variance_of_task_mean(influence: Influence, rows: np.ndarray) -> np.ndarray | float:
    """Return the part of l' Phi l that comes from the mean effect of these tasks. It cancels in a gap."""
    layout = influence.solution.layout
    if "task" not in layout.names:
        return 0.0
    i = layout.names.index("task")
    level = rows[:, : influence.agent.max() + 1].sum(axis=1)
    share = layout.terms[i].nnz / layout.terms[i].shape[0]  # below 1 where only the most used tasks have an effect
    return influence.solution.ratios[i] * (share * level) ** 2 / layout.terms[i].shape[1]


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the product of each column of `a` with the same column of `b`."""
    return np.einsum("gc,gc->c", a, b)


def _key(rows: np.ndarray) -> int:
    return hash((rows + 0.0).tobytes())  # adding makes -0 into 0
