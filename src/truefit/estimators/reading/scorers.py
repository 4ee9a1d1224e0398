"""What the `scoring` option means."""

from inspect import signature
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import _safe_indexing

from truefit.arrays import Array
from truefit.design import Design
from truefit.errors import InputError
from truefit.estimators.linear import LinearModel
from truefit.losses import Loss
from truefit.problem import Data
from truefit.selection.scoring import ALIASES, RowScoring, Scoring, SetScoring, own_scoring


def read_scoring(
    scoring: Any, template: LinearModel, X: Any, y: Any, data: Data, loss: Loss
) -> Scoring:
    if scoring is None:
        by_class = "neg_log_loss" if loss.probabilistic else "accuracy"
        scoring = by_class if loss.classes else loss.scoring
    named = isinstance(scoring, str)
    own = own_scoring(scoring, data, loss) if named else None
    if not data.resident and not isinstance(own, RowScoring):
        usable = [name for name in ALIASES if isinstance(own_scoring(name, data, loss), RowScoring)]
        raise InputError(
            "For rows in chunks, on Dask or on a device, scoring must be a mean over the rows: "
            f"one of {', '.join(map(repr, usable))}."
        )
    if own:
        return own
    if not (scoring in get_scorer_names() if named else callable(scoring)):
        usable = [name for name in ALIASES if own_scoring(name, data, loss)]
        raise InputError(
            f"scoring must be one of {', '.join(map(repr, usable))}, or a scikit-learn scorer or "
            f"its name, not {scoring!r}."
        )
    scorer, targets = get_scorer(scoring), np.asarray(y)
    if next(iter(signature(scorer).parameters), None) == "y_true":
        raise InputError("scoring is a metric. Wrap it in scikit-learn's make_scorer.")
    X = X.tocsr() if sp.issparse(X) and not named else X
    weighted = data.weights is not None and "sample_weight" in signature(scorer).parameters

    def whole(rows: Array, scores: Array, fitted: tuple[Array, float] | None) -> float:
        model = template._like(type(template))
        if named or fitted is None:  # a stand-in whose X is the scores themselves
            model.__dict__.pop("feature_names_in_", None)
            model.categories_, model.n_features_in_ = {}, len(scores)
            model._assign(np.eye(len(scores)), np.zeros(len(scores)))
            features: Any = scores.T
        else:
            model._assign_raw(data.raw(fitted[0]))
            name = model._strength_name
            setattr(model, name, np.reciprocal(fitted[1]) if name == "C" else fitted[1])
            features = X.rows(rows) if isinstance(X, Design) else _safe_indexing(X, rows)
        extra = (
            {"sample_weight": data.weights[rows]} if weighted and data.weights is not None else {}
        )
        return float(scorer(model, features, targets[rows], **extra))

    return SetScoring(scoring if named else getattr(scoring, "__name__", "score"), whole)
