"""Several fits in one table, a column for each, as papers print them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from betahat.errors import listing
from betahat.estimation.estimate import Estimate
from betahat.inference import statistics
from betahat.inference.comparing import same_total, why_not_comparable
from betahat.inference.distributions import t_p_value
from betahat.render.summary import baselines, proportion
from betahat.table import Table, number

_STARS = (0.05, 0.01, 0.001)


def side_by_side_table(estimates: Mapping[str, Estimate], digits: int, stars: bool) -> Table:
    names: dict[object, str] = {}  # by key, so that a:b and b:a share a row
    cells: dict[str, dict[object, str]] = {}
    for label, estimate in estimates.items():
        p_values = t_p_value(statistics.t_values(estimate), estimate.df)
        cells[label] = {}
        for column, *values, p in zip(
            estimate.design.layout.columns, estimate.coef, estimate.std_errors, p_values, strict=True
        ):
            # A level's coefficient is a difference from the baseline in one coding, and a mean in the other.
            key = column.key, column.name.count("[T.")
            names.setdefault(key, column.name)
            cells[label][key] = _cell(values[0], values[1], digits) + "*" * (
                stars and sum(p < limit for limit in _STARS)
            )
    keys = sorted(names, key=lambda key: names[key] != "Intercept")
    columns = {"term": [*(names[key] for key in keys), "Rows", "R²", "Adjusted R²", "Sigma", "AIC"]}
    for label, estimate in estimates.items():
        columns[label] = [*(cells[label].get(key, "") for key in keys), *_footer(estimate, digits)]
    responses = {fit.design.formula.response.name: None for fit in estimates.values() if fit.design.formula.response}
    return Table(columns, f"Models of {listing(responses)}", _notes(estimates, stars))


def _cell(value: float, error: float, digits: int) -> str:
    """Both to the same place: the estimate's `digits`, or finer if the error needs it to show two."""
    if math.isnan(value):
        return "aliased"
    if not error > 0:
        return number(value, digits)
    decimals = max(digits - 1 - math.floor(math.log10(max(abs(value), error))), 1 - math.floor(math.log10(error)), 0)
    if decimals > 8 or abs(value) >= 1e12:
        return f"{value:.{digits}g} ({error:.2g})"
    form = f"z{',' if max(abs(value), error) >= 1e4 else ''}.{decimals}f"
    return f"{value:{form}} ({error:{form}})"


def _footer(estimate: Estimate, digits: int) -> list[str]:
    shares = statistics.r_squared(estimate), statistics.adjusted_r_squared(estimate)
    return [
        f"{estimate.n:,}",
        *(proportion(share) for share in shares),
        number(estimate.sigma, digits + 1),
        f"{statistics.aic(estimate):,.1f}" if estimate.sse else "undefined",
    ]


def _notes(estimates: Mapping[str, Estimate], stars: bool) -> Iterator[str]:
    key = "; ".join(f"{'*' * count} p < {limit}" for count, limit in enumerate(_STARS, 1))
    yield "Standard errors are in brackets." + f" {key}." * stars
    for label, estimate in estimates.items():
        plan = estimate.design.plan
        parts = [
            " ".join(plan.formula.text.split()),
            plan.weights and f"weighted by {plan.weights}",
            estimate.robust and f"{estimate.robust.name} standard errors",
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
