"""The F test of an extra sum of squares."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from betahat.estimation.estimate import Estimate
from betahat.estimation.subsets import Extra
from betahat.inference.distributions import f_p_value, ratio
from betahat.inference.notes import ExactF, SingularCovariance, WaldF
from betahat.inference.statistics import wald
from betahat.note import Note, worded
from betahat.table import Code, Facts, Page, Shown, Table, number, p_value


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
    df_resid: int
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
        f = f_ratio(estimate, extra)
        p = float(f_p_value(f, extra.df, estimate.df))
        sentences = worded((*notes, *f_notes(estimate, math.isnan(f))))
        return cls(tuple(hypothesis), f, extra.df, estimate.df, p, extra.sum_sq, table, sentences)

    def page(self) -> Page:
        """The hypothesis, the test and its notes."""
        facts = {
            "F": f"{number(self.f)} on {self.df:,} and {self.df_resid:,} df",
            "p-value": p_value(self.p_value),
            "Extra sum of squares": number(self.sum_sq, 6),
        }
        table = [] if self.table is None else [self.table]
        return Page("F test of the hypothesis", [Code("\n".join(self.hypothesis)), *table, Facts(facts), *self.notes])


def f_ratio(estimate: Estimate, extra: Extra) -> float:
    """F = (extra SS/df) / s², or under a robust covariance Wald's form of the same test."""
    if estimate.robust:
        return wald(estimate, extra.departures, extra.directions)
    return float(ratio(ratio(extra.sum_sq, extra.df), estimate.sigma**2))


def f_notes(estimate: Estimate, undefined: bool) -> Iterator[Note]:
    """How F was found, if not in the usual way, and why some F that has degrees of freedom is `undefined`."""
    if estimate.exact or not estimate.df_resid:
        yield ExactF(saturated=not estimate.df_resid)
    elif estimate.robust:
        yield WaldF(estimate.robust.name, estimate.df)
        if undefined:
            yield SingularCovariance()
