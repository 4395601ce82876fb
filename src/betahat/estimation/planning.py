"""From a formula, data and the options of a fit to a plan, and a source that has all that the plan reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast, get_args

from betahat.design.lagged import Lagged
from betahat.design.levels import check_not_numbers
from betahat.design.plan import NotNumeric, Plan, Unusable, Weighting, cluster_columns, make_plan, role_column
from betahat.design.transforms import FUNCTIONS
from betahat.design.weights import weight_columns, with_weights
from betahat.errors import FormulaError, ModelError, choose
from betahat.estimation.exclusion import excluded_rows
from betahat.formula.parser import parse_formula
from betahat.formula.syntax import Name
from betahat.formula.terms import mentions
from betahat.sources.base import Levels, Source, key
from betahat.sources.frames import Frame
from betahat.sources.opening import open_source
from betahat.spelling import option

if TYPE_CHECKING:
    from betahat.design.calendar import Clock


def open_plan(
    formula: str,
    data: Any,
    weights: Any = None,
    time: str | None = None,
    cluster: Any = None,
    also: tuple[Name, ...] = (),
    label: str | None = None,
    exclude: Any = None,
    *,
    weighting: str = "precision",
    unit: str | None = None,
    errors: str | None = None,
    folds: str | None = None,
) -> tuple[Plan, Source]:
    """Open the data, and match the formula to it. Like the `label`, a column of `folds` is no part of the dot."""
    groupings = [name for name in (*cluster_columns(cluster), unit, label, folds) if isinstance(name, str)]
    source, weights = with_weights(_open_data(formula, data, weights, time, groupings), weights)
    kind: Weighting = "precision" if weighting == "precision" else _weighting(weighting, weights)
    label = role_column(source, "label", label)
    left_out: dict[str, Unusable] = {}
    columns = None
    if "." in formula and (syntax := parse_formula(formula, FUNCTIONS)).has_dot:
        from betahat.estimation.dot import unusable_columns

        used = {key(name) for name in (*mentions(formula, FUNCTIONS)[0], weights, time) if name}
        named = used.union(map(key, groupings))
        left_out = unusable_columns(source, [name for name in source.names if key(name) not in named], syntax.response)
        aside = filter(None, [label, role_column(source, "folds", folds)])
        passed_over = {*left_out, *(name for name in aside if key(name) not in used)}
        columns = tuple(name for name in source.names if name not in passed_over)
    try:
        plan = make_plan(
            formula, source, weights, time, cluster, also, columns, weighting=kind, unit=unit, errors=errors
        )
    except NotNumeric as error:
        first = next(source.batches([error.column]), None)
        column = first and first.columns[error.column]
        if isinstance(column, Levels) and source.kind(error.column) == "text":
            check_not_numbers(error.column, column.labels)
        raise
    if plan.formula.response is None:
        raise FormulaError("The formula needs a response before the ~, as in 'y ~ x'.", formula)
    if plan.calls:
        plan.check_dates()
        source = _on_local_clocks(source, plan.calendar_columns)
    if label is not None or left_out or exclude is not None:
        excluded = excluded_rows(source, label, plan.inputs[0].name, exclude)
        plan = replace(plan, label=label, excluded=excluded, left_out=tuple(left_out.items()))
    return plan, source


def _open_data(formula: str, data: Any, weights: Any, time: Any, groupings: Sequence[str]) -> Source:
    """A reader is told which columns are needed, and which of them only as factors."""
    names, factors = mentions(formula, FUNCTIONS)
    if measured := weight_columns(weights) + ((time,) if isinstance(time, str) else ()):
        names, factors = names + measured, frozenset(name for name in factors if key(name) not in map(key, measured))
    factors |= set(groupings).difference(names)
    source = open_source(data, (*names, *groupings), factors)
    if source is data:
        source = data.as_they_are(set(names) - factors)
        source.origin = data.origin
    return source


def _weighting(weighting: str, weights: str | None) -> Weighting:
    kind = cast("Weighting", choose(weighting, get_args(Weighting), "weighting"))
    if weights is None and kind != "precision":
        raise ModelError(
            f"{option('weighting', kind)} says what kind the weights are. Give them with {option('weights')}."
        )
    return kind


def _on_local_clocks(source: Source, names: Iterable[str]) -> Source:
    """An hour or a weekday is that of the place where the time was taken, not that of UTC."""
    for name in names:
        if (zoned := source.zoned(name)) and not zoned.local and zoned.zone != "UTC":
            source = source.localised(name)
            if source.zoned(name) == zoned:
                raise ModelError(f"{name!r} is held in UTC, and its local times are needed. Fit anew from the data.")
    return source


def with_time(plan: Plan, source: Source, executor: Any = None) -> tuple[Source, Clock | None]:
    """The source with the plan's lags, and the clock that they follow."""
    if not plan.lags:
        return source, None
    if plan.by_frequency:
        raise ModelError("A row that stands for several has no one place in time, so frequency weights allow no lag.")
    if (executor is not None and not isinstance(source, Frame)) or hasattr(source, "map_parts"):
        raise ModelError(
            "A lag reaches across partitions, which workers cannot do. Fit without an executor, on a file or a frame "
            "in memory, or add the lagged column to the data beforehand."
        )
    groups = [*plan.clusters, *(name.name for name in plan.formula.absorbed_inputs)]
    if groups and not (plan.unit or plan.time):
        raise ModelError(
            f"A lag along the rows would run from one {groups[0]} into the next. Name the column of units, as "
            f"{option('unit', groups[0])}, and the times with {option('time')}; for one series, the times alone."
        )
    lagged = Lagged(source, plan.lags, plan.time, unit=plan.unit)
    return lagged, lagged.clock
