"""How a fit's report opens: how it was fitted, its key figures, and how much it explains."""

from __future__ import annotations

import math
from collections.abc import Iterator

from betahat.effects.quantities import response_name
from betahat.errors import listing
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference import statistics
from betahat.plotting.response import explained
from betahat.render.commands import has_given_weights
from betahat.render.report.parts import rows_of, share_words, typical_error
from betahat.render.report.validation import ValidationOutcome
from betahat.render.words.effects import interval_words
from betahat.table import p_value


def method(model: Model) -> str:
    """The line under the title."""
    estimate, plan = model.estimate, model.estimate.design.plan
    parts = [f"{'Generalised least' if estimate.errors else 'Least'} squares on {rows_of(model)}"]
    if plan.weights:
        parts.append(f"{plan.weighting} weights {'from an array' if has_given_weights(model) else plan.weights}")
    if plan.unit:
        parts.append(f"a panel by {plan.unit}" + f" and {plan.time}" * bool(plan.time))
    if absorbed := estimate.absorbed:
        counts = (
            f"{term.name} ({len(groups):,} levels)"
            for term, groups in zip(plan.formula.absorbed, absorbed.groups, strict=True)
        )
        parts.append(f"absorbing {listing(counts)}")
    if estimate.errors:
        parts.append(f"{estimate.errors.name} errors")
    if estimate.robust:
        kind = estimate.robust.name.removeprefix("clustered").strip()
        parts.append(
            f"{kind} standard errors".strip() + f" clustered by {listing(plan.clusters)}" * bool(plan.clusters)
        )
    return "; ".join(parts)


def highlights(estimate: Estimate, unseen: ValidationOutcome) -> list[tuple[str, str]]:
    dropped, used = sum(estimate.sample.dropped.values()), "cases" if estimate.design.plan.by_frequency else "rows used"
    label = "variation explained (R²)" if estimate.centred else "R², uncentred"
    shares = [
        (share_words(max(explained(estimate), 0)), "R², with the absorbed factors" if estimate.absorbed else label)
    ]
    if estimate.absorbed:
        shares.append((share_words(statistics.within_r_squared(estimate)), "R² within their levels"))
    shares[1:1] = unseen.highlights()
    rows = f"{estimate.n:,}", used + f", {dropped:,}{' rows' * (used == 'cases')} dropped" * bool(dropped)
    return [*shares, typical_error(estimate, "typical error"), rows]


def overall(estimate: Estimate, level: float, tested: bool) -> Iterator[str]:
    """`tested` is false where the F test cannot be trusted: after a search, or with a fault that spoils it."""
    formula, response = estimate.design.formula, response_name(estimate)
    if not estimate.df_model and not estimate.absorbed:
        if estimate.rank and estimate.df_resid and not formula.offsets and formula.intercept:
            (row,) = statistics.coefficient_table(estimate, level).take(0).rows()
            yield f"The mean of {response} is {interval_words((row['estimate'], row['lower'], row['upper']), level)}."
        return
    if estimate.exact or not estimate.df_resid:
        yield f"The model reproduces {response} exactly, so nothing is left to judge its uncertainty by."
        return
    chance = _against_chance(statistics.overall_p_value(estimate) if tested else math.nan)
    share = f"{share_words(max(explained(estimate), 0))} of the variation in {response}"
    share += " about 0" * (not estimate.centred)
    if estimate.absorbed:  # the F test is of the terms alone
        absorbed, within = listing(term.name for term in formula.absorbed), statistics.within_r_squared(estimate)
        terms = f" Of what those effects leave, the predictors explain {share_words(within)}{chance}."
        yield f"With the effects of {absorbed}, the model explains {share}." + terms * bool(estimate.df_model)
    elif estimate.errors and estimate.errors.order:  # and here of the whitened rows
        whitened = share_words(statistics.r_squared(estimate))
        yield f"The predictors explain {share}. With the errors' memory taken out, they explain {whitened}{chance}."
    else:
        yield f"The model explains {share}{chance}."


def _against_chance(p: float) -> str:
    if math.isnan(p):
        return ""
    if p > 0.05:
        return f", which is no more than chance alone could give (p = {p_value(p)})"
    return (
        f", more than chance is likely to give (p = {p_value(p)})" if p > 0.001 else ", far more than chance would give"
    )
