"""From a summary to an estimate, or to the precision that another pass must have."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.arrays import EPS, Floats
from betahat.design import rounding
from betahat.design.blocks import by_cause
from betahat.design.design import Design
from betahat.design.transforms import transform_of
from betahat.errors import DataError, ModelError, counted
from betahat.estimation.estimate import Estimate, Sample
from betahat.estimation.solver.summary import Recipe, Summary
from betahat.linalg import factor, sliced
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.factor import Factorisation, Sensitivity
from betahat.linalg.origin import Origin
from betahat.linalg.reduction import Reduction
from betahat.spelling import either

if TYPE_CHECKING:
    from betahat.estimation.absorbed.sweep import Absorbed

TOLERANCE = 1e-13
"""The relative error allowed in a coefficient, a standard error or sigma."""
_ABSORBED_TOLERANCE = _SPLINE_TOLERANCE = 1e-11
_SWEEP_UNIT = 1e-13
"""What sweeping can leave of a column that the absorbed factors explain wholly, as a share of its spread."""
_FULL_ACCURACY_COLUMNS = 300
"""Past this width the tolerance grows with its square, to 1e-10 at the limit, since a precise solve costs its cube."""
_ALIASED_IN_SAMPLE = 1e13
"""A variance inflation past this in a sample may only mean that the sample missed a column's few non-zero rows."""


def _tolerance(design: Design) -> float:
    """A spline's columns are close to each other, and the last digits of their coefficients do not move the curve."""
    variables = design.formula.variables if design.layout.products else ()
    has_spline = any(transform_of(variable.expression).spline for variable in variables)
    return max(TOLERANCE * max(1.0, len(design.names) / _FULL_ACCURACY_COLUMNS) ** 2, _SPLINE_TOLERANCE * has_spline)


def solve(
    recipe: Recipe, summary: Summary, saturated: bool = False, absorbed: Absorbed | None = None
) -> Estimate | int:
    """The estimate, or else the number of slices that it needs. `saturated` allows more columns than rows.

    The summary's cross-products are those that are left after the `absorbed` factors.
    """
    design = recipe.design
    k = len(design.names)
    gram = rounded(summary.gram)
    squares = gram.diagonal()[: k + 1]
    if not all(1e-290 < square < 1e290 for square in squares.tolist()) or math.hypot(*summary.shifts.tolist()) > 1e145:
        _check_magnitudes(design, summary, squares)
    if summary.n < k and not saturated:
        filled = np.count_nonzero(squares[:k])
        if summary.n < filled and (filled > 1000 or not design.levels):
            raise too_few_rows(design, summary)
    origin = design.layout.origin(summary.shifts)
    # A cross-product's error is in proportion to what the pass added up, before the factors' part was subtracted.
    norms = np.sqrt(np.abs(squares + absorbed.explained.diagonal() if absorbed and not recipe.absorbed else squares))
    tolerance = max(_tolerance(design), _ABSORBED_TOLERANCE if absorbed else 0)
    if recipe.slices == 1:
        solved = _in_float64(recipe, summary, gram[: k + 1, : k + 1], origin, norms, tolerance)
        if isinstance(solved, int):
            return solved
    else:
        solved = _in_doubled(recipe, summary, origin, np.arange(k + 1), absorbed)
        if recipe.slices < sliced.MAX_SLICES:
            if (solved.aliased & (norms > 0)).any():
                return sliced.MAX_SLICES
            needed = _slices_for(_sensitivity(solved, solved.working, norms), summary.n, tolerance)
            if needed > recipe.slices:
                return needed
        if recipe.reduction and not _reduction_suffices(design, recipe.reduction, solved, norms, summary.n):
            return recipe.slices
    counts = tuple(
        tuple(summary.tallies[variable].counts[level] for level in levels)
        for variable, levels in zip(design.plan.factors, design.levels, strict=True)
    )
    sample = Sample(
        summary.n, summary.dropped, summary.lows, summary.highs, summary.moments, counts, summary.log_weights
    )
    kept = ~solved.aliased[:-1]
    constant = None
    if design.formula.intercept:
        constant = solved.factor[:-1, 0][kept]
    elif design.layout.adding_to_one:
        constant = solved.factor[:-1, design.layout.adding_to_one].sum(axis=1)[kept]
    # The columns may span the constant less plainly, as shares that add to 1 do: regress it on them to see.
    elif np.square(gram[-1, :k] @ solved.working[:-1, :-1])[kept].sum() > gram[-1, -1] * 0.99:
        if recipe.slices < sliced.MAX_SLICES:
            return sliced.MAX_SLICES
        on_constant = _in_doubled(recipe, summary, origin, np.append(np.arange(k), k + 1))
        constant = on_constant.factor[:-1, -1][kept] if on_constant.aliased[-1] else None
    df_resid = max(summary.n - int(np.count_nonzero(kept)) - (absorbed.df if absorbed else 0), 0)
    estimate = Estimate(design, sample, summary.shifts, solved, constant, df_resid=df_resid, absorbed=absorbed)
    if not saturated and summary.n < k and estimate.rank == summary.n < np.count_nonzero(squares[:k]):
        raise too_few_rows(design, summary)
    return estimate


def _in_float64(
    recipe: Recipe, summary: Summary, gram: Floats, origin: Origin, norms: Floats, tolerance: float
) -> Factorisation | int:
    """Cholesky's solution if its estimated error is within the tolerance, or else the slices that would bring it so."""
    solved, n = factor.plain(gram, origin), summary.n
    if solved is None:
        return sliced.MAX_SLICES
    working, added_error = solved.working, 0.0
    if recipe.guess is not None:
        solved = _with_guess(solved, recipe.guess, origin)
        added_error = 2 * float(np.linalg.norm(recipe.guess * norms[:-1])) * abs(working[-1, -1])
    distance = origin.distance(working, norms)
    if not clear_of_rounding(distance, summary.single):
        return sliced.MAX_SLICES
    sensitivity = _sensitivity(solved, working, norms)
    if float64_suffices(recipe.design, sensitivity, n, distance, added_error):
        return solved
    return _slices_for(sensitivity, n, tolerance / 2)


def _reduction_suffices(design: Design, reduction: Reduction, solved: Factorisation, norms: Floats, n: int) -> bool:
    if solved.aliased.any():
        return False
    inverse, reduced_norms, added_error = reduction.errors(solved.factor, solved.working, norms)
    return bool(float64_suffices(design, Sensitivity.of(solved.basis, inverse, reduced_norms), n, 0.0, added_error))


def clear_of_rounding(distance: Any, single: bool) -> Any:
    """Whether no column can be aliased. This rule and the next two take one fit's numbers, or arrays for a stack."""
    return distance * (rounding.SINGLE_UNIT if single else rounding.UNIT) < 1e-3


def float64_suffices(design: Design, sensitivity: Sensitivity, n: Any, distance: Any, added_error: float = 0.0) -> Any:
    if design.layout.does_arithmetic:  # a product or a power is rounded before its centre is taken off
        added_error = added_error + distance / np.sqrt(n)
    # A coefficient near zero cannot have 13 digits of its own, so its error is judged against a few standard errors.
    # One that is nearer to zero than chance allows may be exactly zero, and gets no such allowance.
    beyond_chance = np.logical_or.reduce((sensitivity.sizes < 1e-10 / n) & (sensitivity.moves != 0))
    floor = np.where(beyond_chance, 1e-12, np.minimum(np.sqrt(n) / 300, 0.2))
    unit = EPS * (1.5 + 1.5 * (n < 20_000))  # over many blocks, the errors of the sums average out
    return (sensitivity.worst(floor) + added_error) * unit <= _tolerance(design)


def magnification(sensitivity: Sensitivity, n: Any) -> Any:
    """The factor by which sums that are taken past float64 must be more precise than the result."""
    return sensitivity.worst(np.minimum(n * 1e-9, 0.2))


def _slices_for(sensitivity: Sensitivity, n: int, tolerance: float) -> int:
    return _fewest_slices(magnification(sensitivity, n), tolerance)


def _fewest_slices(worst: float, tolerance: float) -> int:
    return next((slices for slices in (2, 3) if worst * sliced.unit_roundoff(slices) <= tolerance), sliced.MAX_SLICES)


def _with_guess(solved: Factorisation, guess: Floats, origin: Origin) -> Factorisation:
    """Put back the fit that was taken off the response."""
    triangle, working = solved.factor.copy(), solved.working.copy()
    triangle[:-1, -1] += triangle[:-1, :-1] @ guess
    working[:-1, -1] -= np.where(solved.aliased[:-1], 0.0, guess) * working[-1, -1]
    return replace(solved, factor=triangle, working=working, basis=factor.users_basis(working, origin, solved.aliased))


def _sensitivity(solved: Factorisation, working: Floats, norms: Floats) -> Sensitivity:
    basis = solved.basis
    if np.count_nonzero(solved.aliased):
        basis, working = basis * ~solved.aliased, working * ~solved.aliased
    return Sensitivity.of(basis, working, norms)


def _in_doubled(
    recipe: Recipe, summary: Summary, origin: Origin, columns: np.ndarray, absorbed: Absorbed | None = None
) -> Factorisation:
    """Factor the design's columns and one more: the response, or for a model with no intercept the constant."""
    gram: Doubled = summary.gram[columns[:, None], columns]
    whole = gram.high + absorbed.explained if absorbed else gram.high
    raw = origin.from_working(origin.from_working(whole).T)
    if columns[-1] != len(columns) - 1:
        raw[-1] = raw[:, -1] = 0.0  # the constant has no rounding error
    left_by_sweep = whole.diagonal() * _SWEEP_UNIT**2 if absorbed else None
    noise = rounding.input_noise(recipe.design, summary.units, raw, left_by_sweep)
    return factor.precise(gram, origin, recipe.slices, noise)


def first_recipe(design: Design, shifts: Floats, sample: Summary) -> Recipe:
    """How to make the first pass, judged from a sample. That decides how fast it is, never how right."""
    k = len(design.names)
    gram = rounded(sample.gram)[: k + 1, : k + 1]
    if sample.n < 3 * k or not np.isfinite(gram).all():
        return Recipe(design, shifts)
    squares, tolerance = gram.diagonal(), _tolerance(design)
    solved = factor.plain(gram + np.diag(squares * 1e-14), design.layout.origin(sample.shifts - shifts))
    if solved is None:
        return Recipe(design, shifts)
    residual = solved.working[:, -1]
    explained = float(np.square(residual) @ squares)  # about 2/(1 - R²)
    inflation = (np.square(solved.working[:-1, :-1]).sum(axis=1) * squares[:-1]).max(initial=1)
    beyond_guess = (tolerance / EPS / 3) ** 2 < explained < _ALIASED_IN_SAMPLE
    if (beyond_guess or inflation > 30 * tolerance / EPS) and inflation < _ALIASED_IN_SAMPLE:
        is_dense = not design.layout.structure.coded and not solved.aliased.any()
        reduction = Reduction.of(solved.basis, np.sqrt(squares)) if is_dense else None
        worst = max(inflation, explained) * (100 if reduction else 1)  # with a reduction, more slices cost little
        return Recipe(design, shifts, None, _fewest_slices(worst, tolerance), reduction=reduction)
    # Taking a guess off the response costs a tenth of the pass, so that is done only where float64 might not suffice.
    needs_guess = explained > 64 or (explained > 4 and explained * inflation > 128)
    return Recipe(design, shifts, -residual[:-1] / residual[-1] if needs_guess else None)


def _check_magnitudes(design: Design, summary: Summary, squares: Floats) -> None:
    """Refuse a column whose squares overflow or underflow."""
    response = design.formula.response
    names = [*design.names, response.name if response else ""]
    sizes = np.abs(np.concatenate([[0.0], summary.highs - summary.lows, np.zeros(len(summary.shifts))]))
    sizes = np.maximum(sizes[: len(summary.shifts)], np.abs(summary.shifts)).take(design.layout.base)
    large = ~(squares < 1e290) | (sizes > 1e145)
    small = (squares <= 1e-290) & (sizes > 0) & (sizes < 1e-120)
    for broken, size in ((large, "large"), (small, "small")):
        if broken.any():
            name = names[int(np.flatnonzero(broken)[-1 if broken[0] else 0])]
            raise DataError(f"The values of {name} are too {size} to square in float64. Change their unit.")


def too_few_rows(design: Design, summary: Summary) -> ModelError:
    widths = {term.name: columns.stop - columns.start for term, columns in design.terms.items()}
    widest = max(widths, key=lambda name: widths[name], default="")
    hint = (
        f" {widest} alone takes {widths[widest]:,}; is it an identifier?"
        if widths.get(widest, 0) > summary.n / 2
        else ""
    )
    search = either("select(method='forward')", "'betahat select --method forward'")
    return ModelError(
        f"The model has {counted(len(design.names), 'coefficient')} but only {counted(summary.n, 'usable row')}"
        f"{dropped_phrase(summary)}.{hint} Use fewer terms or more rows, or search with {search}."
    )


def dropped_phrase(summary: Summary) -> str:
    return f" (dropped: {by_cause(summary.dropped)})" if summary.dropped else ""
