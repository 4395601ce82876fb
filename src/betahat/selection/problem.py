"""A search as arrays: the candidates' columns, and the rules that say which sets of terms are models.

A set of terms is an `int` with one bit for each term.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices


def members(terms: int) -> list[int]:
    """The positions of the terms in a set, in order."""
    if not terms & (terms - 1):
        return [terms.bit_length() - 1] if terms else []
    return [position for position, bit in enumerate(bin(terms)[:1:-1]) if bit == "1"]


def set_of(positions: Iterable[int]) -> int:
    """The set of the terms at these positions."""
    return sum(1 << int(position) for position in set(positions))


class ScoredModel(NamedTuple):
    """A model, its residual sum of squares and the number of coefficients it estimates."""

    model: int
    sse: float
    k: int


@dataclass(frozen=True, eq=False)
class Problem:
    """Least squares on any of the `vectors` gives what it would give on the rows of data."""

    vectors: Floats
    """One row for each design column and a last for the response, with the intercept already taken out."""
    noise: Floats
    """For each vector, the norm of what rounding may have put into it; all 0 if no column is aliased."""
    columns: tuple[tuple[int, ...], ...]
    """The vectors of each term."""
    needs: tuple[int, ...]
    """For each term, every other term that a model with it must have."""
    kept: int
    """The terms that every model has, with those they need."""
    n: int
    """The rows, less the degrees of freedom of any absorbed factors."""
    intercept: bool
    max_size: int
    """The most terms in a model."""
    max_k: int
    """The most coefficients in a model."""
    floor: float = 0.0
    """A residual sum of squares up to this is rounding, and the fit exact."""
    absorbed_df: int = 0
    absorbed_ss: float = 0.0
    """What the absorbed factors, which every model has, explain by themselves."""

    @property
    def rows(self) -> int:
        return self.n + self.absorbed_df

    def r_squared(self, sse: Any) -> Any:
        return 1 - sse / (self.total + self.absorbed_ss)

    @property
    def response_variance(self) -> float:
        return (self.total + self.absorbed_ss) / (self.rows - self.intercept)

    @property
    def everything(self) -> int:
        return (1 << len(self.columns)) - 1

    @cached_property
    def total(self) -> float:
        """The residual sum of squares of the model with no terms."""
        return float(self.vectors[-1] @ self.vectors[-1])

    @cached_property
    def independent(self) -> bool:
        """Whether no model can have an aliased column."""
        return not self.noise.any()

    @cached_property
    def has_hierarchy(self) -> bool:
        return any(self.needs)

    @cached_property
    def widths(self) -> Indices:
        return np.array([len(columns) for columns in self.columns], np.intp)

    @cached_property
    def first_columns(self) -> Indices:
        return np.array([columns[0] if columns else 0 for columns in self.columns], np.intp)

    @cached_property
    def needed_by(self) -> tuple[int, ...]:
        dependants = [0] * len(self.needs)
        for term, needs in enumerate(self.needs):
            for needed in members(needs):
                dependants[needed] |= 1 << term
        return tuple(dependants)

    def columns_of(self, terms: int) -> list[int]:
        return [column for term in members(terms) for column in self.columns[term]]

    def has_aliased(self, score: ScoredModel) -> bool:
        return not self.independent and score.k < self.intercept + len(self.columns_of(score.model))

    def addable(self, model: int, among: int | None = None) -> list[int]:
        """The terms that can join `model` one at a time."""
        if model.bit_count() >= self.max_size:
            return []
        outside = ~model
        terms = members((self.everything if among is None else among) & outside)
        return [term for term in terms if not self.needs[term] & outside] if self.has_hierarchy else terms

    def removable(self, model: int) -> list[int]:
        """The terms that can leave `model` one at a time."""
        return [term for term in members(model & ~self.kept) if not self.needed_by[term] & model]
