"""The compiled products of dense rows, against NumPy's."""

import numpy as np
import pytest

from truefit.design import Dense, WithIntercept


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize(("rows", "columns"), [(1701, 41), (1025, 64), (131, 517)])
@pytest.mark.parametrize("count", [1, 3, 5, 11, 20])
def test_a_stack_of_vectors_loses_nothing_to_a_far_origin(dtype, rows, columns, count):
    random = np.random.default_rng(count)
    near, origin = random.integers(-9, 9, (rows, columns)) * 1.0, -(2.0**22)
    design = Dense((near + origin).astype(dtype), np.full(columns, origin))
    coef, residuals = random.normal(size=(count, columns)), random.normal(size=(count, rows))
    np.testing.assert_allclose(design.matvec(coef), coef @ near.T, atol=1e-11)
    np.testing.assert_allclose(design.rmatvec(residuals), residuals @ near, atol=1e-11)
    np.testing.assert_allclose(design.rmatvec(residuals, True), residuals @ near**2, atol=1e-10)


@pytest.mark.parametrize("columns", [1, 7, 15, 23, 31, 39, 47, 158, 203, 520])
def test_a_weighted_gram_matrix_of_any_width(columns):
    random = np.random.default_rng(columns)
    near, weights = random.integers(-9, 9, (333, columns)) * 1.0, random.integers(0, 3, 333) ** 2.0
    design = WithIntercept(Dense(near + 2.0**40, np.full(columns, 2.0**40)))
    whole = np.c_[near, np.ones(333)]
    np.testing.assert_array_equal(design.gram(weights), whole.T * weights @ whole)
