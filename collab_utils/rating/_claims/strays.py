"""Does the verdict hang on one stray score, or on one person whose scores are unlike everyone else's?

In a close call almost any row can change the pick, and that is no news. So a row or a person must first be a stray:
further from what the other sessions predict than chance would put the furthest of them, and twice as far as the next.
The second rule keeps out the long tail of times and costs, in which each score is a little beyond the last.
"""

from collections.abc import Callable, Hashable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from collab_utils.rating._mixed.calibration import Calibrated
from collab_utils.rating._mixed.inverses import Exact, Near
from collab_utils.rating._mixed.model import NoFit
from collab_utils.rating.clustering import Clustering

RARE = 0.005  # the chance that normal scores pass the first rule, for each of the three searches
APART = 2
MOST_ROWS = 3

Call = tuple[str, bool]  # the pick, and whether it is clear of the rest


class Stray(NamedTuple):
    """The index labels of the stray `rows`, or none if it is a person. `best` and `decided` hold without them."""

    rows: tuple[Hashable, ...]
    best: str
    decided: bool


class _Furthest(NamedTuple):
    """Which sessions they are, how many SDs out, and whether that is beyond chance."""

    sessions: np.ndarray
    distance: float
    rare: bool


Without = Iterator[tuple[tuple[Hashable, ...], Calibrated]]  # the index labels of stray rows, and the fit of the rest


def without_stray_rows(fit: Calibrated) -> Without:
    return _without(fit, _worst_row, MOST_ROWS)


def without_stray_people(fit: Calibrated) -> Without:
    """Yield the fits without an outlying person. Their rows are not listed, so that nobody is identified."""
    return (((), rest) for search in (_worst_person, _person_mean) for _, rest in _without(fit, search, 1))


def deciding_stray(fit: Calibrated, call: Callable[[Calibrated], Call]) -> Stray | None:
    """Return the strays without which the `call` is another, if there are any."""
    for rows, rest in chain(without_stray_rows(fit), without_stray_people(fit)):
        if len(rest.agents) > 1 and (other := call(rest)) != call(fit):
            return Stray(rows, *other)
    return None


def _without(fit: Calibrated, search: Callable[[Calibrated], _Furthest], most: int) -> Without:
    rest, furthest, rows = fit, search(fit), []
    for _ in range(most):
        if not furthest.rare:
            return
        rows += rest.design.sessions.index[furthest.sessions].tolist()
        try:
            rest = fit.refit(rest.design.sessions[~furthest.sessions]).among(fit.agents["agent_id"])
        except NoFit:  # with nothing left to fit, there is nothing to call it a stray from
            return
        distance, furthest = furthest.distance, search(rest)
        if distance > APART * furthest.distance:
            yield tuple(rows), rest


def _worst_row(fit: Calibrated) -> _Furthest:
    return _worst_predicted(fit, fit.plain.inverse(Clustering(np.arange(len(fit.design.score)))))


def _worst_person(fit: Calibrated) -> _Furthest:
    return _worst_predicted(fit, fit.plain.inverse_by("human"))


def _worst_predicted(fit: Calibrated, inverse: Exact | Near) -> _Furthest:
    """Without a cluster, y'Py falls by e' P_gg^-1 e, where e is its residuals."""
    solution, way = fit.plain.solution, inverse.way
    df = solution.layout.m
    return _furthest(way.level, inverse.pull @ solution.residuals, way.sizes, solution.noise * df, df)


def _person_mean(fit: Calibrated) -> _Furthest:
    """Find who scores far above or below the rest. The fit hides such a person, by finding that people differ much."""
    human = fit.design.human
    n, totals = np.bincount(human), np.bincount(human, fit.residuals["residual"])
    squares = totals**2 * (fit.variances["human"] + fit.variances["noise"] / n)
    df = len(n) - len(fit.design.linked_groups())
    return _furthest(human, squares * len(n) / max(df, 1), np.ones(len(n)), squares.sum(), df)


def _furthest(level: np.ndarray, falls: np.ndarray, sizes: np.ndarray, total: float, df: int) -> _Furthest:
    """Test each fall in a sum of squares against what it leaves, with Bonferroni's correction."""
    left = np.maximum(df - sizes, 1)
    ratio = (df > sizes) * falls.clip(0) / sizes / (np.maximum(total - falls, 1e-9 * total + 1e-300) / left)
    p, tested = np.ones(len(falls)), ratio > 2
    p[tested] = fdtrc(sizes[tested], left[tested], ratio[tested])
    least = np.where(p <= p.min() * (1 + 1e-6), ratio, 0)  # several may be 0
    worst = (least >= least.max() * (1 - 1e-9)).argmax()
    return _Furthest(level == worst, float(np.sqrt(ratio[worst])), bool(p[worst] * len(p) < RARE))
