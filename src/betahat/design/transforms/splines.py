"""bs() and ns(): R's B-splines and natural cubic splines, column for column.

The basis is worked out once as a polynomial on each interval between knots, and rows then cost Horner's rule alone.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.design.transforms.base import Learnt, Quantiles, Transform
from betahat.design.transforms.settings import numbers
from betahat.errors import ModelError
from betahat.formula.functions import Arguments
from betahat.formula.syntax import Call, Expression
from betahat.linalg.doubled import rounded

MAX_KNOTS = 200
MAX_DEGREE = 10


class SplineSettings(NamedTuple):
    degree: int
    intercept: bool
    learnt_knots: int
    """How many inner knots stand at quantiles."""
    knots: tuple[float, ...]
    boundary: tuple[float, ...]
    """Empty if it is the range of the rows."""


class Pieces(NamedTuple):
    """Columns that are polynomials in (x - origin)/unit. The first and the last piece lie outside the boundary."""

    origins: Floats
    unit: float
    coefficients: Floats
    """By power, column and piece."""

    def at(self, x: Any) -> list[Any]:
        piece = np.zeros(np.shape(x), np.uint8)
        for knot in self.origins[1:]:  # quicker than a binary search, whose branches cannot be predicted
            piece += x >= knot
        places = piece.astype(np.intp)
        u = (x - self.origins.take(places)) / self.unit
        columns = []
        for highest, *others in self.coefficients[::-1].transpose(1, 0, 2):
            column = highest.take(places, mode="clip")
            for coefficient in others:
                column *= u
                column += coefficient.take(places, mode="clip")
            columns.append(column)
        return columns

    def derivative(self) -> Pieces:
        powers = np.arange(1, len(self.coefficients))[:, None, None]
        return self._replace(coefficients=self.coefficients[1:] * powers / self.unit)


@lru_cache(maxsize=64)
def b_splines(knots: tuple[float, ...], degree: int, intercept: bool) -> Pieces:
    """By Cox and de Boor: B[i, d] = w[i] B[i, d-1] + (1 - w[i+1]) B[i+1, d-1], w[i] = (x - t[i])/(t[i+d] - t[i]).

    Outside the boundary, the nearest piece goes on.
    """
    t = np.sort(np.r_[[knots[0]] * degree, knots, [knots[-1]] * degree])[:, None]
    distinct = np.unique(t)
    origins, unit = np.r_[distinct[0], distinct], float(np.ptp(t)) or 1.0
    starts = np.r_[origins[:-1], origins[-2]]
    basis = np.zeros((degree + 1, len(t) - 1, len(origins)))
    basis[0] = (t[:-1] <= starts) & (starts < t[1:])
    for d in range(1, degree + 1):
        left, right = t[:-d], t[d:]
        scaled = basis / np.where(right > left, (right - left) / unit, np.inf)
        times_u = np.roll(scaled, 1, axis=0)
        rising, falling = scaled * ((origins - left) / unit) + times_u, scaled * ((right - origins) / unit) - times_u
        basis = rising[:, :-1] + falling[:, 1:]
    return Pieces(origins, unit, basis[:, 1 - intercept :])


@lru_cache(maxsize=64)
def natural_splines(knots: tuple[float, ...], intercept: bool) -> Pieces:
    """The combinations of cubic B-splines that have no curvature at the boundary, and are straight outside it."""
    cubic = b_splines(knots, 3, intercept)
    curvatures = cubic.coefficients[2][:, [0, -1]]
    coefficients = np.linalg.qr(curvatures, mode="complete").Q[:, 2:].T @ cubic.coefficients
    coefficients[2:, :, [0, -1]] = 0.0
    return cubic._replace(coefficients=coefficients)


class BSpline(Transform):
    """It learns the inner knots that are not stated, between the boundary's two if those are not."""

    name = "bs"
    parameters: tuple[str, ...] = ("x", "df", "knots", "degree", "intercept", "Boundary.knots")
    synonyms = {"include_intercept": "intercept", "boundary_knots": "Boundary.knots"}  # noqa: RUF012
    spline = curve = several = whole_term = needs_column = True

    def _columns_without_knots(self, degree: int) -> int:
        return degree

    def _pieces(self, call: Call, learnt: Learnt) -> Pieces:
        return b_splines(self.knots(call, learnt), call.settings.degree, call.settings.intercept)

    def bind(self, arguments: Arguments) -> Expression:
        degree, intercept = arguments.whole_number("degree", 1, MAX_DEGREE, 3), arguments.flag("intercept")
        knots, boundary = numbers(arguments, "knots"), numbers(arguments, "Boundary.knots")
        least = self._columns_without_knots(degree) + intercept
        if len(knots) > MAX_KNOTS or not all(map(math.isfinite, (*knots, *boundary))):
            raise arguments.error(f"A spline has at most {MAX_KNOTS} knots, and each is finite.")
        inner = arguments.whole_number("df", least, least + MAX_KNOTS, least + len(knots)) - least
        if knots and inner != len(knots):
            raise arguments.error(f"These knots make df={least + len(knots)}. Give either df or knots.")
        if boundary and (len(boundary) != 2 or not _inside(boundary[0], knots, boundary[1])):
            raise arguments.error("Boundary.knots is two numbers, with all the knots between them: c(0, 10).")
        settings = SplineSettings(degree, intercept, inner - len(knots), knots, boundary)
        return arguments.call(self.name, arguments["x"], settings=settings)

    def width(self, call: Call) -> int:
        degree, intercept, learnt_knots, knots, _ = SplineSettings(*call.settings)
        return self._columns_without_knots(degree) + intercept + learnt_knots + len(knots)

    def knots(self, call: Call, learnt: Learnt) -> Learnt:
        return tuple(sorted((*learnt, *call.settings.knots, *call.settings.boundary)))

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        return self._pieces(call, learnt).at(rounded(arguments[0]))

    def derivatives(self, call: Call, arguments: Sequence[Any], place: int, learnt: Learnt) -> list[Any]:
        return self._pieces(call, learnt).derivative().at(arguments[0])

    def quantiles(self, call: Call) -> Quantiles | None:
        return _wanted(call.settings.learnt_knots, call.settings.boundary)

    def conclude(self, call: Call, total: Learnt, learnt: Learnt, written: str) -> Learnt:
        settings: SplineSettings = call.settings
        if not total:
            raise ModelError(f"No row that is used lies between the Boundary.knots of {written}.")
        low, *inner, high = (settings.boundary[0], *total, settings.boundary[1]) if settings.boundary else total
        if low == high:
            raise ModelError(f"{written} is undefined, since its values are constant. Leave it out.")
        if not math.isfinite(high - low):
            raise ModelError(f"The values in {written} are too large. Rescale them.")
        if not _inside(low, settings.knots, high):
            raise ModelError(
                f"The knots of {written} must lie inside the range of the rows used, {low:.10g} to {high:.10g}. "
                "Move them, or give wider Boundary.knots."
            )
        if inner and (inner[-1] == low or inner[0] == high or set(inner) == {low, high}):
            raise ModelError(
                f"So many rows share the least or the greatest value that every knot of {written} falls there. "
                "State the knots, as in knots=c(2, 5), or use a factor."
            )
        if inner:  # as R does since 4.3, a knot on the boundary moves an eighth of the way to the next
            between = [knot for knot in inner if low < knot < high]
            moved = {low: low + (between[0] - low) / 8, high: high - (high - between[-1]) / 8}
            inner = [moved.get(knot, knot) for knot in inner]
        return tuple(inner) if settings.boundary else (low, *inner, high)


class NaturalSpline(BSpline):
    name = "ns"
    parameters = ("x", "df", "knots", "intercept", "Boundary.knots")

    def _columns_without_knots(self, degree: int) -> int:
        return 1

    def _pieces(self, call: Call, learnt: Learnt) -> Pieces:
        return natural_splines(self.knots(call, learnt), call.settings.intercept)


def _inside(low: float, knots: Sequence[float], high: float) -> bool:
    return low < high and all(low < knot < high for knot in knots)


@lru_cache(maxsize=64)
def _wanted(inner: int, boundary: tuple[float, ...]) -> Quantiles | None:
    probabilities = tuple(np.linspace(0, 1, inner + 2).tolist())
    if not boundary:
        return Quantiles(probabilities)
    return Quantiles(probabilities[1:-1], *boundary) if inner else None


FUNCTIONS = (NaturalSpline(), BSpline())
