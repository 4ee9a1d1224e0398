"""Losses of scores against targets. A loss never sees X.

Scores are K × n, one row for each output. Every loss is non-negative with infimum zero.
"""

from truefit.losses.base import Curvature, Loss, Part
from truefit.losses.huber import Huber
from truefit.losses.margins import CrammerSinger, Hinge, Insensitive, Recentred
from truefit.losses.multiclass import OneVsOne, OneVsRest, for_classes
from truefit.losses.poisson import Poisson
from truefit.losses.smooth import Logistic, Softmax, Squared

__all__ = [
    "CrammerSinger",
    "Curvature",
    "Hinge",
    "Huber",
    "Insensitive",
    "Logistic",
    "Loss",
    "OneVsOne",
    "OneVsRest",
    "Part",
    "Poisson",
    "Recentred",
    "Softmax",
    "Squared",
    "for_classes",
]
