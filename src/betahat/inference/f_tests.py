"""The F test of an extra sum of squares."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from betahat.estimation.estimate import Estimate
from betahat.estimation.subsets import Extra
from betahat.inference.distributions import df_text, f_p_value, ratio
from betahat.inference.notes import ExactF, SingularCovariance, WaldF
from betahat.inference.statistics import wald_test
from betahat.note import Note, worded
from betahat.table import Code, Facts, Page, Shown, Table, number, p_value

Squares = tuple[float, int]
"""A sum of squares with its degrees of freedom."""


@dataclass(frozen=True, eq=False, repr=False)
class FTest(Shown):
    """An F test, with the null hypothesis that it tests.

    >>> test = bh.fit("price ~ area + bedrooms + bathrooms", bh.example("houses")).test("bedrooms", "bathrooms")
    >>> test.df, test.df_resid, test.p_value < 0.001
    (2, 2926, True)
    """

    hypothesis: tuple[str, ...]
    f: float
    df: int
    df_resid: float
    """A whole number, except under CR2."""
    p_value: float
    sum_sq: float
    """How much larger SSE is when the hypothesis is imposed."""
    table: Table | None
    """For equations, each one's left side less its right; for `compare`, the two models."""
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, estimate: Estimate, extra: Extra, hypothesis: Iterable[str], table: Table | None, notes: Iterable[Note]
    ) -> FTest:
        f, df = f_test(estimate, extra)
        p = float(f_p_value(f, extra.df, df))
        sentences = worded((*notes, *f_notes(estimate, math.isnan(f))))
        return cls(tuple(hypothesis), f, extra.df, df, p, extra.sum_sq, table, sentences)

    def page(self) -> Page:
        """The hypothesis, the test and its notes."""
        facts = {
            "F": f"{number(self.f)} on {self.df:,} and {df_text(self.df_resid)} df",
            "p-value": p_value(self.p_value),
            "Extra sum of squares": number(self.sum_sq, 6),
        }
        table = [] if self.table is None else [self.table]
        return Page("F test of the hypothesis", [Code("\n".join(self.hypothesis)), *table, Facts(facts), *self.notes])


def f_of_sums(extra: Squares, error: Squares) -> tuple[float, float]:
    """The ratio of two mean squares, and its p-value."""
    f = float(ratio(ratio(*extra), ratio(*error)))
    return f, float(f_p_value(f, extra[1], error[1]))


def ratio_test(
    hypothesis: str, extra: Squares, error: Squares, table: Table | None = None, notes: Iterable[Note] = ()
) -> FTest:
    f, p = f_of_sums(extra, error)
    return FTest((hypothesis,), f, extra[1], error[1], p, float(extra[0]), table, worded(notes))


def f_test(estimate: Estimate, extra: Extra) -> tuple[float, float]:
    """F = (extra SS/df) / s², or under a robust covariance Wald's form of it; and its denominator df."""
    if estimate.robust:
        return wald_test(estimate, extra.departures, extra.directions)
    return float(ratio(ratio(extra.sum_sq, extra.df), estimate.sigma**2)), estimate.df


def f_ratio(estimate: Estimate, extra: Extra) -> float:
    return f_test(estimate, extra)[0]


def f_notes(estimate: Estimate, undefined: bool) -> Iterator[Note]:
    """How F was found, if not in the usual way, and why some F that has degrees of freedom is `undefined`."""
    if estimate.exact or not estimate.df_resid:
        yield ExactF(saturated=not estimate.df_resid)
    elif estimate.robust:
        yield WaldF(estimate.robust.name, None if np.ndim(estimate.coef_df) else estimate.df)
        if undefined:
            yield SingularCovariance()
