"""The report of an autoregression."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from betahat.errors import DataError
from betahat.inference import statistics
from betahat.inference.distributions import percent
from betahat.render import autoregression as text
from betahat.render import summary
from betahat.render.figures.autoregression import Views
from betahat.render.report.document import Part, Pictures, Points, Report, Section
from betahat.render.report.provenance import provenance
from betahat.table import Table, number
from betahat.timeseries import forecast
from betahat.timeseries import process as dynamics
from betahat.timeseries.process import Process


def report_of(views: Views) -> Report:
    process = views.of
    estimate, cycles = process.model.estimate, text.main_cycles(process, views.level, views.seed)
    mean = dynamics.process_mean(process, views.level)
    highlights = [
        (str(process.order), "order"),
        *([] if mean.reason else [(number(mean.value), "process mean")]),
        *([(number(cycles["period"][0], 3), "steps in the most lasting cycle")] if len(cycles) else []),
        (number(estimate.sigma), "sigma, the size of a shock"),
        (f"{estimate.n:,}", "rows fitted"),
    ]
    sections = [
        Section("The series", list(_series(views))),
        Section("The model", list(_model(views))),
        Section("Forecast", list(_forecast(views))),
        Section("Cycles", list(_cycles(views, cycles))),
        Section("Turning points", list(_turning_points(views))),
        Section("The order", list(_orders(views))),
        _provenance(views),
    ]
    subtitle = f"{process.model.source.label}. Time is {process.time_sentence}."
    return Report(text.title(process), subtitle, highlights, sections, "Time series report")


def _series(views: Views) -> Iterator[Part]:
    if views.of.series:
        yield Pictures(views.panels("series"))
        yield Pictures(
            views.panels("acf"),
            "Waves in the autocorrelation are a cycle. For an autoregression of order p, the partial autocorrelation "
            "stays within the band after lag p.",
        )


def _model(views: Views) -> Iterator[Part]:
    process = views.of
    estimate = process.model.estimate
    yield from (summary.equation(estimate), text.facts(process, views.level, views.seed))
    if notes := text.notes(process):
        yield Points(notes)
    yield statistics.coefficient_table(estimate, views.level)
    if process.series and not estimate.exact and estimate.n > 1:
        yield Pictures(views.panels("residuals"), "If the model has enough lags, about 1 in 20 lie outside a 95% band.")


def _orders(views: Views) -> Iterator[Part]:
    if views.of.scores:
        yield Pictures(views.panels("orders"), "Orders within about 2 of the least value fit almost as well.")
        yield views.of.scores.table()


def _forecast(views: Views) -> Iterator[Part]:
    try:
        table = forecast.forecast_table(views.of, views.steps, views.future, views.level, forecast.DRAWS, views.seed)
    except DataError as error:
        if views.future is not None:
            raise
        yield str(error)
    else:
        yield Pictures(views.panels("forecast"), "Each band holds the stated share of the simulated futures at a step.")
        yield table


def _cycles(views: Views, cycles: Table) -> Iterator[Part]:
    process = views.of
    if not process.lags:
        return
    if len(cycles):
        main = cycles.rows()[0]
        interval = ""
        if "period_lower" in main:
            upper = number(main["period_upper"], 3) if np.isfinite(main["period_upper"]) else "any length"
            interval = f" ({percent(views.level)} interval {number(main['period_lower'], 3)} to {upper})"
        fades = f"halve every {number(main['half_life'], 3)} steps" if np.isfinite(main["half_life"]) else "never fade"
        yield (
            f"The most lasting cycle has a period of {number(main['period'], 3)} steps{interval}. Without new shocks "
            f"its swings would {fades}."
        )
    yield cycles if len(cycles) else cycles.notes[0]
    caption = "The nearer a root is to the circle, the longer its part of a shock lasts; its angle gives the period."
    if process.stationary:
        yield Pictures(
            [*views.panels("roots"), *views.panels("spectrum")],
            f"{caption} The spectrum shows how the variance is spread over frequencies.",
        )
        yield dynamics.peak_table(process)
    else:
        yield Pictures(views.panels("roots"), caption)


def _turning_points(views: Views) -> Iterator[Part]:
    try:
        table = forecast.turning_table(views.of, views.steps, views.future, views.window, forecast.DRAWS, views.seed)
    except DataError as error:
        yield f"Turning points look {views.window} further than the forecast. {error}"
    else:
        yield from (Pictures(views.panels("turning_points")), table)


def _provenance(views: Views) -> Section:
    process = views.of
    own = {
        name: getattr(views, name)
        for name in ("steps", "level", "window", "seed")
        if getattr(views, name) != getattr(Views, name)
    }
    section = provenance(process.model, "ar", _subject(process), _options(process), own)
    more = ["The future values of the other predictors must be given again too."] * (views.future is not None)
    return Section(section.title, [*section.blocks, *more])


def _subject(process: Process) -> str:
    formula = process.model.estimate.design.formula
    written = process.series.plan.formula if process.series else None
    subject = written.text if written else formula.rewritten(term.code for term in formula.terms[process.order :])
    return subject.removesuffix(" ~ 1")


def _options(process: Process) -> dict[str, Any]:
    scores = process.scores
    options: dict[str, Any] = {"order": process.order}
    if scores:
        options = {"max_order": len(scores.sse) - 1, "criterion": scores.criterion}
    return options | {"time": process.model.estimate.design.plan.time or False}
