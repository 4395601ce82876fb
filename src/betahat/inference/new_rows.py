"""Predictions from a design and coefficients alone, for the fits that are not least squares and have no `Estimate`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.design.blocks import Block, Blocks
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.design.evaluate import RowError
from betahat.design.plan import make_plan
from betahat.errors import choose
from betahat.estimation import saved
from betahat.estimation.model import Absent
from betahat.formula.terms import Term
from betahat.inference.notes import ExtrapolatedRows, PastEndOfScale, Unanswered
from betahat.inference.response import ResponseScale
from betahat.inference.screening import ON_ERROR, refused_rows, screened
from betahat.note import Note
from betahat.sources.base import Batch
from betahat.table import Table, with_index

OfBlock = Callable[[Block], Mapping[str, Any]]
"""Columns by name, from a block of the design's own rows. A "prediction" of NaN is not estimable. The flags "cut" (past
the end of the response's scale) and "combination" (extrapolated) may be among them."""


@dataclass(frozen=True, eq=False)
class NewRows:
    """What a fit remembers in order to read new cases as `Fit.predict` does."""

    design: Design
    source: str
    """The label of the fitted data."""
    conventions: Sequence[Note]
    lows: Floats
    highs: Floats
    """The fitted range of each numeric input."""
    absorbed: None = None

    def encoded(self) -> dict[str, Any]:
        ranges = {"lows": self.lows.tolist(), "highs": self.highs.tolist()}
        return saved.encode_design(self.design, self.source, self.conventions) | ranges

    @classmethod
    def decoded(cls, content: Mapping[str, Any]) -> NewRows:
        design, source = saved.decode_design(content)
        lows, highs = (saved.array(content[end], len(design.plan.numeric)) for end in ("lows", "highs"))
        return cls(design, source.label, source.conventions, lows, highs)

    def __getstate__(self) -> dict[str, Any]:
        """A scale holds functions that cannot be pickled, and is found again."""
        return {name: value for name, value in vars(self).items() if name != "scale"}

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return dict(zip(self.design.plan.numeric, zip(self.lows, self.highs, strict=True), strict=True))

    @cached_property
    def scale(self) -> ResponseScale | None:
        return ResponseScale.of(self.design, self.ranges)

    def restricted(self, terms: Iterable[Term]) -> tuple[NewRows, Indices]:
        """For these terms alone, which include their lower terms; and the places of their columns in this design."""
        design, plan = self.design, self.design.plan
        source = Absent(plan.formula.columns, plan.kinds, self.source)
        text = plan.formula.rewritten(term.code for term in terms)
        plan = make_plan(text, source, **plan.roles)
        smaller = Design(plan, tuple(design.factors[factor] for factor in plan.factors), design.state, design.clock)
        places = {column.key: j for j, column in enumerate(design.layout.columns)}
        if any(column.key not in places for column in smaller.layout.columns):  # a factor would be coded otherwise
            return self, np.arange(len(places))
        lows, highs = np.transpose([self.ranges[key] for key in plan.numeric]).reshape(2, -1)
        columns = np.array([places[column.key] for column in smaller.layout.columns], np.intp)
        return replace(self, design=smaller, lows=lows, highs=highs), columns

    def cases(self, new: Any, observed: bool = False) -> Cases:
        return Cases(self.design, new, self.conventions, observed=observed)

    def blocks(self, batch: Batch, fitting: bool = False) -> Blocks:
        return Blocks(self.design, batch, np.zeros(len(self.design.layout.shifted)), fitting=fitting)

    def by_row(self, function: OfBlock, names: Sequence[str], batch: Batch, rows: Any = None) -> dict[str, Floats]:
        """The function's columns of these names, for all of a batch's rows or some; NaN elsewhere."""
        columns = {name: np.full(batch.size, np.nan) for name in names}
        for block in filter(len, self.blocks(batch if rows is None else batch[rows])):
            try:
                with np.errstate(over="ignore", invalid="ignore"):
                    found = function(block)
            except RowError as error:
                raise error.at(block.rows[error.row]) from None
            for name, column in columns.items():
                column[block.rows if rows is None else rows[block.rows]] = found.get(name, 0.0)
        return columns

    def tables(
        self, cases: Cases, on_error: str, function: OfBlock, names: Sequence[str], title: str, notes: Sequence[Note]
    ) -> Iterator[tuple[Batch, Table]]:
        """Each batch's columns `names`, of which "extrapolated" is one. The notes count all rows so far."""
        from betahat.inference.prediction import past_knots, ranged_inputs  # which fitting does not need

        counts: Counter[str] = Counter()

        def answer(batch: Batch, refused: Mask) -> tuple[Batch, Table]:
            rows = np.flatnonzero(~refused) if refused.any() else None
            found = self.by_row(function, [*names, "cut", "combination"], batch, rows)
            read, outside = ~np.isnan(found["cut"]), np.zeros(batch.size, bool)
            for _, key in ranged_inputs(self.design.plan):
                values, (low, high) = np.asarray(batch.columns[key]), self.ranges[key]
                outside |= read & ((values < low) | (values > high))
            past = past_knots(self.design, batch, np.isfinite(found["prediction"]))
            far = (found["combination"] > 0) & ~outside & ~past
            flags = {"missing": ~read & ~refused, "refused": refused, "range": outside, "knots": past}
            flags |= {
                "not estimable": read & np.isnan(found["prediction"]),
                "combination": far,
                "cut": found["cut"] > 0,
            }
            counts.update({cause: int(np.count_nonzero(flag)) for cause, flag in flags.items()})
            columns = {name: outside | past | far if name == "extrapolated" else found[name] for name in names}
            return batch, Table(columns, title, [*notes, *self._counted(counts), *cases.notes()])

        def refuse(batch: Batch) -> Mask:
            name = self.design.plan.weights if cases.weights else None
            return refused_rows(self, batch) | (np.asarray(batch.columns[name]) < 0 if name else False)

        start, table = 0, None
        for batch, table in screened(cases, choose(on_error, ON_ERROR, "on_error"), answer, refuse):
            yield batch, with_index(table, cases.source.index, slice(start, start := start + batch.size))
        if table is None:
            yield Batch(0, {}), Table({name: np.zeros(0, bool if name == "extrapolated" else float) for name in names})

    def _counted(self, counts: Counter[str]) -> Iterator[Note]:
        if self.scale and counts["cut"]:
            yield PastEndOfScale(self.scale.name, counts["cut"])
        for cause in ("missing", "refused", "not estimable"):
            yield from [Unanswered("prediction", counts[cause], cause)] * bool(counts[cause])
        for reach in ("range", "knots", "combination"):
            yield from [ExtrapolatedRows(counts[reach], reach)] * bool(counts[reach])
