"""From a formula and data to all of the fits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Indices
from betahat.design.blocks import usable_rows
from betahat.design.calendar import Clock
from betahat.design.design import Design
from betahat.design.groups import Groups
from betahat.design.levels import Tally, check_levels, factor_levels
from betahat.design.plan import Plan, cluster_columns
from betahat.errors import DataError, ModelError, counted, listing
from betahat.estimation.covariance import parse_covariance
from betahat.estimation.pile import Pile
from betahat.estimation.refitting import plan_notes
from betahat.estimation.state import state_sizes
from betahat.many import notes, timing
from betahat.many.family import WIDEST_STACK, Family
from betahat.many.fits import Fits
from betahat.many.grouping import grouped, has_values, in_natural_order
from betahat.many.keys import Keys
from betahat.many.readers import HeldRows, Reader, StreamedRows
from betahat.many.request import Responses, Window, open_request
from betahat.many.responses import gathered, response_sums
from betahat.many.results import DOUBLED, FLOAT64, Results, require_room
from betahat.many.summaries import Summaries
from betahat.note import Note
from betahat.sources.base import Batch, Column, Kind, Overlay, Source, collect
from betahat.sources.frames import Frame
from betahat.spelling import either, option

_NOT_FOR_MANY = {"CR2": "whose degrees of freedom differ from test to test", "DK": "which needs a panel in each fit"}


@dataclass(frozen=True)
class _Sizes:
    """The number of rows in each of some groups."""

    groups: Groups
    rows: Indices

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def merged(cls, parts: Sequence[_Sizes]) -> _Sizes:
        groups, places = Groups.union([part.groups for part in parts])
        rows = np.bincount(np.concatenate(places), np.concatenate([part.rows for part in parts]), len(groups))
        return cls(groups, rows.astype(np.intp))


@dataclass(frozen=True)
class _Survey:
    """What must be known before any sums are taken: the groups, and for each plan its factors' levels."""

    rows: int
    sizes: Pile[_Sizes]
    tallies: list[dict[Any, Tally]]
    single_precision: bool

    def __add__(self, other: _Survey) -> _Survey:
        tallies = [
            {variable: tally.merged(theirs[variable], variable) for variable, tally in mine.items()}
            for mine, theirs in zip(self.tallies, other.tallies, strict=True)
        ]
        single = self.single_precision or other.single_precision
        return _Survey(self.rows + other.rows, self.sizes + other.sizes, tallies, single)


def _survey(plans: Sequence[Plan], by: Sequence[str], count: bool, batch: Batch) -> _Survey:
    keys = [batch.columns[name] for name in by]
    present, sizes = has_values(keys), []
    if count:
        groups, codes = Groups.of([key if present is None else key[present] for key in keys] or [np.zeros(batch.size)])
        sizes = [_Sizes(groups, np.bincount(codes, minlength=len(groups)))]
    tallies: list[dict[Any, Tally]] = [{} for _ in plans]
    for plan, found in zip(plans, tallies, strict=True):
        kept = usable_rows(plan, batch, [*plan.columns, *by])[0] if plan.factors else None
        for variable in plan.factors:
            column = factor_levels(plan, variable, batch, {})
            codes = (column.codes if kept is None else column.codes[kept]).astype(np.intp, copy=False)
            found[variable] = Tally.of(variable, column, np.bincount(codes[codes >= 0], minlength=len(column.labels)))
    single = any(isinstance(column, np.ndarray) and column.dtype.char in "ef" for column in batch.columns.values())
    return _Survey(batch.size, Pile(tuple(sizes), _Sizes.merged), tallies, single)


@dataclass(frozen=True)
class _Arranged:
    """The rows, ready to be read by fit."""

    reader: Reader
    survey: _Survey
    keys: Keys
    unkeyed: int
    clocks: Sequence[Clock | None] = ()
    faults: dict[int, Note | str] | None = None


def fit_many(formula: str, data: Any, by: Any, moving: Window | None, cov: str, executor: Any, **roles: Any) -> Fits:
    """`roles` are those of a plan: its weights, time and clusters."""
    clustered = bool(cluster_columns(roles["cluster"]))
    if lacking := _NOT_FOR_MANY.get(str(cov).strip().upper().partition("(")[0]):
        raise ModelError(f"Many fits take no {option('cov', cov)}, {lacking}. Fit each group by itself for that.")
    kind, _ = parse_covariance(cov, clustered)
    responses, source, by = open_request(formula, data, by, roles)
    if kind == "CLASSICAL" and responses.first.weighting == "sampling":
        cov = kind = "HC1"
    if not (by or moving or responses.responses):
        single = either(" For one fit, use fit().", "")
        raise ModelError(f"Many fits need {option('by')}, {option('window')} or several responses, in cbind().{single}")
    shared = not (by or moving) and _share_sums(responses, source) and kind == "CLASSICAL"
    plans = [responses.plan(place, source) for place in range(1 if shared else max(len(responses.responses), 1))]
    names = [name for plan in plans for name in plan.kinds] + [*by, *(responses.names if shared else ())]
    names = list(dict.fromkeys(names))
    in_order = bool(moving or kind == "HAC" or any(plan.lags for plan in plans))
    if shared:
        arranged = _arrange_shared(responses, source, names, executor)
    elif in_order or (_in_memory(source) and executor is None):
        arranged = _arrange_held(plans, collect(source, names), source, by, moving, kind, in_order)
    else:
        arranged = _arrange_streamed(plans, source, names, by, executor)
    keys = replace(arranged.keys.with_numbers(source), responses=responses.names)
    designs = [_design(plan, tallies) for plan, tallies in zip(plans, arranged.survey.tallies, strict=True)]
    _admit(designs, moving is not None, len(keys) // len(designs))
    families = []
    for design in designs:
        size, robust = len(keys) // len(designs), kind != "CLASSICAL" or clustered
        results = Results.empty(size, len(design.names), len(design.levels), robust)
        single_precision = arranged.survey.single_precision
        family = Family(design, cov, results, source, arranged.reader, bool(moving), single_precision, arranged.clocks)
        if shared:
            _fit_shared(family, responses, arranged.survey.rows)
        elif arranged.faults:
            results.refuse(arranged.faults)
            family.fit(np.delete(np.arange(size), list(arranged.faults)))
        else:
            family.fit(np.arange(size))
        families.append(family)
    remarks: list[Note | str] = [*source.notes(names), *plan_notes(responses.first)]
    if arranged.unkeyed:
        timed = filter(None, [responses.first.time if in_order else None])
        remarks.append(notes.RowsWithoutKey(arranged.unkeyed, (*by, *timed)))
    if isinstance(arranged.reader, StreamedRows):
        for family in families:
            family.reader = arranged.reader.with_source(source)
    return Fits(formula, by, moving, keys, tuple(families), tuple(remarks))


def _in_memory(source: Source) -> bool:
    return _in_memory(source.source) if isinstance(source, Overlay) else isinstance(source, Frame)


def _share_sums(responses: Responses, source: Source) -> bool:
    """Whether the responses are columns of numbers that play no other part, so that one design serves them all."""
    plan = responses.first
    others = {name.name for name in plan.formula.predictors} | {plan.weights, plan.time}
    return not (plan.lags or plan.clusters or plan.by_frequency or plan.formula.offsets or state_sizes(plan)) and all(
        name is not None and name not in others and source.kind(name) == "number" for name in responses.columns
    )


def _fit_shared(family: Family, responses: Responses, rows: int) -> None:
    assert isinstance(family.reader, StreamedRows)
    family.responses = responses
    left = np.arange(len(responses.names))
    for route in (FLOAT64, DOUBLED) if family.stacks else ():
        # In double-double, the single solver is quicker for a response that lacks rows, and so has its own X'X.
        sharing = family.results.n[left] == family.results.n.max()
        if sharing.any():
            sums = response_sums(family.columns, responses.names, left[sharing], route == DOUBLED, family.reader.passes)
            left = np.union1d(left[~sharing], family.keep(route, Summaries(sums, np.empty((0, len(sums))))))
    family.fit_singly(left, gathered(family.source, responses.first.columns[1:], responses.names, rows, left))


def _arrange_shared(responses: Responses, source: Source, names: list[str], executor: Any) -> _Arranged:
    reader = StreamedRows(source, names, executor, ())
    survey = reader.passes.over(partial(_survey_any_response, responses.first))
    if survey is None or not survey.rows:
        raise DataError(f"There are no rows in {source.label}.")
    return _Arranged(reader, survey, Keys((), (), (), ()), 0)


def _survey_any_response(plan: Plan, batch: Batch) -> _Survey:
    return _survey([plan], (), False, Batch(batch.size, batch.columns | {plan.columns[0]: np.zeros(batch.size)}))


def _arrange_streamed(
    plans: Sequence[Plan], source: Source, names: list[str], by: tuple[str, ...], executor: Any
) -> _Arranged:
    reader = StreamedRows(source, names, executor, by)
    survey = reader.passes.over(partial(_survey, plans, by, True))
    sizes = _Sizes.merged(survey.sizes.parts) if survey else None
    if survey is None or not sizes:
        raise _no_rows(source, by if survey and survey.rows else ())
    reader.groups, moved = in_natural_order(sizes.groups)
    reader.sizes = sizes.rows if moved is None else sizes.rows[np.argsort(moved)]
    keys = Keys((), by, tuple(map(source.kind, by)), reader.groups.keys[: len(by)])
    return _Arranged(reader, survey, keys, survey.rows - int(sizes.rows.sum()))


def _no_rows(source: Source, needed: Sequence[str]) -> DataError:
    if needed:
        return DataError(f"No row of {source.label} has a value in {listing(map(repr, needed))}.")
    return DataError(f"There are no rows in {source.label}.")


def _arrange_held(
    plans: Sequence[Plan],
    batch: Batch,
    source: Source,
    by: tuple[str, ...],
    window: Window | None,
    kind: str,
    in_order: bool,
) -> _Arranged:
    time = plans[0].time if in_order else None
    dates = time is not None and source.kind(time) == "date"
    if window and window.is_span and not dates:
        way_out = "Give a number of rows" if time else f"Name a column of dates in {option('time')}"
        raise ModelError(f"The window {window.written!r} is a span of time, which needs dates. {way_out}.")
    groups, spans = grouped(batch, by, time, ordered=in_order)
    if not len(groups):
        raise _no_rows(source, [*by, *filter(None, [time])] if batch.size else ())
    lags = list(dict.fromkeys(name for plan in plans for name in plan.lags))
    if lags and plans[0].clusters and not time:
        raise ModelError(f"A lag along the rows would run from one cluster into the next. Name the {option('time')}.")
    if window and (later := [name.key for name in lags if name.lag < 0]):
        raise ModelError(
            f"A window sees nothing later than its end, and {later[0]} would. Lag the other columns instead."
        )
    if time and (lags or kind == "HAC" or (window and window.unit == "rows")):
        timing.refuse_repeats(spans, time, dates, by)
    clocks: Sequence[Clock | None] = ()
    faults: dict[int, str] = {}
    if lags:
        steps, clocks, faults = timing.group_ticks(spans, time, dates)
        batch.columns.update(timing.lag_columns(spans, steps, lags))
    unkeyed = batch.size - int(spans.stops[-1])
    survey = _survey(plans, by, False, batch)
    names, columns = by, groups.keys[: len(by)]
    kinds: tuple[Kind, ...] = tuple(map(source.kind, by))
    if window:
        designs = [_design(plan, tallies) for plan, tallies in zip(plans, survey.tallies, strict=True)]
        longest = int((spans.stops - spans.starts).max())
        spans, group = timing.windows_of(spans, window, time, partial(_admit, designs, True))
        if not len(spans):
            most = f"{'the largest group has' if by else 'there are'} {counted(longest, 'row')}"
            raise ModelError(f"No window of {window.written} is full: {most}. Choose a shorter one.")
        ends = spans.places(spans.stops - 1)
        last: Column = batch.columns[time][ends] if time else ends + 1
        names, columns = (*by, time or "row"), (*(column[group] for column in columns), last)
        kinds += ("date" if dates else "number",)
        clocks = np.array(clocks, object)[group].tolist() if lags else ()
        faults = {fit: faults[group[fit]] for fit in np.flatnonzero(np.isin(group, list(faults))).tolist() if faults}
    reader, keys = HeldRows(spans, tuple(name.key for name in lags)), Keys((), names, kinds, columns)
    return _Arranged(reader, survey, keys, unkeyed, clocks, {fit: notes.Refused(text) for fit, text in faults.items()})


def _design(plan: Plan, tallies: dict[Any, Tally]) -> Design:
    """With every level that any fit has. Constants that each fit learns for itself are stood in for."""
    levels = tuple(tally.levels(variable) for variable, tally in tallies.items())
    for variable, found in zip(plan.factors, levels, strict=True):
        if not found:
            raise DataError(f"No row has a value in each of {listing(map(repr, plan.columns))}.")
        check_levels(plan, variable, found)
    return Design(plan, levels, {call: (1.0,) * size for call, size in state_sizes(plan).items()})


def _admit(designs: Sequence[Design], windows: bool, fits: int) -> None:
    """The results hold a few numbers for each coefficient. A group's summary, or its own Estimate, is kept too."""
    numbers = 0
    for design in designs:
        k = len(design.names)
        summary = 3 * k**2 + 1000 if k > WIDEST_STACK or design.state else (k + 4) ** 2
        numbers += fits * (3 * k + 10 + (0 if windows else summary))
    require_room(numbers, f"{counted(fits * len(designs), 'fit')} of {counted(len(designs[0].names), 'coefficient')}")
