"""What absorbed factors add to a model. They have no columns, so their tests are differences of SSE."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from betahat.arrays import Floats
from betahat.errors import ModelError, listing
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.estimation.refitting import refit
from betahat.formula.terms import Formula, Term
from betahat.inference.f_tests import FTest, ratio_test
from betahat.spelling import either, literal, option


def absorbed_name(formula: Formula) -> str:
    return " + ".join(term.name for term in formula.absorbed)


def added_last(estimate: Estimate) -> tuple[float, int] | None:
    """The sum of squares and the df that the absorbed factors add to all the terms; None if the summary cannot tell.

    Without them, the cross-products of [X y] are those within the levels plus those that the levels explain.
    """
    absorbed, k = estimate.absorbed, len(estimate.aliased)
    if absorbed is None or estimate.ill_conditioned or estimate.design.plan.errors:
        return None
    within = np.column_stack([estimate.as_rows(estimate.centre(estimate.factor)), estimate.centre(estimate.effects)])
    gram = (within.T @ within + absorbed.explained)[1:, 1:]
    gram[-1, -1] += estimate.sse
    sizes = np.sqrt(gram.diagonal().clip(1e-300))
    unit: Floats = gram / np.outer(sizes, sizes)
    values, vectors = np.linalg.eigh(unit[:-1, :-1])
    spanned = values > 1e-13 * k
    if spanned.sum() < estimate.df_model or (values[spanned] < 1e-8).any():
        return None
    explained = np.square(unit[-1, :-1] @ vectors[:, spanned]) @ (1 / values[spanned])
    sum_sq = max(float(gram[-1, -1] * (1 - explained)) - estimate.sse, 0.0)
    df = estimate.parameters - 1 - int(spanned.sum())
    return sum_sq * (df > 0), df


def require_testable(estimate: Estimate) -> None:
    if estimate.robust:
        raise ModelError(
            f"Absorbed factors have no test under {estimate.robust.name} standard errors, since their levels' effects "
            f"have no robust covariance. {either('side_by_side()', 'betahat side-by-side')} sets models side by "
            f"side without a test. For a test, refit with {option('cov', 'classical')} and no clusters."
        )


def absorbed_test(estimate: Estimate, factors: set[Term], alone: bool) -> FTest:
    """The test that these absorbed factors add nothing, which may or may not be the whole hypothesis."""
    formula = estimate.design.formula
    require_testable(estimate)
    found = added_last(estimate) if alone and factors == set(formula.absorbed) else None
    names = [term.name for term in formula.absorbed if term in factors]
    if found is None:
        rest = replace(formula, absorbed=tuple(term for term in formula.absorbed if term not in factors))
        smaller = rest.rewritten(term.code for term in formula.terms)
        call = either(f"compare({literal(smaller)}, fit)", f"'betahat compare', with {smaller!r} first")
        raise ModelError(
            f"The model absorbs {listing(names)}, and so has no coefficients to test there. Compare it with a model "
            f"that does not{'' if alone else ', and that lacks any other terms in question'}: use {call}."
        )
    if not found[1]:
        raise ModelError(f"{listing(names)} cannot be tested: the terms span all that the absorbed factors add.")
    hypothesis = f"the levels of {listing(names)} have equal effects"
    return ratio_test(hypothesis, found, (estimate.sse, estimate.df_resid))


def is_nested(small: Estimate, larger: Model) -> bool:
    """Whether the larger model gains nothing from the smaller's terms and absorbed factors."""
    inner, outer, large = small.design.formula, larger.estimate.design.formula, larger.estimate
    columns = {column.key for column in large.design.layout.columns}
    keys = {term.key for term in outer.absorbed}
    absorbed = [term for term in inner.absorbed if not any(term.key <= key for key in keys)]
    terms = [
        term
        for term, span in small.design.terms.items()
        if not all(column.key in columns for column in small.design.layout.columns[span])
        and not (term.key in keys and all(small.design.plan.is_factor(one.expression) for one in term.variables))
    ]
    if not (absorbed or terms or (inner.intercept and not large.centred)):
        return True
    union = replace(outer, intercept=True, absorbed=(*outer.absorbed, *absorbed))
    both = refit(larger, union.rewritten(term.code for term in (*outer.terms, *terms)))
    gain, exact = large.sse - both.estimate.sse, both.estimate.absorbed and both.estimate.absorbed.df_is_exact
    same_rank = both.estimate.parameters == large.parameters or not exact
    return both.estimate.n == large.n and same_rank and abs(gain) <= 1e-9 * large.sse
