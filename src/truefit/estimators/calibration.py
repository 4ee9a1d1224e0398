"""Probabilities from margins, such that the likeliest class is always the predicted one.

A margin becomes log odds by one slope where it is positive and another where it is negative.
Unlike an offset, that allows for unbalanced classes without moving the point of even odds.
"""

import numpy as np
from scipy.optimize import minimize

from truefit.arrays import Array
from truefit.losses import Logistic, OneVsOne, Softmax, for_classes

FOLDS = 5


def log_probabilities(scores: Array, slopes: Array, classes: int, scheme: str) -> Array:
    """Classes × rows, from a classifier's raw scores."""
    loss = for_classes(classes, scheme, Logistic(), Softmax)
    margins = scores - scores.max(axis=0) if loss.shift_invariant else scores
    odds = margins * np.where(margins > 0, *slopes) + 1e-12 * np.sign(margins)  # no tie by rounding
    if isinstance(loss, OneVsOne):
        return loss.log_probabilities(odds, loss.class_scores(scores).argmax(axis=0))
    return loss.log_probabilities(odds)


def fit_slopes(scores: Array, labels: Array, weights: Array, classes: int, scheme: str) -> Array:
    """The two slopes that give held-out scores the least log loss.

    Labels are softened by Laplace's rule, as Platt (1999) does, so that separable classes give
    finite slopes.
    """
    doubt = 1 / (np.bincount(labels, weights, classes)[labels] + 2)
    own = np.arange(classes)[:, None] == labels
    targets = np.where(own, 1 - doubt, doubt / (classes - 1)) * weights / weights.sum()

    def log_loss(logs: Array) -> float:
        return -float((targets * log_probabilities(scores, np.exp(logs), classes, scheme)).sum())

    return np.exp(minimize(log_loss, np.zeros(2), bounds=[(-6, 6)] * 2).x)


def assign_folds(labels: Array, weights: Array, seed: int) -> Array:
    """Each row's fold, by class. Rows with no weight, and a class's only row, are in none: −1."""
    folds = np.full(len(labels), -1)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    for label in np.unique(labels):
        members = shuffled[labels[shuffled] == label]
        if len(members) > 1:
            folds[members] = np.arange(len(members)) % FOLDS
    return folds
