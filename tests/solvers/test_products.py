"""The compiled products of each layout, against NumPy's."""

import numpy as np
import pytest
import scipy.sparse as sp

from truefit.design import Codes, Dense, WithIntercept, as_design, hstack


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


def laid_out(name, rows, columns):
    """A design of small whole numbers, so that its products are exact, and its entries."""
    random = np.random.default_rng([rows, columns])
    values = random.integers(-9, 9, (rows, columns)) * (random.random((rows, columns)) < 0.4) * 1.0
    codes = Codes(random.integers(-1, 3, (rows, columns)), [3] * columns)
    design = {
        "far": Dense(values + 2.0**40, np.full(columns, 2.0**40)),
        "float32": Dense(np.float32(values + 64), np.full(columns, 64.0)),
        "sparse": as_design(sp.csr_array(values)),
        "codes": codes,
        "mixed": hstack([values[:, ::-1], codes, sp.csr_array(values), values**2]),
    }[name]
    return design, design.toarray(), random


every_layout = pytest.mark.parametrize("name", ["far", "float32", "sparse", "codes", "mixed"])
every_shape = pytest.mark.parametrize(("rows", "columns"), [(1, 1), (18, 15), (35, 16), (64, 49)])


@every_layout
@every_shape
@pytest.mark.parametrize("count", [2, 4, 7, 17, 33])
def test_products_with_several_vectors(name, rows, columns, count):
    design, X, random = laid_out(name, rows, columns)
    coef, residuals = (1.0 * random.integers(-9, 9, (count, size)) for size in X.shape[::-1])
    np.testing.assert_array_equal(design.matvec(coef), coef @ X.T)
    np.testing.assert_array_equal(design.rmatvec(residuals), residuals @ X)
    np.testing.assert_array_equal(design.rmatvec(residuals, True), residuals @ X**2)


@every_layout
@every_shape
def test_products_of_x_with_itself(name, rows, columns):
    design, X, random = laid_out(name, rows, columns)
    weights, ease = (random.integers(0, 3, size) ** 2.0 for size in X.shape)
    np.testing.assert_array_equal(design.gram(weights), X.T * weights @ X)
    np.testing.assert_array_equal(design.outer(ease), X * ease @ X.T)
    whole = np.c_[X, np.ones(rows), border := 1.0 * random.integers(-9, 9, (rows, 2))]
    matrix, step = whole.T * weights @ whole, 1.0 * random.integers(-9, 9, X.shape[1] + 1)
    if name not in ("sparse", "codes"):
        np.testing.assert_array_equal(design.bordered(weights, border.T), matrix)
    if name != "mixed":
        np.testing.assert_array_equal(design.bordered_times(weights, step), matrix[:-2, :-2] @ step)
