"""Ways to put the sessions into clusters: by person, by task, by a named column, and by each two of these at once."""

from collections.abc import Mapping
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from collab_utils.rating.algebra import indicators

Way = str | tuple[str, str]


class Clustering:
    """One way to cluster the sessions. `level` numbers each one's cluster, and a cluster may be empty."""

    def __init__(self, level: np.ndarray, count: int = 0) -> None:
        self.level, self.sizes = level, np.bincount(level, minlength=count)
        self.count = len(self.sizes)
        self.totals = indicators(level, self.count).T

    def weighted(self, weights: np.ndarray) -> sparse.csc_array:
        """Return `totals` with a weight for each session."""
        return sparse.csc_array((weights, self.totals.indices, self.totals.indptr), self.totals.shape)

    def within(self, other: np.ndarray) -> "Clustering":
        """Split the clusters by another set of levels."""
        if not _varies(other, self.level).any():
            return self
        return Clustering(pd.factorize(self.level * (other.max() + 1) + other)[0])

    def confines(self, agent: np.ndarray) -> np.ndarray:
        """Say, of each agent, whether all its sessions fall in one cluster."""
        return ~_varies(self.level, agent)

    @cached_property
    def blocks(self) -> list[np.ndarray]:
        """For each size of cluster, a matrix whose rows list the sessions of the clusters of that size."""
        order, first = np.argsort(self.level, kind="stable"), self.sizes.cumsum() - self.sizes
        return [order[first[self.sizes == m, None] + np.arange(m)] for m in np.unique(self.sizes[self.sizes > 0])]


def clusterings(levels: Mapping[str, np.ndarray]) -> dict[Way, Clustering]:
    """Return the ways to cluster, and the cells of each two that cross."""
    ways: dict[Way, Clustering] = {name: Clustering(level) for name, level in levels.items()}
    for a, b in combinations(levels, 2):
        cells = ways[a].within(ways[b].level)
        if cells.count > max(ways[a].count, ways[b].count):
            ways[a, b] = cells
    return ways


def _varies(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Say, of each group, whether its values differ."""
    example = np.empty(group.max() + 1, values.dtype)
    example[group] = values
    return np.bincount(group, values != example[group]) > 0
