"""Rosenblatt's perceptron."""

from typing import Any

from truefit.estimators.online import OnlineClassifier
from truefit.kernels.rules import MISTAKE, RowRule
from truefit.losses import CrammerSinger, Hinge, Loss
from truefit.solvers.online.stopping import History

PATIENT_ROWS = 200_000  # mistakes can hover for many passes of a small table, and still end


class Perceptron(OnlineClassifier):
    """Wherever y·(w·x + b) ≤ 0, adds eta0·y·x to w and eta0·y to b, until a pass has no mistake.

    Parameters
    ----------
    average : Return the mean of the weights over all rows seen, which is far steadier where the
        classes overlap.
    multiclass : "ovr", "ovo", or "argmax", which raises the right class and lowers its strongest
        rival unless the right one leads.
    rescale : Learn as if the columns were centred and scaled.
    tol, n_iter_no_change : Give up once so many passes in a row lower the mistakes by less than
        this share. By default that is 5 passes, or as many as make 200,000 rows.

    The other parameters are those of `SGDClassifier`.

    Attributes
    ----------
    classes_, coef_, intercept_, coef_names_, n_iter_
    mistakes_ : The mistakes in each pass, summed over the binary problems of "ovr" and "ovo".
    separated_ : Whether the last pass had none.
    """

    def __init__(
        self,
        *,
        average: bool | int = False,
        multiclass: str = "ovr",
        penalty: str | None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        class_weight: Any = None,
        eta0: float = 1.0,
        rescale: bool = False,
        shuffle: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        n_iter_no_change: int | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())

    def _loss(self) -> Loss:
        return self._scheme(Hinge(), CrammerSinger)

    def _rule(self) -> RowRule:
        return RowRule(MISTAKE)

    def _patience(self, rows: int) -> int:
        if self.n_iter_no_change is not None:
            return super()._patience(rows)
        return 5 if self.early_stopping else max(5, PATIENT_ROWS // rows)

    def _record(self, history: History) -> None:
        if not self.loss_history_:
            self.mistakes_: list[int] = []
        super()._record(history)
        self.mistakes_ += history.mistakes
        self.separated_ = not history.mistakes[-1]

    def _judge(self, history: History) -> None:
        if self.separated_ or (self.early_stopping and history.settled):
            return
        untried = [f"{name}=True" for name in ("average", "rescale") if not getattr(self, name)]
        self._warn(
            f"The classes were never separated: pass {self.n_iter_} still made "
            f"{self.mistakes_[-1]:,} mistakes. They may overlap, or need more passes. Try "
            f"{' and '.join(untried) + ', or ' if untried else ''}LogisticRegression."
        )
