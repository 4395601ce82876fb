"""Weights that are not a column: an expression such as 1/x^2, or an array."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from betahat.design.evaluate import Evaluator, RowError
from betahat.design.plan import Plan
from betahat.design.transforms import FUNCTIONS, learning_calls, transform_of
from betahat.errors import DataError, FormulaError
from betahat.formula.parser import parse_expression
from betahat.formula.syntax import Call, Expression, map_names, names_in, walk
from betahat.formula.terms import Formula
from betahat.note import Note
from betahat.sources.base import Batch, Kind, Overlay, Part, Source
from betahat.sources.frames import open_frame

ARRAY_NAME = "(array)"


def weight_columns(weights: Any) -> tuple[str, ...]:
    """The names that `weights` may mean, for opening the data: itself, and those in it if it is an expression."""
    if not isinstance(weights, str):
        return ()
    with suppress(FormulaError):
        if not weights.isidentifier():
            return weights, *(name.name for name in names_in(parse_expression(weights, functions=FUNCTIONS)))
    return (weights,)


def with_weights(source: Source, weights: Any) -> tuple[Source, str | None]:
    """A source that has the weights as a column, and that column's name."""
    if weights is None:
        return source, None
    if not isinstance(weights, str):
        return _Given(source, weights), ARRAY_NAME
    try:
        return source, source.find(weights)
    except DataError:
        node = weight_expression(weights, source.find)
        if node is None:
            raise
    kinds = {name.name: source.kind(name.name) for name in names_in(node)}
    Plan(Formula(weights, None, False, (), (), ()), kinds).check_number(node)
    return (_Distributed if hasattr(source, "map_parts") else _Computed)(source, weights, node), weights


def weight_expression(text: str, find: Callable[[str], str]) -> Expression | None:
    """With its names matched to columns; None if the text is no arithmetic on columns."""
    try:
        node = parse_expression(text, functions=FUNCTIONS) if text != ARRAY_NAME else None
    except FormulaError:
        if "(" in text:
            raise
        return None
    if not isinstance(node, Call) or not names_in(node):
        return None
    whole_term = any(transform_of(part).whole_term for part in walk(node))
    if whole_term or learning_calls(node) or any(name.lag for name in names_in(node)):
        raise FormulaError("Weights must be worked out from each row alone. Add these to the data as a column.", text)
    return map_names(node, lambda name: replace(name, name=find(name.name)))


class _WithColumn(Overlay):
    """One more column of numbers. It is not among the `names`, so that "." never takes it for a predictor."""

    def __init__(self, source: Source, name: str, inputs: Sequence[str] = ()) -> None:
        super().__init__(source)
        self._name, self._inputs = name, inputs

    def _beneath(self, names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(n for name in names for n in (self._inputs if name == self._name else [name])))

    def find(self, name: str) -> str:
        return name if name == self._name else self.source.find(name)

    def kind(self, name: str) -> Kind:
        return "number" if name == self._name else self.source.kind(name)

    def notes(self, names: Sequence[str]) -> tuple[Note | str, ...]:
        return self.source.notes(self._beneath(names))

    def only(self, names: Sequence[str]) -> Source:
        return super().only(self._beneath(names))

    def as_they_are(self, names: Collection[str]) -> Source:
        changed = copy.copy(self)
        changed.source = self.source.as_they_are(names)
        return changed


class _Given(_WithColumn):
    def __init__(self, source: Source, values: Any) -> None:
        super().__init__(source, ARRAY_NAME)
        if hasattr(values, "reindex") and source.index is not None and not values.index.equals(source.index):
            if not (values.index.is_unique and source.index.isin(values.index).all()):
                raise DataError("The weights' index is not that of the data. Align them, or pass weights.to_numpy().")
            values = values.reindex(source.index)
        frame = open_frame({"weights": values}) if np.ndim(values) == 1 else None
        if frame is None or frame.kind("weights") != "number":
            raise DataError("weights must be a column's name, an expression such as '1/x^2', or a number for each row.")
        self._values = np.array(next(frame.batches(["weights"])).columns["weights"], np.float64)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        size = 0
        for batch in self.source.batches(self._beneath(names) or self.names[:1]):
            size += batch.size
            if size <= len(self._values):
                yield Batch(batch.size, batch.columns | {self._name: self._values[size - batch.size : size]})
        if size != len(self._values):
            raise DataError(f"There are {len(self._values):,} weights, but {self.label} has {size:,} rows.")


class _Computed(_WithColumn):
    def __init__(self, source: Source, text: str, node: Expression) -> None:
        super().__init__(source, text, [name.name for name in names_in(node)])
        self._computed = partial(_computed, text, node)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        beneath = partial(self.source.batches, self._beneath(names))
        return self._computed(beneath) if self._name in names else beneath()

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        parts = self.source.parts(self._beneath(names))
        return [partial(self._computed, part) for part in parts] if self._name in names else parts


class _Distributed(_Computed):
    def only(self, names: Sequence[str]) -> Source:
        return _Computed(self.source.only(self._beneath(names)), self._name, self._computed.args[1])

    def map_parts(self, function: Callable[[Part], Any], names: Sequence[str], first_only: bool = False) -> Any:
        on_part = partial(_on_computed, function, self._computed) if self._name in names else function
        return self.source.map_parts(on_part, self._beneath(names), first_only)  # type: ignore[attr-defined]


def _computed(text: str, node: Expression, part: Part) -> Iterator[Batch]:
    start = 0
    for batch in part():
        try:
            (values,) = Evaluator(batch.columns.__getitem__, text, {}).values(node)
        except RowError as error:
            raise error.at(start + error.row) from None
        start += batch.size
        yield Batch(batch.size, batch.columns | {text: values})


def _on_computed(function: Callable[[Part], Any], computed: Callable[[Part], Iterator[Batch]], part: Part) -> Any:
    return function(partial(computed, part))
