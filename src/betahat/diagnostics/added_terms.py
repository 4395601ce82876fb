"""F tests of terms that a model lacks, under the fit's own covariance."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import LEAST_SHARE, Statistic, bic_gain, strength
from betahat.diagnostics.notes import Strength
from betahat.diagnostics.remedy import Remedy
from betahat.errors import BetahatError
from betahat.estimation.estimate import Estimate
from betahat.estimation.subsets import extra_sum_of_squares
from betahat.formula.terms import Term
from betahat.inference.f_tests import FTest
from betahat.selection.additions import Addition, score_additions
from betahat.selection.candidates import Candidate, written

_WIDEST = 200
_MOST_REFITS = 6
_FEW_COLUMNS = 5
"""An interaction of more columns is a problem only if it lowers BIC."""


class Offer(NamedTuple):
    """A term to try, and the predictor or column that a finding would name."""

    subject: str
    candidate: Candidate


def offer(evidence: Evidence, subject: str, code: str) -> Offer:
    return Offer(subject, written(evidence.model, code))


class TermTest(NamedTuple):
    subject: str
    addition: Addition
    statistic: Statistic
    strength: Strength

    @property
    def gain(self) -> float:
        return bic_gain(self.addition.n, self.addition.sse / self.addition.sse_before, self.addition.df)


def share(addition: Addition) -> float:
    """Of the residual variance that it removes, so that degrees of freedom earn nothing by themselves."""
    return 1 - addition.sse / addition.sse_before * (addition.df_resid + addition.df) / addition.df_resid


def term_tests(evidence: Evidence, offers: Sequence[Offer], alpha: float, tests: float) -> list[TermTest]:
    """The offers that can be tested, the most convincing first. `tests` is what they count for in Bonferroni's rule.

    Where rows are many, only the few that lead on the sample are taken to a pass over all rows.
    """
    subjects = {candidate: subject for subject, candidate in offers}
    if not subjects:
        return []
    dependent = evidence.estimate.robust or evidence.estimate.errors
    additions = score_additions(evidence.on_sample.model, list(subjects), _WIDEST).scored
    likely = [one for one in additions if share(one) >= LEAST_SHARE / 4 or one.p_value * len(additions) < 0.01]
    if (likely := likely[:_MOST_REFITS]) and not (evidence.complete or evidence.estimate.errors):
        exact = score_additions(evidence.model, [one.candidate for one in likely], _WIDEST).scored
        additions = exact + [one for one in additions if one not in likely]
    found = []
    for addition in additions[: _MOST_REFITS if dependent else None]:
        statistic = Statistic(f"F for {addition.code}", addition.f, addition.df, addition.p_value)
        p_value = addition.p_value
        if dependent:
            statistic = _wald(evidence, addition)
            # A sandwich for many columns at once rests on a few rows each, and rejects far too often.
            p_value = max(statistic.p_value, p_value) if addition.df > 3 and evidence.covariance else statistic.p_value
        if evidence.estimate.errors and statistic.p_value >= 0:  # the size that counts is that among the innovations
            addition = replace(
                addition, sse=addition.sse_before / (1 + addition.df * statistic.statistic / addition.df_resid)
            )
        if statistic.p_value >= 0:
            judged = strength(p_value, alpha, share(addition) >= LEAST_SHARE, tests)
            score = TermTest(subjects[addition.candidate], addition, statistic._replace(p_value=p_value), judged)
            costly = addition.candidate.kind == "interaction" and addition.df > _FEW_COLUMNS and score.gain < 0
            found.append(score._replace(strength="doubtful") if costly and judged == "clear" else score)
    order = ("clear", "doubtful", "small", "chance", "none")
    return sorted(found, key=lambda one: (order.index(one.strength), one.statistic.p_value, -one.gain))


def columns_of(estimate: Estimate, terms: Iterable[Term]) -> list[int]:
    spans = (estimate.design.terms[term] for term in terms)
    return [j for span in spans for j in range(span.start, span.stop)]


def f_test_of(estimate: Estimate, columns: list[int]) -> FTest:
    """That these coefficients are 0."""
    return FTest.of(estimate, extra_sum_of_squares(estimate, columns), (), None, ())


def _wald(evidence: Evidence, addition: Addition) -> Statistic:
    """NaN where the covariance cannot test the term."""
    with suppress(BetahatError):
        larger = evidence.after(Remedy(added=(addition.code,))).model.estimate
        present = {term.key for term in evidence.formula.terms}
        columns = columns_of(larger, (term for term in larger.design.terms if term.key not in present))
        test = f_test_of(larger, columns)
        return Statistic(f"Wald F for {addition.code}", test.f, test.df, test.p_value)
    return Statistic("", float("nan"))
