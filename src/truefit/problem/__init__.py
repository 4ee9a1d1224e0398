"""The objective, its derivatives and its certificate."""

from truefit.problem.data import Data, NotFinite
from truefit.problem.hessian import Hessian
from truefit.problem.objective import Point, Problem

__all__ = ["Data", "Hessian", "NotFinite", "Point", "Problem"]
