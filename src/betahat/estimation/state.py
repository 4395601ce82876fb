"""What center, scale and poly learn from the rows that are used: a pass for their moments, and one more for poly."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats
from betahat.design.blocks import check_finite, usable_rows
from betahat.design.evaluate import Evaluator, RowError, State, width
from betahat.design.plan import Plan
from betahat.errors import ModelError
from betahat.estimation.passes import Passes
from betahat.formula.functions import STATEFUL
from betahat.formula.syntax import Call, canonical, walk
from betahat.linalg import factor, sliced
from betahat.linalg.doubled import Doubled
from betahat.linalg.origin import Origin
from betahat.sources.base import Batch


@lru_cache(maxsize=64)
def _rounds(plan: Plan) -> list[list[Call]]:
    """The stateful calls, grouped so that each comes after those inside it."""
    formula = plan.formula
    variables = [*formula.variables, *formula.offsets, *([formula.response] if formula.response else [])]
    rounds: dict[int, dict[Call, None]] = {}
    for variable in variables:
        for call in _stateful(variable.expression):
            rounds.setdefault(len(list(_stateful(call))), {})[call] = None
    return [list(rounds[depth]) for depth in sorted(rounds)]


def _stateful(expression: Any) -> Iterator[Call]:
    return (node for node in walk(expression) if isinstance(node, Call) and node.function in STATEFUL)


def state_sizes(plan: Plan) -> dict[str, int]:
    """How many numbers each stateful call keeps."""
    calls = [call for calls in _rounds(plan) for call in calls]
    return {canonical(call): 3 + 2 * width(call) if call.function == "poly" else 2 for call in calls}


@dataclass(frozen=True)
class _Each:
    """One mergeable value for each call."""

    values: list[Any]

    def __add__(self, other: _Each) -> _Each:
        return _Each([one + two for one, two in zip(self.values, other.values, strict=True)])


@dataclass(frozen=True)
class _Moments:
    n: int
    mean: float
    squares: float

    def __add__(self, other: _Moments) -> _Moments:
        """Chan, Golub and LeVeque's update."""
        share, gap = other.n / max(self.n + other.n, 1), other.mean - self.mean
        return _Moments(
            self.n + other.n, self.mean + gap * share, self.squares + other.squares + gap**2 * self.n * share
        )


def _moments(call: Call, x: Floats, state: State) -> _Moments:
    mean = float(x.mean()) if len(x) else 0.0
    with np.errstate(over="ignore"):
        return _Moments(len(x), mean, float(np.square(x - mean).sum()))


def _power_products(call: Call, x: Floats, state: State) -> Doubled:
    """The cross-products of 1, z, z², ... for the standardised values z."""
    mean, deviation = state[canonical(call)]
    total = Doubled(np.zeros((width(call) + 1, width(call) + 1)))
    slices = min(2 + width(call) // 5, sliced.MAX_SLICES)
    for start in range(0, len(x), 8192):
        z = (x[start : start + 8192] - mean) / deviation
        powers = Doubled(np.ones((width(call) + 1, len(z))))
        for degree in range(width(call)):
            powers[degree + 1] = powers[degree] * z if degree else z
        total = total + sliced.gram(powers, slices)
    return total


def _measure(
    plan: Plan, calls: list[Call], state: State, measure: Callable[[Call, Floats, State], Any], batch: Batch
) -> _Each:
    kept, _ = usable_rows(plan, batch, plan.columns)

    def used(key: str) -> Any:
        column = batch.columns[key] if kept is None else batch.columns[key][kept]
        if isinstance(column, np.ndarray):
            check_finite(plan, key, column)
        return column

    evaluator = Evaluator(used, plan.formula.text, state)
    try:
        return _Each([measure(call, evaluator.values(call.arguments[0])[0], state) for call in calls])
    except RowError as error:
        raise error.at(error.row if kept is None else kept[error.row]) from None


def learn_state(plan: Plan, passes: Passes) -> State:
    state: dict[str, tuple[float, ...]] = {}
    for calls in _rounds(plan):
        found = passes.over(partial(_measure, plan, calls, dict(state), _moments))
        for call, moments in zip(calls, found.values if found else [_Moments(0, 0, 0)] * len(calls), strict=True):
            deviation = (moments.squares / max(moments.n - 1, 1)) ** 0.5
            if not np.isfinite(deviation):
                raise ModelError(f"The values in {plan.written(call)} are too large to square. Rescale them.")
            if moments.n and call.function != "center" and deviation <= 4 * EPS * abs(moments.mean):
                raise ModelError(f"{plan.written(call)} is undefined, since its values are constant. Leave it out.")
            state[canonical(call)] = (moments.mean, deviation or 1.0)
        polynomials = [call for call in calls if call.function == "poly"]
        if polynomials and found and found.values[0].n:
            products = passes.over(partial(_measure, plan, polynomials, dict(state), _power_products))
            for call, gram in zip(polynomials, products.values if products else [], strict=True):
                state[canonical(call)] += _recurrence(plan, call, gram)
    return state


def _recurrence(plan: Plan, call: Call, gram: Doubled) -> tuple[float, ...]:
    """The three-term recurrence of the orthonormal polynomials, from Cholesky's factor (Golub and Welsch)."""
    size = len(gram)
    slices = min(2 + width(call) // 5, sliced.MAX_SLICES)
    found = factor.precise(gram, Origin(np.zeros(size), np.zeros(size, np.intp)), slices, lambda _: np.zeros(size))
    if found.aliased.any():
        most = int(np.argmax(found.aliased)) - 1
        raise ModelError(
            f"{plan.written(call)} needs more distinct values; those of the rows used allow degree {most}."
        )
    diagonal = found.factor.diagonal()
    centres = np.diff(found.factor.diagonal(1) / diagonal[:-1], prepend=0.0)
    return tuple(map(float, (*centres, diagonal[0], *(diagonal[1:] / diagonal[:-1]))))
