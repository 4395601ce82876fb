"""The report of an autoregression."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, get_args

from betahat.diagnostics.checkup import run_checks
from betahat.diagnostics.finding import Verdict
from betahat.errors import DataError
from betahat.estimation.model import Model
from betahat.inference import statistics
from betahat.inference.distributions import percent
from betahat.note import worded
from betahat.render import autoregression as text
from betahat.render import summary
from betahat.render.figures.autoregression import Views
from betahat.render.figures.series import backtest_panels
from betahat.render.report.document import Card, Cards, Part, Pictures, Points, Report, Section
from betahat.render.report.invocation import Invocation
from betahat.render.report.parts import NO_ROWS, rows_of, share_words, typical_error
from betahat.render.report.provenance import provenance
from betahat.render.words.diagnostics import sentence
from betahat.render.words.effects import interval_words
from betahat.spelling import for_shell
from betahat.table import Table, notes_of, number
from betahat.timeseries import forecast, remedies
from betahat.timeseries import process as dynamics
from betahat.timeseries.backtest import backtest_table
from betahat.timeseries.long_run import process_mean
from betahat.timeseries.notes import (
    Advised,
    BacktestDesign,
    Contest,
    Coverage,
    Instability,
    Lacking,
    NoRemedy,
    Refit,
    Stationarity,
)
from betahat.timeseries.process import Process
from betahat.timeseries.spectrum_tables import peak_table
from betahat.timeseries.stationarity import instability, judge_stationarity

_CHECKED = ("unequal variance", "normality", "outliers")
"""The checks of a fit that another scale of the series may mend."""
_LEAST_TESTED = 30
_MOST_TESTED_STEPS = 24
_STATIONARITY = {"yes": "ok", "in doubt": "doubtful", "no": "problem"}


def report_of(views: Views) -> Report:
    invocation = _invocation(views)
    with for_shell(invocation.in_shell):
        return _report(views, invocation)


def _report(views: Views, invocation: Invocation) -> Report:
    process = views.process
    estimate, cycles = process.model.estimate, text.main_cycles(process, views.level, views.seed)
    mean = process_mean(process, views.level)
    stationarity = judge_stationarity(process, views.seed) if process.lags else None
    settles = math.isfinite(mean[0]) and (stationarity is None or stationarity.verdict == "yes")
    cycle = cycles.rows()[0] if process.cycles.lasting.any() else None
    seasonal = "season" in process.roles.values()
    highlights = [
        (str(process.order), "order"),
        *([(number(mean[0]), "process mean")] if settles else []),
        *([(number(cycle["period"], 3), "steps in the main cycle")] if cycle and not seasonal else []),
        typical_error(estimate, "typical one-step error"),
    ]
    ahead, tested = _forecast(views), _backtest_table(views)
    found = [
        _memory(process),
        f"In the long run it returns to a mean of {interval_words(mean, views.level)}." * settles,
        _main_cycle(cycle, views.level, seasonal) if process.lags else "",
        *_outlook(views, ahead),
        _record(tested),
    ]
    sections = [
        Section("What was found", [Points(list(filter(None, found)), _forecast_picture(views, ahead))]),
        Section("What is wrong", list(_checks(process, stationarity, invocation, views.seed or 0, tested))),
        Section("The series", list(_series(views))),
        Section("The model", list(_model(views))),
        Section("Forecast", [ahead if isinstance(ahead, str) else _in_words(ahead, process)]),
        Section("Past forecasts", list(_backtest(views, tested))),
        Section("Cycles", list(_cycles(views, cycles))),
        Section("Turning points", list(_turning_points(views))),
        Section("The order", list(_orders(views))),
        provenance(invocation),
    ]
    subtitle = f"Fitted to {rows_of(process.model)}. Time is {process.time_span}."
    return Report(text.title(process), subtitle, highlights, sections, invocation.in_shell, "Time series report")


def _forecast(views: Views) -> Table | str:
    """The forecast, or why there is none."""
    try:
        return forecast.forecast_table(
            views.process, views.steps, views.future, views.level, forecast.DRAWS, views.seed
        )
    except DataError as error:
        if views.future is not None:
            raise
        return str(error)


def _backtest_table(views: Views) -> Table | None:
    """The backtest, if the series is at hand and long enough."""
    if views.process.series is None or views.process.series.n < _LEAST_TESTED:
        return None
    steps = views.steps and min(
        views.steps, views.process.series.n // 6, views.origins or views.steps, _MOST_TESTED_STEPS
    )
    try:
        return backtest_table(views.process, steps, views.origins, views.season, views.level, views.seed)
    except DataError:
        return None


def _hardest(tested: Table) -> Contest:
    return max((note for note in notes_of(tested) if isinstance(note, Contest)), key=lambda note: note.ratio)


def _record(tested: Table | None) -> str:
    if tested is None:
        return ""
    (coverage,) = (note for note in notes_of(tested) if isinstance(note, Coverage))
    return f"Its forecasts were tried on the end of the series. {_hardest(tested)} {coverage}"


def _backtest(views: Views, tested: Table | None) -> Iterator[Part]:
    if tested is not None:
        (design,) = (note for note in notes_of(tested) if isinstance(note, BacktestDesign))
        yield " ".join(worded(note for note in notes_of(tested) if note is not design))
        yield Pictures(backtest_panels(tested, views.level), str(design))
        yield Table({_heading(name): tested[name] for name in tested}, tested.title)


def _heading(column: str) -> str:
    text = " ".join(word.upper() if word in ("rmse", "mae") else word for word in column.split("_"))
    return text if text == "n" else text[0].upper() + text[1:]


def _memory(process: Process) -> str:
    estimate = process.model.estimate
    if not process.lags:
        return f"The model makes no use of the past of {process.name}."
    several = len(process.phi) > 1
    past = f"{len(process.phi):,} values" if several else "value"
    others = ", with the other predictors," * (len(estimate.design.terms) > len(process.lags))
    return (
        f"One step ahead, the last {past} of {process.name}{others} explain{'' if several else 's'} "
        f"{share_words(statistics.r_squared(estimate))} of its variation{'' if estimate.centred else ' about 0'}."
    )


def _main_cycle(cycle: Mapping[str, float] | None, level: float, seasonal: bool) -> str:
    if cycle is None:
        return f"The model shows no lasting cycle{' but its season' * seasonal}."
    interval = ""
    if "period_lower" in cycle:
        upper = number(cycle["period_upper"], 3) if math.isfinite(cycle["period_upper"]) else "any length"
        interval = f" ({percent(level)} interval {number(cycle['period_lower'], 3)} to {upper})"
    share = f", and periods near that carry {cycle['share']:.0%} of the variance" * math.isfinite(cycle["share"])
    life = cycle["half_life"]
    fades = f"halve every {number(life, 3)} steps" if math.isfinite(life) else "never fade"
    return (
        f"{'In what the season leaves, the' if seasonal else 'Its'} main cycle takes {number(cycle['period'], 3)} "
        f"steps{interval}{share}. Without new shocks its swings would {fades}."
    )


def _outlook(views: Views, ahead: Table | str) -> Iterator[str]:
    if isinstance(ahead, str):
        return
    back = views.process.back_transform
    names = [*map(back.scale.column, ("median", "lower", "upper"))] if back else ["prediction", "lower", "upper"]
    parts = []
    for place in sorted({0, len(ahead) - 1}):
        value, lower, upper = (float(ahead[name][place]) for name in names)
        when = f"{place + 1:,} steps ahead" if place else "at the next step"
        parts += [f"{interval_words((value, lower, upper), views.level)} {when}"] * math.isfinite(value)
    if parts:
        yield f"The forecast of {back.scale.name} is {', and '.join(parts)}."


def _forecast_picture(views: Views, ahead: Table | str) -> Pictures | None:
    caption = "Each band holds the stated share of the simulated futures at a step."
    return Pictures(views.panels("forecast"), caption) if isinstance(ahead, Table) else None


def _in_words(table: Table, process: Process) -> Table:
    """The columns in the original unit, headed as those of other tables are."""
    names = {"median": "median", "mean": "Mean", "lower": "median_lower", "upper": "median_upper"}
    renamed = {
        process.back_transform.scale.column(old): new
        for old, new in names.items()
        if not process.back_transform.changes
    }
    return Table({renamed.get(name, name): table[name] for name in table}, table.title, notes_of(table))


def _checks(
    process: Process, stationarity: Stationarity | None, invocation: Invocation, seed: int, tested: Table | None
) -> Iterator[Part]:
    def advised(card: Card, advice: Refit | NoRemedy) -> Card:
        if isinstance(advice, NoRemedy):
            return replace(card, advice=str(advice))
        options = dict(invocation.options)
        if advice.order is not None or not process.scores:
            options = {"order": advice.order, "time": options["time"]}
        return replace(card, advice=str(advice), command=invocation.mended(advice.series, options))

    cards: list[Card] = []
    misfit = remedies.misspecification(process)

    def once(card: Card) -> Card:
        if card.command and card.command in (earlier.command for earlier in cards):
            return Card(card.check, "side effect", f"{card.sentence} The advice above ends this too.")
        return card

    if misfit and (misfit.fault.trend or misfit.fault.seasons):
        lacking = Lacking("", misfit.fault.trend, misfit.fault.seasons)
        cards.append(advised(Card(lacking.check, "problem", str(lacking)), misfit.advice))
    if stationarity:
        card = Card("stationarity", _STATIONARITY[stationarity.verdict], _stationarity(process, stationarity))
        cards.append(once(advised(card, misfit.advice)) if misfit and misfit.fault.root else card)
    if test := dynamics.residual_test(process):
        said = str(test)
        card = Card("autocorrelation", "problem" if test.left else "ok", f"{said[0].upper()}{said[1:]}.")
        cards.append(once(advised(card, remedies.for_autocorrelation(process))) if test.left else card)
    if process.model.has_rows:
        for check in _CHECKED:  # one by one, since a fit's remedies for each other do not apply
            (finding,) = run_checks(process.model, None, seed, (check,)).findings
            card = Card(check, finding.verdict, sentence(finding))
            if finding.verdict == "problem":
                card = once(advised(card, remedies.another_scale(process, partial(_passes, check, seed))))
                if check == "outliers" and card.verdict == "problem" and not card.command:
                    card = replace(card, advice="look for an error or an event at that time")
            cards.append(card)
    if tested is not None and (contest := _hardest(tested)).outcome != "won" and contest.ratio > 0.9:
        cards.append(Card("past forecasts", "doubtful", str(contest)))
    yield Cards(sorted(cards, key=lambda card: (get_args(Verdict).index(card.verdict), not card.command)))
    if not process.model.has_rows:
        yield f"The residuals were not checked. {NO_ROWS}"


def _passes(check: str, seed: int, model: Model) -> bool:
    return not run_checks(model, None, seed, (check,)).having("problem")


def _stationarity(process: Process, stationarity: Stationarity) -> str:
    if unstable := instability(process):
        return str(unstable)
    if stationarity.verdict == "yes":
        return (
            "Every shock dies away."
            if not process.back_transform.changes
            else f"Every shock to {process.name} dies away."
        )
    return f"Whether shocks die away is {stationarity}. Far forecasts rest on their doing so."


def _series(views: Views) -> Iterator[Part]:
    if views.process.series:
        yield Pictures(views.panels("series"), "The model takes the series to behave in the same way throughout.")
        yield Pictures(
            views.panels("acf"),
            "Waves in the autocorrelation suggest a cycle. For an autoregression of order p, the partial "
            "autocorrelation mostly stays within the band after lag p.",
        )


def _model(views: Views) -> Iterator[Part]:
    process = views.process
    estimate = process.model.estimate
    yield from (summary.equation(estimate), text.facts(process, views.level, views.seed))
    yield from worded(note for note in text.all_notes(process) if not isinstance(note, Instability | Advised))
    yield from (statistics.coefficient_table(estimate, views.level), *text.long_run(process, views.level))
    if process.series and not estimate.exact and estimate.n > 1:
        yield Pictures(views.panels("residuals"), "If the model has enough lags, about 1 in 20 lie outside a 95% band.")


def _orders(views: Views) -> Iterator[Part]:
    if views.process.scores:
        yield Pictures(views.panels("orders"), "Orders within about 2 of the least value fit almost as well.")
        yield views.process.scores.table()


def _cycles(views: Views, cycles: Table) -> Iterator[Part]:
    process = views.process
    if not process.lags:
        return
    yield cycles if len(cycles) else cycles.notes[0]
    caption = "The nearer a root is to the circle, the longer its part of a shock lasts; its angle gives the period."
    if process.stationary:
        yield Pictures(
            [*views.panels("roots"), *views.panels("spectrum")],
            f"{caption} The spectrum shows how the variance is spread over frequencies.",
        )
        yield peak_table(process)
    else:
        yield Pictures(views.panels("roots"), caption)


def _turning_points(views: Views) -> Iterator[Part]:
    try:
        table = forecast.turning_table(
            views.process, views.steps, views.future, views.window, forecast.DRAWS, views.seed
        )
    except DataError as error:
        yield f"Turning points look {views.window} further than the forecast. {error}"
    else:
        caption = "The chance that the next peak, or the next trough, comes at each step."
        yield from (Pictures(views.panels("turning_points"), caption), table)


def _invocation(views: Views) -> Invocation:
    settings = {name: getattr(views, name) for name in ("steps", "level", "window", "seed", "origins", "season")}
    changed = {name: value for name, value in settings.items() if value != getattr(Views, name)}
    return Invocation(
        views.process.model, "ar", _subject(views.process), _options(views.process), changed, views.future
    )


def _subject(process: Process) -> str:
    formula = process.model.estimate.design.formula
    written = process.series.plan.formula if process.series else None
    subject = written.text if written else formula.rewritten(term.code for term in formula.terms[process.order :])
    return subject.removesuffix(" ~ 1")


def _options(process: Process) -> dict[str, Any]:
    scores = process.scores
    options: dict[str, Any] = {"order": process.order}
    if scores:
        options = {
            "max_order": process.max_order if process.series else len(scores.sse) - 1,
            "criterion": scores.criterion,
        }
    return options | {"time": process.model.estimate.design.plan.time or False}
