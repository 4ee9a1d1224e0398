"""Thin scikit-learn classes. Each translates its parameters into the one problem."""

from truefit.estimators.logistic import LogisticRegression
from truefit.estimators.regression import LinearRegression, PrincipalComponentRegression, Ridge

__all__ = ["LinearRegression", "LogisticRegression", "PrincipalComponentRegression", "Ridge"]
