"""What one pass keeps of the absorbed factors: each level's sums, and the weight of each pair of levels. Totals add."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.design.blocks import Block
from betahat.design.design import Design
from betahat.design.evaluate import Evaluator
from betahat.design.groups import Groups
from betahat.estimation.pile import Pile
from betahat.formula.syntax import Name
from betahat.formula.terms import Term
from betahat.linalg.doubled import rounded
from betahat.linalg.tables import CrossTable, cross_table, entries
from betahat.sources.base import Batch, Column, Levels


def key_columns(design: Design, term: Term, batch: Batch) -> list[Column]:
    """The columns whose values are an absorbed term's levels. Numbers stay numbers, since labels would be slow."""
    evaluator = Evaluator(batch.columns.__getitem__, design.formula.text, design.state)
    nodes = (variable.expression for variable in term.variables)
    return [batch.columns[node.key] if isinstance(node, Name) else evaluator.levels(node) for node in nodes]


@dataclass(frozen=True, eq=False)
class LevelTotals:
    """Each field but `tables` has an entry for each absorbed factor."""

    groups: list[Groups]
    counts: list[Indices]
    sums: list[Floats]
    """Weighted, by level: a row for each of the design's columns, the constant first, and one for the response."""
    tables: dict[tuple[int, int], CrossTable]

    def __len__(self) -> int:
        return sum(part.size for part in (*self.sums, *self.tables.values()))

    @classmethod
    def merged(cls, parts: Sequence[LevelTotals]) -> LevelTotals:
        if len(parts) == 1:
            return parts[0]
        groups, counts, sums, places = [], [], [], []
        for factor in range(len(parts[0].groups)):
            whole, place = Groups.union([part.groups[factor] for part in parts])
            groups.append(whole)
            places.append(place)
            counts.append(np.zeros(len(whole), np.intp))
            sums.append(np.zeros((len(parts[0].sums[0]), len(whole))))
            for part, levels in zip(parts, place, strict=True):
                counts[-1][levels] += part.counts[factor]
                sums[-1][:, levels] += part.sums[factor]
        tables = {}
        for one, other in parts[0].tables:
            cells = (entries(part.tables[one, other]) for part in parts)
            moved = [(places[one][i][rows], places[other][i][columns], w) for i, (rows, columns, w) in enumerate(cells)]
            rows, columns, weights = map(np.concatenate, zip(*moved, strict=True))
            table = tables[one, other] = cross_table(rows, columns, weights, (len(groups[one]), len(groups[other])))
            if not isinstance(table, np.ndarray):
                table.sum_duplicates()
        return cls(groups, counts, sums, tables)


class BatchTotals:
    """Gathers one batch's totals from its blocks. Each of the threads adds to `new_sums` of its own."""

    def __init__(self, design: Design, batch: Batch) -> None:
        self._design, self._batch = design, batch
        self._rows = design.layout.structure.rows.tolist()
        self._used: Mask = np.ones(batch.size, bool)
        found = [Groups.of(list(map(_filled, key_columns(design, term, batch)))) for term in design.formula.absorbed]
        self._groups, self._codes = [groups for groups, _ in found], [codes for _, codes in found]

    @property
    def levels(self) -> int:
        return sum(map(len, self._groups))

    def new_sums(self) -> Floats:
        """The factors' levels stand side by side."""
        return np.zeros((len(self._rows), self.levels))

    def add(self, block: Block, sums: Floats) -> None:
        """`block.numbers` is not yet weighted."""
        if block.kept is not None:
            self._used[block.span] = False
            self._used[block.rows] = True
        if block.numbers is None:
            return
        numbers = rounded(block.numbers)
        values = [numbers[row] if block.weights is None else numbers[row] * block.weights for row in self._rows]
        for codes, by_level in zip(map(block.take, self._codes), self._split(sums), strict=True):
            _add_by_level(by_level, codes, values)

    def _split(self, sums: Floats) -> list[Floats]:
        return np.split(sums, np.cumsum([len(groups) for groups in self._groups[:-1]]), axis=1)

    def totals(self, sums: Floats) -> Pile[LevelTotals]:
        used = slice(None) if self._used.all() else self._used
        groups, codes, by_level = list(self._groups), [levels[used] for levels in self._codes], self._split(sums)
        if not len(codes[0]):
            return Pile((), LevelTotals.merged)
        column = self._design.plan.weights
        weights = None if column is None else np.asarray(self._batch.columns[column][used], np.float64)
        for factor, part in enumerate(by_level):
            if not (present := part[0] > 0).all():
                groups[factor] = Groups(tuple(key[present] for key in groups[factor].keys))
                codes[factor], by_level[factor] = (np.cumsum(present) - 1).take(codes[factor]), part[:, present]
        counted = column is None or self._design.plan.by_frequency
        counts = [part[0].astype(np.intp) for part in by_level] if counted else list(map(np.bincount, codes))
        tables = {
            (one, other): cross_table(codes[one], codes[other], weights, (len(groups[one]), len(groups[other])))
            for one, other in combinations(range(len(groups)), 2)
        }
        return Pile((LevelTotals(groups, counts, by_level, tables),), LevelTotals.merged)


def _add_by_level(sums: Floats, codes: Indices, values: list[Floats]) -> None:
    starts = np.flatnonzero(codes[1:] != codes[:-1]) if np.count_nonzero(codes[1:64] == codes[:-1][:63]) > 44 else None
    if starts is not None:  # a panel's rows come in runs, which are quicker to add up first
        starts = np.append(0, starts + 1)
        codes, values = codes[starts], [np.add.reduceat(row, starts) for row in values]
    for total, row in zip(sums, values, strict=True):
        np.add.at(total, codes, row)


def _filled(column: Column) -> Column:
    """With some value in place of each missing one. Those rows are not used, and a level with no rows is dropped."""
    if isinstance(column, Levels):
        return Levels(np.maximum(column.codes, 0), column.labels, column.declared)
    return np.nan_to_num(column, posinf=np.inf, neginf=-np.inf) if column.dtype.kind == "f" else column
