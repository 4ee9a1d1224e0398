"""Thin scikit-learn classes. Each translates its parameters into the one problem."""

from truefit.estimators.kernel_svm import SVC, SVR
from truefit.estimators.linear_svm import LinearSVC, LinearSVCCV, LinearSVR
from truefit.estimators.logistic import LogisticRegression
from truefit.estimators.regression import (
    ElasticNet,
    Lasso,
    LinearRegression,
    PrincipalComponentRegression,
    Ridge,
)
from truefit.estimators.tuned import ElasticNetCV, LassoCV, LogisticRegressionCV, RidgeCV

__all__ = [
    "SVC",
    "SVR",
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LinearSVCCV",
    "LinearSVR",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PrincipalComponentRegression",
    "Ridge",
    "RidgeCV",
]
