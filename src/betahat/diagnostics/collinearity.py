"""The check of collinearity."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from betahat.diagnostics import notes
from betahat.diagnostics.added_terms import columns_of, f_test_of
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import DOUBT, Finding, Statistic, not_checked
from betahat.diagnostics.inflation import HIGH, SEVERE, Inflation
from betahat.diagnostics.remedy import Remedy
from betahat.formula.syntax import names_in
from betahat.formula.terms import Term


def collinearity(evidence: Evidence) -> Finding:
    """Inflation among different predictors. A column's overlap with its own powers, lags and products harms nothing."""
    estimate, by_source = evidence.estimate, defaultdict[frozenset[str], list[Term]](list)
    spans = estimate.design.terms
    for term in spans:
        if len(term.variables) == 1 and not estimate.aliased[spans[term]].all():
            by_source[frozenset(name.name for name in names_in(term.variables[0].expression))].append(term)
    groups = {tuple(terms): columns_of(estimate, terms) for terms in by_source.values()}
    aliased = tuple(estimate.design.names[j] for j in np.flatnonzero(estimate.aliased))
    if len(groups) < 2:
        return Finding("doubtful", notes.Overlap((), 1.0, False, aliased)) if aliased else not_checked("one predictor")
    inflation = Inflation(estimate, groups)
    vifs = {terms: vif for terms, vif in zip(groups, inflation.per_df, strict=True) if vif < np.inf}
    ranked = sorted(vifs, key=lambda terms: -vifs[terms])
    worst, high = vifs[ranked[0]], [terms for terms in ranked if vifs[terms] >= HIGH]
    if len(high) == 1:
        high += inflation.partners(high[0])
    names = tuple(terms[0].name for terms in high or ranked[:1])
    note, statistics = notes.Overlap(names, worst, bool(high), aliased), (Statistic("VIF", worst),)

    def p_value(*tested: tuple[Term, ...]) -> float:
        return f_test_of(estimate, [j for terms in tested for j in groups[terms]]).p_value

    # It is a problem where predictors that plainly matter together hide one another's effects.
    crossed = {variable for term in spans if len(term.variables) > 1 for variable in term.variables}
    severe = [
        terms for terms in high if vifs[terms] >= SEVERE and crossed.isdisjoint(one.variables[0] for one in terms)
    ]
    weakest = max(severe[:10], key=p_value, default=None)
    if weakest and p_value(weakest) > DOUBT and p_value(*high) < 0.001:
        return Finding("problem", note, statistics, Remedy(dropped=tuple(term.code for term in weakest)), names)
    return Finding("doubtful" if high or aliased else "ok", note, statistics, None, names * bool(high))
