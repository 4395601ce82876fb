"""Least squares in exact rational arithmetic, as the truth that float64 answers are held to."""

import math
from fractions import Fraction

import numpy as np


def whole(values):
    """Floats as Python integers over one power of two."""
    ratios = [float(value).as_integer_ratio() for value in values]
    denominator = max(bottom for _, bottom in ratios)
    return np.array([top * (denominator // bottom) for top, bottom in ratios], object), denominator


def product(*columns):
    numerators, denominator = 1, 1
    for own, bottom in map(whole, columns):
        numerators, denominator = numerators * own, denominator * bottom
    return numerators, denominator


def least_squares(columns, y, weights=None):
    """Coefficients, standard errors and sigma. A column is a tuple of arrays, which are multiplied exactly."""
    exact = [product(*parts) for parts in (*columns, (y,))]
    w, w_bottom = whole(np.ones(len(y)) if weights is None else weights)
    k = len(columns)
    gram = [[None] * (k + 1) for _ in range(k + 1)]
    for i, (a, a_bottom) in enumerate(exact):
        weighted = a * w
        for j, (b, b_bottom) in enumerate(exact[: i + 1]):
            gram[i][j] = gram[j][i] = Fraction(weighted @ b, a_bottom * b_bottom * w_bottom)
    for p in range(k):  # the sweep operator
        pivot = gram[p][p]
        gram[p] = [value / pivot for value in gram[p]]
        for i in range(k + 1):
            if i != p:
                multiple = gram[i][p]
                gram[i] = [value - multiple * own for value, own in zip(gram[i], gram[p], strict=True)]
                gram[i][p] = -multiple / pivot
        gram[p][p] = 1 / pivot
    variance = gram[k][k] / (len(y) - k)
    return (
        [float(row[k]) for row in gram[:k]],
        [math.sqrt(variance * gram[j][j]) for j in range(k)],
        math.sqrt(variance),
    )


def digits(found, true):
    """The fewest correct digits, with the absolute error where the true value is 0."""
    found, true = np.array(found, float), np.array(true, float)
    errors = np.abs(found - true) / np.where(true == 0, 1, np.abs(true))
    return -math.log10(max(errors.max(), 1e-15)) if np.isfinite(errors).all() else 0.0
