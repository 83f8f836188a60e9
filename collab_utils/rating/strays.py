"""Does the verdict hang on one stray score, or on one person whose scores are unlike everyone else's?

In a close call almost any row can change the pick, and that is no news. So a row or a person must first be a stray:
further from what all the other sessions predict than chance would put the furthest of them. Only then is the study
fitted again without it.
"""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from collab_utils.rating.calibration import Calibrated, calibrate
from collab_utils.rating.jackknife import Clustering
from collab_utils.rating.mixed import NoFit

RARE = 0.005  # the chance of finding a stray among normal scores, for each of the three tests
MOST_ROWS = 3

Outcome = tuple[str, bool]  # the pick, and whether it is clear of the rest


class Stray(NamedTuple):
    """The index labels of the stray `rows`, or none if it is a person. `best` and `decided` hold without them."""

    rows: tuple[Hashable, ...]
    best: str
    decided: bool


def deciding_stray(fit: Calibrated, outcome: Callable[[Calibrated], Outcome], found: Outcome) -> Stray | None:
    """Return the strays without which the `outcome` is not the one `found`, if there are any."""
    rest, rows = fit, []
    with suppress(NoFit):  # with nothing left to fit, there is nothing to call it a stray from
        for _ in range(MOST_ROWS):
            each = np.arange(len(rest.design.score))
            if (row := _furthest(rest, Clustering(each))) is None:
                break
            rows += rest.design.sessions.index[[row]].tolist()
            rest = _without(rest, each == row)
            if (other := outcome(rest)) != found:
                return Stray(tuple(rows), *other)
    if len(fit.design.human_ids) > 2:
        for person in dict.fromkeys([_furthest(fit, fit.jackknife.ways["human"]), _furthest_level(fit)]):
            with suppress(NoFit):
                if person is not None and (other := outcome(_without(fit, fit.design.human == person))) != found:
                    return Stray((), *other)
    return None


def _furthest(fit: Calibrated, way: Clustering) -> int | None:
    """Return the cluster that the others predict worst, if it is a stray. Without it, y'Py falls by e' P_gg^-1 e."""
    _, influence = fit.jackknife.parts[0]
    solution, residuals = influence.solution, influence.solution.residuals[:, None]
    falls = (way.totals @ (residuals * influence.solve(way, residuals)))[:, 0]
    return _stray(falls, way.sizes, solution.noise * solution.layout.m, solution.layout.m)


def _furthest_level(fit: Calibrated) -> int | None:
    """Return a person who scores far above or below the rest. The fit hides one, by finding that people differ much."""
    if not fit.variances["human"]:
        return None
    n, totals = np.bincount(fit.design.human), np.bincount(fit.design.human, fit.residuals["residual"])
    squares = totals**2 * (fit.variances["human"] + fit.variances["noise"] / n)
    return _stray(
        squares * len(n) / (len(n) - 1), np.ones(len(n)), squares.sum(), len(n) - len(fit.design.linked_groups())
    )


def _stray(falls: np.ndarray, sizes: np.ndarray, total: float, df: int) -> int | None:
    """Test each fall in a sum of squares against what it leaves, with Bonferroni's correction."""
    left = np.maximum(df - sizes, 1)
    ratio = falls.clip(0) / sizes / (np.maximum(total - falls, 1e-12 * total + np.finfo(float).tiny) / left)
    p = np.ones(len(falls))
    tested = (df > sizes) & (ratio > 2)
    p[tested] = fdtrc(sizes[tested], left[tested], ratio[tested])
    if p.min() * len(p) >= RARE:
        return None
    return int(np.lexsort((-(ratio / ratio.max()).round(9), p > p.min() * (1 + 1e-6)))[0])  # p may be 0 for several


def _without(fit: Calibrated, dropped: np.ndarray) -> Calibrated:
    rest = calibrate(fit.design.sessions[~dropped], tasks=fit.tasks or "new", **fit.arguments)
    if len(rest.agents) < 2:
        raise NoFit("One agent is left.")
    return rest
