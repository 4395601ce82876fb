"""Models from a formula and data, and further models on the rows of one that is already fitted."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.design.design import Design
from betahat.design.plan import Plan
from betahat.design.timeline import Lagged
from betahat.estimation.estimate import Estimate
from betahat.estimation.fitting import least_squares, open_plan, with_time
from betahat.estimation.model import Model
from betahat.estimation.solving import solve
from betahat.estimation.summary import Recipe, Summary
from betahat.formula.terms import Term
from betahat.linalg.doubled import rounded
from betahat.sources.base import Source


def fit_model(plan: Plan, source: Source, executor: Any = None, saturated: bool = False) -> Model:
    """`saturated` allows more columns than rows, for a search."""
    source, clock = with_time(plan, source, executor)
    estimate, recipe, summary = least_squares(plan, source, clock, executor, saturated)
    return Model(estimate, source, executor, (), source.notes(plan.columns), (recipe, summary))


def _unlagged(model: Model) -> Source:
    return model.source.source if isinstance(model.source, Lagged) else model.source


def _on_same_rows(model: Model, formula: str) -> tuple[Plan, Source]:
    plan = model.estimate.design.plan
    also = tuple(dict.fromkeys((*plan.formula.inputs, *plan.also)))
    return open_plan(formula, _unlagged(model), plan.weights, plan.time, plan.cluster, also)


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
    smaller = _part_of(*model.last_pass, design) if model.last_pass else None
    estimate = solve(*smaller) if smaller else None
    if isinstance(estimate, Estimate):
        return Model(estimate, model.source, model.executor, (), model.reading, smaller)
    return refit(model, formula)


def _part_of(recipe: Recipe, summary: Summary, design: Design) -> tuple[Recipe, Summary] | None:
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
    if not np.array_equal(rows[new.base[:-1]], old.base[kept]):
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
