"""What the steps of each method would cost, for choosing among them."""

import numpy as np

from truefit.problem import Problem

LARGEST_MATRIX = 10_000  # the order of a matrix that we will factor: 800 MB
FEW = 200  # coefficients, whose matrix costs little
WHOLE = 256  # columns, up to which squared loss with an L1 term takes the matrix of them all
TINY = 64  # and so few that choosing among them costs more than it saves


class Costs:
    """Rough times in nanoseconds. Only their ratios matter, and only within a factor of two."""

    def __init__(self, problem: Problem) -> None:
        data = problem.data
        self.rows, self.width, self.dense = data.rows, data.width, data.design.dense
        self.outputs = 1 if problem.loss.quadratic else problem.loss.outputs
        self.bent_rows = data.rows / 3 if problem.loss.stiffness else data.rows
        self.per_row = data.design.row_entries
        per_entry = 0.2 + 0.03 * self.outputs if self.dense else 0.6 + 0.3 * self.outputs
        self.one_pass = 3e4 + data.entries * per_entry + 4 * self.outputs * (self.rows + self.width)
        self.resident, self.largest = data.resident, min(data.largest_matrix, LARGEST_MATRIX)
        if not self.resident:  # each pass reads the rows again, or is a round trip
            self.one_pass += 1e7 + 3 * data.entries

    def gram(self, rows: float) -> float:
        if self.dense:
            return rows * self.per_row * (0.4 + 0.006 * self.per_row)
        return rows * (5 + self.per_row * (0.5 + 0.25 * self.per_row))

    def cholesky(self, order: float) -> float:
        return order**2 * (3 + 0.004 * order) if order <= self.largest else np.inf

    @property
    def newton_step(self) -> float:
        pairs = self.outputs * (self.outputs + 1) / 2
        return pairs * (1e4 + self.gram(self.bent_rows)) + self.cholesky(self.outputs * self.width)

    @property
    def sampled_factors(self) -> float:
        if self.outputs * self.width**2 > self.largest**2:
            return np.inf
        sample = min(self.rows, max(5 * self.width, 2000))
        return 0.5 * self.outputs * (self.gram(sample) + self.cholesky(self.width))

    @property
    def lbfgs(self) -> float:
        if self.rows <= 3 * self.width:
            return np.inf
        # A diagonal preconditions sparse columns well, so they repay factors less.
        factors = (3 if self.dense else 18) * self.sampled_factors
        return factors + 25 * (self.one_pass + 5e4 + 1.5e4 * self.outputs)

    def row_space(self, steps: int) -> float:
        if 2 * self.rows > self.width or not self.resident:
            return np.inf
        outer = self.rows**2 * (0.007 * self.width if self.dense else 5 + 0.05 * self.per_row)
        step = 0.004 * self.outputs**2 * self.rows**3 + self.cholesky(self.outputs * self.rows)
        return outer + self.cholesky(self.rows) + steps * step

    def spectrum(self, order: float) -> float:
        return order**2 * (30 + 0.07 * order) if order <= self.largest else np.inf

    @property
    def ridge_path_by_columns(self) -> float:
        return self.gram(self.rows) + self.spectrum(self.width)

    @property
    def ridge_path_by_rows(self) -> float:
        return self.row_space(1) + self.spectrum(self.rows)

    @property
    def iterative_path(self) -> float:
        return max(1e8, 2000 * self.one_pass)

    def are_few(self, columns: int) -> bool:
        """Whether an L1 fit on so many columns should take their Gram matrix without a thought."""
        pairwise = self.outputs > 1 and not self.dense and self.resident  # a pass for each pair
        return self.outputs * columns <= (TINY if pairwise else FEW)

    def sweeps_for_a_gram(self, columns: int, coordinates: int) -> float:
        """How many sweeps over some columns cost as much as solving with their Gram matrix.

        Zero where they are not worth trying, and infinite where there can be no such matrix.
        """
        order, entries = self.outputs * columns, self.rows * min(columns, self.per_row)
        if order > self.largest:
            return np.inf
        bulky = self.dense and entries > 2**23 and order <= 5000  # sweeps would need a copy
        if self.are_few(columns) or bulky or not self.resident:
            return 0.0
        share = min(1.0, columns / self.per_row) ** 2
        gram = self.outputs * (self.outputs + 1) / 2 * share * self.gram(self.bent_rows)
        sweep = coordinates * (entries / columns * (0.25 if self.dense else 1.0) + 15)
        return (gram + (1.5 if self.dense else 4) * self.cholesky(order)) / sweep
