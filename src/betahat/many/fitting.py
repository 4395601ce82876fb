"""From a formula and data to all of the fits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from betahat.design.plan import cluster_columns
from betahat.errors import ModelError
from betahat.estimation.covariance import parse_covariance
from betahat.estimation.refitting import plan_notes
from betahat.estimation.state import state_sizes
from betahat.many import notes
from betahat.many.arranging import admit, arrange_held, arrange_shared, arrange_streamed
from betahat.many.family import Family
from betahat.many.fits import Fits
from betahat.many.readers import StreamedRows
from betahat.many.request import Responses, Window, open_request
from betahat.many.responses import gathered, response_sums
from betahat.many.results import DOUBLED, FLOAT64, Results
from betahat.many.summaries import Summaries
from betahat.note import Note
from betahat.sources.base import Overlay, Source, collect
from betahat.sources.frames import Frame
from betahat.spelling import either, option

_NOT_FOR_MANY = {"CR2": "whose degrees of freedom differ from test to test", "DK": "which needs a panel in each fit"}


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
        arranged = arrange_shared(responses, source, names, executor)
    elif in_order or (_in_memory(source) and executor is None):
        arranged = arrange_held(plans, collect(source, names), source, by, moving, kind, in_order)
    else:
        arranged = arrange_streamed(plans, source, names, by, executor)
    keys = replace(arranged.keys.with_numbers(source), responses=responses.names)
    designs = arranged.survey.designs(plans)
    admit(designs, moving is not None, len(keys) // len(designs))
    families = []
    for design in designs:
        size, robust = len(keys) // len(designs), kind != "CLASSICAL" or clustered
        results = Results.empty(size, len(design.names), len(design.levels), robust)
        single_precision = arranged.survey.single_precision
        family = Family(design, cov, results, source, arranged.reader, bool(moving), single_precision, arranged.clocks)
        if shared:
            _fit_shared(family, responses, arranged.survey.rows)
        else:
            results.refuse(arranged.faults)
            family.fit(np.delete(np.arange(size), list(arranged.faults)))
        families.append(family)
    if _in_memory(source):
        _refuse_codes(source, names, families)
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


def _refuse_codes(source: Source, names: list[str], families: list[Family]) -> None:
    """Only a sample of a long frame is searched for codes such as -999, so it must be told each column's extremes."""
    first, plans = families[0], [family.design.plan for family in families]
    if len(families) == 1 and FLOAT64 in first.kept and not (first.responses or plans[0].lags):
        sums, numeric = first.kept[FLOAT64].sums, plans[0].numeric
        source.check_ranges(numeric, sums.lows[: len(numeric)].min(1), sums.highs[: len(numeric)].max(1))
        return
    numbers = {name.name for plan in plans for name in plan.inputs if name.key in plan.numeric}
    numbers.update(first.responses.names if first.responses else ())
    columns = {name: np.asarray(column) for name, column in collect(source, names).columns.items() if name in numbers}
    source.check_ranges(list(columns), map(np.fmin.reduce, columns.values()), map(np.fmax.reduce, columns.values()))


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
