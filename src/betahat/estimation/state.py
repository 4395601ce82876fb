"""The passes in which functions such as scale() and ns() learn their constants from the rows that are used."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.blocks import check_finite, usable_rows
from betahat.design.evaluate import Evaluator, RowError, State
from betahat.design.plan import Plan
from betahat.design.transforms import Learnt, transform_of
from betahat.estimation.passes import Passes
from betahat.estimation.quantiles import QuantileSearch
from betahat.estimation.together import Together
from betahat.formula.syntax import Call, canonical
from betahat.sources.base import Batch


def state_sizes(plan: Plan) -> dict[str, int]:
    """How many numbers each call keeps."""
    return {canonical(call): transform_of(call).learnt_size(call) for calls in plan.learning_rounds for call in calls}


def _measure(plan: Plan, measures: dict[Call, Callable[[Floats], Any]], state: State, batch: Batch) -> Together:
    """The number of rows used, and then each call's measure."""
    kept, _ = usable_rows(plan, batch, plan.columns)

    def used(key: str) -> Any:
        column = batch.columns[key] if kept is None else batch.columns[key][kept]
        if isinstance(column, np.ndarray):
            check_finite(plan, key, column)
        return column

    def measure(call: Call) -> Any:
        (x,) = Evaluator(used, plan.formula.text, state).values(call.arguments[0])
        return measures[call](x)

    try:
        return Together([batch.size if kept is None else len(kept), *map(measure, measures)])
    except RowError as error:
        raise error.at(error.row if kept is None else kept[error.row]) from None


def learn_state(plan: Plan, passes: Passes) -> State:
    """Calls of one depth share their passes."""
    state: dict[str, Learnt] = {}
    for calls in plan.learning_rounds:
        searches = {
            call: QuantileSearch(wanted, passes.remote)
            for call in calls
            if (wanted := transform_of(call).quantiles(call))
        }
        for stage in count():
            measures: dict[Call, Callable[[Floats], Any]] = {
                call: partial(transform_of(call).measure, call, learnt=state.get(canonical(call), ()))
                for call in calls
                if transform_of(call).stages > stage
            } | {call: search.tally for call, search in searches.items()}
            if not measures:
                break
            rows, *totals = passes.over(partial(_measure, plan, measures, dict(state))) or Together([0])
            if not rows:  # any constants will do, until the fit says why no row can be used
                return {key: (1.0,) * size for key, size in state_sizes(plan).items()}
            for call, total in zip(measures, totals, strict=True):
                if call in searches and isinstance(total := searches.pop(call).narrowed(total), QuantileSearch):
                    searches[call] = total
                    continue
                key = canonical(call)
                state[key] = transform_of(call).conclude(call, total, state.get(key, ()), plan.written(call))
    return state
