"""The table of an absorbed factor's levels."""

from __future__ import annotations

from typing import Any

import numpy as np

from betahat.errors import ModelError, suggestion
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import names_in
from betahat.inference.notes import LevelsNormalised
from betahat.sources.base import key
from betahat.table import Table


def absorbed_table(estimate: Estimate, name: str | None) -> Table:
    from betahat.estimation.absorbed.levels import level_effects

    terms = estimate.design.formula.absorbed
    factor = _find(estimate, name)
    found = level_effects(estimate, factor)
    columns: dict[str, Any] = {"level": np.array(found.labels, object), "effect": found.effects, "n": found.counts}
    pieces = 1 if found.pieces is None else int(found.pieces.max())
    if pieces > 1:
        columns["piece"] = found.pieces
    names, aliased = tuple(term.name for term in terms), bool(estimate.aliased.any())
    note = LevelsNormalised(names, factor, found.labels[0], pieces, found.identified, aliased)
    return Table(columns, f"Effects of {names[factor]}", [note])


def _find(estimate: Estimate, name: str | None) -> int:
    terms = estimate.design.formula.absorbed
    if not terms:
        raise ModelError("This model absorbs no factor. Absorbed factors follow a |, as in 'y ~ x | firm'.")
    if name is None:
        return 0
    wanted = {key(part.strip(" `")) for part in str(name).split(":")}
    for place, term in enumerate(terms):
        columns = {key(column.name) for variable in term.variables for column in names_in(variable.expression)}
        if name == term.name or wanted in (columns, {key(variable.name) for variable in term.variables}):
            return place
    names = [term.name for term in terms]
    raise ModelError(f"The model does not absorb {name!r}. {suggestion(str(name), names, 'absorbed factors')}")
