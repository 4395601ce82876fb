"""The coefficients that standardised predictors and a standardised response would have had."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from betahat.design.design import Design
from betahat.design.layout import DesignColumn
from betahat.effects.quantities import Quantities, intervals, response_name
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Call, Name, Number
from betahat.formula.terms import Variable
from betahat.linalg.doubled import Doubled, rounded
from betahat.table import Table

_Atom = tuple[Any, int]
"""An expression, and which of its columns."""


def standardized_table(estimate: Estimate, level: float) -> Table:
    """The coefficients of the same mean, as a polynomial in z = (x - mean)/sd, over the sd of the response."""
    design, k = estimate.design, len(estimate.design.names)
    if not estimate.centred or not estimate.sst:
        cause = "has no intercept to take up the means" if estimate.sst else "has a constant response"
        raise ModelError(f"Standardised coefficients are undefined, since this model {cause}.")
    spread = _deviation(estimate, estimate.sst)
    moments = _atom_moments(estimate)
    columns = design.layout.columns
    monomials = [_monomial(column, moments) for column in columns]
    with_monomial = defaultdict(list)
    for j, monomial in enumerate(monomials):
        with_monomial[frozenset(monomial.items())].append(j)
    rows, baselines = np.zeros((k, k)), {factor: levels[0] for factor, levels in design.factors.items()}
    contrasted = contrasted_factors(design)
    for i, monomial in enumerate(monomials):
        for part, weight in _expansion(monomial, moments, estimate.origin.shift[i]):
            for j in [i] if part == monomial else with_monomial.get(frozenset(part.items()), ()):
                rows[j, i] = weight * _cell_weight(columns[i], columns[j], contrasted[j], baselines) / spread
    wanted = [j for j in range(k) if columns[j].product or contrasted[j]]
    rows = rows[wanted]
    blank = estimate.aliased[wanted] | ~np.isfinite(rows).all(axis=1)
    if estimate.aliased.any():  # as in the table of coefficients, the aliased columns are left out
        excess = (estimate.origin.from_working(rows) @ estimate.solved.basis[:-1, :-1]) * estimate.aliased
        rows -= estimate.origin.to_working(excess)
    rows[blank] = np.nan
    found = Quantities(rows @ estimate.working_solution, estimate.scatter(rows @ estimate.working_root), estimate.df)
    response = response_name(estimate) + " less its offset" * bool(design.formula.offsets)
    notes = [
        f"Each is in standard deviations of {response}: for one standard deviation of a numeric predictor, "
        "or for a level against its baseline.",
        "Predictors are standardised before they are multiplied, so a lower term is the effect at the others' means."
        * any(
            sum(monomial.values()) + bool(column.cell) > 1 for monomial, column in zip(monomials, columns, strict=True)
        ),
        "The intervals take the standard deviations as known.",
    ]
    table = {"term": np.array([design.names[j] for j in wanted], object)} | found.columns("estimate", level)
    return Table(table, f"Standardised coefficients, {intervals(estimate, level)}", filter(None, notes))


def _deviation(estimate: Estimate, squares: float) -> float:
    return math.sqrt(squares / estimate.total_weight * estimate.n / (estimate.n - 1))


def _atom_moments(estimate: Estimate) -> dict[_Atom, tuple[float, float]]:
    """The mean and standard deviation of each numeric input, and of each variable that a term's columns add up to."""
    design, constant = estimate.design, estimate.constant
    assert constant is not None
    found: dict[_Atom, tuple[float, float]] = {}
    contrasted = contrasted_factors(design)
    for own in design.layout.slices:
        sums: dict[_Atom, Any] = defaultdict(float)
        for j, column in enumerate(design.layout.columns[own], own.start):
            if len(column.product) == 1 and not contrasted[j]:
                sums[column.product[0][0].expression, column.product[0][1]] += estimate.factor[:, j]
        for atom, values in sums.items():
            mean = constant @ values / (constant @ constant)
            found[atom] = mean, _deviation(estimate, np.square(values - mean * constant).sum())
    for name in estimate.design.formula.predictors:
        if name.key in estimate.spreads:
            found[name, 0] = estimate.spreads[name.key][2:]
    return found


def _monomial(column: DesignColumn, moments: dict[_Atom, tuple[float, float]]) -> Counter[_Atom]:
    """A column's numeric part as whole powers: I(x^2):z has x twice and z once."""

    def powers(node: Any) -> Counter[_Atom] | None:
        match node:
            case Call("I", (inner,)):
                return powers(inner)
            case Call("^", (base, Number(power))) if power in range(1, 21) and (own := powers(base)):
                return Counter({atom: degree * int(power) for atom, degree in own.items()})
            case Call("*", (left, right)) if (own := powers(left)) and (other := powers(right)):
                return own + other
        return Counter([(node, 0)]) if isinstance(node, Name | Call) and (node, 0) in moments else None

    monomial: Counter[_Atom] = Counter()
    for variable, which in column.product:
        node = variable.expression
        if isinstance(node, Call) and node.function == "rawpoly":
            own = powers(Call("^", (node.arguments[0], Number(which + 1))))
        else:
            own = None if which else powers(node)
        monomial += own or Counter([(node, which)])
    return monomial


def _expansion(
    monomial: Counter[_Atom], moments: dict[_Atom, tuple[float, float]], shift: float
) -> Iterator[tuple[Counter[_Atom], float]]:
    """The binomial expansion of each (mean + sd z)^degree, multiplied out, less the column's working origin."""
    for powers in product(*(range(degree + 1) for degree in monomial.values())):
        weight: Any = 1.0 if any(powers) or not shift else Doubled(np.ones(()))  # since most of it then cancels
        for (atom, degree), power in zip(monomial.items(), powers, strict=True):
            mean, sd = moments.get(atom, (math.nan, math.nan))
            weight = math.prod([mean] * (degree - power), start=weight * (math.comb(degree, power) * sd**power))
        yield +Counter(dict(zip(monomial, powers, strict=True))), float(rounded(weight - shift * (not any(powers))))


def contrasted_factors(design: Design) -> Sequence[frozenset[Variable]]:
    """For each column, the factors whose level it sets against the baseline."""
    found = [frozenset[Variable]()] * len(design.names)
    levels = design.factors
    for columns in design.layout.slices:
        first = design.layout.columns[columns.start]
        found[columns] = [frozenset(f for f, label in first.cell if label != levels[f][0])] * (
            columns.stop - columns.start
        )
    return found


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
