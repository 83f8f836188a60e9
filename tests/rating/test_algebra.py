import numpy as np
import pytest
from scipy import linalg, sparse

from collab_utils.rating import algebra


def positive(size, seed=0):
    x = np.random.default_rng(seed).normal(size=(size + 3, size))
    return x.T @ x


@pytest.mark.parametrize("size", [1, 64, 65, 301])
def test_the_inverse_root_is_lapacks(size):
    matrix = positive(size)
    expected = linalg.solve_triangular(linalg.cholesky(matrix, lower=True), np.eye(size), lower=True)
    np.testing.assert_allclose(algebra.inverse_root(matrix), expected, atol=1e-10)


@pytest.mark.parametrize("size", [5, 130])
@pytest.mark.parametrize("sign", [1, -1], ids=["positive", "without a Cholesky factor"])
def test_a_stack_is_inverted(size, sign):
    stack = np.array([positive(size), sign * positive(size, 1)])
    np.testing.assert_allclose(algebra.invert(stack), [linalg.inv(matrix) for matrix in stack], atol=1e-9)


@pytest.mark.parametrize("density", [0.02, 0.5])
def test_quadratic_forms_match_dense_products(density, monkeypatch):
    monkeypatch.setattr(algebra, "BLOCK", 200)
    rng, matrix = np.random.default_rng(0), positive(70)
    rows = rng.normal(size=(300, 70)) * (rng.random((300, 70)) < density)
    for given in (rows, sparse.csr_array(rows)):
        np.testing.assert_allclose(algebra.quadratic_forms(given, matrix), np.diag(rows @ matrix @ rows.T))
