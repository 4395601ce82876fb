"""The printed summary of a fit."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from betahat.design.blocks import by_cause, missing
from betahat.design.plan import Plan
from betahat.errors import counted
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference import statistics
from betahat.inference.caveats import fit_notes
from betahat.inference.distributions import df_text, f_p_value
from betahat.note import worded
from betahat.table import Block, Code, Facts, Page, Shown, number
from betahat.table.cells import p_clause

if TYPE_CHECKING:
    from betahat.inference.screening import Predictor

_MOST_TERMS = 24
_WEIGHTINGS = {
    "precision": "precision weights: a row's variance is sigma² over its weight",
    "frequency": "frequency weights: a row counts as that many",
    "sampling": "sampling weights: a row stands for its share of a population",
}


class PrintedPage(Shown):
    def __init__(self, page: Page) -> None:
        self._page = page

    def page(self) -> Page:
        return self._page


def all_notes(model: Model) -> tuple[str, ...]:
    cautions: list[str] = []
    if model.estimate.errors:
        from betahat.render import errors  # here and below: it brings in the code for time series

        cautions += errors.notes(model.estimate.errors)
    return worded((*model.remarks, *cautions, *fit_notes(model.estimate), *model.reading))


def summary_page(model: Model, level: float = 0.95) -> Page:
    estimate = model.estimate
    formula = " ".join(estimate.design.formula.text.split())
    tables: list[Block] = [statistics.coefficient_table(estimate, level)]
    if estimate.errors:
        from betahat.render import errors

        tables += errors.process_blocks(estimate.errors, level)
    title = formula if len(formula) <= 200 else f"{formula[:200]} ..."
    return Page(title, [equation(estimate), *tables, facts(estimate), *all_notes(model)])


def linear_text(names: Sequence[str], values: Sequence[float], digits: int = 4) -> str:
    """A sum such as "1.5 - 2 x + 0.3 z"; the name "" is a constant."""
    parts = [
        f"{'-' if value < 0 else '+'} {number(abs(value), digits)} {name}".rstrip()
        for name, value in zip(names, values, strict=True)
    ]
    if len(parts) > _MOST_TERMS:
        parts[_MOST_TERMS - 4 :] = [f"+ ... ({len(parts) - _MOST_TERMS + 4:,} more)"]
    text = " ".join(parts) or "+ 0"
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def equation(estimate: Estimate) -> Code | str:
    """Empty if it would show numbers that the data do not identify."""
    if estimate.unidentified.any():
        return ""
    formula = estimate.design.formula
    kept = estimate.kept[estimate.design.shown]
    names = [estimate.design.names[j] if j or not formula.intercept else "" for j in kept]
    right = linear_text(names, estimate.solution[kept].tolist(), equation_digits(estimate))
    offsets = "".join(f" + {offset.name}" for offset in formula.offsets)
    offsets += "".join(f" + effect of {term.name}" for term in formula.absorbed)
    offsets += " + error(t)" * bool(estimate.errors and estimate.errors.order)
    return Code(f"{formula.response_name} = {right}{offsets}")


def equation_digits(estimate: Estimate) -> int:
    """Enough that the equation as printed predicts well, which takes many when its terms nearly cancel."""
    return min(max(4, 3 + int(math.log10(max(statistics.cancellation(estimate), 1)))), 12)


def facts(estimate: Estimate) -> Facts:
    design = estimate.design
    r_squared, (f, df) = statistics.r_squared(estimate), statistics.overall_test(estimate)
    explained = proportion(r_squared)
    if not math.isnan(r_squared):
        explained += f" (adjusted {proportion(statistics.adjusted_r_squared(estimate))})"
    if estimate.absorbed:
        explained += f"; within {proportion(statistics.within_r_squared(estimate))}"
    test = "undefined"
    if not math.isnan(f):
        p = p_clause(float(f_p_value(f, estimate.df_model, df)))
        test = f"{number(f)} on {estimate.df_model:,} and {df_text(df)} df, {p}"
        test += ", for the terms beyond the absorbed factors" * bool(estimate.absorbed)
    sigma = f"{number(estimate.sigma)} on {estimate.df_resid:,} df"
    if design.plan.weights and not design.plan.by_frequency and estimate.sigma > 0:
        sigma += f", at weight 1; {number(statistics.typical_error(estimate))} for a row of mean weight"
    pairs = {
        "R²" if estimate.centred else "R², uncentred": explained,
        "Sigma": sigma,
        "F, Wald" if estimate.robust else "F": test if estimate.df_model else "",
        "AIC, BIC": f"{statistics.aic(estimate):,.1f}, {statistics.bic(estimate):,.1f}" if estimate.sse else "",
        "Rows": rows_used(estimate),
        "Absorbed": absorbed_levels(estimate),
        "Weights": f"{design.plan.weights}, {_WEIGHTINGS[design.plan.weighting]}" if design.plan.weights else "",
        "Baselines": "; ".join(f"{name} = {level}" for name, level in baselines(estimate).items()),
    }
    if estimate.errors:
        from betahat.render import errors

        pairs = errors.amended(pairs, estimate, estimate.errors)
    return Facts({label: text for label, text in pairs.items() if text})


def absorbed_levels(estimate: Estimate) -> str:
    factors = setting(estimate).get("absorbed", {})
    return "; ".join(f"{name}, {counted(levels, 'level')}" for name, levels in factors.items())


def setting(estimate: Estimate) -> dict[str, Any]:
    """What the summary says of absorbed factors, weights, clusters and units, as data; nothing of those not in use."""
    plan, absorbed = estimate.design.plan, estimate.absorbed
    factors = zip(plan.formula.absorbed, absorbed.groups if absorbed else (), strict=True)
    found = plan.roles | {"weighting": plan.weights and plan.weighting}
    found["absorbed"] = {term.name: len(groups) for term, groups in factors}
    return {name: value for name, value in found.items() if value}


def proportion(value: float) -> str:
    """Four decimals, or as many more as keep a value short of 1 from being printed as 1."""
    if not math.isfinite(value):
        return "undefined"
    return f"{value:.{min(max(4, 1 - math.floor(math.log10(1 - value))), 12) if value < 1 else 4}f}"


def rows_used(estimate: Estimate) -> str:
    return rows_text(estimate.design.plan, estimate.n, estimate.sample.dropped)


def rows_text(plan: Plan, n: int, dropped: Mapping[str, int]) -> str:
    if not dropped:
        return f"{n:,} used, none dropped"
    merged: Counter[str] = Counter()
    lags = dropped.keys() & {missing(name.key) for name in plan.lags if name.lag > 0}
    for cause, count in dropped.items():
        merged["a missing lag" if len(lags) > 1 and cause in lags else cause] += count
    return f"{n:,} used; {counted(sum(dropped.values()), 'row')} dropped: {by_cause(merged)}"


def baselines(estimate: Predictor) -> dict[str, str]:
    """The first level of each factor that is coded against it somewhere."""
    design = estimate.design
    return {
        variable.name: levels[0]
        for place, (variable, levels) in enumerate(design.factors.items())
        if place in design.layout.contrasted
    }
