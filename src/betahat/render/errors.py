"""What a summary or a report shows of a regression's autoregressive errors."""

from __future__ import annotations

import numpy as np

from betahat.errors import counted
from betahat.estimation.autoregressive.errors import ArErrors
from betahat.estimation.estimate import Estimate
from betahat.inference.distributions import ratio
from betahat.note import worded
from betahat.render.summary import linear_text, proportion
from betahat.table import Block, Code, Facts, Page, number
from betahat.timeseries import errors as tables
from betahat.timeseries.roots import frequency, half_life

_MOST_CYCLES = 3


def notes(errors: ArErrors) -> tuple[str, ...]:
    return worded(tables.cautions(errors))


def process_blocks(errors: ArErrors, level: float) -> list[Block]:
    """The errors' equation and coefficients."""
    if not errors.order:
        return []
    past = linear_text([f"error(t-{lag})" for lag in range(1, errors.order + 1)], errors.phi.tolist())
    return [Code(f"error(t) = {past} + innovation(t)"), tables.phi_table(errors, level)]


def amended(facts: dict[str, str], estimate: Estimate, errors: ArErrors) -> dict[str, str]:
    """A fit's facts, saying which are of the whitened rows; and then those of its errors."""
    facts, added = dict(facts), _facts(errors)
    if errors.order:
        label = next(iter(facts))
        plain = proportion(float(1 - ratio(errors.residual_ss, errors.ordinary.sst)))
        facts[label] += f" once the errors' memory is taken out; {plain} on the rows as they are"
        facts["Sigma"] += f", of the innovations; {number(estimate.sigma * errors.variance_ratio**0.5)} of the errors"
    return facts | added


def _facts(errors: ArErrors) -> dict[str, str]:
    design, plan = errors.ordinary.design, errors.ordinary.design.plan
    chosen = "" if errors.searched is None else f", the best of orders 0 to {errors.searched}"
    within = f", within each {plan.unit} ({len(errors.ends.times):,} in all)" if plan.unit else ""
    time = f"{plan.time}, in steps of {design.clock.described}" if design.clock else "the order of the rows"
    gaps = f"; {counted(errors.missing, 'step')} missing, and allowed for" * bool(errors.missing)
    return {
        "Errors": f"{errors.name}{', independent' * (not errors.order)}{chosen}, by exact maximum likelihood",
        "Cycles": _cycles(errors),
        "Time": time + within + gaps,
    }


def _cycles(errors: ArErrors) -> str:
    cycles = tables.cycles_of(errors)
    if not cycles.lasting.any():
        return "none that lasts" * bool(len(cycles.pairs))
    roots = cycles.roots[cycles.lasting]
    found = [
        f"period {number(period, 3)} and half-life {number(life, 3)}"
        for period, life in zip(1 / frequency(roots), half_life(np.abs(roots)), strict=True)
    ]
    more = [f"{len(found) - _MOST_CYCLES} more"] * (len(found) > _MOST_CYCLES)
    return f"{'; '.join(found[:_MOST_CYCLES] + more)} (in {'steps' if errors.ordinary.design.clock else 'rows'})"


def errors_page(estimate: Estimate, level: float = 0.95, seed: int | None = 0) -> Page:
    errors = estimate.errors
    assert errors is not None
    facts = Facts({label: text for label, text in _facts(errors).items() if text})
    cycles = tables.cycle_table(errors, level, seed)
    blocks = [*process_blocks(errors, level), facts, *notes(errors), *[cycles] * bool(len(cycles))]
    return Page(f"{errors.name} errors", blocks)
