"""The coefficients that standardised predictors and a standardised response would have had."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from betahat.design.layout import DesignColumn
from betahat.design.powers import Atom, monomial
from betahat.effects.notes import NotEstimable, Standardized
from betahat.effects.quantities import Quantities, response_name
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.formula.terms import Variable
from betahat.inference.statistics import with_intervals
from betahat.inference.terms import contrasted_factors
from betahat.linalg.doubled import Doubled
from betahat.note import Note
from betahat.table import Table

_Moments = dict[Atom, tuple[float, float]]


def standardized_table(estimate: Estimate, level: float) -> Table:
    """The coefficients of the same mean, as a polynomial in z = (x - mean)/sd, over the sd of the response."""
    design, k = estimate.design, len(estimate.design.names)
    if not estimate.centred or not estimate.sst:
        cause = "has no intercept to take up the means" if estimate.sst else "has a constant response"
        raise ModelError(f"Standardised coefficients are undefined, since this model {cause}.")
    spread = _deviation(estimate, estimate.ordinary.sst + estimate.absorbed_ss)
    moments = _atom_moments(estimate.ordinary)
    columns = design.layout.columns
    monomials = [_whole_powers(column, moments) for column in columns]
    with_monomial = defaultdict(list)
    for j, powers in enumerate(monomials):
        with_monomial[frozenset(powers.items())].append(j)
    weights: Any = Doubled(np.zeros((k, k))) if estimate.ill_conditioned else np.zeros((k, k))
    baselines = {factor: levels[0] for factor, levels in design.factors.items()}
    contrasted = contrasted_factors(design)
    for i, powers in enumerate(monomials):
        for part, weight in _expansion(powers, moments, estimate.ill_conditioned):
            for j in [i] if part == powers else with_monomial.get(frozenset(part.items()), ()):
                weights[j, i] = weight * _cell_weight(columns[i], columns[j], contrasted[j], baselines)
    wanted = [j for j in range(k) if columns[j].product or contrasted[j]]
    with np.errstate(invalid="ignore"):  # as in the table of coefficients, the aliased columns are left out
        values, whitened, _ = estimate.linear_combination(weights[wanted], without_aliased=True)
    values[np.isnan(estimate.coef[wanted])] = np.nan
    found = Quantities(values / spread, estimate.vcov_root(whitened) / spread, estimate, whitened)
    products = any(sum(powers.values()) + bool(one.cell) > 1 for powers, one in zip(monomials, columns, strict=True))
    notes: list[Note] = [Standardized(response_name(estimate), bool(design.formula.offsets), products)]
    if unknown := int(np.isnan(found.values).sum()):
        notes.append(NotEstimable(unknown, "coefficient"))
    table = {"term": np.array([design.names[j] for j in wanted], object)} | found.columns("estimate", level)
    return Table(table, with_intervals("Standardised coefficients", estimate, level), notes)


def _deviation(estimate: Estimate, squares: float) -> float:
    return math.sqrt(max(squares, 0) / estimate.total_weight * estimate.n / (estimate.n - 1))


def _atom_moments(estimate: Estimate) -> _Moments:
    """The mean and standard deviation of each numeric input, and of each variable that a term's columns add up to."""
    design = estimate.design
    found: _Moments = {}
    contrasted = contrasted_factors(design)
    for term in design.layout.slices:
        parts: dict[Atom, list[int]] = defaultdict(list)
        for j, column in enumerate(design.layout.columns[term], term.start):
            if len(column.product) == 1 and not contrasted[j]:
                parts[Atom(column.product[0][0].expression, column.product[0][1])].append(j)
        for atom, places in parts.items():
            values = estimate.factor[:, places].sum(axis=1)
            between = estimate.absorbed.explained[np.ix_(places, places)].sum() if estimate.absorbed else 0.0
            squares = np.square(estimate.centre(values)).sum() + between
            found[atom] = estimate.mean_of(values), _deviation(estimate, squares)
    for name in estimate.design.formula.predictors:
        if name.key in estimate.spreads:
            found[Atom(name)] = estimate.spreads[name.key][2:]
    return found


def _whole_powers(column: DesignColumn, moments: _Moments) -> Counter[Atom]:
    """A column's numeric part as whole powers: I(x^2):z has x twice and z once."""
    powers: Counter[Atom] = Counter()
    for variable, which in column.product:
        constant, found = monomial(variable.expression, which)
        whole = constant == 1 and all(power in range(1, 21) and atom in moments for atom, power in found.items())
        powers.update(
            {atom: int(power) for atom, power in found.items()} if whole else [Atom(variable.expression, which)]
        )
    return powers


def _expansion(degrees: Counter[Atom], moments: _Moments, precise: bool) -> Iterator[tuple[Counter[Atom], Any]]:
    """The binomial expansion of each (mean + sd z)^degree, multiplied out."""
    for powers in product(*(range(degree + 1) for degree in degrees.values())):
        weight: Any = Doubled(np.ones(())) if precise else 1.0
        for (atom, degree), power in zip(degrees.items(), powers, strict=True):
            mean, sd = moments.get(atom, (math.nan, math.nan))
            weight = math.prod([mean] * (degree - power), start=weight * math.comb(degree, power) * sd**power)
        yield +Counter(dict(zip(degrees, powers, strict=True))), weight


def _cell_weight(
    column: DesignColumn, target: DesignColumn, contrasted: frozenset[Variable], baselines: dict[Variable, str]
) -> float:
    """The indicators of `column`, under the contrast among cells that defines the coefficient of `target`."""
    cell, wanted = dict(column.cell), dict(target.cell)
    weight = float(contrasted <= cell.keys())
    for factor, label in cell.items():
        weight *= (label == wanted.get(factor, baselines[factor])) - (
            factor in contrasted and label == baselines[factor]
        )
    return weight
