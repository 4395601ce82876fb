"""The sums of squares of the whole fit, and the analysis of variance of its terms."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.design.design import Design
from betahat.design.layout import DesignColumn
from betahat.design.transforms import width
from betahat.errors import BetahatError
from betahat.estimation.estimate import Estimate
from betahat.estimation.subsets import Extra, estimable_part, extra_sum_of_squares
from betahat.formula.terms import Term, Variable
from betahat.inference.distributions import f_p_value, ratio
from betahat.inference.f_tests import f_notes, f_of_sums, f_test
from betahat.inference.level_tests import absorbed_name, added_last
from betahat.inference.notes import (
    AbsorbedRow,
    FilteredRows,
    LessOffsets,
    PartlyTested,
    SharesOverlap,
    TestedAtZero,
    Uncentred,
    Untested,
)
from betahat.inference.statistics import overall_test, wald
from betahat.inference.terms import containing
from betahat.note import Note
from betahat.table import Table

_TYPES = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}
_MEANINGS = {
    1: "each term after those above it",
    2: "each term after all that do not contain it",
    3: "each term after all others, on sum-to-zero coding",
}


class _Row(NamedTuple):
    term: str
    df: int
    sum_sq: float
    f: float = math.nan
    nominal_df: int = 0
    """The degrees of freedom that the term would have with nothing aliased."""
    df_resid: float = math.nan
    """The denominator's, for F."""

    @classmethod
    def of(cls, estimate: Estimate, term: Term, extra: Extra, nominal_df: int) -> _Row:
        f, df_resid = f_test(estimate, extra)
        return cls(term.name, extra.df, extra.sum_sq, f, nominal_df, df_resid)

    @classmethod
    def with_levels(cls, estimate: Estimate, name: str, sum_sq: float, df: int) -> _Row:
        """A row that has the effects of absorbed levels, which have no robust covariance."""
        f = math.nan if estimate.robust else f_of_sums((sum_sq, df), (estimate.sse, estimate.df_resid))[0]
        return cls(name, df, sum_sq, f, 0, estimate.df_resid)


def _table(estimate: Estimate, rows: Sequence[_Row], total: float, title: str, notes: Sequence[Note]) -> Table:
    terms, df, sum_sq, f, _, df_resid = (list(column) for column in zip(*rows, strict=True))
    columns = {
        "term": terms,
        "df": df,
        "sum_sq": sum_sq,
        "mean_sq": ratio(sum_sq, np.where(df, df, np.nan)),
        "f": f,
        **({"df_resid": np.where(np.isnan(f), np.nan, df_resid)} if np.ndim(estimate.coef_df) else {}),
        "p_value": f_p_value(f, df, df_resid),
        "share": ratio(sum_sq, total),
    }
    undefined = any(row.nominal_df and row.df and math.isnan(row.f) for row in rows)
    if offsets := estimate.design.formula.offsets:
        notes = [*notes, LessOffsets(tuple(offset.name for offset in offsets))]
    notes = [*notes, FilteredRows()] if estimate.errors else notes
    return Table(columns, title, [*notes, *f_notes(estimate, undefined)])


def _response(estimate: Estimate) -> str:
    weights = estimate.design.plan.weights
    return estimate.design.formula.response_name + f", weighted by {weights}" * bool(weights)


def sums_of_squares_table(estimate: Estimate) -> Table:
    """SST = SSR + SSE."""
    notes: list[Note] = [] if estimate.centred else [Uncentred("total")]
    if estimate.absorbed:
        first = _Row.with_levels(estimate, "Regression", estimate.ssr + estimate.absorbed_ss, estimate.parameters - 1)
        notes.append(AbsorbedRow(absorbed_name(estimate.design.formula), "in regression", bool(estimate.robust)))
    else:
        f, df_resid = overall_test(estimate)
        first = _Row("Regression", estimate.df_model, estimate.ssr, f, estimate.df_model, df_resid)
    total = estimate.sst + estimate.absorbed_ss
    rows = [first, _Row("Error", estimate.df_resid, estimate.sse), _Row("Total", estimate.n - estimate.centred, total)]
    return _table(estimate, rows, total, f"Sums of squares of {_response(estimate)}", notes)


def anova_table(estimate: Estimate, kind: Any) -> Table:
    number = _TYPES.get(str(kind).upper())
    if number is None:
        raise BetahatError(f"The type of an ANOVA must be 1, 2 or 3, not {kind!r}.")
    rows = list({1: _sequential, 2: _hierarchical, 3: _marginal}[number](estimate))
    # With no intercept the terms share out the variation about 0, even where they span the constant.
    total = estimate.sst if estimate.design.formula.intercept else estimate.sse + math.fsum(estimate.effects**2)
    title = f"Type {number} ANOVA of {_response(estimate)}: {_MEANINGS[number]}"
    notes = list(_notes(estimate, number, rows))
    if estimate.absorbed:
        first, note = _absorbed_row(estimate, number)
        rows, notes, total = [first, *rows], [note, *notes], total + estimate.absorbed_ss
    if abs(sum(row.sum_sq for row in rows) + estimate.sse - total) > 1e-3 * total:
        notes.append(SharesOverlap())
    return _table(estimate, [*rows, _Row("Residuals", estimate.df_resid, estimate.sse)], total, title, notes)


def _absorbed_row(estimate: Estimate, number: int) -> tuple[_Row, Note]:
    """All the absorbed factors as one term, which is the first."""
    formula, robust = estimate.design.formula, bool(estimate.robust)
    name, inputs = absorbed_name(formula), set(formula.absorbed_inputs)
    alone = estimate.absorbed_ss, estimate.parameters - estimate.rank
    if number == 1:
        return _Row.with_levels(estimate, name, *alone), AbsorbedRow(name, "tested", robust)
    crossed = any(
        len(term.variables) > 1 and inputs & {one.expression for one in term.variables} for term in formula.terms
    )
    if crossed or (last := added_last(estimate)) is None:
        return _Row(name, alone[1], alone[0]), AbsorbedRow(name, "first", robust)
    return _Row.with_levels(estimate, name, *last), AbsorbedRow(name, "tested", robust)


def _sequential(estimate: Estimate) -> Iterator[_Row]:
    for term, span in estimate.design.terms.items():
        yield _Row.of(estimate, term, extra_sum_of_squares(estimate, span, slice(span.start)), span.stop - span.start)


def _hierarchical(estimate: Estimate) -> Iterator[_Row]:
    slices = estimate.design.terms
    for term, higher in containing(estimate.design).items():
        columns, given = slices[term], np.ones(len(estimate.aliased), bool)
        for other in (term, *higher):
            given[slices[other]] = False
        extra = extra_sum_of_squares(estimate, columns, given)
        row = _Row.of(estimate, term, extra, columns.stop - columns.start)
        if estimate.robust and higher and row.df:
            # Wald statistics of nested hypotheses subtract as sums of squares do.
            both = extra_sum_of_squares(estimate, ~given, given)
            given[columns] = True
            rest = extra_sum_of_squares(estimate, ~given, given)
            whole, part = (one.df and one.df * wald(estimate, one.departures, one.directions) for one in (both, rest))
            multiple = estimate.joint_df(extra.directions)[0]
            row = row._replace(f=multiple * float(np.maximum(whole - part, 0)) / row.df)
        yield row


_Effect = frozenset[Variable]
"""A main effect or an interaction of factors in the sum-to-zero sense; with no factor, their unweighted mean."""


class _Span(NamedTuple):
    """A term's columns, and the effects that they span on sum-to-zero coding."""

    columns: slice
    factors: _Effect
    effects: list[_Effect]


def _marginal(estimate: Estimate) -> Iterator[_Row]:
    """A term's hypothesis is that the effects which no other term spans are zero: contrasts of marginal means."""
    design = estimate.design
    spans = {term: _span(design, term, columns) for term, columns in design.terms.items()}
    families: dict[frozenset[Variable], list[_Span]] = defaultdict(list)  # by the numbers that the factors multiply
    if design.formula.intercept:
        families[frozenset()].append(_Span(slice(0, 1), frozenset(), [frozenset()]))
    for term, span in spans.items():
        families[frozenset(term.variables) - span.factors].append(span)
    for term, span in spans.items():
        others = [other for other in families[frozenset(term.variables) - span.factors] if other is not span]
        if not any(effect <= other.factors for other in others for effect in span.effects):
            columns = span.columns
            yield _Row.of(estimate, term, extra_sum_of_squares(estimate, columns), columns.stop - columns.start)
            continue
        taken = {effect for other in others for effect in other.effects}
        blocks = [_contrasts(design, term, effect, [span, *others]) for effect in span.effects if effect not in taken]
        rows = np.vstack([np.zeros((0, len(design.names))), *blocks])
        yield _Row.of(estimate, term, estimable_part(estimate, rows), len(rows) or 1)


def _span(design: Design, term: Term, columns: slice) -> _Span:
    first, levels = design.layout.columns[columns.start], design.factors
    # A factor with a column for its baseline spans the mean over its levels as well as their contrasts.
    whole = [factor for factor, level in first.cell if level == levels[factor][0]]
    factors = frozenset(factor for factor, _ in first.cell)
    effects = [factors.difference(some) for size in range(len(whole) + 1) for some in combinations(whole, size)]
    return _Span(columns, factors, effects)


def _contrasts(design: Design, term: Term, effect: _Effect, family: Sequence[_Span]) -> Floats:
    """Each level against the first for the effect's factors, averaged evenly over the levels of all others."""
    levels = design.factors
    varying = [variable for variable in term.variables if variable in effect or variable not in levels]
    sizes = [len(levels[variable]) - 1 if variable in levels else width(variable.expression) for variable in varying]
    rows = np.zeros((math.prod(sizes), len(design.names)))
    for span in family:
        if effect <= span.factors:
            columns = design.layout.columns[span.columns]
            parts = [_weights(variable, levels.get(variable), columns) for variable in varying]
            crossed = reduce(
                lambda left, right: (left[:, None] * right).reshape(-1, len(columns)), parts, np.ones((1, 1))
            )
            rows[:, span.columns] = crossed / math.prod(len(levels[factor]) for factor in span.factors - effect)
    return rows


def _weights(variable: Variable, levels: Sequence[str] | None, columns: Sequence[DesignColumn]) -> Floats:
    """What each column adds to each contrast of a factor, or to each column of a numeric variable."""
    if levels is None:
        which = np.array([dict(column.product)[variable] for column in columns])
        return np.asarray(which == np.arange(width(variable.expression))[:, None], float)
    place = {level: code for code, level in enumerate(levels)}
    codes = np.array([place[dict(column.cell)[variable]] for column in columns])
    return np.asarray((codes == np.arange(1, len(levels))[:, None]) * 1.0 - (codes == 0), float)


def _notes(estimate: Estimate, number: int, rows: Sequence[_Row]) -> Iterator[Note]:
    design = estimate.design
    if untested := tuple(row.term for row in rows if not row.df):
        main_effect = any(term.name in untested and len(term.variables) == 1 for term in design.formula.terms)
        yield Untested(untested, number, main_effect, bool(estimate.absorbed))
    if partly := tuple((row.term, row.df, row.nominal_df) for row in rows if 0 < row.df < row.nominal_df):
        yield PartlyTested(partly, number)
    if number == 3:
        at_zero = {
            variable.name: None
            for term, higher in containing(design).items()
            for other in higher
            for variable in other.variables
            if variable not in term.variables and not design.plan.is_factor(variable.expression)
        }
        if at_zero:
            yield TestedAtZero(tuple(at_zero))
    if not design.formula.intercept:
        yield Uncentred("shares and means" if estimate.centred else "shares")
