"""Matrix arithmetic that both ratings share.

Inverses use numpy alone. scipy has LAPACK's routines for them, but its pool of BLAS threads and numpy's then hold each
other up.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy import sparse

BLOCK = 2_000_000  # numbers held at once where the work is done in blocks
LEAF = 64  # rows of a matrix that is inverted whole


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """Return the inverse R of a positive definite matrix's Cholesky factor, so that R'R is the matrix's inverse.

    Going by halves turns nearly all the work into products, which are several times faster than `np.linalg.inv`.
    """
    if len(matrix) <= LEAF:
        return np.linalg.inv(np.linalg.cholesky(matrix))
    half, root = len(matrix) // 2, np.zeros(matrix.shape)
    root[:half, :half] = first = inverse_root(matrix[:half, :half])
    below = matrix[half:, :half] @ first.T
    root[half:, half:] = second = inverse_root(matrix[half:, half:] - below @ below.T)
    root[half:, :half] = -second @ (below @ first)
    return root


def invert(matrices: np.ndarray) -> np.ndarray:
    """Invert a matrix, or a stack of them, that is positive definite but for rounding."""
    if (size := matrices.shape[-1]) > LEAF:
        with suppress(np.linalg.LinAlgError):
            roots = map(inverse_root, matrices.reshape(-1, size, size))
            return np.reshape([root.T @ root for root in roots], matrices.shape)
    return np.linalg.inv(matrices)


def indicators(level: np.ndarray, count: int = 0) -> sparse.csr_array:
    """Return a matrix with a row for each session and a 1 in the column of its level, of at least `count`."""
    shape, starts = (len(level), level.max(initial=count - 1) + 1), np.arange(len(level) + 1, dtype=np.int32)
    return sparse.csr_array((np.ones(len(level)), level.astype(np.int32), starts), shape)


def scale_rows(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    """Return diag(factors) @ matrix."""
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def quadratic_forms(rows: sparse.csr_array | np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return r' M r for each row r, without ever holding all of rows @ M."""
    result = np.zeros(rows.shape[0])
    for part in batches(len(result), len(matrix)):
        result[part] = (rows[part] * (rows[part] @ matrix)).sum(axis=1)
    return result


def independent(x: sparse.csr_array, new: sparse.csr_array) -> Iterator[bool]:
    """Say of each `new` column whether it is more than a combination of `x` and of the new ones before it."""
    cross, gram = (x.T @ new).toarray(), (new.T @ new).toarray()
    left = gram - cross.T @ np.linalg.solve((x.T @ x).toarray(), cross)
    for j, column in enumerate(left):
        yield (is_new := column[j] > 1e-9 * gram[j, j])
        if is_new:
            left -= np.outer(column, column) / column[j]


def extended(x: sparse.csr_array, new: sparse.csr_array) -> sparse.csr_array:
    """Return `x` with those of the `new` columns that add something to it."""
    return sparse.hstack([x, new[:, list(independent(x, new))]], format="csr")


def batches(count: int, each: int) -> list[slice]:
    """Cut `count` items, of `each` numbers apiece, into runs of about BLOCK numbers."""
    step = max(1, BLOCK // max(1, each))
    return [slice(start, start + step) for start in range(0, count, step)]
