"""Models from a formula and data, and further models on the rows of one that is already fitted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.arguments import several
from betahat.design.design import Design
from betahat.design.frequencies import Repeated
from betahat.design.plan import Plan, cluster_columns
from betahat.design.transforms import FUNCTIONS
from betahat.estimation.covariance import parse_covariance, with_covariance
from betahat.estimation.estimate import Estimate
from betahat.estimation.exclusion import Excluding, as_opened, exclusions
from betahat.estimation.fitting import least_squares
from betahat.estimation.model import Model
from betahat.estimation.notes import LeftOutOfDot, RowsExcluded
from betahat.estimation.planning import open_plan, with_time
from betahat.estimation.solver.solving import solve
from betahat.estimation.solver.summary import Recipe, Summary
from betahat.formula.terms import Term, expand
from betahat.formula.updating import with_dots_filled
from betahat.linalg.doubled import rounded
from betahat.note import Note
from betahat.sources.base import Source


def fitted(
    formula: str,
    data: Any,
    *,
    cov: str = "classical",
    executor: Any = None,
    **options: Any,
) -> Model:
    """What `betahat.fit` does. The `options` are those of `open_plan`."""
    parse_covariance(cov, len(set(cluster_columns(options.get("cluster")))))  # so that it fails before reading
    if options.get("errors") is not None:
        from betahat.estimation.autoregressive.fitting import order_of

        order_of(options["errors"])
    return with_covariance(fit_model(*open_plan(formula, data, **options), executor, cov=cov), cov)


def fit_model(
    plan: Plan, source: Source, executor: Any = None, saturated: bool = False, cov: str = "classical"
) -> Model:
    """`saturated` allows more columns than rows, for a search. `cov` is the covariance that is to follow."""
    if plan.errors is None:
        return _by_least_squares(plan, source, executor, saturated)
    from betahat.estimation.autoregressive.fitting import check_plan, with_errors

    check_plan(plan, cov, searching=saturated)
    return with_errors(_by_least_squares(plan, source, executor, saturated))


def _by_least_squares(plan: Plan, source: Source, executor: Any, saturated: bool) -> Model:
    if plan.excluded:
        executor = None  # a worker does not know its rows' numbers
    source, clock = with_time(plan, source, executor)
    if plan.excluded:
        source = Excluding(source, plan.columns[0], plan.excluded)
    estimate, recipe, summary = least_squares(plan, source, clock, executor, saturated)
    if plan.weights and plan.by_frequency:
        source, executor = Repeated(source, plan.weights), None
    last_pass = None if estimate.absorbed else (recipe, summary)
    return Model(estimate, source, executor, (), (*source.notes(plan.columns), *plan_notes(plan)), last_pass)


def plan_notes(plan: Plan) -> Iterator[Note]:
    if plan.left_out:
        yield LeftOutOfDot(plan.left_out)
    if plan.excluded:
        yield RowsExcluded(plan.excluded)


def fit_options(model: Model) -> dict[str, Any]:
    """The keywords of `betahat.fit` that give this model again, but for those left at their defaults."""
    plan = model.estimate.design.plan
    options = plan.roles | {"cov": covariance_option(model), "label": plan.label}
    given = options | {"exclude": exclusions(model, plan.excluded) or None}
    if plan.weighting == "precision":
        del given["weighting"]
    return {name: value for name, value in given.items() if value is not None}


def covariance_option(model: Model) -> str | None:
    robust = model.estimate.robust
    return robust.name.removeprefix("clustered").strip() or None if robust else None


def updated(model: Model, formula: str | None = None, **changes: Any) -> Model:
    """The model fitted afresh to its data, with other options, or a formula in which "." is what it had.

    An option of None goes back to its default.
    """
    model.source.check_unchanged()
    plan, source = model.estimate.design.plan, as_opened(model.source)
    options: dict[str, Any] = fit_options(model) | {"executor": model.executor, "exclude": _numbered(plan.excluded)}
    if changes.get("cluster") is not None and not plan.clusters:
        options.pop("cov", None)
    if "cluster" in changes and changes["cluster"] is None and options.get("cov") == "CR2":
        del options["cov"]
    if changes.get("errors") is not None and plan.errors is None:
        options.pop("cov", None)
    if "weights" in changes and changes["weights"] is None:
        options.pop("weighting", None)
    options = {name: value for name, value in (options | changes).items() if value is not None}
    text = plan.formula.text if formula is None else with_dots_filled(formula, plan.formula)
    if text != formula and formula is not None:
        whole = expand(text, source.names, source.find, functions=FUNCTIONS)
        text = whole.rewritten(term.code for term in whole.terms)
    result = fitted(text, source, **options)
    return result if formula else replace(result, remarks=model.remarks)


def without(model: Model, rows: Any) -> Model:
    """With these rows excluded too."""
    return updated(model, exclude=[*_numbered(model.estimate.design.plan.excluded), *several(rows)])


def _numbered(rows: Iterable[int]) -> list[str]:
    return [f"row {row}" for row in rows]


def _on_same_rows(model: Model, formula: str) -> tuple[Plan, Source]:
    old = model.estimate.design.plan
    also = tuple(dict.fromkeys((*old.formula.inputs, *old.also)))
    plan, source = open_plan(formula, as_opened(model.source), also=also, label=old.label, **old.roles)
    return replace(plan, excluded=old.excluded) if old.excluded else plan, source


def refit(model: Model, formula: str, saturated: bool = False) -> Model:
    """Another formula on this model's rows and weights, less any rows that lack one of its further columns."""
    model.source.check_unchanged()
    return fit_model(*_on_same_rows(model, formula), model.executor, saturated)


def restrict(model: Model, terms: Iterable[Term]) -> Model:
    """The model with only these of its terms, on the same rows: from its summary, wherever that holds the answer."""
    old = model.estimate.design
    formula = old.formula.rewritten(term.code for term in terms)
    plan, _ = _on_same_rows(model, formula)
    design = Design(plan, tuple(old.factors[variable] for variable in plan.factors), old.state, old.clock)
    smaller = part_of_summary(*model.last_pass, design) if model.last_pass else None
    estimate = solve(*smaller) if smaller else None
    if isinstance(estimate, Estimate):
        return Model(estimate, model.source, model.executor, (), model.reading, smaller)
    return refit(model, formula)


def part_of_summary(recipe: Recipe, summary: Summary, design: Design) -> tuple[Recipe, Summary] | None:
    """The summary of a design whose working columns are all among this summary's; None if they are not."""
    old, new = recipe.design.layout, design.layout
    column_of = {column.key: j for j, column in enumerate(old.columns)}
    product_row = {(frozenset(product), shifted): row for (product, shifted), row in old.products.items()}
    input_place = {key: place for place, key in enumerate(recipe.design.plan.numeric)}
    try:
        kept = np.array([column_of[column.key] for column in new.columns], np.intp)
        products = [product_row[frozenset(product), shifted] for product, shifted in new.products]
    except KeyError:
        return None
    inputs = np.array([input_place[key] for key in design.plan.numeric], np.intp)
    rows = np.array([0, *(inputs + 1), old.response_row, *products])
    if not np.array_equal(rows[new.base[:-1]], old.base[kept]) or (old.shifted[rows] > new.shifted).any():
        return None
    k = len(old.columns)
    columns = np.append(kept, np.arange(k, old.structure.size))
    gram, guess = summary.gram, recipe.guess
    if guess is not None:  # what the dropped columns took off the response goes back on
        back = np.eye(old.structure.size)[k]
        back[:k] = guess
        back[kept] = 0.0
        gram, guess = rounded(gram).copy(), guess[kept]
        gram[k] = back @ gram
        gram[:, k] = gram @ back
    shifts = summary.shifts[rows]
    part = replace(
        summary,
        gram=gram[columns[:, None], columns],
        shifts=shifts,
        moments=summary.moments[:, rows],
        lows=summary.lows[inputs],
        highs=summary.highs[inputs],
    )
    return Recipe(design, shifts, guess, recipe.slices), part
