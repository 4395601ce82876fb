"""The error in each fold of a cross-validation, and how often a search chose each term."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from betahat.estimation.estimate import Estimate
from betahat.render.figures import marks
from betahat.render.figures.style import BLUE, GREY, VERMILION, Panel, label_axes, legend
from betahat.validation.cross_validation import Validated, as_fitted

_MOST_NAMED = 40


def panels(result: Validated, estimate: Estimate, shares: Mapping[str, float] | None) -> list[Panel]:
    """`estimate` is fitted to all rows, and `shares` are a search's."""
    chosen = [term.name for term in estimate.design.formula.terms]
    return [_fold_errors(result, as_fitted(estimate, result.folds)[0]), *([_choices(shares, chosen)] if shares else [])]


def _fold_errors(result: Validated, fitted_rmse: float) -> Panel:
    """`fitted_rmse` is that of the rows as fitted, or NaN."""
    folds, response = result.folds, result.scorer.design.formula.response
    errors, named = np.array([one.errors.rmse for one in result.by_fold]), len(folds.labels) <= _MOST_NAMED

    def draw(axes: Axes) -> None:
        axes.plot(errors, np.arange(len(errors)) + (not named), "o", color=BLUE, markersize=5.5 if named else 2)
        lines = {"all held-out rows": axes.axvline(result.total.errors.rmse, color=VERMILION, linewidth=1.4)}
        if np.isfinite(fitted_rmse):
            lines["the rows as fitted"] = axes.axvline(fitted_rmse, color=GREY, linewidth=1.2, linestyle="--")
        if named:
            marks.name_rows(axes, folds.labels)
        axes.set_xlim(0, 1.08 * max(np.nanmax(errors), np.nan_to_num(fitted_rmse)) or 1)
        by = folds.column if folds.split != "clusters" else None
        label_axes(axes, f"RMSE of {response.name if response else ''}", by or "Fold")
        legend(axes, list(lines.values()), list(lines))

    return Panel("Error on held-out rows", draw, marks.size_for_rows(len(errors) * named))


def _choices(shares: Mapping[str, float], chosen: Sequence[str]) -> Panel:
    """`chosen` are the terms that the search chose on all rows."""
    names = sorted(shares, key=lambda name: (-shares[name], name not in chosen))[:_MOST_NAMED]
    values, inside = np.array([100 * shares[name] for name in names]), np.isin(names, list(chosen))

    def draw(axes: Axes) -> None:
        dots = {}
        for label, rows, colour in (("chosen on all rows", inside, BLUE), ("left out", ~inside, GREY)):
            if rows.any():
                places, some = np.flatnonzero(rows), values[rows]
                dots[label] = marks.intervals(
                    axes, places, (some, 0 * some, some), colour, "o" if colour == BLUE else "s"
                )
        marks.name_rows(axes, names)
        axes.set_xlim(-3, 103)
        cut = f"{len(names)} of {len(shares):,} terms" if len(names) < len(shares) else ""
        label_axes(axes, "Folds that chose the term, %", cut)
        legend(axes, list(dots.values()), list(dots))

    return Panel("How often each term was chosen", draw, marks.size_for_rows(len(names)))
