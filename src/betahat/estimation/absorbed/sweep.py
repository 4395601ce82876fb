"""The absorbed factors of a fit, and the sweep that takes them out of its columns (Frisch, Waugh and Lovell).

A swept column is its residual on the factors' dummies, plus its mean. Least squares on the swept columns has the
slopes and the residuals of the regression on the dummies, and an intercept that stands for the average level.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats, Indices
from betahat.design.blocks import Block
from betahat.design.design import Design
from betahat.design.evaluate import RowError, numbers_as_levels
from betahat.design.groups import Groups
from betahat.design.transforms import lone_column
from betahat.estimation.absorbed.totals import LevelTotals, key_columns
from betahat.estimation.solver.summary import Recipe, Summary
from betahat.formula.syntax import Name
from betahat.linalg.doubled import Doubled, rounded
from betahat.linalg.indicators import Indicators, LevelSums
from betahat.sources.base import Batch, Levels


@dataclass(frozen=True, eq=False)
class Absorbed:
    """Lists have an entry for each absorbed factor."""

    design: Design
    groups: list[Groups]
    counts: list[Indices]
    indicators: Indicators
    sums: LevelSums | None
    """By level, of each column but the constant and of the response: about their means, and after `earlier`."""
    earlier: list[Doubled] | None
    """The effects that the pass had already swept out. A loaded model has these alone."""
    explained: Floats
    """The part of the cross-products of [X y] that the factors explain, about the means."""

    @classmethod
    def of(
        cls, design: Design, totals: LevelTotals, squares: Floats, before: Absorbed | None
    ) -> tuple[Absorbed, Floats]:
        """The factors, and what is still to be taken off the cross-products of a pass that swept out `before`."""
        weights = [sums[0] for sums in totals.sums]
        means = totals.sums[-1][1:].sum(axis=1) / weights[-1].sum()
        centred = [np.subtract(part[1:].T, part[0][:, None] * means, order="C") for part in totals.sums]
        sums = LevelSums(centred, squares[1:])
        indicators = before.indicators if before else Indicators(weights, totals.tables)
        left = np.pad(indicators.explained(sums), (1, 0))
        earlier = before.effects if before else None
        explained = before.explained if before else left
        return cls(design, totals.groups, totals.counts, indicators, sums, earlier, explained), left

    @property
    def df(self) -> int:
        """The degrees of freedom that the factors take, beside the constant's."""
        return self.indicators.rank[0] - 1

    @property
    def df_is_exact(self) -> bool:
        return self.indicators.rank[1]

    @property
    def has_leverage(self) -> bool:
        """Whether there are few enough levels, beside the largest factor's, for each row's leverage to be found."""
        return self.indicators.is_invertible

    @property
    def rounding(self) -> Floats:
        """For each column, a norm whose rounding error is about what the swept column has from its effects."""
        norms: Floats = np.sqrt(np.abs(self.explained.diagonal())) * (1 if len(self.groups) == 1 else 1e3)
        return norms

    @cached_property
    def effects(self) -> list[Doubled]:
        """Each level's effect on each column but the constant, and on the response."""
        if self.sums is None:
            return self.earlier or []
        found = self.indicators.effects(self.sums)
        return [Doubled(part) + (self.earlier[f] if self.earlier else 0.0) for f, part in enumerate(found)]

    def sweep(self, batch: Batch, fitting: bool) -> Sweep | None:
        """None for cases that name no level, which so stand at the average one."""
        named = all(name.key in batch.columns for name in self.design.formula.absorbed_inputs)
        return Sweep(self, self.effects, self.codes(batch), fitting) if named else None

    def codes(self, batch: Batch) -> list[Indices]:
        """Each row's level of each factor, or -1."""
        terms = self.design.formula.absorbed
        return [groups.find(key_columns(self.design, t, batch)) for t, groups in zip(terms, self.groups, strict=True)]

    def text_levels(self) -> dict[str, Sequence[str]]:
        """The labels of each column of text that is absorbed as it stands."""
        terms = zip(self.design.formula.absorbed, self.groups, strict=True)
        keys = (pair for term, groups in terms for pair in zip(term.variables, groups.keys, strict=True))
        return {
            name.key: key.labels
            for one, key in keys
            if (name := lone_column(one.expression)) and isinstance(key, Levels)
        }

    def labels(self, factor: int, columns: Any = None) -> list[str]:
        """The levels of a factor as text, such as "Ohio:1990"; or else the rows of its key `columns`."""
        parts = []
        variables, plan = self.design.formula.absorbed[factor].variables, self.design.plan
        for variable, column in zip(variables, columns or self.groups[factor].keys, strict=True):
            dates = isinstance(variable.expression, Name) and plan.is_date(variable.expression)
            levels = column if isinstance(column, Levels) else numbers_as_levels(column, dates)
            parts.append([levels.labels[code] for code in levels.codes.tolist()])
        return list(map(":".join, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Sweep:
    """Takes the absorbed effects out of the blocks of one batch, as `Blocks` builds them."""

    absorbed: Absorbed
    effects: list[Doubled]
    codes: list[Indices]
    fitting: bool

    def __call__(self, block: Block) -> None:
        structure = block.design.layout.structure
        block.levels = [block.take(codes) for codes in self.codes]
        for factor, (codes, effects) in enumerate(zip(block.levels, self.effects, strict=True)):
            if codes.min() < 0:
                raise self._unseen(block, factor, int(np.argmin(codes)))
            picked: Any = effects.high.take(codes, 0).T
            if isinstance(block.numbers, Doubled):
                picked = Doubled(picked, effects.low.take(codes, 0).T)
            for column, row in enumerate(structure.rows[1:].tolist()):
                block.numbers[row] = block.numbers[row] - picked[column]
            if not self.fitting:
                block.offset = block.offset + rounded(picked[-1])

    def _unseen(self, block: Block, factor: int, row: int) -> RowError:
        term = block.design.formula.absorbed[factor]
        values = [column[block.rows[row : row + 1]] for column in key_columns(block.design, term, block.batch)]
        return RowError(
            f"{term.name} is {self.absorbed.labels(factor, values)[0]!r}",
            row,
            ", a level that the model was not fitted on, and whose effect it so does not know.",
        )


def swept(recipe: Recipe, summary: Summary, earlier: Summary | None) -> tuple[Absorbed, Summary]:
    """The absorbed factors, and the summary of the swept columns. `earlier` is that of the pass before, if any."""
    totals = summary.by_level.merged()
    absorbed, left = Absorbed.of(recipe.design, totals, rounded(summary.gram).diagonal(), recipe.absorbed)
    gram = summary.gram - left
    if earlier is None:  # a difference that rounding has taken to zero must not pass for an empty column
        gram = rounded(gram)
        np.fill_diagonal(gram, np.maximum(gram.diagonal(), EPS * left.diagonal()))
    return absorbed, replace(summary, gram=gram, moments=(earlier or summary).moments, by_level=None)
