"""The report of an autoregression."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.diagnostics.diagnosis import diagnose
from betahat.effects.sentences import interval_words
from betahat.errors import DataError
from betahat.inference import statistics
from betahat.inference.distributions import percent
from betahat.inference.prediction import log_response
from betahat.plotting.scatters import has_rows
from betahat.render import autoregression as text
from betahat.render import summary
from betahat.render.figures.autoregression import Views
from betahat.render.report.checks import with_verdicts
from betahat.render.report.document import Card, Cards, Part, Pictures, Points, Report, Section
from betahat.render.report.invocation import Invocation
from betahat.render.report.parts import NO_ROWS, share_words
from betahat.render.report.provenance import provenance
from betahat.spelling import for_shell
from betahat.table import Table, number
from betahat.timeseries import forecast
from betahat.timeseries import process as dynamics
from betahat.timeseries.process import Process

_CHECKED = ("unequal variance", "normality", "outliers")
"""The checks of a fit whose remedies an autoregression can take."""
_STEADIER = "try another scale of the series, such as its log; otherwise take the intervals as rough"


def report_of(views: Views) -> Report:
    invocation = _invocation(views)
    with for_shell(invocation.in_shell):
        return _report(views, invocation)


def _report(views: Views, invocation: Invocation) -> Report:
    process = views.of
    estimate, cycles = process.model.estimate, text.main_cycles(process, views.level, views.seed)
    mean = dynamics.process_mean(process, views.level)
    highlights = [
        (str(process.order), "order"),
        *([] if mean.reason else [(number(mean.value), "process mean")]),
        *([(number(cycles["period"][0], 3), "steps in the main cycle")] if _lasts(cycles) else []),
        (number(estimate.sigma, 3), "typical one-step error"),
        (f"{estimate.n:,}", "rows fitted"),
    ]
    ahead = _ahead(views)
    found = [*_memory(process, mean, views.level), *_main_cycle(cycles, views.level), *_outlook(views, ahead)]
    sections = [
        Section("What was found", [Points(found, _forecast_picture(views, ahead))]),
        Section("What is wrong", list(_wrong(process, views.seed))),
        Section("The series", list(_series(views))),
        Section("The model", list(_model(views))),
        Section("Forecast", [ahead if isinstance(ahead, str) else _in_words(ahead, process)]),
        Section("Cycles", list(_cycles(views, cycles))),
        Section("Turning points", list(_turning_points(views))),
        Section("The order", list(_orders(views))),
        provenance(invocation),
    ]
    subtitle = f"{process.model.source.label}. ".removeprefix("the data. ") + f"Time is {process.time_sentence}."
    return Report(text.title(process), subtitle, highlights, sections, invocation.in_shell, "Time series report")


def _ahead(views: Views) -> Table | str:
    """The forecast, or why there is none."""
    try:
        return forecast.forecast_table(views.of, views.steps, views.future, views.level, forecast.DRAWS, views.seed)
    except DataError as error:
        if views.future is not None:
            raise
        return str(error)


def _memory(process: Process, mean: dynamics.Mean, level: float) -> Iterator[str]:
    estimate = process.model.estimate
    if not process.lags:
        yield f"The model makes no use of the past of {process.name}."
    elif estimate.centred:
        others = ", with the other predictors," * (len(estimate.design.terms) > len(process.lags))
        past = "value" if len(process.phi) == 1 else f"{len(process.phi):,} values"
        yield (
            f"One step ahead, the last {past} of {process.name}{others} explain{'s' * (len(process.phi) == 1)} "
            f"{share_words(statistics.r_squared(estimate))} of its variation."
        )
    if not mean.reason:
        yield f"In the long run it returns to a mean of {interval_words(mean[:3], level)}."


def _main_cycle(cycles: Table, level: float) -> Iterator[str]:
    if not _lasts(cycles):
        yield "It has no lasting cycle."
        return
    main, interval = cycles.rows()[0], ""
    if "period_lower" in main:
        upper = number(main["period_upper"], 3) if np.isfinite(main["period_upper"]) else "any length"
        interval = f" ({percent(level)} interval {number(main['period_lower'], 3)} to {upper})"
    fades = f"halve every {number(main['half_life'], 3)} steps" if np.isfinite(main["half_life"]) else "never fade"
    yield (
        f"Its most lasting cycle takes {number(main['period'], 3)} steps{interval}. Without new shocks its swings "
        f"would {fades}."
    )


def _lasts(cycles: Table) -> bool:
    """Whether the first cycle keeps a sixteenth of its size over one turn, and a half over one step."""
    return bool(len(cycles) and cycles["half_life"][0] >= max(cycles["period"][0] / 4, 1))


def _outlook(views: Views, ahead: Table | str) -> Iterator[str]:
    if isinstance(ahead, str):
        return
    logged = log_response(views.of.model.estimate.design)
    names = (
        [f"{logged.name}_{end}" for end in ("median", "lower", "upper")] if logged else ["prediction", "lower", "upper"]
    )
    parts = []
    for place in sorted({0, len(ahead) - 1}):
        value, lower, upper = (float(ahead[name][place]) for name in names)
        when = f"{place + 1:,} steps ahead" if place else "at the next step"
        parts += [f"{interval_words((value, lower, upper), views.level)} {when}"] * math.isfinite(value)
    if parts:
        yield f"The forecast of {logged.name if logged else views.of.name} is {', and '.join(parts)}."


def _forecast_picture(views: Views, ahead: Table | str) -> Pictures | None:
    caption = "Each band holds the stated share of the simulated futures at a step."
    return Pictures(views.panels("forecast"), caption) if isinstance(ahead, Table) else None


def _in_words(table: Table, process: Process) -> Table:
    """The columns in a logged series' own unit, headed as those of other tables are."""
    logged = log_response(process.model.estimate.design)
    names = {"median": "median", "lower": "median_lower", "upper": "median_upper"} if logged else {}
    renamed = {f"{logged.name}_{old}": new for old, new in names.items() if logged}
    return Table({renamed.get(name, name): table[name] for name in table}, table.title, table.notes)


def _wrong(process: Process, seed: int | None) -> Iterator[Part]:
    found = []
    if process.lags:
        reason = dynamics.instability(process)
        found.append(Card("stationarity", "problem" if reason else "ok", reason or "Every shock dies away."))
    if verdict := text.residual_verdict(process):
        left, words = verdict
        advice = "try a higher order, or add a trend or other predictors" * left
        found.append(Card("autocorrelation", "problem" if left else "ok", f"{words[0].upper()}{words[1:]}.", advice))
    if has_rows(process.model):
        checked = with_verdicts(diagnose(process.model, None, seed or 0, _CHECKED), "problem", "side effect", "ok")
        found += [
            replace(own, sentence=own.sentence.partition(" Standard errors")[0], advice=_STEADIER)
            if own.advice.startswith("use cov")
            else own
            for own in checked
        ]
    yield Cards(sorted(found, key=lambda card: card.verdict != "problem"))
    if not has_rows(process.model):
        yield f"The residuals were not checked. {NO_ROWS}"


def _series(views: Views) -> Iterator[Part]:
    if views.of.series:
        yield Pictures(views.panels("series"), "The model takes the series to behave in the same way throughout.")
        yield Pictures(
            views.panels("acf"),
            "Waves in the autocorrelation are a cycle. For an autoregression of order p, the partial autocorrelation "
            "stays within the band after lag p.",
        )


def _model(views: Views) -> Iterator[Part]:
    process = views.of
    estimate = process.model.estimate
    yield from (summary.equation(estimate), text.facts(process, views.level, views.seed))
    yield from (note for note in text.notes(process) if note != dynamics.instability(process))
    yield statistics.coefficient_table(estimate, views.level)
    if process.series and not estimate.exact and estimate.n > 1:
        yield Pictures(views.panels("residuals"), "If the model has enough lags, about 1 in 20 lie outside a 95% band.")


def _orders(views: Views) -> Iterator[Part]:
    if views.of.scores:
        yield Pictures(views.panels("orders"), "Orders within about 2 of the least value fit almost as well.")
        yield views.of.scores.table()


def _cycles(views: Views, cycles: Table) -> Iterator[Part]:
    process = views.of
    if not process.lags:
        return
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
        caption = "The chance that the next peak, or the next trough, comes at each step."
        yield from (Pictures(views.panels("turning_points"), caption), table)


def _invocation(views: Views) -> Invocation:
    settings = {name: getattr(views, name) for name in ("steps", "level", "window", "seed")}
    changed = {name: value for name, value in settings.items() if value != getattr(Views, name)}
    return Invocation(views.of.model, "ar", _subject(views.of), _options(views.of), changed, views.future)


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
