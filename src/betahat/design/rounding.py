"""How much of a combination of columns the rounding of the inputs could explain.

Each column is a product of powers of atoms (inputs, or calls such as log(x)). A relative error in an atom moves a
column by its degree in that atom times the column. So t and t^2 move together, and a quadratic in a timestamp is not
taken for rounding, while a total beside its parts is.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats
from betahat.design.blocks import Block
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator, is_test
from betahat.errors import DataError
from betahat.formula.syntax import Call, Expression, degrees, names_in, walk

UNIT = 16 * EPS
"""The relative error of a number written to 15 digits, as spreadsheets and R write them."""
SINGLE_UNIT = 2.0**-22

_Atom = tuple[Expression, int]
_NUDGE = 2.0**-30


def _column_degrees(design: Design) -> list[dict[_Atom, float]]:
    """The atoms of each design column, and last of the response."""
    response = design.formula.response
    products = [column.product for column in design.layout.columns] + [((response, 0),) if response else ()]
    result = []
    for product in products:
        own: dict[_Atom, float] = {}
        for variable, which in product:
            node = variable.expression
            raw = isinstance(node, Call) and node.function == "rawpoly"
            for atom, degree in degrees(node.arguments[0] if raw else node).items():  # type: ignore[union-attr]
                key = (atom, 0 if raw else which)
                own[key] = own.get(key, 0) + degree * (which + 1 if raw else 1)
        result.append(own)
    return result


def atom_units(block: Block) -> dict[_Atom, float]:
    """Each atom's relative error: that of its inputs, times what a small nudge to them shows it to be magnified."""
    design = block.design
    signs = np.random.default_rng(0)

    def nudged(key: str) -> Any:
        column = block.column(key)
        return column * (1 + _NUDGE * signs.choice([-1, 1], len(block))) if key in design.plan.numeric else column

    units = {}
    for atom, which in {atom for own in _column_degrees(design) for atom in own}:
        single = any(getattr(block.column(name.key), "dtype", None) == np.float32 for name in names_in(atom))
        units[atom, which] = SINGLE_UNIT if single else UNIT
        if isinstance(atom, Call) and not any(map(is_test, walk(atom))):
            cache = {name.key: nudged(name.key) for name in names_in(atom)}
            try:
                before, after = (
                    Evaluator(columns, "", design.state).values(atom)[which]
                    for columns in (block.column, cache.__getitem__)
                )
            except DataError:  # the nudge crossed the edge of a function's domain
                continue
            if size := np.linalg.norm(before):
                units[atom, which] *= max(1.0, float(np.linalg.norm(after - before) / size / _NUDGE))
    return units


def input_noise(design: Design, units: dict[_Atom, float], gram: Floats) -> Callable[[Floats], Floats]:
    """From columns of coefficients to the squared norm that rounding could leave in each; `gram` is of [X y]."""
    columns = _column_degrees(design)
    place = {atom: row for row, atom in enumerate(units)}
    moves = np.zeros((len(units), len(columns)))
    for j, own in enumerate(columns):
        for atom, degree in own.items():
            moves[place[atom], j] = degree * units[atom]
    noise = (moves.T @ moves) * gram
    return lambda coefficients: np.abs(((noise @ coefficients) * coefficients).sum(axis=0))
