"""The variables that a term multiplies together, or their derivatives, on some cases."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Indices
from betahat.design.calculus import derivatives
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, RowError
from betahat.design.levels import factor_levels, recoding
from betahat.design.powers import monomial
from betahat.design.transforms import Logarithm, transform_of
from betahat.errors import DataError, ModelError, listing, suggestion
from betahat.formula.syntax import Call, Expression, names_in
from betahat.formula.terms import Variable
from betahat.sources.base import Batch, Levels


class TermPart(NamedTuple):
    """A variable of a term or, with `per`, its derivative with respect to that input or function of an input."""

    variable: Variable
    per: Expression | None = None

    def columns(self, design: Design, batch: Batch, precise: bool) -> Any:
        """As `numbers`; or for a factor, the indicator of each of its levels."""
        if levels := design.factors.get(self.variable):
            return 1.0 * (level_codes(design, self.variable, batch) == np.arange(len(levels))[:, None])
        return self.numbers(design, batch, precise)

    def numbers(self, design: Design, batch: Batch, precise: bool) -> list[Any]:
        """A numeric variable's columns. On a scale u, the chain rule gives the derivative as d/dx over du/dx."""
        node = self.variable.expression
        evaluator = Evaluator(batch.columns.__getitem__, design.formula.text, design.state, precise and not self.per)
        if self.per is None:
            return evaluator.values(node)
        if self.per == node:
            return [np.ones(batch.size)]
        (name,) = names_in(self.per)
        with np.errstate(all="ignore"):
            rate = np.broadcast_to(derivatives(self.per, name, evaluator)[0], batch.size)
            return [slope / rate for slope in derivatives(node, name, evaluator)]


def level_codes(design: Design, factor: Variable, batch: Batch) -> Indices:
    """Each case's place among the factor's fitted levels. The batch may give those of month(date) under that name."""
    levels = design.factors[factor]
    given = batch.columns.get(factor.name) if isinstance(factor.expression, Call) else None
    found = given if isinstance(given, Levels) else factor_levels(design.plan, factor, batch, design.state)
    codes: Indices = recoding(found.labels, levels)[found.codes]
    if (codes < 0).any():
        label = found.labels[found.codes[codes < 0].min()]
        raise DataError(f"{factor.name} has no level {label!r}. {suggestion(label, levels, 'levels')}")
    return codes


def outside_domain(error: RowError) -> ModelError:
    """For a value that the user chose, which is in no row."""
    where = f", where {listing(error.values)}" if error.values else ""
    return ModelError(f"{error.before}{where}. Choose another value.")


def summands(node: Expression) -> list[Expression]:
    """The parts that an expression adds up, less their constant factors: log(a) and log(b) for log(a/b).

    Two inputs act together only if one part reads both.
    """
    if not isinstance(node, Call) or len(names_in(node)) < 2:
        return [node]
    function, varying = transform_of(node), [argument for argument in node.arguments if names_in(argument)]
    if function.degree(node, [bool(names_in(argument)) for argument in node.arguments]) == 1:
        return [part for argument in varying for part in summands(argument)]
    if isinstance(function, Logarithm) and not function.shift:
        return [replace(node, arguments=(atom.expression,)) for atom in monomial(node.arguments[0]).powers]
    return [node]
