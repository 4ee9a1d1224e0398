"""The objective, its derivatives and its certificate."""

from truefit.problem.data import Data, NotFinite
from truefit.problem.hessian import Hessian
from truefit.problem.normal_equations import NormalEquations
from truefit.problem.objective import Point, Problem

__all__ = ["Data", "Hessian", "NormalEquations", "NotFinite", "Point", "Problem"]
