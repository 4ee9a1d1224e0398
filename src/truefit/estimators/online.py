"""What the online estimators share: `fit` and `partial_fit` by passes of descent."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from truefit.arrays import Array
from truefit.design import Design
from truefit.errors import InputError
from truefit.estimators.classification import LinearClassifier
from truefit.estimators.linear import LinearModel
from truefit.estimators.reading import frames, inputs
from truefit.kernels.rules import RowRule
from truefit.losses import Loss
from truefit.problem import NotFinite
from truefit.solvers.online import scaling
from truefit.solvers.online.descent import Descent, Diverged
from truefit.solvers.online.state import OnlineState
from truefit.solvers.online.steps import NEVER, Plan
from truefit.solvers.online.stopping import History, Stopping, run

Targets = tuple[Array, Array | None, Loss]

SCHEDULES = ("auto", "constant", "invscaling", "optimal", "adaptive")
_L1_SHARES = {None: 0.0, "l2": 0.0, "l1": 1.0, "elasticnet": None}


class OnlineModel(LinearModel):
    state_: OnlineState
    alpha: Any
    average: Any
    early_stopping: Any
    eta0: Any
    n_iter_no_change: Any
    penalty: Any
    rescale: Any
    shuffle: Any
    validation_fraction: Any
    batch_size: Any = 1
    learning_rate: Any = "constant"
    power_t: Any = 0.5

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start afresh, and pass over the rows until the loss stops falling."""
        with self._fitting(X) as design:
            targets, weights, loss = self._read_targets(y, sample_weight, design.shape[0])
            rows, held_out = self._split(targets, weights, loss)
            start = self.__dict__.pop("state_", None) and self.warm_start
            descent = self._descent(design, (targets, weights, loss), rows, warm=bool(start))
            stopping = Stopping(
                inputs.read_count("max_iter", self.max_iter),
                None if self.tol is None else inputs.read_number("tol", self.tol),
                self._patience(len(rows)),
                self._schedule(),
                held_out,
                whole=True,
            )
            self.loss_history_: list[float] = []
            history = self._learn(descent, stopping)
            self.validation_history_ = history.held_out
            self._judge(history)
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        if self.early_stopping:
            raise InputError("early_stopping must be False for partial_fit, which makes one pass.")
        with self._fitting(X, self._read_more if hasattr(self, "state_") else None) as design:
            targets = self._read_more_targets(y, sample_weight, design.shape[0], classes)
            rows = np.arange(design.shape[0]) if targets[1] is None else np.flatnonzero(targets[1])
            if not len(rows):
                raise InputError("No row of this batch has any weight.")
            self.__dict__.setdefault("loss_history_", [])
            self._learn(self._descent(design, targets, rows), Stopping(1))
        return self

    def _read_targets(self, y: Any, sample_weight: Any, rows: int) -> Targets:
        raise NotImplementedError

    def _read_more_targets(self, y: Any, sample_weight: Any, rows: int, classes: Any) -> Targets:
        return self._read_targets(y, sample_weight, rows)

    def _rule(self) -> RowRule:
        raise NotImplementedError

    def _read_more(self, X: Any) -> Design:
        design = self._read_new(X)
        grew = self.categories_ and self._add_levels(frames.read_frame(X)[1])
        return self._read_new(X) if grew else design

    def _add_levels(self, found: frames.Categories) -> bool:
        """Give weights to the levels that a batch is the first to show. Says if there were any."""
        ends = np.cumsum(frames.widths(self.n_features_in_, self.categories_))
        categories, places = dict(self.categories_), []
        for at, levels in self.categories_.items():
            known = set(levels)
            new = [level for level in found.get(at, ()) if level not in known]
            categories[at] = np.array([*levels, *new], object)
            places += [ends[at]] * len(new)
        if places:
            self.categories_, self.state_ = categories, self.state_.widened(places)
        return bool(places)

    def _descent(
        self, design: Design, targets: Targets, rows: Array, warm: bool = False
    ) -> Descent:
        """It works on a copy of the state, so that a failure leaves the model as it was."""
        y, weights, loss = targets
        plan, shape = self._plan(), (loss.outputs, design.shape[1] + 1)
        if len(rows) < len(y) and design.first_above(inputs.LARGEST_VALUE):
            raise NotFinite  # perhaps in a row that no pass reads
        with np.errstate(all="ignore"):
            if hasattr(self, "state_"):
                state = self.state_.copy()
                if state.weights.shape != shape:
                    raise InputError("multiclass has changed since the first fit. Call fit anew.")
            else:
                centred = plan.rescale and plan.intercept
                shift = scaling.medians(design, rows) if centred else np.zeros(design.shape[1])
                state = OnlineState.start(loss.outputs, shift, self._seed())
            if warm and (coef := np.atleast_2d(self.coef_)).shape == (shape[0], shape[1] - 1):
                intercept = self.intercept_ * plan.intercept + coef @ state.shift
                state.weights[:] = np.column_stack([coef, intercept])
            weights = np.ones(len(y)) if weights is None else weights
            return Descent(design, y, weights, rows, loss, plan, state)

    def _learn(self, descent: Descent, stopping: Stopping) -> History:
        try:
            with np.errstate(all="ignore"):
                history = run(descent, stopping)
        except Diverged:
            raise InputError(
                f"{type(self).__name__} diverged: its steps are too long for these columns. Lower "
                "eta0, or leave eta0 and learning_rate unset for a step that suits the data."
            ) from None
        coef, intercepts = descent.raw()
        self._assign(coef, intercepts if self.fit_intercept else np.zeros(len(coef)))
        self.state_ = descent.state
        self.n_iter_, self.t_ = len(history.losses), int(descent.state.steps.max()) + 1
        self._record(history)
        return history

    def _record(self, history: History) -> None:
        self.loss_history_ += history.losses

    def _judge(self, history: History) -> None:
        """Warn if the fit should not be trusted."""
        if not history.settled and self.tol is not None:
            self._warn(f"The loss had not settled at max_iter={self.max_iter}; raise that limit.")

    def _patience(self, rows: int) -> int:
        return inputs.read_count("n_iter_no_change", self.n_iter_no_change)

    def _split(self, y: Array, weights: Array | None, loss: Loss) -> tuple[Array, Array | None]:
        """The rows to learn from, and those held out: a share of each class, never all of it."""
        rows = np.arange(len(y)) if weights is None else np.flatnonzero(weights)
        if not inputs.read_choice("early_stopping", self.early_stopping, (True, False)):
            return rows, None
        share = inputs.read_number("validation_fraction", self.validation_fraction, 0, 1)
        mixed = np.random.default_rng(self._seed()).permutation(rows)
        labels = y[mixed] if loss.classes else np.zeros(len(mixed))
        groups = (mixed[labels == label] for label in np.unique(labels))
        held = np.concatenate([g[: min(len(g) - 1, int(np.ceil(share * len(g))))] for g in groups])
        if not len(held) or share == 1:
            raise InputError(
                f"validation_fraction={share:g} of {len(rows)} rows (n_samples={len(rows)}) leaves "
                "none to stop early by, or none to learn from."
            )
        return np.setdiff1d(rows, held), np.sort(held)

    def _schedule(self) -> str:
        schedule = inputs.read_choice("learning_rate", self.learning_rate, SCHEDULES)
        return "invscaling" if schedule == "auto" and self.eta0 is not None else schedule

    def _plan(self) -> Plan:
        alpha, schedule = inputs.read_number("alpha", self.alpha), self._schedule()
        first = None if self.eta0 is None else inputs.read_number("eta0", self.eta0)
        horizon, power = (None, 0.5) if schedule == "auto" else (1.0, 0.0)
        if schedule == "invscaling":
            power = inputs.read_number("power_t", self.power_t)
        if schedule == "optimal":
            if not alpha:
                raise InputError("learning_rate='optimal' divides by alpha, which must be above 0.")
            first, horizon, power = alpha**-0.25, alpha**-0.75, 1.0
        if first == 0:
            raise InputError("eta0 must be above zero.")
        share = _L1_SHARES[inputs.read_choice("penalty", self.penalty, tuple(_L1_SHARES))]
        share = inputs.read_number("l1_ratio", self.l1_ratio, 0, 1) if share is None else share
        alpha *= self.penalty is not None
        batch = (
            NEVER if self.batch_size is None else inputs.read_count("batch_size", self.batch_size)
        )
        if not isinstance(self.average, Integral | np.bool_) or self.average < 0:
            raise InputError(f"average must be True, False or a row count, not {self.average!r}.")
        rescale = inputs.read_choice("rescale", self.rescale, ("auto", True, False))
        return Plan(
            self._rule(),
            first,
            horizon,
            power,
            batch,
            (int(self.average) - 1) // batch if self.average else NEVER,
            alpha * share,
            alpha * (1 - share),
            bool(self.fit_intercept),
            first is None if rescale == "auto" else bool(rescale),
            inputs.read_choice("shuffle", self.shuffle, (True, False)),
        )


class OnlineClassifier(OnlineModel, LinearClassifier):
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass, going on from the last. The first call takes all the `classes`."""
        return self._partial_fit(X, y, sample_weight, classes)

    def _read_targets(self, y: Any, sample_weight: Any, rows: int) -> Targets:
        return LinearClassifier._read_targets(self, y, sample_weight, rows)

    def _read_more_targets(self, y: Any, sample_weight: Any, rows: int, classes: Any) -> Targets:
        found, labels = inputs.read_labels(y, rows)
        given = None if classes is None else np.array(list(classes))
        given = None if given is None else inputs.read_labels(given, len(given))[0]
        if not hasattr(self, "state_"):
            self.classes_ = found if given is None else given
            if len(self.classes_) < 2:
                raise InputError("The first call of partial_fit needs classes, at least 2 of them.")
        elif given is not None and given.tolist() != self.classes_.tolist():
            raise InputError(f"classes must stay {self.classes_.tolist()}, as in the first call.")
        place = {label: at for at, label in enumerate(self.classes_.tolist())}
        for label in (label for label in found.tolist() if label not in place):
            raise InputError(
                f"y has the class {label!r}, which is not among {self.classes_.tolist()}. Give all "
                "classes to the first call of partial_fit."
            )
        labels = np.array([place[label] for label in found.tolist()])[labels]
        weights = inputs.read_weights(sample_weight, rows)
        if isinstance(self.class_weight, str):
            raise InputError(
                "partial_fit cannot balance classes that it has yet to count. "
                "Give class_weight a dict."
            )
        if self.class_weight is not None:
            factors = self._class_factors(self.classes_, self.classes_, np.empty(0))[labels]
            weights = factors if weights is None else weights * factors
        return 2.0 * labels - 1 if len(place) == 2 else labels, weights, self._loss()

    def _assign(self, coef: Array, intercept: Array) -> None:
        self.coef_, self.intercept_ = coef, intercept
