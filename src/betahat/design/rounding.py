"""How much of a combination of columns the rounding of the inputs could explain.

Each column is a product of powers of atoms (inputs, or calls such as log(x)). A relative error in an atom moves a
column by its degree in that atom times the column. So t and t^2 move together, and a quadratic in a timestamp is not
taken for rounding, while a total beside its parts is.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats
from betahat.design.blocks import Block
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator
from betahat.design.powers import Atom, Powers, column_monomial
from betahat.design.transforms import transform_of
from betahat.errors import DataError
from betahat.formula.syntax import Call, Expression, names_in, walk

UNIT = 16 * EPS
"""The relative error of a number written to 15 digits, as spreadsheets and R write them."""
SINGLE_UNIT = 2.0**-22

_NUDGE = 2.0**-30


def _column_degrees(design: Design) -> list[Powers]:
    """The atoms of each design column, and last of the response."""
    response = design.formula.response
    products = [column.product for column in design.layout.columns] + [((response, 0),) if response else ()]
    return [column_monomial(product).powers for product in products]


def unit_of(column: Any) -> float:
    """The relative error of a column's values, which depends on the type that they are stored in."""
    floating = isinstance(column, np.ndarray) and column.dtype.kind == "f"
    return max(UNIT, 2 * float(np.finfo(column.dtype).eps)) if floating else UNIT


def least_units(design: Design) -> dict[Atom, float]:
    """What `atom_units` are at the least, on any rows."""
    return {atom: UNIT for powers in _column_degrees(design) for atom in powers}


def atom_units(block: Block) -> dict[Atom, float]:
    """Each atom's relative error: that of its inputs, times what a small nudge to them shows it to be magnified."""
    design = block.design
    signs = np.random.default_rng(0)

    def nudged(key: str) -> Any:
        column = block.column(key)
        return column * (1 + _NUDGE * signs.choice([-1, 1], len(block))) if key in design.plan.numeric else column

    @cache
    def magnifications(node: Expression) -> list[float] | None:
        if not isinstance(node, Call) or any(transform_of(part).stepwise for part in walk(node)):
            return None
        moved = {name.key: nudged(name.key) for name in names_in(node)}
        try:
            before, after = (Evaluator(columns, "", design.state).values(node) for columns in (block.column, moved.get))
        except DataError:  # the nudge crossed the edge of a function's domain
            return None
        pairs = zip(before, after, strict=True)
        return [float(np.linalg.norm(new - old) / (np.linalg.norm(old) or np.inf) / _NUDGE) for old, new in pairs]

    units = {}
    for atom in {atom for powers in _column_degrees(design) for atom in powers}:
        units[atom] = max((unit_of(block.batch.columns[name.key]) for name in names_in(atom.expression)), default=UNIT)
        if found := magnifications(atom.expression):
            units[atom] *= max(1.0, found[atom.column])
    return units


def input_noise(
    design: Design, units: dict[Atom, float], gram: Floats, further: Floats | None = None
) -> Callable[[Floats], Floats]:
    """From columns of coefficients to the squared norm that rounding could leave in each; `gram` is of [X y].

    `further` is the squared norm of any other error in each column.
    """
    columns = _column_degrees(design)
    place = {atom: row for row, atom in enumerate(units)}
    moves = np.zeros((len(units), len(columns)))
    for j, powers in enumerate(columns):
        for atom, degree in powers.items():
            moves[place[atom], j] = degree * units[atom]
    if gram.ndim == 3:  # a stack of fits, with one combination for each
        noises = (moves.T @ moves)[..., None] * gram
        return lambda coefficients: np.abs(np.einsum("ijf,if,jf->f", noises, coefficients, coefficients))
    noise = (moves.T @ moves) * gram
    if further is not None:
        noise[1:, 1:] += np.diag(further[1:])
    return lambda coefficients: np.abs(((noise @ coefficients) * coefficients).sum(axis=0))
