"""Intervals that allow for the variances having been estimated, after Kenward and Roger.

In the notation of `reml`, let F_i = Zi' V^-1 X Phi, and let W be the inverse of the expected information on
(g1, g2, log s^2). Plugging in estimated variances makes Phi too small, so the covariance of the coefficients becomes

    s^2 (Phi + 2 sum_ij W_ij F_i' N_ij F_j)

A single contrast l is then referred to a t distribution with 2 (l' Phi l)^2 / (v' W v) degrees of freedom, where v is
the gradient of l' Phi l: |F_i l|^2 for each ratio, and l' Phi l itself for log s^2. In a handful of sessions that
approximation can fall towards 0, where intervals are endless, so it is held at 1 or more.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from collab_utils.rating._mixed.reml import Solution
from collab_utils.rating.fit import t_critical


class Contrasts(NamedTuple):
    """Estimates with their standard errors and degrees of freedom."""

    mean: np.ndarray
    se: np.ndarray
    df: np.ndarray

    def interval(self, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the low and the high ends."""
        margin = t_critical(level, self.df) * self.se
        return self.mean - margin, self.mean + margin

    @property
    def p(self) -> np.ndarray:
        """Two-sided p-values against zero."""
        return 2 * stdtr(self.df, -np.abs(self.mean) / self.se)

    def columns(self, level: float) -> dict[str, np.ndarray]:
        """Return estimate, low, high and p, as the columns of a table."""
        low, high = self.interval(level)
        return {"estimate": self.mean, "low": low, "high": high, "p": self.p}


@dataclass(frozen=True)
class Coefficients:
    """The fixed effects and their adjusted covariance. `slopes` holds the derivatives of Phi, the last being Phi."""

    mean: np.ndarray
    covariance: np.ndarray
    slopes: np.ndarray
    w: np.ndarray

    @classmethod
    def of(cls, solution: Solution, mean: np.ndarray) -> "Coefficients":
        """Adjust a REML solution. `mean` is its coefficients, with whatever was regressed out of its scores."""
        w = np.linalg.inv(solution.information)
        phi, loadings = solution.covariance(), solution.loadings()
        adjusted = phi + 2 * np.tensordot(w[:-1, :-1], solution.forms(loadings))
        slopes = np.array([*(f.T @ f for f in loadings), phi])
        return cls(mean, solution.noise * (adjusted + adjusted.T) / 2, slopes, w)

    def contrasts(self, rows: np.ndarray) -> Contrasts:
        """Estimate the combination of coefficients that each row gives."""
        v = ((rows @ self.slopes) * rows).sum(axis=-1)
        df = np.maximum(2 * v[-1] ** 2 / (v * (self.w @ v)).sum(axis=0), 1)
        return Contrasts(rows @ self.mean, np.sqrt(((rows @ self.covariance) * rows).sum(axis=1)), df)
