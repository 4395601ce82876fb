"""An autoregression as the content of a saved file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from betahat.design.calendar import Clock
from betahat.design.plan import NUMERIC, Plan
from betahat.errors import choose
from betahat.estimation import saved
from betahat.sources.base import Column, Levels
from betahat.table import plain
from betahat.timeseries.back_transform import BackTransform
from betahat.timeseries.order import CRITERIA, MAX_ORDER, Scores, check_linear, lag_columns
from betahat.timeseries.origin import MAX_WINDOW, ForecastOrigin, longest_lag, supplied_columns
from betahat.timeseries.process import Process


def encode(process: Process) -> dict[str, Any]:
    return {
        "fit": saved.encode(process.model),
        "order": process.order,
        "recent": _encode_origin(process.origin),
        "time": str(process.time_span),
        "scores": plain(process.scores),
        "cycle_shares": process.cycle_shares.tolist(),
    }


def decode(content: Mapping[str, Any]) -> Process:
    model, order, scored = saved.decode(content["fit"]), content["order"], content["scores"]
    design = model.estimate.design
    check_linear(design.formula)
    lags = lag_columns(design)
    saved.require(type(order) is int and 0 <= order <= MAX_ORDER and set(range(1, order + 1)) <= set(lags))
    saved.require(isinstance(content["time"], str) and model.estimate.df_resid and not model.estimate.robust)
    scores = None
    if scored is not None:
        sse = saved.array(scored["sse"], -1)
        ranks = saved.array(scored["ranks"], len(sse)).astype(np.intp)
        scores = Scores(choose(scored["criterion"], CRITERIA, "criterion"), int(scored["n"]), sse, ranks)
        saved.require((sse >= 0).all() and scores.n > ranks.max() and scores.best == order)
    origin = _decode_origin(content["recent"], design.plan, max(lags, default=0))
    if bases := content["recent"].get("bases"):
        changes = zip(bases, BackTransform.of(model.estimate).changes, strict=True)
        starts = tuple(saved.array(base, change.lag, finite=False) for base, change in changes)
        original = saved.array(content["recent"]["original"], MAX_WINDOW, finite=False)
        origin = replace(origin, bases=starts, original=original)
    shares = saved.array(content["cycle_shares"], -1) if "cycle_shares" in content else None
    return Process(model, order, origin, content["time"], scores, None, shares)


def _encode_origin(origin: ForecastOrigin) -> dict[str, Any]:
    columns = {
        name: [column.labels[code] if code >= 0 else None for code in column.codes]
        if isinstance(column, Levels)
        else column
        for name, column in origin.columns.items()
    }
    content: dict[str, Any] = plain(vars(origin) | {"columns": columns, "clock": origin.clock and asdict(origin.clock)})
    if not origin.bases:
        del content["bases"], content["original"]
    return content


def _decode_origin(content: Mapping[str, Any], plan: Plan, reach: int) -> ForecastOrigin:
    values, times = saved.array(content["values"], -1, finite=False), saved.array(content["times"], -1)
    first, trend, trailing = content["first"], content["trend"], content["trailing"]
    saved.require(len(values) >= max(reach, MAX_WINDOW) and np.isfinite(values[-1]) and not np.isinf(values).any())
    saved.require(type(first) is int and first == 1 - len(values) - longest_lag(plan) and type(trailing) is int)
    saved.require(trend is None or (type(trend) is int and 0 < trend < 2**53))
    clock = None if content["clock"] is None else Clock.decoded(content["clock"])
    saved.require((clock is None) == (plan.time is None) == (not len(times)))
    columns: dict[str, Column] = {}
    for name in supplied_columns(plan, trend is not None):
        listed = content["columns"][name]
        if plan.kinds[name] in NUMERIC:
            columns[name] = saved.array(listed, -1, finite=False)
        else:
            codes = {str(label): code for code, label in enumerate(dict.fromkeys(x for x in listed if x is not None))}
            columns[name] = Levels(np.array([codes.get(label, -1) for label in listed], np.intp), tuple(codes))
    return ForecastOrigin(values, first, columns, clock, times, trend, trailing)
