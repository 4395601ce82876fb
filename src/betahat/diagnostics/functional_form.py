"""Checks on how the predictors enter the model: curvature, lack of fit and interactions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np

from betahat.design.powers import monomial
from betahat.design.transforms import breaks, differenced, transform_of
from betahat.diagnostics.added_terms import Offer, TermTest, offer, share, term_tests
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import LEAST_SHARE, Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.notes import FurtherTerm
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.scales import LOG, PLAIN, ROOT, ScaleSearch, as_scaled_column, base_of, scales_for
from betahat.diagnostics.splines import Spline, best_spline, gain_of
from betahat.errors import BetahatError
from betahat.formula.syntax import Name, names_in
from betahat.formula.terms import Variable
from betahat.inference.lack_of_fit import lack_of_fit_test
from betahat.selection import candidates

_MOST_PAIRS = 300
_SIMPLER = 10.0
"""The fall in BIC by which a spline must beat a new scale or a square."""
_FEW_LEVELS, _MOST_LEVELS = 12, 30


def curvature(evidence: Evidence) -> Finding:
    """The next power of each numeric predictor, its log or root, and a spline. The simplest that will do wins."""
    curves, columns = dict(_curves(evidence)), _by_column(evidence)
    offers = [offer(evidence, one.name, code) for one in curves for code in curves[one]]
    tests = (len(offers) + len(curves)) / 2  # a curve's tests overlap
    if spline := best_spline(evidence, columns):
        offers.append(offer(evidence, _subject(columns[spline.name], spline.name), spline.code))
    found = term_tests(evidence, offers, 2 * evidence.alpha, tests + len(columns) * bool(spline))
    splines = [name for name, variables in columns.items() if variables[0] not in curves and _is_spline(variables)]
    if not found and not splines:
        return not_checked("no curve")
    if not found:
        return Finding("ok", FurtherTerm("none", float("nan"), "curve", (), len(splines)))
    remedy = None
    if verdict_of(found[0].strength) != "ok":
        simple = [one for one in found if not spline or one.addition.code != spline.code]
        alarmed = simple and verdict_of(simple[0].strength) != "ok"
        remedy = _straightened(evidence, simple, curves) if alarmed else None
        if spline and any(one not in simple and one.strength == found[0].strength for one in found):
            remedy = spline.remedy if remedy is None or _needs(evidence, spline, remedy) else remedy
    return _finding("curve", found, len(curves) + len(splines), remedy)


def _is_spline(variables: Sequence[Variable]) -> bool:
    return any(transform_of(one.expression).spline for one in variables)


def _subject(variables: Sequence[Variable], name: Name) -> str:
    return name.key if _is_spline(variables) else variables[0].name


def _needs(evidence: Evidence, spline: Spline, simple: Remedy) -> bool:
    """Whether the spline is far better than the simple remedy, and about as good as a cubic."""
    column = PLAIN.code(spline.name)
    cubic = Remedy(replaced=tuple((old, f"poly({column}, 3)") for old, _ in spline.remedy.replaced))
    margin = max(_SIMPLER, 2 * LEAST_SHARE * len(evidence.rows)) * (not any("^3" in term for term in simple.added))
    try:
        return spline.gain > max(gain_of(evidence, simple) + margin, gain_of(evidence, cubic)) - 2
    except BetahatError:
        return False


def lack_of_fit(evidence: Evidence) -> Finding:
    """Where a predictor's values repeat, the model against the one that gives each value a mean of its own."""
    n = len(evidence.rows)
    repeating = {
        name.key: (f"C({PLAIN.code(name)})", variables)
        for name, variables in _by_column(evidence).items()
        if 2 < _distinct(evidence, name) <= min(_MOST_LEVELS, max(n / 5, min(_FEW_LEVELS, 0.6 * n)))
    }
    offers = [offer(evidence, key, code) for key, (code, _) in repeating.items()]
    found = term_tests(evidence, offers, evidence.alpha, len(offers))
    if not found:
        return not_checked("no repeats")
    code, variables = repeating[found[0].subject]
    finding = _finding("lack of fit", found, len(offers), Remedy(replaced=tuple((one.code, code) for one in variables)))
    return _with_pure_error(evidence, finding) if evidence.complete and not evidence.original else finding


def _with_pure_error(evidence: Evidence, finding: Finding) -> Finding:
    """The test of `fit.lack_of_fit()` leads where there is one. It sees any misfit, but names no predictor to mend."""
    with suppress(BetahatError):
        test = lack_of_fit_test(evidence.model)
        statistics = (Statistic("F against pure error", test.f, test.df, test.p_value), *finding.statistics)
        large = (test.f - 1) * test.df / (test.f * test.df + test.df_resid) >= LEAST_SHARE
        if finding.verdict == "ok" and strength(test.p_value, evidence.alpha, large) == "clear":
            return Finding("doubtful", FurtherTerm("doubtful", test.p_value, "pure error", (), 1), statistics)
        return replace(finding, statistics=statistics)
    return finding


def interactions(evidence: Evidence) -> Finding:
    """The product of each pair of predictors."""
    pairs = candidates.interactions(evidence.estimate, _MOST_PAIRS)
    offers = [Offer(":".join(variable.name for variable in pair.variables), pair) for pair in pairs]
    found = term_tests(evidence, offers, evidence.alpha, len(offers))
    if not found:
        return not_checked("no pair")
    return _finding("pair", found, len(offers), Remedy(added=(found[0].addition.code,)))


def _finding(
    kind: Literal["curve", "lack of fit", "pair"], found: Sequence[TermTest], tried: int, remedy: Remedy | None
) -> Finding:
    best = found[0]
    subjects = tuple(dict.fromkeys(one.subject for one in found if one is best or one.strength == "clear"))
    note = FurtherTerm(best.strength, best.statistic.p_value, kind, subjects, tried)
    verdict = verdict_of(best.strength)
    remedy = None if verdict == "ok" else remedy
    return Finding(verdict, note, (best.statistic,), remedy, subjects * (verdict != "ok"), gain=best.gain)


def _straightened(evidence: Evidence, found: Sequence[TermTest], curves: dict[Variable, list[str]]) -> Remedy:
    search, curved = evidence.once(ScaleSearch), {one.subject for one in found if one.strength == found[0].strength}
    changes = {one: scale for one, scale in search.best(search.current).predictors.items() if one.name in curved}
    if changes:
        return search.remedy(search.current, changes)
    variable, best = next(one for one in curves if one.name == found[0].subject), found[0].addition
    lowest = next((one.addition for one in found if one.addition.code == curves[variable][0]), best)
    chosen = lowest if best.df == 1 or share(best) < 2 * share(lowest) else best
    name = names_in(variable.expression)[0]
    variables = _by_column(evidence).get(name, [])
    if variable in variables and _distinct(evidence, name) <= 1 + len(variables) + chosen.df:  # a mean for each value
        return Remedy(replaced=tuple((one.code, f"C({PLAIN.code(name)})") for one in variables))
    return Remedy(added=(chosen.code,))


def _distinct(evidence: Evidence, name: Name) -> int:
    """The number of a column's values, or some number over the most levels."""
    values = evidence.numbers(name.key)
    count = len(np.unique(values[:200]))
    return count if count > _MOST_LEVELS else len(np.unique(values))


def _by_column(evidence: Evidence) -> dict[Name, list[Variable]]:
    """The numeric main effects that are made from one column, by that column, unless it is a factor or the response."""
    design, found = evidence.design, defaultdict(list)
    factors = (one for one in design.factors if not transform_of(one.expression).calendar)
    barred = {name for one in (*factors, design.formula.response) if one for name in names_in(one.expression)}
    for variable, *more in (term.variables for term in design.formula.terms):
        name, *others = names_in(variable.expression) or [Name("")]
        seasonal = transform_of(variable.expression).calendar
        if not (more or others or seasonal) and name.key in design.plan.numeric and name not in barred:
            found[name].append(variable)
    return dict(found)


def _curves(evidence: Evidence) -> Iterator[tuple[Variable, list[str]]]:
    """Each predictor with the terms that would bend it, the simplest first. A log or a root is never squared."""
    for name, variables in _by_column(evidence).items():
        count, first, column = _distinct(evidence, name), variables[0], PLAIN.code(name)
        form = as_scaled_column(evidence, first) if len(variables) == 1 else None
        if form and form.scale is PLAIN and count > 2:
            concave = [scale.code(name) for scale in (LOG, ROOT) if scale in scales_for(evidence, name)][:1]
            base = base_of(first, name)
            square = f"I({base}^2)"
            yield first, [square, *[f"{square} + I({base}^3)"] * (count > 4), *concave * (count > 3)]
        elif form and count > 2:
            yield first, [column]
        elif count > 4 and not _is_spline(variables) and _is_parabola(evidence, name, variables):
            yield first, [f"I({column}^3)"]
    for variable, *more in (term.variables for term in evidence.formula.terms):
        atoms, names = monomial(variable.expression).powers, names_in(variable.expression)
        product = len(atoms) > 1 and all(isinstance(atom.expression, Name) for atom in atoms)
        if not more and (product or differenced(variable.expression)):
            yield variable, [f"I({variable.code}^2)"]
        elif not more and len(names) == 1 and breaks(variable.expression, evidence.design.state):
            yield variable, [PLAIN.code(names[0])]  # a slope within the steps


def _is_parabola(evidence: Evidence, name: Name, variables: Sequence[Variable]) -> bool:
    """Whether the variables are x and x², however they are spelt."""
    x, columns = evidence.numbers(name.key), np.transpose([v for one in variables for v in evidence.values(one)])
    if columns.shape[1] != 2:
        return False
    columns -= columns.mean(axis=0)
    basis = np.linalg.qr(np.vander((x - x.mean()) / x.std(), 3))[0]
    return bool((np.abs(columns - basis @ (basis.T @ columns)) <= 1e-6 * columns.std(axis=0)).all())
