"""Restricted maximum likelihood for a linear model with up to two crossed random terms.

    y = X b + Z1 u1 + Z2 u2 + e,        Var y = s^2 V,        V = I + g1 Z1 Z1' + g2 Z2 Z2'

Let P = V^-1 - V^-1 X (X' V^-1 X)^-1 X' V^-1 and m = rows - columns of X. With s^2 = y'Py / m profiled out, the ratios
g minimise the deviance log|V| + log|X' V^-1 X| + m log y'Py. In terms of f_i = Zi' P y and N_ij = Zi' P Zj,

    gradient_i = tr N_ii - m |f_i|^2 / y'Py
    hessian_ij = m (2 f_i' N_ij f_j / y'Py - |f_i|^2 |f_j|^2 / (y'Py)^2) - |N_ij|^2

Z1 is the term with more levels. Z1'Z1 = diag(n) is diagonal, so that term is eliminated, as people are in the paper's
rating. With H = I + g1 Z1 Z1', D = diag(1 / (1 + g1 n)), U = [Z2 X] and C = Z1'U, what is left is no larger than U'U:

    A = U' H^-1 U = U'U - g1 C'DC            K = (A + diag(1 / g2 on Z2, 0 on X))^-1        R = (I - KA)[:, Z2]
    N_11 = diag(n) D - DC K C'D              N_12 = DC R                                    N_22 = A[Z2, :] R

N_11 is never formed, and nothing is divided by a small g, so a variance of exactly zero is an ordinary point.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from collab_utils._long_steps import progress
from collab_utils.rating.algebra import inverse_root, quadratic_forms, scale_rows

FAINT = 1e3  # a ratio g at which the noise counts as zero, unless the scores insist on less
EXACT = 1e6  # a ratio g above which the scores count as having no noise
FEW_SPARE = 30  # with fewer rows than this beyond the number of effects, the deviance may have a second minimum
SPARSE_COST = 100  # a multiplication in a sparse product takes about as long as this many in a dense one
MAX_TABLE = 2e7  # entries that `Layout` may hold to save itself a sparse product at each step


class Layout:
    """The cross-products that do not depend on the scores. `names` lists the terms, Z1 first.

    With `weights`, a session's noise has the variance s^2 / weight, and its row is scaled by the weight's `root`.
    """

    def __init__(
        self, x: sparse.csr_array, terms: Mapping[str, sparse.csr_array], weights: np.ndarray | None = None
    ) -> None:
        self.root = np.ones(x.shape[0]) if weights is None else np.sqrt(weights)
        if weights is not None:
            x, terms = scale_rows(x, self.root), {name: scale_rows(z, self.root) for name, z in terms.items()}
        self.names = sorted(terms, key=lambda name: -terms[name].shape[1])
        absent = [sparse.csr_array((x.shape[0], 0))] * (2 - len(terms))
        self.z1, self.z2 = [terms[name] for name in self.names] + absent
        self.u = sparse.hstack([self.z2, x], format="csr")
        self.terms = [self.z1, self.z2][: len(terms)]
        self.z1t, self.ut = self.z1.T, self.u.T  # in a small fit, transposing takes longer than multiplying
        self.utu, self.n = (self.ut @ self.u).toarray(), self.z1t @ self.root
        self.q, self.m = self.z2.shape[1], x.shape[0] - x.shape[1]

        c = self.z1t.tocsr() @ self.u
        sparse_work = SPARSE_COST * np.square(np.diff(c.indptr), dtype=float).sum() + 1e7  # with the cost of a call
        self.c = c.toarray() if c.shape[0] * c.shape[1] ** 2 < sparse_work else c

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """Return C' diag(weights) C, for weights that depend on n alone."""
        if not sparse.issparse(self.c):
            return self.c.T @ (self.c * weights[:, None])
        if self._table is None:
            return (self.c.T @ scale_rows(self.c, weights)).toarray()
        examples, table = self._table
        return (weights[examples] @ table).reshape(self.utu.shape)

    def release(self) -> None:
        """Free what only speeds up a search."""
        vars(self).pop("_table", None)

    @cached_property
    def _table(self) -> tuple[np.ndarray, sparse.csr_array] | None:
        """A level of each size n, and a row for each size that holds C'C, flattened, over the levels of that size."""
        c, width, filled = self.c, self.c.shape[1], np.diff(self.c.indptr)
        _, examples, size = np.unique(self.n, return_index=True, return_inverse=True)
        if np.bincount(size, np.square(filled, dtype=float)).clip(max=width**2).sum() > MAX_TABLE:
            return None
        columns = c.indices + np.repeat(size * width, filled).astype(c.indices.dtype)
        apart = sparse.csr_array((c.data, columns, c.indptr), (len(size), len(examples) * width))
        stacked = apart.T.tocsr() @ c
        starts = np.tile(width * np.arange(width, dtype=stacked.indices.dtype), len(examples))
        flat = stacked.indices + np.repeat(starts, np.diff(stacked.indptr))
        return examples, sparse.csr_array((stacked.data, flat, stacked.indptr[::width]), (len(examples), width**2))


class Solution:
    """The mixed-model equations solved at given ratios g. Lists have an entry for each term, Z1 first."""

    def __init__(self, layout: Layout, y: np.ndarray, ratios: np.ndarray) -> None:
        self.layout, self.ratios, self._count = layout, ratios, len(ratios)
        (g1, g2), c, q = [*ratios, 0.0, 0.0][:2], layout.c, layout.q
        self.d, self._g2 = 1 / (1 + g1 * layout.n), g2
        self.shrink = g1 * self.d
        a = layout.utu - layout.gram(self.shrink)

        # Invert by blocks, X first, which leaves I + g2 (...) to invert rather than I / g2 + (...).
        inverse_x, logdet_x = _invert(a[q:, q:])
        lean = inverse_x @ a[q:, :q]
        self._reduced = a[:q, :q] - a[:q, q:] @ lean
        inverse_z, logdet_z = _invert(np.eye(q) + g2 * self._reduced)
        self.r = np.vstack([inverse_z, -lean @ inverse_z])
        self.k = np.empty_like(a)
        self.k[:, :q] = g2 * self.r
        self.k[:q, q:] = self.k[q:, :q].T
        self.k[q:, q:] = inverse_x - self.k[q:, :q] @ lean.T

        y = layout.root * y
        totals = layout.z1t @ y
        evidence = layout.ut @ y - c.T @ (self.shrink * totals)
        solved = self.k @ evidence
        f1, f2 = self.d * (totals - c @ solved), self.r.T @ evidence
        self.coefficients, self.f = solved[q:], [f1, f2][: self._count]
        self.residuals = y - layout.u @ solved - layout.z1 @ (g1 * f1)
        ypy = self.residuals @ self.residuals + g1 * f1 @ f1 + g2 * f2 @ f2
        self.noise = float(ypy / layout.m)
        self.deviance = logdet_x + logdet_z - np.log(self.d).sum() + layout.m * np.log(ypy)

    @property
    def faint(self) -> bool:
        """Whether the search stopped at FAINT, with the noise as good as zero."""
        return bool(np.isclose(self.ratios.max(initial=0), FAINT))

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and Hessian of the deviance."""
        traces, norms = self.traces
        spread = np.array([f @ f for f in self.f]) / self.noise
        forms = self.forms([f[:, None] for f in self.f])[:, :, 0, 0] / self.noise
        return traces - spread, 2 * forms - np.outer(spread, spread) / self.layout.m - norms

    @cached_property
    def traces(self) -> tuple[np.ndarray, np.ndarray]:
        """tr N_ii, and the sums of squares |N_ij|^2."""
        nd, d2 = self.layout.n * self.d, self.d**2
        cdc = self.layout.gram(d2)
        carried = cdc @ self.r  # K starts with the columns g2 R, so this is most of the next product too
        product = np.hstack([self._g2 * carried, cdc @ self.k[:, self.layout.q :]])
        own = nd @ nd - 2 * np.vdot(self.k, self.layout.gram(nd * d2)) + np.einsum("ij,ji", product, product)
        cross = np.vdot(self.r, carried)
        traces = np.array([nd.sum() - product.trace(), self._n22.trace()])
        norms = np.array([[own, cross], [cross, np.vdot(self._n22, self._n22)]])
        return traces[: self._count], norms[: self._count, : self._count]

    @cached_property
    def information(self) -> np.ndarray:
        """The expected information on the ratios and, last, on log s^2."""
        traces, norms = self.traces
        return np.block([[norms, traces[:, None]], [traces, self.layout.m]]) / 2

    def identified(self) -> bool:
        """Say whether the variances can be told apart here, by more than rounding."""
        scale = np.sqrt(self.information.diagonal())
        return bool(np.linalg.eigvalsh(self.information / np.outer(scale, scale))[0] > 1e-9)

    def forms(self, sides: list[np.ndarray]) -> np.ndarray:
        """Return the matrices F_i' N_ij F_j, indexed by i and j first, given an F for each term."""
        width = sides[0].shape[1] if sides else 1
        f1, f2 = [*sides, np.empty((0, width)), np.empty((0, width))][:2]
        scaled = self.d[:, None] * f1
        carried = self.layout.c.T @ scaled
        own = (self.layout.n[:, None] * f1).T @ scaled - carried.T @ self.k @ carried
        cross = carried.T @ self.r @ f2
        return np.array([[own, cross], [cross.T, f2.T @ self._n22 @ f2]])[: self._count, : self._count]

    def covariance(self) -> np.ndarray:
        """Return Phi = (X' V^-1 X)^-1, the covariance of the coefficients in units of the noise's variance."""
        return self.k[self.layout.q :, self.layout.q :]

    def loadings(self) -> list[np.ndarray]:
        """Return Zi' V^-1 X Phi: how far each level's effect carries into each coefficient."""
        q = self.layout.q
        return [self.d[:, None] * (self.layout.c @ self.k[:, q:]), -self.r[q:].T][: self._count]

    def effects(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return a term's predicted effects g f, and the SDs of their errors: s^2 (g - g^2 diag N) is the variance."""
        i = self.layout.names.index(name)
        g = self.ratios[i]
        left = self.r.diagonal() if i else self.d + g * self.d**2 * quadratic_forms(self.layout.c, self.k)
        return g * self.f[i], np.sqrt(self.noise * g * left)

    @cached_property
    def _n22(self) -> np.ndarray:
        q = self.layout.q
        if self._g2 * self._reduced.trace() > q / 100:  # then the subtraction loses few digits, and saves a product
            return (np.eye(q) - self.r[:q]) / self._g2
        return self._reduced @ self.r[:q]


def maximise(layout: Layout, y: np.ndarray) -> Solution:
    """Find the REML ratios. `y` should have X regressed out.

    Where effects are about as many as rows, the noise can be estimated at zero, and g would be infinite. The search
    stops at FAINT, where the information can still be inverted, and goes on past EXACT only if the deviance falls fast.
    """
    starts = [_first_guess(layout.terms, y)]
    if layout.terms and layout.m - sum(z.shape[1] for z in layout.terms) < FEW_SPARE:
        starts.append(np.full(len(layout.terms), 10.0))
    best = min((_descend(layout, y, start, FAINT) for start in starts), key=lambda found: found.deviance)
    if best.faint and best.ratios @ best.derivatives()[0] < -0.5:
        return _descend(layout, y, best.ratios, 10 * EXACT)
    return best


def _descend(layout: Layout, y: np.ndarray, start: np.ndarray, limit: float) -> Solution:
    """Minimise the deviance by Newton's method, with the ratios kept between 0 and `limit`.

    The steps are taken in t = log(1 + size g), where size is a term's sessions per level. For one balanced term the
    deviance is convex in t, and a handful of steps is enough.
    """
    size = np.array([z.nnz / z.shape[1] for z in layout.terms])
    t, top = np.log1p(size * start), np.log1p(size * limit)
    best = Solution(layout, y, start)
    for _ in progress(iter(range(100 if layout.terms else 0)), "Fitting the variances"):
        gradient, hessian = best.derivatives()
        stretch = np.exp(t) / size  # both dg/dt and its derivative
        gradient, hessian = stretch * gradient, np.outer(stretch, stretch) * hessian + np.diag(stretch * gradient)
        step = _newton_step(gradient, hessian, t <= 0, t >= top)
        gain = -gradient @ step
        if gain < 1e-22:
            break
        for shrink in _lengths(t, step, top):
            ahead = np.clip(t + shrink * step, 0, top)
            trial = Solution(layout, y, np.expm1(ahead) / size)
            if shrink * gain < 1e-14 * layout.m:
                return trial
            # Near the minimum a gain is lost in the deviance's rounding, which differs by processor. So trust the step.
            if trial.deviance < best.deviance + 1e-11 * layout.m:
                break
        else:
            break
        t, best = ahead, trial
    return best


def _newton_step(gradient: np.ndarray, hessian: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Return a step downhill, of modest length, that holds still whatever presses against its bound."""
    free = ~(lowest & (gradient > 0) | highest & (gradient < 0))
    curvature, axes = np.linalg.eigh(hessian[np.ix_(free, free)])
    step = np.zeros(len(gradient))
    step[free] = -axes @ (axes.T @ gradient[free] / np.maximum(np.abs(curvature), 1e-8))
    return step / max(1, np.abs(step).max() / 2)


def _lengths(t: np.ndarray, step: np.ndarray, top: np.ndarray) -> Iterator[float]:
    """Yield shares of a step to try. If the whole crosses a bound, the next ends on it, where halves would creep."""
    yield 1.0
    room = np.where(step > 0, top - t, t)
    crossing = (room > 0) & (room < np.abs(step))
    first = max((room[crossing] / np.abs(step[crossing])).min() * (1 + 1e-9), 1e-3) if crossing.any() else 0.5
    yield from first * 0.5 ** np.arange(19)


def _first_guess(terms: list[sparse.csr_array], y: np.ndarray) -> np.ndarray:
    """Return rough ratios, from the mean product of two scores that share a level."""
    shares = np.empty(len(terms))
    for i, z in enumerate(terms):
        n, totals = z.sum(axis=0), z.T @ y
        shares[i] = ((totals**2 - z.T @ y**2) / n).sum() / (n - 1).sum() / np.mean(y**2)
    shares = shares.clip(0.01, 1)
    return shares / max(1 - shares.sum(), 0.1)


def _invert(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the inverse and the log determinant of a positive definite matrix."""
    root = inverse_root(matrix)
    return root.T @ root, -2 * np.log(root.diagonal()).sum()
