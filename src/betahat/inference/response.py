"""A response such as log(y), sqrt(y) or 1/y, and the way back from its scale to the unit of y."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from betahat.arrays import Floats
from betahat.design.calculus import monotone_steps
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator
from betahat.design.transforms import Logarithm, Monotone, transform_of, unwrapped
from betahat.errors import DataError
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.formula.syntax import Call, Expression, Name, names_in
from betahat.inference.notes import ScaleUndone
from betahat.inference.smearing import Errors, keeping, normal_errors, smearing

_ENDS = np.array([-np.inf, np.inf])
_scales: WeakKeyDictionary[Estimate, ResponseScale | None] = WeakKeyDictionary()


@dataclass(frozen=True)
class ResponseScale:
    """The response as a monotone function of `name`. "Values" are on the scale of the response."""

    name: str
    """A column, or what else is left when the steps are undone, as in log(price / area)."""
    steps: tuple[Monotone, ...]
    """From the outside in."""
    linear: bool
    """Whether it only changes the unit or the origin, so that the mean is the median."""
    log_of_base: float = 0.0
    """For a logarithm, a difference d of the response multiplies `ratio_of` by exp(d times this); otherwise 0."""
    ratio_of: str = ""
    """For a logarithm: "y" for log(y/1000), and "1 + y" for log1p(y)."""
    has_mean: bool = True
    """False if normal errors give `name` no finite mean, as when 1/y can come near 0."""

    @classmethod
    def of(
        cls, design: Design, ranges: Mapping[str, Sequence[float]] | None, part: Expression | None = None
    ) -> ResponseScale | None:
        """`ranges` begin with each input's least and greatest value. With None, the base of a power is positive.

        A `part` of the response, as log(y) is of diff(log(y)), takes its place.
        """
        formula = design.formula
        if formula.response is None:
            return None
        steps: list[Monotone] = []
        whole = part or formula.response.expression
        node, curved = whole, []
        for found in monotone_steps(node, formula.text, design.state):
            step = _on_fitted_side(design, node, found, ranges) if found.needs_positive and ranges else found
            if step is None:
                break
            assert isinstance(node, Call)
            if transform_of(node).degree(node, [bool(names_in(one)) for one in node.arguments]) != 1:
                curved.append((len(steps), isinstance(transform_of(node), Logarithm)))
            steps.append(step)
            node = step.inner
        if unwrapped(whole) == unwrapped(node):
            return None
        name = node.key if isinstance(node, Name) else design.plan.written(node)
        has_mean = not _has_pole(steps) and sum(is_log for _, is_log in curved) < 2
        scale = cls(name, tuple(steps), not curved, has_mean=has_mean)
        return scale._as_logarithm(design, curved[0][0]) if len(curved) == 1 and curved[0][1] else scale

    def _as_logarithm(self, design: Design, place: int) -> ResponseScale:
        log = self.steps[place]
        shift = -float(log.inverse(-np.inf))
        slope = float(np.diff(_undone(self.steps[:place], np.array([0.0, 1.0])))[0])
        written = design.plan.written(log.inner)
        ratio_of = self.name if 0 in self.undo(_ENDS) else f"{shift:g} + {written}" if shift else written
        return replace(self, log_of_base=slope / float(log.forward(math.e - shift)), ratio_of=ratio_of)

    @property
    def rising(self) -> bool:
        return sum(not step.rising for step in self.steps) % 2 == 0

    @property
    def proportional(self) -> bool:
        """Whether a difference of the response is a ratio of `name` itself."""
        return self.ratio_of == self.name

    def column(self, what: str) -> str:
        """A table's name for the median, mean, lower or upper."""
        return f"{'original' if self.name == 'mean' else self.name}_{what}"

    def undo(self, values: Any) -> Any:
        """Past the end of the scale this is the end of the range of `name`: 0 for sqrt(y), and infinite for 1/y."""
        return _undone(self.steps, values)

    def beyond(self, values: Any) -> Any:
        """Whether each value lies past the end of the scale, as a negative one does for sqrt(y) or 1/y."""
        if self.linear or self.log_of_base:
            return np.zeros(np.shape(values), bool)
        undone, (low, high) = self.undo(values), self.undo(_ENDS)
        return (undone == low) | (undone == high)

    def median(self, values: Any) -> Any:
        """NaN where no finite number is."""
        undone = self.undo(values)
        return undone if self.has_mean else np.where(np.isinf(undone), np.nan, undone)

    def limits(self, lower: Any, upper: Any) -> tuple[Any, Any]:
        """An interval in the unit of `name`, the lesser limit first."""
        low, high = self.undo(lower), self.undo(upper)
        if not self.has_mean:
            low, high = np.where(np.isinf(low) & (low == high), np.nan, np.broadcast_arrays(low, high))
        return (low, high) if self.rising else (high, low)

    def mean(self, values: Any, variance: Any, errors: Errors | None = None) -> Any:
        """The mean of `name`, if the response has this mean and variance. Its `errors` are normal unless given."""
        if not self.has_mean:
            return np.full(np.broadcast(values, variance).shape, np.nan)
        if self.linear:  # whatever the variance, which is infinite at a weight of 0
            return self.undo(np.broadcast_arrays(values, variance)[0])
        if self.log_of_base and errors is None:
            return self.undo(values + variance * self.log_of_base / 2)
        # E[y] = E[√y]² + Var[√y] for any errors, so a square is not cut off at 0 as its quantiles are.
        whole = [replace(step, inverse=np.square) if _is_square_root(step) else step for step in self.steps]
        squared = any(map(_is_square_root, self.steps))
        errors, sd = errors or normal_errors(), np.sqrt(variance)
        mean = errors.mean_of(lambda z: _undone(whole, values + sd * z))
        if squared and np.any(beyond := self.beyond(values)):
            mean = np.where(beyond, errors.mean_of(lambda z: self.undo(values + sd * z)), mean)
        return mean

    def columns(self, predicted: Mapping[str, Any], variance: Any, errors: Errors | None = None) -> dict[str, Any]:
        """A table's prediction, lower and upper, as the median, mean, lower and upper of `name`."""
        centre, (lower, upper) = predicted["prediction"], self.limits(predicted["lower"], predicted["upper"])
        found = {"median": self.median(centre), "mean": self.mean(centre, variance, errors)}
        return {self.column(what): values for what, values in (found | {"lower": lower, "upper": upper}).items()}

    def note(self, errors: Errors | None = None) -> ScaleUndone:
        """What the `columns` are."""
        if self.linear or not self.has_mean:
            return ScaleUndone(self.name, "median" if self.linear else "none")
        return ScaleUndone(self.name, "smearing" if errors else "lognormal" if self.log_of_base else "normal")


def response_scale(estimate: Estimate) -> ResponseScale | None:
    """None if the response is a plain column, or cannot be undone."""
    if estimate not in _scales:
        _scales[estimate] = ResponseScale.of(estimate.design, estimate.spreads)
    return _scales[estimate]


def with_smearing(model: Model) -> Model:
    """The model, ready to be saved with what the means of its response need of its rows."""
    scale = response_scale(model.estimate)
    return keeping(model, smearing(model)) if scale and scale.has_mean and not scale.linear else model


def _undone(steps: Sequence[Monotone], values: Any) -> Any:
    with np.errstate(all="ignore"):
        for step in steps:
            values = step.inverse(values)
    return values


def _is_square_root(step: Monotone) -> bool:
    return step.only_positive and _undone([step], np.array([2.0, 3.0])).tolist() == [4, 9]


def _has_pole(steps: Sequence[Monotone]) -> bool:
    """Whether a finite response undoes to infinity. Each function that does so does it at 0 or ±1."""
    ends, probes = _ENDS, np.array([-1.0, 0.0, 1.0])
    for step in steps:
        if np.isinf(_undone([step], probes[(ends.min() < probes) & (probes < ends.max())])).any():
            return True
        ends = _undone([step], ends)
    return False


def _on_fitted_side(
    design: Design, node: Expression, step: Monotone, ranges: Mapping[str, Sequence[float]]
) -> Monotone | None:
    """A whole power as a function of the values that its base has; None if it is not monotone over those."""
    steps = monotone_steps(node, design.formula.text, design.state)
    if not isinstance(steps[-1].inner, Name):
        return None
    evaluator = Evaluator(lambda key: np.array(ranges[key][:2]), design.formula.text, design.state)
    try:
        bases, powers = evaluator.values(step.inner)[0], evaluator.values(node)[0]
    except (KeyError, DataError):
        return None
    if bases.min() >= 0:
        return step
    least = bases.argmin()
    parity = float(np.sign(powers[least] * step.forward(-bases[least])))

    def mirrored(y: Floats) -> Any:
        return -step.inverse(parity * y)

    if bases.max() <= 0:
        return replace(step, inverse=mirrored, rising=step.rising == (parity < 0), only_positive=False)
    if parity < 0 and _undone([step], np.float64(0)) == 0:
        return replace(step, inverse=lambda y: step.inverse(y) + mirrored(y), only_positive=False)
    return None
