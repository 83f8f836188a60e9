"""Intervals that allow for the variances having been estimated, after Kenward and Roger.

In the notation of `reml`, let F_i = Zi' V^-1 X Phi, and let W be the inverse of the expected information on
(g1, g2, log s^2). Plugging in estimated variances makes Phi too small, so the covariance of the coefficients becomes

    s^2 (Phi + 2 sum_ij W_ij F_i' N_ij F_j)

A single contrast l is then referred to a t distribution with 2 (l' Phi l)^2 / (v' W v) degrees of freedom, where v is
the gradient of l' Phi l: |F_i l|^2 for each ratio, and l' Phi l itself for log s^2. In a handful of sessions that
approximation can fall towards 0, where intervals are endless, so it is held at 1 or more.
"""

import numpy as np

from collab_utils.rating._mixed.reml import Solution
from collab_utils.rating.algebra import quadratic_forms
from collab_utils.rating.fit import Contrasts


class Coefficients:
    """The fixed effects of a REML solution, and their adjusted covariance."""

    def __init__(self, solution: Solution) -> None:
        self.mean, self._w = solution.coefficients, np.linalg.inv(solution.information)
        phi, loadings = solution.covariance(), solution.loadings()
        adjusted = phi + 2 * np.tensordot(self._w[:-1, :-1], solution.forms(loadings))
        self.covariance = solution.noise * (adjusted + adjusted.T) / 2
        self._slopes = np.array([*(f.T @ f for f in loadings), phi])  # the derivatives of Phi

    def combined(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the combinations of coefficients that the rows give, and their covariance."""
        return rows @ self.mean, rows @ self.covariance @ rows.T

    def contrasts(self, rows: np.ndarray) -> Contrasts:
        """Estimate the combination of coefficients that each row gives."""
        v = ((rows @ self._slopes) * rows).sum(axis=-1)
        df = np.maximum(2 * v[-1] ** 2 / (v * (self._w @ v)).sum(axis=0), 1)
        return Contrasts(rows @ self.mean, np.sqrt(quadratic_forms(rows, self.covariance)), df)
