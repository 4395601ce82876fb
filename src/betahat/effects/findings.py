"""The strongest effects of any model, and the tables behind them."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.design.transforms import transform_of
from betahat.effects.averaging import grid_rows
from betahat.effects.claims import Claim, Coefficient, CurveTerm, Extremes, FactorEffect, NoMeaning
from betahat.effects.coefficients import CoefficientReader, is_periodic
from betahat.effects.dependence import NO_TEST, dependence, f_statistic
from betahat.effects.events import event_studies
from betahat.effects.grid import ReferenceGrid
from betahat.effects.marginal import MOST_TABULATED, MarginalEffects
from betahat.effects.notes import OthersAlike, ToldAsMedians, UnitsUntold, Untold
from betahat.effects.predictors import tell, tell_event
from betahat.effects.slopes import scales
from betahat.errors import BetahatError
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.estimation.notes import ConstantWithin
from betahat.estimation.subsets import extra_sum_of_squares
from betahat.inference.caveats import aliasing_notes
from betahat.note import Note, worded
from betahat.table import Page, Shown, Table, plain

_MOST_SENTENCES = 8
_MOST_LEVELS = 60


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
    units, told = _unit_factors(reader.grid), []
    for study in event_studies(reader.estimate):
        if event := tell_event(effects, study):
            told.append(event)
            left = [key for key in left if key not in (study.time, study.treatment)]
    left = [key for key in left if key not in units] if told or set(left) - set(units) else left
    untold = tuple(key for key in units if key not in left)
    while left and len(told) < _MOST_SENTENCES:
        key = left.pop(0)
        for claim, table in tell(effects, key):
            # A product is told once, though each of its columns leads to it; so is a full set of dummies.
            products = [one.of for one, _ in told if isinstance(one, Coefficient)]
            told += [] if isinstance(claim, Coefficient) and claim.of in products else [(claim, table)]
        dummies, exhaustive = reader.hand_made.dummies.get(key, ((), False))
        left = [other for other in left if not (exhaustive and other in dummies)]
    if not told:
        empty = (NoMeaning((), reader.outcome, "empty"),)
        return Findings(worded(empty), (), (), empty)
    claims = sorted((claim for claim, _ in told), key=_says_nothing)
    left = [key for key in left if not any(isinstance(one, Coefficient) and key in one.predictors for one in claims)]
    tables = (table for _, table in told if table is not None and 1 < len(table) <= MOST_TABULATED)
    notes = [*_notes(reader), *[UnitsUntold(untold)] * bool(untold), *[Untold(tuple(left))] * bool(left)]
    return Findings(worded(claims), tuple(tables), worded(notes), tuple(claims))


def _notes(reader: CoefficientReader) -> list[Note]:
    outcome = reader.outcome
    medians = [ToldAsMedians(outcome.name, outcome.own_name)] * outcome.needs_start
    return [OthersAlike(), *medians, *reader.hand_made.notes(applied=True)]


def meaning_table(fitted: Estimate | Model, level: float) -> Table:
    """A row for each coefficient, but only one for a term that draws a curve."""
    reader = CoefficientReader(fitted, level)
    design, effects = reader.estimate.design, MarginalEffects(reader)
    rows = [("Intercept", str(reader.claim(0)))] if design.formula.intercept and not design.formula.absorbed else []
    for place, (term, columns) in enumerate(design.terms.items()):
        if any(transform_of(one.expression).curve for one in term.variables):
            rows.append((term.name, " ".join(worded(_of_curve(effects, place)))))
        else:
            rows += [(design.names[j], str(reader.claim(j))) for j in range(columns.start, columns.stop)]
    terms, meanings = np.array(rows, object).reshape(-1, 2).T
    return Table({"term": terms, "meaning": meanings}, "What each coefficient means", _notes(reader))


def _of_curve(effects: MarginalEffects, place: int) -> list[Claim]:
    """The curve itself under its own term; under a product, what that adds."""
    grid, columns = effects.grid, effects.estimate.design.layout.slices[place]
    curves = grid.keys_of(one for one in grid.products[place] if transform_of(one.expression).curve)
    others = tuple(key for key in grid.keys_of(grid.products[place]) if key != curves[0])
    test = f_statistic(effects.estimate, extra_sum_of_squares(effects.estimate, range(columns.start, columns.stop)))
    crossed = any(len(grid.products[one]) == 1 for one in grid.terms_with[curves[0]]) and others
    claims: list[Claim] = []
    if not crossed:
        season = any(is_periodic(one.expression) for one in grid.products[place])
        told = tell(effects.narrowed(curves[0], [place]) if season and not others else effects, curves[0])
        claims = [claim for claim, _ in told if season or not (isinstance(claim, Extremes) and claim.cycle)]
    lower_order = not others and grid.partners(curves[0])  # whose test would hold only at its partners' baseline
    if lower_order or any(isinstance(claim, Extremes) and claim.test == test for claim in claims):
        test = NO_TEST
    count = columns.stop - columns.start
    return [CurveTerm((curves[0],), effects.outcome, count, others if crossed else (), test), *claims]


def _says_nothing(claim: Claim) -> bool:
    return isinstance(claim, NoMeaning) or (isinstance(claim, FactorEffect) and math.isnan(claim.test.p))


def by_strength(estimate: Estimate) -> list[str]:
    """The inputs, by what all their terms together add to the rest beyond what chance would; units come last."""
    return _by_strength(ReferenceGrid(estimate))


def _predictors(grid: ReferenceGrid) -> list[str]:
    """The inputs, but for those that only an offset reads."""
    return grid.keys_of(grid.variables[one] for one in grid.design.formula.variables)


def _by_strength(grid: ReferenceGrid) -> list[str]:
    estimate = grid.estimate
    chance = estimate.sigma**2 if estimate.df_resid else 0.0
    extras, units = {key: dependence(grid, [key]) for key in _predictors(grid)}, _unit_factors(grid)
    within = [note for note in aliasing_notes(estimate) if isinstance(note, ConstantWithin)]
    terms = {
        term.name: grid.keys_of(map(grid.variables.__getitem__, term.variables)) for term in grid.design.formula.terms
    }
    for note in within:  # a factor within which a measurement is constant also names units
        units += terms[note.factor] * any(not grid.inputs[key].labelled for name in note.terms for key in terms[name])
    return sorted(extras, key=lambda key: (key in units, extras[key].df * chance - extras[key].sum_sq))


def _unit_factors(grid: ReferenceGrid) -> list[str]:
    """The inputs that only give each unit its own level: as the fit names them, or else with very many levels."""
    own, slices = grid.estimate.own_dummies, grid.design.layout.slices
    alone = ((key, grid.terms_with[key]) for key in _predictors(grid) if not grid.partners(key))
    return [
        key
        for key, (place, *_) in alone
        if own[slices[place]].any() or (len(grid.inputs[key].values) > _MOST_LEVELS and len(grid.inputs) > 1)
    ]


def with_averages(model: Model) -> Model:
    """The model with the averages that only its rows can give, so that it tells the same effects once they are gone."""
    reader = CoefficientReader(model, 0.95)
    effects, grid = MarginalEffects(reader), ReferenceGrid(reader.grid.row_means, "rows")
    with suppress(BetahatError):
        grid_rows(grid, {})
    for key in (one.name for one in reader.grid.apart):
        tell(effects, key)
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
