"""The passes in which functions such as scale() and poly() learn their constants from the rows that are used."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from betahat.design.blocks import check_finite, usable_rows
from betahat.design.evaluate import Evaluator, RowError, State
from betahat.design.plan import Plan
from betahat.design.transforms import Learnt, learning_calls, transform_of
from betahat.estimation.passes import Passes
from betahat.formula.syntax import Call, canonical
from betahat.sources.base import Batch


@lru_cache(maxsize=64)
def _rounds(plan: Plan) -> list[list[Call]]:
    """The calls that learn, grouped so that each comes after those inside it."""
    formula = plan.formula
    variables = [*formula.variables, *formula.offsets, *([formula.response] if formula.response else [])]
    rounds: dict[int, dict[Call, None]] = {}
    for variable in variables:
        for call in learning_calls(variable.expression):
            rounds.setdefault(len(learning_calls(call)), {})[call] = None
    return [list(rounds[depth]) for depth in sorted(rounds)]


def state_sizes(plan: Plan) -> dict[str, int]:
    """How many numbers each call keeps."""
    return {canonical(call): transform_of(call).learnt_size(call) for calls in _rounds(plan) for call in calls}


@dataclass(frozen=True)
class _Measures:
    rows: int
    by_call: list[Any]

    def __add__(self, other: _Measures) -> _Measures:
        return _Measures(self.rows + other.rows, [a + b for a, b in zip(self.by_call, other.by_call, strict=True)])


def _measure(plan: Plan, calls: list[Call], state: State, batch: Batch) -> _Measures:
    kept, _ = usable_rows(plan, batch, plan.columns)

    def used(key: str) -> Any:
        column = batch.columns[key] if kept is None else batch.columns[key][kept]
        if isinstance(column, np.ndarray):
            check_finite(plan, key, column)
        return column

    def measure(call: Call) -> Any:
        (x,) = Evaluator(used, plan.formula.text, state).values(call.arguments[0])
        return transform_of(call).measure(call, x, state.get(canonical(call), ()))

    try:
        return _Measures(batch.size if kept is None else len(kept), list(map(measure, calls)))
    except RowError as error:
        raise error.at(error.row if kept is None else kept[error.row]) from None


def learn_state(plan: Plan, passes: Passes) -> State:
    state: dict[str, Learnt] = {}
    for same_depth in _rounds(plan):
        for stage in range(max(transform_of(call).stages for call in same_depth)):
            calls = [call for call in same_depth if transform_of(call).stages > stage]
            found = passes.over(partial(_measure, plan, calls, dict(state)))
            if not found or not found.rows:  # any constants will do, until the fit says why no row can be used
                return {key: (1.0,) * size for key, size in state_sizes(plan).items()}
            for call, total in zip(calls, found.by_call, strict=True):
                key = canonical(call)
                state[key] = transform_of(call).conclude(call, total, state.get(key, ()), plan.written(call))
    return state
