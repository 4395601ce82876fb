"""The printed summary of many fits."""

from __future__ import annotations

from typing import Any

import numpy as np

from betahat.errors import counted, listing
from betahat.inference.f_tests import FTest
from betahat.many import notes, tables
from betahat.many.differences import heterogeneity
from betahat.many.fits import Fits
from betahat.many.results import NO_FIT
from betahat.note import worded
from betahat.table import Block, Facts, Page, Table, number
from betahat.table.cells import p_clause

_MOST_COEFFICIENTS = 48
_MOST_FITS = 50
_MOST_TERMS = 6
_ENDS = 5


def all_notes(fits: Fits) -> tuple[str, ...]:
    return worded([*fits.notes(), *([notes.Overlapping()] if fits.window and fits.window.overlaps else [])])


def summary_page(fits: Fits, level: float, adjust: str | None = None, test: FTest | None = None) -> Page:
    """Every coefficient if they are few; otherwise a line for each fit, or for the first and the last few."""
    size, k = len(fits.keys), len(fits.names)
    statistics, remarks = tables.statistics(fits), all_notes(fits)
    blocks: list[Block] = []
    shown = np.arange(size) if size <= _MOST_FITS else np.r_[:_ENDS, size - _ENDS : size]
    columns: dict[str, Any] = {"n": statistics["n"][shown]}
    if size * k <= _MOST_COEFFICIENTS or adjust:
        table = tables.coefficient_table(fits, level, adjust)
        title, rows = table.title, slice(None)
        if len(table) > _MOST_COEFFICIENTS:
            slopes = np.where(table["term"] == "Intercept", np.nan, table["p_value"]) if k > 1 else table["p_value"]
            rows, title = np.argsort(slopes, kind="stable")[:20], f"{title}: the 20 with the smallest p"  # type: ignore[assignment]
        blocks.append(Table({name: table[name][rows] for name in table}, title, table.notes[: bool(adjust)]))
        title = "Each fit"
    else:
        first = slice(_MOST_TERMS)
        columns = tables.keyed(
            fits.names[first], fits.results.coef[first, shown], columns | {"sigma": 0, "r_squared": 0}
        )
        title = "Each fit's estimates" + f", of the first {_MOST_TERMS} coefficients" * (k > _MOST_TERMS)
    columns |= {name: statistics[name][shown] for name in ("sigma", "r_squared")}
    title += f": the first {_ENDS} and the last {_ENDS}" * (len(shown) < size)
    blocks.append(Table(tables.keyed(fits.keys.headings, fits.keys.arrays(shown), columns), title))
    if size > 12 and len(fits.keys.responses) * k * bool(fits.keys.columns) <= _MOST_COEFFICIENTS:
        blocks.append(tables.spread_table(fits))
    comparable = (
        fits.by and not (fits.window or fits.own_constants) and 0 < k * len(fits.families) <= _MOST_COEFFICIENTS
    )
    if comparable and (table := heterogeneity(fits))["df"].any():
        blocks.append(table)
        remarks += tuple(note for note in test.notes if note not in table.notes) if test else ()
    formula = " ".join(fits.formula.split())
    return Page(formula if len(formula) <= 200 else f"{formula[:200]} ...", [*blocks, _facts(fits, test), *remarks])


def _facts(fits: Fits, test: FTest | None) -> Facts:
    plan, window = fits.design.plan, fits.window
    n = fits.results.n[fits.results.route != NO_FIT]
    parts = [*["response"] * bool(fits.keys.responses), *fits.by, *["window"] * bool(window)]
    made = f"{len(n):,} of " * (len(n) < len(fits.keys))
    pairs = {"Fits": f"{made}{len(fits.keys):,}, one for each {listing(parts)}"}
    if window:
        length = {"all": "all rows so far", "rows": f"the last {counted(window.size, 'row')}"}
        moves = f", moved {window.step:,} rows at a time" * (window.step > 1)
        order = f" by {plan.time}" if plan.time else ""
        pairs["Window"] = f"{length.get(window.unit, f'the last {window.written}')}{order}{moves}"
    if len(n):
        pairs["Rows"] = f"{n.min():,}{f' to {n.max():,}' * int(n.max() > n.min())} used in each"
    if test:
        f = f"F = {number(test.f)} on {test.df:,} and {test.df_resid:,} df"
        pairs["All groups alike"] = f"{f}, {p_clause(test.p_value)} (Chow's test)"
    pairs["Weights"] = f"{plan.weights} ({plan.weighting})" if plan.weights else ""
    pairs["Baselines"] = "; ".join(f"{name} = {levels[0]}" for name, levels in fits.levels.items())
    return Facts({label: text for label, text in pairs.items() if text})
