"""The section of a report on the squares and interactions that could be added."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from betahat.design.transforms import Logarithm, transform_of
from betahat.diagnostics.checkup import Checkup
from betahat.diagnostics.finding import LEAST_SHARE, Finding
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference import statistics
from betahat.render.report import checks
from betahat.render.report.document import Part
from betahat.render.report.parts import (
    NO_ROWS,
    without,
)
from betahat.selection import candidates
from betahat.selection.extensions import extension_table, residual_share
from betahat.table import Table

_MOST_PAIRS = 120
_MANY_ROWS = 200_000
_MOST_EXTENSIONS = 6
_PROMISING = -2.0
"""A smaller change in AIC than this is no evidence for either model."""


def extensions(model: Model, checkup: Checkup | None) -> Iterator[Part]:
    estimate = model.estimate
    if checkup is None:
        yield NO_ROWS
        return
    if estimate.exact or estimate.df_resid < 2:
        yield "The model leaves nothing for a further term to explain."
        return
    if estimate.errors:
        yield "Each further term would need the errors' memory to be fitted again, so none is tried here."
        return
    table, tried = _tried_terms(model, checkup)
    promising = np.flatnonzero(table["aic_change"] < _PROMISING)
    r_squared = statistics.r_squared(estimate)
    if not len(table):
        yield "The model has no square or interaction to try."
    elif not len(promising):
        yield f"{tried} None lowers AIC by more than {-_PROMISING:g}, so none is worth adding."
    else:
        best = table.take(promising[:_MOST_EXTENSIONS])
        share = residual_share(estimate, best["gain"][0], best["df"][0])
        check = "curvature" if best["terms"][0] in _squares(estimate) else "interactions"
        yield (
            f"{tried} AIC falls by more than {-_PROMISING:g} for {len(promising):,} of them. "
            f"The best is {best['terms'][0]}, which takes R² from "
            f"{r_squared:.3f} to {best['r_squared'][0]:.3f}"
            + (": too little to matter." if share < LEAST_SHARE else f".{_asked_for(checkup[check])}")
        )
        yield without(best, "n", "aic", *(("f", "p_value") if estimate.robust else ()))


def _squares(estimate: Estimate) -> list[str]:
    """But for those of logarithms, which nobody could read."""
    return [
        square.code
        for square in candidates.squares(estimate)
        if not isinstance(transform_of(square.variables[0].expression), Logarithm)
    ]


def _tried_terms(model: Model, checkup: Checkup) -> tuple[Table, str]:
    """Where every pair would take too long, those of the strongest predictors and any that the checks suspect."""
    estimate = model.estimate
    most = _MOST_PAIRS if estimate.n <= _MANY_ROWS else _MOST_PAIRS // 8
    mains = [term for term in estimate.design.formula.terms if len(term.variables) == 1]
    pairs = [pair.code for pair in candidates.interactions(estimate, most)]
    every = math.comb(len(mains), 2) <= most
    if not every and (suspects := checks.subjects(checkup, "interactions")):
        pairs += [f"{a.code}:{b.code}" for a, b in combinations(mains, 2) if f"{a.name}:{b.name}" in suspects]
    table = extension_table(model, False, False, False, [*pairs, *_squares(estimate)])
    tried = "Squares and interactions" if every else "Squares and the likeliest interactions"
    return table, f"{tried} were added one at a time ({len(table):,} in all)."


def _asked_for(finding: Finding) -> str:
    """AIC allows neither for the number of terms tried nor for a fault that a further term only hides."""
    if finding.verdict == "not checked":
        return ""
    if finding.cause:
        return " Mend what is wrong first, since the need for it may then go."
    if finding.verdict in ("problem", "doubtful"):
        return " That could be luck." * (finding.verdict == "doubtful")
    return " The checks, which allow for luck and for simpler changes, do not ask for it."
