"""P_gg^-1 of `jackknife`, for every cluster g of one way: exactly, or nearly and in time linear in the sessions.

Both classes have `times`, which multiplies each cluster's rows by it, `forms`, which gives w_g' P_gg^-1 w_g for each
cluster, and `pull`, the matrix that turns w into the changes d.
"""

from contextlib import suppress

import numpy as np
from scipy import sparse

from collab_utils.rating._mixed.reml import Solution
from collab_utils.rating.clustering import Clustering

ZERO = 1e-9  # an eigenvalue of P_gg, or a share of a variance, that is only rounding


class Exact:
    """The blocks of P = H^-1 - T K T', inverted. One that holds all of an agent's sessions is singular."""

    def __init__(self, solution: Solution, way: Clustering, t: np.ndarray, tk: np.ndarray) -> None:
        self.way, self._inverses, z1, root = way, [], solution.layout.z1, solution.layout.root
        level, shrink = _levels(z1), z1 @ solution.shrink[:, None]
        for rows in way.blocks:
            shared = (level[rows][:, :, None] == level[rows][:, None]) * root[rows][:, None]
            block = np.eye(rows.shape[1]) - shared * shrink[rows] - tk[rows] @ t[rows].mT
            self._inverses.append(_pseudo_inverse(block))
        self.pull = way.weighted(self.times(solution.residuals[:, None])[:, 0])

    def times(self, columns: np.ndarray) -> np.ndarray:
        result = np.empty_like(columns)
        for rows, inverse in zip(self.way.blocks, self._inverses, strict=True):
            result[rows] = inverse @ columns[rows]
        return result

    def forms(self, columns: np.ndarray) -> np.ndarray:
        return self.way.totals @ (columns * self.times(columns))


class Near:
    """P_gg^-1 is the covariance of a cluster's scores given all the others: the noise, and what those leave unknown of
    each person and task. In a large study that is nearly a matter of counting them.

    So it is a diagonal, plus a constant on each cell: two or more sessions of one cluster with one person, or one task.
    """

    def __init__(self, solution: Solution, way: Clustering) -> None:
        n, root, weight = len(way.level), solution.layout.root, solution.layout.root**2
        terms = [(_levels(z), g) for z, g in zip(solution.layout.terms, solution.ratios, strict=True)]
        uncertainties = [(level > 0) * g / (1 + g * (np.bincount(level, weight)[level] - weight)) for level, g in terms]
        self.way, self._diagonal, self._cells = way, np.ones(n), []
        for (level, g), own in zip(terms, uncertainties, strict=True):
            worth, cells = 1 / (1 / weight + sum(uncertainties) - own), way.within(level)
            outside = np.bincount(level, worth)[level] - np.bincount(cells.level, worth)[cells.level]
            unknown, alone = (level > 0) * g / (1 + g * outside), cells.sizes[cells.level] == 1
            self._diagonal += alone * unknown * weight
            if len(rows := np.flatnonzero(~alone)):
                cell = (np.cumsum(cells.sizes > 1) - 1)[cells.level[rows]]
                example = np.empty(cell.max() + 1, int)
                example[cell] = rows
                totals = sparse.coo_array((root[rows], (cell, rows)), (len(example), n))
                self._cells.append((totals, unknown[example, None], Clustering(way.level[example], way.count).totals))
        self._squares = way.weighted(self._diagonal)
        self.pull = way.weighted(self.times(solution.residuals[:, None])[:, 0])

    def times(self, columns: np.ndarray) -> np.ndarray:
        result = self._diagonal[:, None] * columns
        for totals, unknown, _ in self._cells:
            result += totals.T @ (unknown * (totals @ columns))
        return result

    def forms(self, columns: np.ndarray) -> np.ndarray:
        result = self._squares @ columns**2
        for totals, unknown, by_cluster in self._cells:
            result += by_cluster @ (unknown * (totals @ columns) ** 2)
        return result


def _levels(z: sparse.csr_array) -> np.ndarray:
    """Return each session's level in a term, from 1, or 0 if it has none."""
    return (z.sign() @ np.arange(1, z.shape[1] + 1)).astype(int)


def _pseudo_inverse(blocks: np.ndarray) -> np.ndarray:
    """Invert symmetric matrices. Few are singular, and the plain inverse is several times faster."""
    with suppress(np.linalg.LinAlgError):
        if np.abs(inverse := np.linalg.inv(blocks)).max() < ZERO**-0.5:
            return inverse
    values, axes = np.linalg.eigh(blocks)
    return (axes / np.where(values > ZERO, values, np.inf)[:, None]) @ axes.mT
