"""The printed summary of an autoregression."""

from __future__ import annotations

from betahat.inference import statistics
from betahat.inference.caveats import fit_notes
from betahat.inference.notes import LagOrder
from betahat.note import Note, worded
from betahat.render import summary
from betahat.render.words.effects import interval_words
from betahat.table import Block, Facts, Page, Table, notes_of, number
from betahat.timeseries import process as dynamics
from betahat.timeseries import remedies
from betahat.timeseries.long_run import lasting_columns, long_run_table, process_mean
from betahat.timeseries.notes import Advised, Legend
from betahat.timeseries.process import Process
from betahat.timeseries.stationarity import instability, judge_stationarity

_MOST_DRAWN_ORDER = 60
"""Past this, the roots of the posterior draws take too long to find for a summary."""
_SHOWN_OF_CYCLES = (
    "period", "period_lower", "period_upper", "share", "modulus", "modulus_lower", "modulus_upper", "half_life"
)  # fmt: skip


def title(process: Process) -> str:
    return f"Autoregression of order {process.order} for {process.name}"


def all_notes(process: Process) -> tuple[Note | str, ...]:
    """The fit's own, but for that on time, which the summary states in full."""
    model = process.model
    misfit = remedies.misspecification(process)
    found = (
        instability(process),
        misfit and Advised(misfit.fault, misfit.advice),
        *model.remarks,
        *fit_notes(model.estimate),
        *model.reading,
    )
    return tuple(note for note in found if note and not isinstance(note, LagOrder))


def facts(process: Process, level: float, seed: int | None) -> Facts:
    estimate = process.model.estimate
    mean, of_fit = process_mean(process, level), dict(summary.facts(estimate).pairs)
    pairs = {}
    if estimate.design.formula.intercept:
        pairs["Intercept"] = f"{number(estimate.solution[0])}, the constant in the equation"
    stationarity = judge_stationarity(process, seed) if process.lags else None
    proviso = " if it is stationary" if stationarity and stationarity.verdict != "yes" else ""
    if not process.stationary:
        pairs["Process mean"] = "none: the fit is not stationary"
    elif process.has_predictors:
        pairs["Process mean"] = "none: the level moves with the other predictors"
    else:
        pairs["Process mean"] = f"{interval_words(mean, level)}, the level that the series returns to{proviso}"
    if stationarity:
        pairs["Stationary"] = str(stationarity)
    pairs |= {label: text for label, text in of_fit.items() if label.startswith(("R²", "Sigma", "Baselines"))}
    if test := dynamics.residual_test(process):
        pairs["Residuals"] = str(test)
    rows = estimate.n + sum(estimate.sample.dropped.values())
    pairs["Rows"] = f"{estimate.n:,} fitted of {rows:,}" + "; the others lack a value or a lag" * (rows > estimate.n)
    return Facts(pairs | {"Time": str(process.time_span)})


def main_cycles(process: Process, level: float, seed: int | None) -> Table:
    """The table of cycles, narrow enough for a terminal."""
    if len(process.phi) > _MOST_DRAWN_ORDER or not process.roots.imag.any():
        return process.cycles.table(None, level, [Legend("cycles", process.unit)])
    table = dynamics.cycles(process, level, seed=seed)
    return Table({name: table[name] for name in _SHOWN_OF_CYCLES}, table.title, notes_of(table)[:1])


def long_run(process: Process, level: float) -> list[Table]:
    """The table, if there are such effects and they differ from the coefficients."""
    return [long_run_table(process, level)] if process.lags and process.stationary and lasting_columns(process) else []


def summary_page(process: Process, level: float = 0.95, seed: int | None = 0) -> Page:
    estimate = process.model.estimate
    blocks: list[Block] = [
        summary.equation(estimate),
        statistics.coefficient_table(estimate, level),
        facts(process, level, seed),
        *worded(all_notes(process)),
        *long_run(process, level),
    ]
    if len(cycles := main_cycles(process, level, seed)):
        blocks.append(cycles)
    if process.scores:
        blocks.append(process.scores.table())
    return Page(title(process), blocks)
