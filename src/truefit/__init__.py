"""Linear models that are right on raw data, prove it, and are fast."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line starts without scikit-learn or Numba.
_HOMES = {
    "ConvergenceWarning": "errors",
    "InputError": "errors",
    "Certificate": "certificate",
    "LinearRegression": "estimators",
    "LogisticRegression": "estimators",
    "PrincipalComponentRegression": "estimators",
    "Ridge": "estimators",
    "SVC": "estimators",
    "SVR": "estimators",
    "LinearSVC": "estimators",
    "LinearSVCCV": "estimators",
    "LinearSVR": "estimators",
    "ElasticNet": "estimators",
    "ElasticNetCV": "estimators",
    "Lasso": "estimators",
    "LassoCV": "estimators",
    "LogisticRegressionCV": "estimators",
    "RidgeCV": "estimators",
    "BayesianRidge": "estimators",
    "FitSummary": "inference.summary",
    "HuberRegressor": "estimators",
    "HuberRegressorCV": "estimators",
    "PoissonRegressor": "estimators",
    "PoissonRegressorCV": "estimators",
    "Perceptron": "estimators.perceptron",
    "SGDClassifier": "estimators.gradient",
    "SGDRegressor": "estimators.gradient",
    "SequenceTagger": "tagging.tagger",
    "default_templates": "tagging.features",
    "read_conll": "tagging.conll",
    "tagging_scores": "tagging.scores",
    "Chunk": "estimators.reading.chunks",
    "Chunks": "estimators.reading.chunks",
    "Curve": "estimators.path",
    "Path": "estimators.path",
    "fit_path": "estimators.path",
    "plot_cv": "report.plots",
    "plot_path": "report.plots",
    "DataWarning": "tables.table",
    "NgramEncoder": "tables.transformers",
    "TableEncoder": "tables.transformers",
    "TextEmbedder": "tables.transformers",
    "TableModel": "model.table_model",
    "compare": "model.comparing.comparison",
    "fit": "model.training",
    "load": "model.file",
    "save": "model.file",
    "to_onnx": "model.export.onnx",
    "to_sql": "model.export.sql",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'truefit' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"truefit.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
