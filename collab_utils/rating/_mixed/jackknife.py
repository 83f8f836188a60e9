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
from collab_utils.rating._mixed.kenward_roger import Coefficients
from collab_utils.rating._mixed.reml import Solution
from collab_utils.rating.algebra import batches, quadratic_forms
from collab_utils.rating.clustering import Clustering, Way
from collab_utils.rating.fit import Contrasts, t_critical

EXACT_WORK = 3e8  # multiplications, beyond which P_gg^-1 is approximated, and G is taken to be diagonal
FEW_CLUSTERS = 30  # G is worked out in full for this many, whatever the cost
TINY = np.finfo(float).tiny
FEW_PEOPLE = 19.5  # with fewer degrees of freedom by person, no interval is shorter than the model's


class Jackknife:
    """Contrasts of a solution's coefficients, the first of which are the agents, with standard errors from clusters."""

    def __init__(self, solution: Solution, ways: Mapping[Way, Clustering], agent: np.ndarray) -> None:
        self.solution, self.ways, self.agent, self.model = solution, ways, agent, Coefficients(solution)
        self._shrink = solution.shrink[:, None]  # g1 D
        self._known: dict[tuple[int, str], np.ndarray] = {}  # since a verdict and its checks ask for the same gaps
        self._inverses: dict[Way, Exact | Near] = {}
        self.lone = {name: np.flatnonzero(way.confines(agent)) for name, way in ways.items() if isinstance(name, str)}

    def contrasts(self, rows: np.ndarray, tasks: str = "new") -> Contrasts:
        """Estimate the combination that each row gives, on "new" tasks or on "these"."""
        keys = [(min(_key(row), _key(-row)), tasks) for row in rows]
        if new := {key: i for i, key in enumerate(keys) if key not in self._known}:
            self._known.update(zip(new, self._errors(rows[list(new.values())], tasks), strict=True))
        return Contrasts(rows @ self.model.mean, *np.transpose([self._known[key] for key in keys]))

    def inverse(self, way: Clustering) -> Exact | Near:
        """Return P_gg^-1 for each cluster: exactly, if that is not too much work."""
        sessions, width = self.solution.layout.u.shape
        work = max(np.power(way.sizes, 3, dtype=float).sum(), sessions * width * max(width / 10, 100))
        return Exact(self.solution, way, *self._factors) if work <= EXACT_WORK else Near(self.solution, way)

    def inverse_by(self, name: Way) -> Exact | Near:
        """Return the `inverse` for one of the `ways`, and keep it."""
        if name not in self._inverses:
            self._inverses[name] = self.inverse(self.ways[name])
        return self._inverses[name]

    def _errors(self, rows: np.ndarray, tasks: str) -> np.ndarray:
        """Return, for each row, the standard error and the degrees of freedom of its widest interval."""
        solution, modelled = self.solution, self.model.contrasts(rows)
        names = [name for name in self.ways if tasks == "new" or "task" not in np.ravel(name)]
        each_w = (self._weights(rows[batch]) for batch in batches(len(rows), 2 * len(self.agent)))  # room for w and d
        sums = np.dstack([[self._sums(name, w) for name in names] for w in each_w])
        known = self._variance_of_task_mean(rows) if tasks == "these" else 0.0
        target = quadratic_forms(rows, solution.covariance()) - known
        floor = modelled.se**2 - solution.noise * known

        variance, freedom, options = {}, {}, []
        for name, (squares, trace, df) in zip(names, sums, strict=True):
            seen = trace > ZERO * target
            variance[name], freedom[name] = squares * target / np.where(seen, trace, np.inf), np.maximum(df, 1)
            if isinstance(name, tuple):
                a, b = name
                options.append((variance[a] + variance[b] - variance[name], np.minimum(freedom[a], freedom[b])))
            else:  # an agent seen in one cluster is known no better than one seen in two
                blind = ~seen | rows[:, self.lone[name]].any(axis=1)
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
        return np.transpose([se[widest], df[widest]])

    def _variance_of_task_mean(self, rows: np.ndarray) -> np.ndarray | float:
        """Return the part of l' Phi l that comes from the mean effect of these tasks. It cancels in a gap."""
        layout = self.solution.layout
        if "task" not in layout.names:
            return 0.0
        i = layout.names.index("task")
        level, z = rows[:, : self.agent.max() + 1].sum(axis=1), layout.terms[i]
        share = z.nnz / z.shape[0]  # below 1 where only the most used tasks have an effect
        return self.solution.ratios[i] * (share * level) ** 2 / z.shape[1]

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        """Return w, a column for each contrast."""
        layout = self.solution.layout
        solved = self.solution.k[:, layout.q :] @ rows.T
        return layout.u @ solved - layout.z1 @ (self._shrink * (layout.c @ solved))

    def _sums(self, name: Way, w: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return sum(d^2), tr G and the degrees of freedom of each contrast."""
        way, layout, inverse = self.ways[name], self.solution.layout, self.inverse_by(name)
        d = inverse.pull @ w
        work = way.count * (way.count * max(len(layout.n), 1) + len(layout.utu) ** 2 + layout.c.size)
        if isinstance(name, str) and (way.count <= FEW_CLUSTERS or 20 * work <= EXACT_WORK):
            trace, squares = self._moments(way, inverse.times(w))
            return _dots(d, d), trace, trace**2 / np.maximum(squares, TINY)
        diagonal = inverse.forms(w)
        trace = np.einsum("gc->c", diagonal)
        count = np.maximum(trace**2 / np.maximum(_dots(diagonal, diagonal), TINY), 1)
        df = np.maximum(count - 2, count / 2)  # each of two agents' means may use up one cluster
        return _dots(d, d), trace if isinstance(inverse, Exact) else trace * df / count, df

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


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the product of each column of `a` with the same column of `b`."""
    return np.einsum("gc,gc->c", a, b)


def _key(rows: np.ndarray) -> int:
    return hash((rows + 0.0).tobytes())  # adding makes -0 into 0
