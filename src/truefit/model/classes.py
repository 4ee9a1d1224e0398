"""The classes that a model file may name, and how their instances become fields and back."""

import dataclasses
import typing
from importlib import import_module
from types import UnionType
from typing import Any

import numpy as np

import truefit
from truefit.errors import InputError

# Every public estimator and encoder can be saved. These are the parts that they may hold.
_PARTS = {
    "truefit.certificate": "Certificate",
    "truefit.inference.information": "Information Root",
    "truefit.inference.spread": "Spread",
    "truefit.inference.summary": "FitSummary",
    "truefit.estimators.path": "Curve Path",
    "truefit.model.insight.figures": "Figures Trace Bars Grid Errors Verdicts Roc",
    "truefit.model.insight.shares": "Averages",
    "truefit.model.predictor": "Predictor KernelPredictor Link Scaling",
    "truefit.model.summary": "Summary ColumnUse Effect HeldOut PathLine Tuning",
    "truefit.problem.normal_equations": "NormalEquations",
    "truefit.problem.scatter": "Scatter",
    "truefit.tables.columns": "Column",
    "truefit.tables.table": "Layout",
    "truefit.tables.target": "Target",
    "truefit.tables.terms.inputs": "Input",
    "truefit.tables.terms.levels": "Levels",
    "truefit.tables.terms.ngrams": "Ngrams Splitter",
    "truefit.tables.terms.numeric": "Slope Missing Spline",
    "truefit.tables.terms.pairs": "Pairs",
    "truefit.tables.terms.product": "Product",
    "truefit.tables.terms.vectors": "Topics Sentences",
    "truefit.solvers.online.state": "OnlineState",
    "truefit.tagging.chain": "Chain",
    "sklearn.model_selection": (
        "KFold StratifiedKFold GroupKFold StratifiedGroupKFold TimeSeriesSplit LeaveOneOut "
        "LeaveOneGroupOut ShuffleSplit StratifiedShuffleSplit GroupShuffleSplit PredefinedSplit"
    ),
}
_HOMES = {name: module for module, names in _PARTS.items() for name in names.split()}


def is_model(cls: type) -> bool:
    public = cls.__name__ in truefit.__all__ and getattr(truefit, cls.__name__) is cls
    return public and (hasattr(cls, "predict") or hasattr(cls, "transform"))


def _find(name: str) -> type | None:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    cls = getattr(truefit, name) if name in truefit.__all__ else None
    return cls if isinstance(cls, type) and is_model(cls) else None


def take_apart(value: Any) -> tuple[str, dict[str, Any]]:
    name = type(value).__name__
    if _find(name) is not type(value):
        raise InputError(
            f"Cannot save a model that holds a {name}: the file stores data, never code. "
            "Set that parameter to a name, a number or None first."
        )
    if dataclasses.is_dataclass(value):
        return name, {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return name, value._asdict() if hasattr(value, "_asdict") else vars(value)


def put_together(name: str, fields: dict[str, Any]) -> Any:
    if (cls := _find(name)) is None:
        raise InputError(f"it holds a {name[:60]!r}, which this version of truefit does not know")
    if dataclasses.is_dataclass(cls):
        for field in dataclasses.fields(cls):
            if field.name in fields and not _conforms(fields[field.name], field.type):
                raise TypeError(f"{name}.{field.name} has the wrong type")
            if field.type is np.ndarray and np.asarray(fields.get(field.name, 0)).dtype.kind == "U":
                raise TypeError(f"{name}.{field.name} holds text in place of numbers")
    if dataclasses.is_dataclass(cls) or issubclass(cls, tuple):
        return cls(**fields)
    if any(field.startswith("__") or callable(getattr(cls, field, None)) for field in fields):
        raise TypeError(f"a field of {name} would replace a method")
    instance = cls() if is_model(cls) else object.__new__(cls)  # later parameters keep defaults
    vars(instance).update(fields)
    return instance


def _conforms(value: Any, hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (UnionType, typing.Union):
        return any(_conforms(value, option) for option in arguments)
    if origin in (tuple, list) and (origin is list or arguments[-1] is ...):
        one_of_each = {type(item): item for item in value}.values()
        return isinstance(value, origin) and all(
            _conforms(item, arguments[0]) for item in one_of_each
        )
    if hint is Any or not isinstance(origin or hint, type):
        return True
    return isinstance(value, int | float if hint is float else origin or hint)
