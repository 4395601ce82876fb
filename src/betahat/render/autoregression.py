"""The printed summary of an autoregression."""

from __future__ import annotations

import math

from betahat.effects.sentences import interval_words
from betahat.inference import statistics
from betahat.render import summary
from betahat.table import Block, Facts, Page, Table, number, p_value
from betahat.timeseries import process as dynamics
from betahat.timeseries.process import Process
from betahat.timeseries.roots import cycle_table

_MOST_DRAWN_ORDER = 60
"""Past this, the roots of the posterior draws take too long to find for a summary."""
_SHOWN_OF_CYCLES = ("period", "period_lower", "period_upper", "modulus", "modulus_lower", "modulus_upper", "half_life")


def title(process: Process) -> str:
    return f"Autoregression of order {process.order} for {process.name}"


def notes(process: Process) -> tuple[str, ...]:
    """The fit's own, but for that on time, which the summary states in full."""
    found = (dynamics.instability(process), *summary.all_notes(process.model))
    return tuple(note for note in found if note and not note.startswith("Lags follow"))


def chance(probability: float) -> str:
    """A share of draws, which is never quite a certainty."""
    return "over 0.999" if probability > 0.999 else "under 0.001" if probability < 0.001 else f"{probability:.3f}"


def facts(process: Process, level: float, seed: int | None) -> Facts:
    estimate = process.model.estimate
    mean, of_fit = dynamics.process_mean(process, level), dict(summary.facts(estimate).pairs)
    pairs = {}
    if estimate.design.formula.intercept:
        pairs["Intercept"] = f"{number(estimate.solution[0])}, the constant in the equation"
    pairs["Process mean"] = (
        f"none: {mean.reason}"
        if mean.reason
        else f"{interval_words(mean[:3], level)}, the level that the series returns to"
    )
    if process.lags:
        pairs["Stationary"] = (
            f"{'yes' if process.stationary else 'no'}: the largest root has modulus "
            f"{number(process.largest_modulus, 4 if abs(process.largest_modulus - 1) > 1e-3 else 8)}; "
            f"posterior probability {chance(dynamics.stationary_probability(process, seed=seed))}"
        )
    pairs |= {label: text for label, text in of_fit.items() if label.startswith(("R²", "Sigma", "Baselines"))}
    if verdict := residual_verdict(process):
        pairs["Residuals"] = verdict[1]
    rows = estimate.n + sum(estimate.sample.dropped.values())
    pairs["Rows"] = f"{estimate.n:,} fitted of {rows:,}" + "; the others lack a value or a lag" * (rows > estimate.n)
    return Facts(pairs | {"Time": process.time_sentence})


def residual_verdict(process: Process) -> tuple[bool, str] | None:
    """Whether Ljung and Box's test finds autocorrelation left, and that in words; None if it cannot be made."""
    if not process.series or process.model.estimate.exact:
        return None
    table = dynamics.residual_correlogram(process)
    if math.isnan(p := float(table["p_value"][-1])):
        return None
    verdict = "autocorrelation is left" if p < 0.05 else "no sign of autocorrelation"
    return p < 0.05, f"{verdict} (Ljung-Box to lag {len(table) - 1}, p = {p_value(p)})".replace("= <", "< ")


def main_cycles(process: Process, level: float, seed: int | None) -> Table:
    """The table of cycles, narrow enough for a terminal."""
    if len(process.phi) > _MOST_DRAWN_ORDER or not process.zeros.imag.any():
        return cycle_table(process.zeros, None, level, process.unit)
    table = dynamics.cycles(process, level, seed=seed)
    return Table({name: table[name] for name in _SHOWN_OF_CYCLES}, table.title, table.notes[:1])


def summary_page(process: Process, level: float = 0.95, seed: int | None = 0) -> Page:
    estimate = process.model.estimate
    blocks: list[Block] = [
        summary.equation(estimate),
        statistics.coefficient_table(estimate, level),
        facts(process, level, seed),
        *notes(process),
    ]
    if len(cycles := main_cycles(process, level, seed)):
        blocks.append(cycles)
    if process.scores:
        blocks.append(process.scores.table())
    return Page(title(process), blocks)
