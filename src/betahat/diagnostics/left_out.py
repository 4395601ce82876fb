"""Columns outside the model that would add to it."""

from __future__ import annotations

import numpy as np

from betahat.diagnostics.added_terms import offer, share, term_tests
from betahat.diagnostics.evidence import Evidence, moves
from betahat.diagnostics.finding import Finding, not_checked
from betahat.diagnostics.notes import LeftOut
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.time_order import has_trend, order_of
from betahat.diagnostics.unsuitable_columns import unsuitable_columns
from betahat.formula.syntax import backticked


def left_out_columns(evidence: Evidence) -> Finding:
    """The F test of each other column, and of a numeric one with its square. At most it is a suggestion."""
    passed_over, offers = evidence.once(unsuitable_columns), []
    names = [name for name in evidence.others if not any(name in group for group in passed_over.values())]
    unit, time, *_ = evidence.once(order_of)
    if time and not unit and has_trend(evidence, time):  # it would only be that trend again
        names = [name for name in names if name != time]
    for name in names:
        code = backticked(name)
        offers.append(offer(evidence, name, code))
        if evidence.model.source.kind(name) == "number" and len(np.unique(evidence.numbers(name)[:1000])) > 3:
            offers.append(offer(evidence, name, f"{code} + I({code}^2)"))
    found = term_tests(evidence, offers, evidence.alpha, len(offers))
    # A pair of terms with one degree of freedom only squares something that the model has under another name.
    found = [one for one in found if one.addition.df >= len(one.addition.candidate.products)]
    if not found:
        return not_checked("no column")
    best = found[0]
    for one in found:
        if one.subject == best.subject and one.strength == best.strength and one.addition.df < best.addition.df:
            best = one if share(best.addition) < 2 * share(one.addition) else best
    p_value, statistics = best.statistic.p_value, (best.statistic,)
    if best.strength != "clear":
        return Finding("ok", LeftOut(best.strength, p_value, (best.subject,), len(names), (), 0), statistics)
    columns = tuple(dict.fromkeys(one.subject for one in found if one.strength == "clear"))
    remedy, addition = Remedy(added=(best.addition.code,)), best.addition
    larger = evidence.whole_fit(remedy)
    lost = evidence.estimate.n - larger.estimate.n
    note = LeftOut("clear", p_value, columns, len(names), moves(evidence.estimate, larger.estimate), lost)
    rise = None if evidence.estimate.errors else (addition.r_squared - addition.gain, addition.r_squared)
    return Finding("suggestion", note, statistics, remedy, columns[:1], r_squared=rise)
