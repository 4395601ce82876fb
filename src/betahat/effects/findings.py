"""The strongest effects of any model, and the tables behind them."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from betahat.effects.averaging import grid_rows
from betahat.effects.claims import Claim, Coefficient, FactorEffect, NoMeaning
from betahat.effects.coefficients import CoefficientReader
from betahat.effects.dependence import dependence
from betahat.effects.grid import ReferenceGrid
from betahat.effects.marginal import MOST_TABULATED, MarginalEffects
from betahat.effects.notes import OthersAlike, Untold
from betahat.effects.predictors import tell
from betahat.effects.slopes import scales
from betahat.errors import BetahatError
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.note import worded
from betahat.table import Page, Shown, Table, plain

_MOST_SENTENCES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Shown):
    """A sentence on each of the strongest predictors, and the tables behind those that need one.

    >>> found = bh.fit("log(price) ~ age * central_air + log(area)", bh.example("houses")).effects()
    >>> len(found.sentences), len(found.tables)
    (3, 2)
    """

    sentences: tuple[str, ...]
    tables: tuple[Table, ...]
    notes: tuple[str, ...]
    claims: tuple[Claim, ...] = ()
    """For each sentence, the numbers that it rests on."""

    def page(self) -> Page:
        """The sentences, then the tables."""
        return Page("Effects", [*self.sentences, *self.notes, *self.tables])

    def to_dict(self) -> dict[str, Any]:
        """The same as plain data.

        >>> len(bh.fit("price ~ area + age", bh.example("houses")).effects().to_dict()["sentences"])
        2
        """
        tables = [{"title": table.title, "rows": table, "notes": table.notes} for table in self.tables]
        result: dict[str, Any] = plain({"sentences": self.sentences, "tables": tables, "notes": self.notes})
        return result


def findings(fitted: Model | Estimate, level: float) -> Findings:
    reader = CoefficientReader(fitted, level)
    effects, left = MarginalEffects(reader), _by_strength(reader.grid)
    claims: list[Claim] = []
    tables = []
    while left and len(claims) < _MOST_SENTENCES:
        key = left.pop(0)
        claim, table = tell(effects, key)
        # A product is told once, though each of its columns leads to it; so is a full set of dummies.
        told = [one.of for one in claims if isinstance(one, Coefficient)]
        claims += [] if isinstance(claim, Coefficient) and claim.of in told else [claim]
        dummies, exhaustive = reader.hand_made.dummies.get(key, ((), False))
        left = [other for other in left if not (exhaustive and other in dummies)]
        tables += [table] if table is not None and 1 < len(table) <= MOST_TABULATED else []
    if not claims:
        claims = [NoMeaning((), reader.outcome, "empty")]
        return Findings(worded(claims), (), (), tuple(claims))
    claims.sort(key=_says_nothing)
    notes = [OthersAlike(), *reader.hand_made.notes(applied=True), *[Untold(tuple(left))] * bool(left)]
    return Findings(worded(claims), tuple(tables), worded(notes), tuple(claims))


def _says_nothing(claim: Claim) -> bool:
    return isinstance(claim, NoMeaning) or (isinstance(claim, FactorEffect) and math.isnan(claim.test.p))


def by_strength(estimate: Estimate) -> list[str]:
    """The inputs, by what all their terms together add to the rest, beyond what chance would."""
    return _by_strength(ReferenceGrid(estimate))


def _predictors(grid: ReferenceGrid) -> list[str]:
    """The inputs, but for those that only an offset reads."""
    return grid.keys_of(grid.variables[one] for one in grid.design.formula.variables)


def _by_strength(grid: ReferenceGrid) -> list[str]:
    estimate = grid.estimate
    chance = estimate.sigma**2 if estimate.df_resid else 0.0
    extras = {key: dependence(grid, [key]) for key in _predictors(grid)}
    return sorted(extras, key=lambda key: extras[key].df * chance - extras[key].sum_sq)


def with_averages(model: Model) -> Model:
    """The model with the averages that only its rows can give, so that it tells the same effects once they are gone."""
    reader = CoefficientReader(model, 0.95)
    effects, grid = MarginalEffects(reader), ReferenceGrid(reader.grid.row_means, "rows")
    with suppress(BetahatError):
        grid_rows(grid, {})
    crossed = {name.key for pair in reader.hand_made.products.values() for name in pair}
    for key in _predictors(grid):
        known, plain = grid.inputs[key], scales(grid, key)[0]
        if not grid.partners(key) and key not in crossed and (known.discrete or plain.degree == 1):
            continue
        with suppress(BetahatError):
            if key in reader.grid.inputs and len(known.values) <= MOST_TABULATED:
                tell(effects, key)
            grid_rows(grid, {key: known.values[:1]}, changing=[key])
            for scale in scales(grid, key) if plain.smooth else ():
                grid_rows(grid, {}, scale.node)
    return replace(model, averages=grid.row_means.known)
