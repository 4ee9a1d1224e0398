"""What the kernel estimators share: the kernel, the support vectors, and scoring new rows."""

from typing import Any

import numpy as np

from truefit import threads
from truefit.arrays import Array
from truefit.design import Design, as_design
from truefit.design.similarity import KERNELS, Frame, Kernel, Points
from truefit.errors import InputError
from truefit.estimators.base import Estimator
from truefit.estimators.reading import inputs
from truefit.losses import Loss
from truefit.problem import Data
from truefit.solvers import Goal, Solution
from truefit.solvers.kernel.machine import KernelProblem, Machine

PREDICTED_ROWS = 8192  # at a time
HELD = 2**17  # kernel values, up to which one call computes them for all the classes


class KernelModel(Estimator):
    C: Any
    kernel: Any
    gamma: Any
    degree: Any
    coef0: Any
    cache_size: Any
    nystrom: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _usual_tol(self) -> float:
        return 1e-4

    def _goal(self) -> Goal:
        unlimited = self.max_iter == -1  # scikit-learn's way to say so
        return self._like(type(self), max_iter=None)._goal() if unlimited else super()._goal()

    def _kernel(self) -> Kernel:
        name = inputs.read_choice("kernel", self.kernel, KERNELS)
        coef0 = inputs.read_number("coef0", self.coef0, -np.inf)
        return Kernel(name, self.gamma_, inputs.read_count("degree", self.degree, 0), coef0)

    def _read_gamma(self, design: Design, weights: Array | None) -> None:
        """Set `gamma_`. The pass over X also shows that it is finite."""
        data = Data.of(design, np.empty((0, design.shape[0])), weights, intercept=True)
        means = (data.moments.sums / data.total_weight + data.design.shift)[:-1]
        if isinstance(self.gamma, str):
            by_scale = inputs.read_choice("gamma", self.gamma, ("scale", "auto")) == "scale"
            spread = data.variances[:-1].mean() + means.var() if by_scale else 1.0
            self.gamma_ = float(1 / (design.shape[1] * spread)) if spread else 1.0
        else:
            self.gamma_ = inputs.read_number("gamma", self.gamma)

    def _train(self, design: Design, y: Array, weights: Array | None, loss: Loss) -> Solution:
        """Set the support vectors and their multiples. The solution carries the certificate."""
        kernel, goal = self._kernel(), self._goal()
        if kernel.name == "precomputed" and design.shape[0] != design.shape[1]:
            raise InputError(f"A precomputed kernel must be a square matrix, not {design.shape}.")
        inputs.read_strength("C", self.C)
        weights = np.ones(design.shape[0]) if weights is None else weights
        problem = KernelProblem(kernel, design, y, weights, loss, float(self.C))
        self.__dict__.pop("coef_", None)
        if kernel.name == "linear":
            machine, self.coef_ = problem.linear(goal)
        elif self.nystrom is not None:
            machine = problem.nystrom(inputs.read_count("nystrom", self.nystrom), goal)
        else:
            machine = problem.exact(goal, 2**20 * inputs.read_number("cache_size", self.cache_size))
        self._keep_support(design, self._arranged(machine, y, loss))
        return Solution(machine.multiples, machine.certificate)

    def _arranged(self, machine: Machine, y: Array, loss: Loss) -> Machine:
        """Without the rows that have no multiple."""
        used = np.flatnonzero(machine.multiples.any(axis=0))
        self.n_support_ = np.array([len(used)])
        return machine._replace(rows=machine.rows[used], multiples=machine.multiples[:, used])

    def _keep_support(self, design: Design, machine: Machine) -> None:
        self.support_, self.dual_coef_, self.intercept_ = machine[:3]
        self.dual_coef_ = np.ascontiguousarray(self.dual_coef_)  # as a saved model's, to sum alike
        self.n_iter_ = machine.certificate.iterations
        if self.kernel == "precomputed":
            self.support_vectors_: Any = np.empty((0, 0))
        else:
            vectors = design.rows(machine.rows)
            self.support_vectors_ = vectors.toarray() if design.dense else vectors.tocsr()

    def _scores(self, X: Any) -> Array:
        return self._scores_of(self._read_new(X))

    def _scores_of(self, design: Design) -> Array:
        """Outputs × rows."""
        if self.kernel == "linear":
            return self._linear_scores(design, self.coef_, self.intercept_)
        if design.first_above(inputs.LARGEST_VALUE):
            raise inputs.unusable_cell(design, lambda: self.coef_names_.tolist())
        scores = np.repeat(self.intercept_[:, None], design.shape[0], axis=1)
        if not len(self.support_):
            return scores
        kernel = self._kernel()
        if kernel.name == "precomputed":
            frame, centres = Frame(np.empty(0), False), Points.given(None, self.support_)
        else:
            frame = kernel.frame(vectors := as_design(self.support_vectors_), exact=False)
            centres = kernel.points(vectors, frame)
        with threads.managed(self.n_jobs), np.errstate(all="ignore"):
            for start in range(0, design.shape[0], PREDICTED_ROWS):
                span = slice(start, start + PREDICTED_ROWS)
                rows = kernel.points(design.rows(span), frame)
                held = kernel.between(rows, centres) if len(rows) * len(centres) <= HELD else None
                for outputs, own in self._terms():
                    coefs = self.dual_coef_[:, own]
                    scores[outputs, span] += (
                        kernel.times(coefs, centres[own], rows)
                        if held is None
                        else coefs @ held[:, own].T
                    )
        return scores

    def _terms(self) -> list[tuple[Array | slice, slice]]:
        """Groups of support vectors, and the outputs that their rows of `dual_coef_` add to."""
        return [(slice(None), slice(None))]
