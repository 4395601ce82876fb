"""A penalised fit: the path on all rows, its error in each fold, and the choice of a penalty."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from betahat.arguments import finite_number, several
from betahat.arrays import Floats, Mask
from betahat.design.design import Design
from betahat.design.plan import Plan, make_plan
from betahat.errors import ModelError, choose, counted
from betahat.estimation.model import conventions_of
from betahat.estimation.refitting import plan_notes
from betahat.inference.lookup import find_terms
from betahat.inference.new_rows import NewRows
from betahat.linalg.threads import blas_for, in_threads
from betahat.note import Note
from betahat.selection.hierarchy import shared_margins
from betahat.shrinkage.notes import ConstantTerms, DependentTerms, ErrorOfChoice, NoTests, PathEnd, TiedTerms
from betahat.shrinkage.paths import PenalisedProblem, lasso_paths, ridge_path
from betahat.shrinkage.penalised import METHODS, RULES, Path, Penalised, terms_in
from betahat.shrinkage.sample import FoldedRows
from betahat.shrinkage.standardising import Roles, Standardised
from betahat.sources.base import Source
from betahat.spelling import either, option
from betahat.validation.notes import Caveat

_POINTS = 100
_FURTHER = np.geomspace(1, 0.01, 41)[1:]
_LEAST_SPAN = {"lasso": 1e-8, "ridge": 1e-15}
_NUMBERS_AT_ONCE = 1 << 24
_THREADS_PAY = 1 << 17
_FOLD_TOLERANCE = 1e-5


class Request(NamedTuple):
    """The options of `betahat.shrink`. Those for the folds are checked as these are dealt."""

    method: str
    penalty: float | None
    keep: Any
    rule: str
    folds: Any
    seed: Any
    split: Any

    @classmethod
    def checked(cls, method: Any, penalty: Any, keep: Any, rule: Any, folds: Any, seed: Any, split: Any) -> Request:
        method, rule = choose(method, METHODS, "method"), choose(rule, RULES, "rule")
        if penalty is None and folds is None:
            raise ModelError(
                f"Without folds no penalty can be chosen. Give {option('penalty')}, or {option('folds', 10)}."
            )
        if isinstance(penalty, str) and penalty.lower() in RULES:
            raise ModelError(f"penalty is a number. To have it chosen so, use {option('rule', penalty)}.")
        if penalty is not None and (penalty := finite_number(penalty, "penalty")) < 0:
            raise ModelError(f"penalty must be 0 or more, not {penalty:g}.")
        if penalty is not None and rule != "min":
            raise ModelError(f"{option('rule', rule)} chooses the penalty, so it does not go with {option('penalty')}.")
        return cls(method, penalty, keep, rule, folds, seed, split)


def fit_penalised(plan: Plan, source: Source, request: Request) -> Penalised:
    method, penalty, keep, rule, *folding = request
    plan = _penalisable(plan, source)
    kept = [term for text in several(keep) for term in find_terms(plan.formula, text)]
    sample = FoldedRows.read(plan, source, *folding)
    design, survey = sample.design, sample.survey
    with blas_for(min(sample.values.shape[-2:]), len(design.names)):
        whole = sample.whole()
        roles = Roles.of(sample, whole, kept)
        full = Standardised(sample, roles, whole, PenalisedProblem.tolerance)
        _check(design, roles, full, penalty, survey.n)
        solve = partial(_solved, sample, roles, full, method)
        solutions, path = solve(_penalties(full.problem, method, survey.n, penalty))
        with suppress(ModelError):  # far down, rounding may leave the lasso no solution
            while penalty is None and _still_falling(path) and _can_extend(path, method):
                solutions, path = solve(np.append(path.penalties, path.penalties[-1] * _FURTHER))
    place = path.chosen(rule) if penalty is None else int(np.searchsorted(-path.penalties, -penalty))
    chosen_by = rule if penalty is None else None
    nulls = list(full.dependences())
    notes = [
        *_choice_notes(sample, roles, path, place if chosen_by else None),
        *_column_notes(design, roles, full, [own for own, _ in nulls]),
        *(_ties(design, full, solutions[place], path.penalties[place]) if method == "lasso" else ()),
        NoTests(method),
        *sample.source.notes(plan.columns),
        *plan_notes(plan),
    ]
    in_use = (null for own, null in nulls if path.coefficients[place, own].any())
    rows = NewRows(design, source.label, conventions_of(plan, source), survey.lows, survey.highs)
    unknown = np.hstack([np.zeros((len(design.names) + 1, 0)), *in_use])
    names = tuple(term.name for term in roles.kept_terms)
    facts = method, chosen_by, names, survey.n, survey.dropped, bool(roles.constant.any())
    return Penalised(rows, *facts, path, place, unknown, tuple(notes))


def _penalisable(plan: Plan, source: Source) -> Plan:
    """With the margins that terms share written out, as a is for a:b + a:c. Else the first term would hold them all."""
    formula = plan.formula
    if formula.absorbed:
        factors = option("keep", [term.name for term in formula.absorbed])
        raise ModelError(
            "A penalised fit absorbs no factors. Write them as terms, before the |, in C() if they are numbers; "
            f"to leave them unpenalised, add {factors}."
        )
    if plan.factors and (hidden := shared_margins(formula.terms, plan.factors)):
        text = formula.rewritten(term.code for term in (*formula.terms, *hidden))
        return replace(plan, formula=make_plan(text, source).formula)
    return plan


def _check(design: Design, roles: Roles, full: Standardised, penalty: float | None, n: int) -> None:
    plain = either("fit()", "'betahat fit'")
    if len(roles.kept_terms) == len(design.formula.terms):
        raise ModelError(f"The model has no term to penalise. For least squares, use {plain}.")
    if not full.problem.y.any():
        cause = "fitted exactly by the terms that are kept" if full.varies[-2] and len(roles.kept) else "constant"
        raise ModelError(f"The response is {cause} in the {counted(n, 'row')} used, so there is nothing to explain.")
    if not full.problem.x.any():
        spanned = ", or a combination of those that are kept" * bool(len(roles.kept))
        raise ModelError(f"Every term is constant in the {counted(n, 'row')} used{spanned}, so none can be penalised.")
    if penalty == 0 and len(full.problem.spectrum[0]) < np.count_nonzero(full.problem.x.any(axis=0)):
        raise ModelError(
            f"{option('penalty', 0)} is least squares, which has no single answer here: some columns are combinations "
            f"of others, or nearly. Give a penalty above 0, or use {plain}, which says which they are."
        )


def _penalties(problem: PenalisedProblem, method: str, n: int, given: float | None) -> Floats:
    """Falling evenly on a log scale from where nothing is left of the terms. The lasso's are glmnet's."""
    if method == "ridge":
        top, span = 1e3 * problem.spectrum[0].max(), 1e-9
    else:  # with no pull at all, any penalty gives the same
        top = max(problem.largest_penalty, 1e-12 * float(np.linalg.norm(problem.y)))
        span = 1e-2 if n < np.count_nonzero(problem.x.any(axis=0)) else 1e-4
    penalties: Floats = top * span ** (np.linspace(0, 1, _POINTS))
    if given is None:
        return penalties
    if 0 < given < penalties[-1]:
        penalties = np.append(penalties, np.geomspace(penalties[-1], given, 21)[1:-1])
    return np.sort(np.append(penalties[~np.isclose(penalties, given, 1e-9, 0)], given))[::-1]


def _still_falling(path: Path) -> bool:
    errors = path.errors
    return bool(errors.argmin() >= len(errors) - 3 and errors[-11] > 1.002 * errors.min())


def _can_extend(path: Path, method: str) -> bool:
    return bool(path.penalties[-1] > 2 * _LEAST_SPAN[method] * path.penalties[0])


def _paths(method: str, problems: Sequence[PenalisedProblem], penalties: Floats) -> list[Floats]:
    if method == "ridge":
        return [ridge_path(problem, penalties) for problem in problems]
    paths = lasso_paths(problems, penalties[penalties > 0])
    if penalties[-1]:
        return paths
    return [np.vstack([path, ridge_path(one, penalties[-1:])]) for path, one in zip(paths, problems, strict=True)]


def _solved(
    sample: FoldedRows, roles: Roles, full: Standardised, method: str, penalties: Floats
) -> tuple[Floats, Path]:
    """The solutions on all rows, and the path. As many folds as memory allows are solved together."""
    size = full.problem.x.size + len(penalties) * len(full.problem.groups)
    standardise = partial(Standardised, sample, roles, tolerance=_FOLD_TOLERANCE)
    splits, solutions, held_out = sample.splits(), None, []
    by_fold: list[Floats] = []
    while (some := list(islice(splits, 1 + _NUMBERS_AT_ONCE // size))) or solutions is None:
        folds = list(in_threads(standardise, some) if size > _THREADS_PAY else map(standardise, some))
        paths = _paths(method, [one.problem for one in folds + [full] * (solutions is None)], penalties)
        solutions = paths.pop() if solutions is None else solutions
        by_fold += map(Standardised.squared_errors, folds, paths)
        held_out += [one.held_out for one in folds]
    errors = std_errors = np.full(len(penalties), np.nan)
    variance = np.nan
    if held_out:
        weights, sums, squares = np.transpose(held_out)
        errors = np.sum(by_fold, axis=0) / weights.sum()
        std_errors = np.sqrt(weights @ (by_fold / weights[:, None] - errors) ** 2 / weights.sum() / (len(weights) - 1))
        variance = squares.sum() / weights.sum() - (sums.sum() / weights.sum()) ** 2 * roles.constant.any()
    coefficients = full.coefficients(solutions)
    effects = _effects(sample.design, solutions, coefficients)
    return solutions, Path(penalties, coefficients, effects, errors, std_errors, float(variance))


def _effects(design: Design, solutions: Floats, coefficients: Floats) -> Floats:
    starts, stops = np.transpose([(span.start, span.stop) for span in design.layout.slices])
    sizes = np.sqrt(np.add.reduceat(solutions**2, starts, axis=1))
    return np.where(stops - starts == 1, np.copysign(sizes, coefficients[:, starts]), sizes)


def _named(design: Design, columns: Mask) -> tuple[str, ...]:
    return tuple(term.name for term, has in zip(design.formula.terms, terms_in(design, columns), strict=True) if has)


def _choice_notes(sample: FoldedRows, roles: Roles, path: Path, place: int | None) -> Iterator[Note]:
    if place == 0:
        yield PathEnd("largest", bool(roles.kept_terms))
    elif place == len(path.penalties) - 1:
        yield PathEnd("falling" if _still_falling(path) else "level", bool(roles.kept_terms))
    if sample.folds:
        yield sample.folds.note
        yield from [Caveat("lags")] * any(name.lag for name in sample.design.formula.inputs)
    if place:
        yield ErrorOfChoice()


def _column_notes(design: Design, roles: Roles, full: Standardised, dependent: Iterable[Any]) -> Iterator[Note]:
    k = len(design.names)
    if (idle := roles.single[:k] & ~full.problem.x.any(axis=0) & (roles.constant == 0)).any():
        yield ConstantTerms(_named(design, idle), bool(roles.kept_terms))
    if columns := [j for own in dependent for j in own]:
        yield DependentTerms(_named(design, np.isin(np.arange(k), columns)))


def _ties(design: Design, full: Standardised, solution: Floats, penalty: float) -> Iterator[Note]:
    """A term that is out, yet pulls as hard as those that are in, is a combination of them."""
    problem = full.problem
    tied = (problem.pulls(problem.x @ solution) > penalty * (1 - 1e-8))[problem.groups] & (solution == 0)
    if penalty and solution.any() and tied.any():
        yield TiedTerms(_named(design, tied))
