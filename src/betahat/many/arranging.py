"""The rows made ready to be read by fit: held in order, streamed by group, or shared by several responses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from betahat.design.calendar import Clock
from betahat.design.design import Design
from betahat.design.plan import Plan
from betahat.errors import DataError, ModelError, counted, listing
from betahat.many import notes, timing
from betahat.many.family import WIDEST_STACK
from betahat.many.grouping import grouped, in_natural_order
from betahat.many.keys import Keys
from betahat.many.readers import HeldRows, Reader, StreamedRows
from betahat.many.request import Responses, Window
from betahat.many.results import require_room
from betahat.many.survey import Survey, surveyed
from betahat.note import Note
from betahat.sources.base import Batch, Column, Kind, Source
from betahat.spelling import option


@dataclass(frozen=True)
class Arranged:
    """The rows, ready to be read by fit."""

    reader: Reader
    survey: Survey
    keys: Keys
    unkeyed: int
    """The number of rows that lack a key, and so are in no fit."""
    clocks: Sequence[Clock | None] = ()
    faults: dict[int, Note | str] = field(default_factory=dict)
    """The fits whose times lie on no calendar."""


def arrange_shared(responses: Responses, source: Source, names: list[str], executor: Any) -> Arranged:
    reader = StreamedRows(source, names, executor, ())
    survey = reader.passes.over(partial(_survey_any_response, responses.first))
    if survey is None or not survey.rows:
        raise _no_rows(source, ())
    return Arranged(reader, survey, Keys((), (), (), ()), 0)


def _survey_any_response(plan: Plan, batch: Batch) -> Survey:
    return surveyed([plan], (), False, Batch(batch.size, batch.columns | {plan.columns[0]: np.zeros(batch.size)}))


def arrange_streamed(
    plans: Sequence[Plan], source: Source, names: list[str], by: tuple[str, ...], executor: Any
) -> Arranged:
    reader = StreamedRows(source, names, executor, by)
    survey = reader.passes.over(partial(surveyed, plans, by, True))
    sizes = survey.sizes.merged() if survey else None
    if survey is None or not sizes:
        raise _no_rows(source, by if survey and survey.rows else ())
    reader.groups, moved = in_natural_order(sizes.groups)
    reader.sizes = sizes.rows if moved is None else sizes.rows[np.argsort(moved)]
    keys = Keys((), by, tuple(map(source.kind, by)), reader.groups.keys[: len(by)])
    return Arranged(reader, survey, keys, survey.rows - int(sizes.rows.sum()))


def _no_rows(source: Source, needed: Sequence[str]) -> DataError:
    if needed:
        return DataError(f"No row of {source.label} has a value in {listing(map(repr, needed))}.")
    return DataError(f"There are no rows in {source.label}.")


def arrange_held(
    plans: Sequence[Plan],
    batch: Batch,
    source: Source,
    by: tuple[str, ...],
    window: Window | None,
    kind: str,
    in_order: bool,
) -> Arranged:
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
        batch.columns.update(timing.lag_columns(source, spans, steps, lags))
    unkeyed = batch.size - int(spans.stops[-1])
    survey = surveyed(plans, by, False, batch)
    names, columns = by, groups.keys[: len(by)]
    kinds: tuple[Kind, ...] = tuple(map(source.kind, by))
    if window:
        designs = survey.designs(plans)
        longest = int((spans.stops - spans.starts).max())
        spans, group = timing.windows_of(spans, window, time, partial(admit, designs, True))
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
    return Arranged(reader, survey, keys, unkeyed, clocks, {fit: notes.Refused(text) for fit, text in faults.items()})


def admit(designs: Sequence[Design], windows: bool, fits: int) -> None:
    """The results hold a few numbers for each coefficient. A group's summary, or its own Estimate, is kept too."""
    numbers = 0
    for design in designs:
        k = len(design.names)
        summary = 3 * k**2 + 1000 if k > WIDEST_STACK or design.state else (k + 4) ** 2
        numbers += fits * (3 * k + 10 + (0 if windows else summary))
    require_room(numbers, f"{counted(fits * len(designs), 'fit')} of {counted(len(designs[0].names), 'coefficient')}")
