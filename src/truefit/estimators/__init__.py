"""Thin scikit-learn classes. Each translates its parameters into the one problem."""

from truefit.estimators.bayesian import BayesianRidge
from truefit.estimators.huber import HuberRegressor, HuberRegressorCV
from truefit.estimators.kernel_svm import SVC, SVR
from truefit.estimators.linear_svm import LinearSVC, LinearSVCCV, LinearSVR
from truefit.estimators.logistic import LogisticRegression
from truefit.estimators.poisson import PoissonRegressor, PoissonRegressorCV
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
    "BayesianRidge",
    "ElasticNet",
    "ElasticNetCV",
    "HuberRegressor",
    "HuberRegressorCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LinearSVCCV",
    "LinearSVR",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PoissonRegressor",
    "PoissonRegressorCV",
    "PrincipalComponentRegression",
    "Ridge",
    "RidgeCV",
]
