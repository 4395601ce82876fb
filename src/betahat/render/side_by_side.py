"""Several fits in one table, a column for each, as papers print them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping

from betahat.errors import counted, listing
from betahat.estimation.estimate import Estimate
from betahat.inference import statistics
from betahat.inference.comparing import same_total, why_not_comparable
from betahat.inference.distributions import t_p_value
from betahat.render.summary import baselines, proportion
from betahat.table import Table, number

_STARS = (0.05, 0.01, 0.001)


def side_by_side_table(
    estimates: Mapping[str, Estimate], digits: int, stars: bool, selected: Collection[str] = ()
) -> Table:
    """`selected` are the labels of the fits that a search chose."""
    names: dict[object, str] = {}  # by key, so that a:b and b:a share a row
    cells: dict[str, dict[object, str]] = {label: {} for label in estimates}
    for label, estimate in estimates.items():
        design, p_values = estimate.design, t_p_value(statistics.t_values(estimate), estimate.coef_df)
        rows = zip(design.layout.columns, estimate.coef, estimate.std_errors, p_values, strict=True)
        for column, value, error, p in list(rows)[design.shown]:
            # A level's coefficient is a difference from the baseline in one coding, and a mean in the other.
            key = column.key, column.name.count("[T.")
            names.setdefault(key, column.name)
            cells[label][key] = _cell(value, error, digits) + "*" * (stars and sum(p < limit for limit in _STARS))
    names = dict(sorted(names.items(), key=lambda pair: pair[1] != "Intercept"))
    for label, estimate in estimates.items():
        for term in estimate.design.formula.absorbed:
            names.setdefault(("absorbed", term.key), f"{term.name} effects")
            cells[label]["absorbed", term.key] = "yes"
    footers = {label: _footer(estimate, digits) for label, estimate in estimates.items()}
    for name in next(iter(footers.values())):
        if any(footer[name] not in ("", "classical") for footer in footers.values()):
            names[name] = name
            for label, footer in footers.items():
                cells[label][name] = footer[name]
    columns = {label: [cells[label].get(key, "") for key in names] for label in estimates}
    responses = {fit.design.formula.response.name: None for fit in estimates.values() if fit.design.formula.response}
    notes = _notes(estimates, stars, selected)
    return Table({"term": list(names.values())} | columns, f"Models of {listing(responses)}", notes)


def _cell(value: float, error: float, digits: int) -> str:
    """Both to the same place: the estimate's `digits`, or finer if the error needs it to show two."""
    if math.isnan(value):
        return "aliased"
    if not error > 0:
        return number(value, digits)
    decimals = max(digits - 1 - math.floor(math.log10(max(abs(value), error))), 1 - math.floor(math.log10(error)), 0)
    if decimals > 8 or abs(value) >= 1e12:
        return f"{value:.{digits}g} ({error:.{max(digits - 1, 2)}g})"
    form = f"z{',' if max(abs(value), error) >= 1e4 else ''}.{decimals}f"
    return f"{value:{form}} ({error:{form}})"


def _footer(estimate: Estimate, digits: int) -> dict[str, str]:
    robust, errors, ways = estimate.robust, estimate.errors, estimate.design.plan.clusters
    counts = robust.clusters.counts if ways and robust and robust.clusters else ()
    return {
        "Standard errors": robust.name if robust else errors.name if errors else "classical",
        "Clusters": "; ".join(f"{count:,} ({way})" for way, count in zip(ways, counts, strict=False)),
        "Rows": f"{estimate.n:,}",
        "R²": proportion(statistics.r_squared(estimate)),
        "Adjusted R²": proportion(statistics.adjusted_r_squared(estimate)),
        "Within R²": proportion(statistics.within_r_squared(estimate)) if estimate.absorbed else "",
        "Sigma": number(estimate.sigma, digits + 1),
        "AIC": f"{statistics.aic(estimate):,.1f}" if estimate.sse else "undefined",
    }


def _notes(estimates: Mapping[str, Estimate], stars: bool, selected: Collection[str]) -> Iterator[str]:
    key = "; ".join(f"{'*' * count} p < {limit}" for count, limit in enumerate(_STARS, 1))
    yield "Standard errors are in brackets." + f" {key}." * stars
    for label, estimate in estimates.items():
        plan = estimate.design.plan
        parts = [
            " ".join(plan.formula.text.split()),
            label in selected and "chosen by a search, for which its standard errors do not allow",
            plan.weights and f"weighted by {plan.weights}{f' ({plan.weighting})' * (plan.weighting != 'precision')}",
            plan.excluded and f"{counted(len(plan.excluded), 'row')} excluded",
            estimate.errors and f"{estimate.errors.name} errors, with R² and sigma of the whitened rows",
            not estimate.centred and "R² uncentred",
            *(f"baseline {name} = {level}" for name, level in baselines(estimate).items()),
        ]
        yield f"{label}{'' if label.endswith(')') else ':'} {'; '.join(part for part in parts if part)}"
    (first, reference), *others = estimates.items()
    for label, estimate in others:
        if cause := why_not_comparable(reference, estimate):
            yield f"R², sigma and AIC of {first} and {label} cannot be compared: {cause}."
        elif reference.errors or estimate.errors:
            yield f"Compare {first} and {label} by AIC, which counts the errors' coefficients, and not by R² or sigma."
        elif not same_total(reference, estimate):
            yield f"R² of {first} and {label} cannot be compared: they are shares of different totals."
