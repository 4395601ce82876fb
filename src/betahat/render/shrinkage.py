"""A penalised fit as tables and a page."""

from __future__ import annotations

import math

import numpy as np

from betahat.errors import listing
from betahat.note import worded
from betahat.render.summary import baselines, proportion, rows_text
from betahat.shrinkage.penalised import Penalised, terms_in
from betahat.table import Facts, Page, Table, number

_CHOICES = {
    None: "as given",
    "min": "with the least cross-validated error",
    "1se": "the largest whose cross-validated error is within one standard error of the least",
}
_MOST_SHOWN = 40


def path_table(fit: Penalised) -> Table:
    path = fit.path
    columns = {"penalty": path.penalties, "terms": terms_in(fit.design, path.coefficients).sum(axis=1)}
    columns |= {"rmse": path.rmse, "rmse_std_error": path.rmse_std_errors, "r_squared": path.r_squared}
    chosen = np.arange(len(path.penalties)) == fit.place
    return Table(columns | {"chosen": chosen}, f"The path of the {fit.method} penalty, with cross-validated errors")


def page(fit: Penalised) -> Page:
    design, path, place = fit.design, fit.path, fit.place
    terms, plan = design.formula.terms, design.plan
    inside = terms_in(design, fit.coef)
    pairs = {"Penalty": f"{number(path.penalties[place])}, {_CHOICES[fit.rule]}"}
    if not math.isnan(fit.error):
        r_squared = f"R²{', uncentred,' * (not fit.centred)} {proportion(path.r_squared[place])}"
        rmse = f"RMSE {number(path.rmse[place])} (standard error {number(path.rmse_std_errors[place], 2)})"
        pairs["Cross-validated"] = f"{rmse}, {r_squared}"
    if not inside.all():
        out = listing(term.name for term, has in zip(terms, inside, strict=True) if not has)
        pairs["Left out"] = f"{np.count_nonzero(~inside):,} of {len(terms):,}: {out}"
    pairs |= {
        "Not penalised": listing(fit.kept),
        "Rows": rows_text(plan, fit.n, fit.dropped),
        "Weights": f"{plan.weights}, {plan.weighting}" if plan.weights else "",
        "Baselines": "; ".join(f"{name} = {level}" for name, level in baselines(fit.rows).items()),
    }
    facts = Facts({label: text for label, text in pairs.items() if text})
    return Page(f"{fit.method.capitalize()}: {design.formula.text}", [_leading(fit), facts, *worded(fit.notes)])


def _leading(fit: Penalised) -> Table:
    """The coefficients of the terms that are in; of many, those that are kept and those with the largest effects."""
    design, terms = fit.design, fit.design.formula.terms
    inside = np.flatnonzero(terms_in(design, fit.coef))
    sizes = [math.inf if terms[i].name in fit.kept else abs(fit.path.effects[fit.place, i]) for i in inside]
    shown = np.sort(inside[np.argsort(np.negative(sizes), kind="stable")[:_MOST_SHOWN]])
    rows = np.r_[(slice(0, design.formula.intercept), *(design.layout.slices[i] for i in shown))]
    title = f"The {len(shown)} terms with the largest effects, of {len(inside):,}" * (len(shown) < len(inside))
    return Table({"term": [design.names[j] for j in rows], "estimate": fit.coef[rows]}, title)
