"""The F test of any set of terms and linear equations in the coefficients."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats, Indices
from betahat.design.transforms import FUNCTIONS
from betahat.errors import BetahatError, FormulaError, LimitError, ModelError, quoted
from betahat.estimation.combinations import Combinations
from betahat.estimation.estimate import Estimate
from betahat.estimation.subsets import equations, extra_sum_of_squares
from betahat.formula.parser import MAX_LENGTH, Parser
from betahat.formula.syntax import COMPARISONS, Expression
from betahat.formula.terms import Term
from betahat.inference.distributions import checked_level, percent, t_columns
from betahat.inference.expressions import coefficient_finder, estimated, linear_form
from betahat.inference.f_tests import FTest
from betahat.inference.level_tests import absorbed_test
from betahat.inference.lookup import (
    columns_of,
    find_coefficient,
    find_terms,
    flattened,
    match_absorbed,
    match_coefficient,
    match_term,
)
from betahat.inference.notes import AliasedInTest, InteractionsKept, RedundantEquations
from betahat.note import Note
from betahat.spelling import either
from betahat.table import Table


class _Hypothesis:
    """Terms that are dropped, and equations: each a row of weights and a constant that together come to zero."""

    def __init__(self, estimate: Estimate) -> None:
        self.design, self.robust = estimate.design, bool(estimate.robust)
        self.absorbed: set[Term] = set()
        self.terms: dict[Term, None] = {}
        self.equations: dict[str, Floats] = {}

    def read(self, text: Any) -> None:
        if not isinstance(text, str) or not text.strip():
            raise BetahatError(f"A hypothesis is text, such as 'age:type' or 'a = 2*b', not {text!r:.40}.")
        if len(text) > MAX_LENGTH:
            raise LimitError(f"The hypothesis has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
        if not self._name(text.strip()):
            for clause in split_outside_brackets(text, ",;\n"):
                self._clause(clause)

    def _name(self, text: str) -> bool:
        """Take the text as one term or coefficient, if it is one."""
        if term := match_term(self.design.formula, text):
            self.terms[term] = None
        elif (place := match_coefficient(self.design, text)) is not None:
            self._zero(place)
        elif term := match_absorbed(
            self.design.formula, text.removesuffix("0").rstrip().removesuffix("=") if "=" in text else text
        ):
            self.absorbed.add(term)
        else:
            return False
        return True

    def _zero(self, place: int) -> None:
        self.equations[f"{self.design.names[place]} = 0"] = np.eye(1, len(self.design.names) + 1, place)[0]

    def _clause(self, text: str) -> None:
        if self._name(text):
            return
        if split_outside_brackets(text, "=<>") != [text]:
            self._equation(text)
            return
        names_coefficient, parts = "[" in text or "Intercept" in text, split_outside_brackets(text, "+")
        if len(split_outside_brackets(text, "+-*" if names_coefficient else "-")) > 1:
            raise FormulaError("A hypothesis is a list of terms, or an equation. Is '= 0' missing?", text, len(text))
        if names_coefficient:
            self._zero(find_coefficient(self.design, text))
        elif any(match_absorbed(self.design.formula, part) for part in parts) and len(parts) > 1:
            for part in parts:
                self._clause(part)
        else:
            self.terms |= dict.fromkeys(find_terms(self.design.formula, text))

    def _equation(self, text: str) -> None:
        *names, last = split_outside_brackets(text, "=") or [""]
        if last == "0" and names:  # a term of several columns can be set to 0, though to nothing else
            wide = [term for name in names if (term := match_term(self.design.formula, name))]
            if len(wide) == len(names) and any(len(columns_of(self.design, term)) > 1 for term in wide):
                self.terms |= dict.fromkeys(wide)
                return
        parser = Parser(text, coefficient_finder(self.design), functions=FUNCTIONS)
        sides = [parser.sum()]
        while parser.take("=", "=="):
            sides.append(parser.sum())
        if parser.next.kind in COMPARISONS:
            chance = either("posterior().probability()", "'betahat posterior --probability'")
            message = "A hypothesis is an equation. " + (
                "For an inequality, test it with =, and halve the p-value if the estimate is on your side of it."
                if self.robust
                else f"For the chance of an inequality, use {chance}."
            )
            raise FormulaError(message, text, parser.next.start, parser.next.stop)
        parser.expect("end", "an operator such as * or =")
        forms = [linear_form(self.design, side, text) for side in sides]
        for side, form in zip(sides[:-1], forms, strict=False):
            label, row = f"{_written(side, text)} = {_written(sides[-1], text)}", form - forms[-1]
            if not row[:-1].any():
                raise FormulaError("This says nothing about the coefficients.", text, side.start, sides[-1].stop)
            self.equations[label] = row


def _written(node: Expression, text: str) -> str:
    return text[node.start : node.stop]


def split_outside_brackets(text: str, signs: str) -> list[str]:
    """The pieces of the text between those of the signs that are in no brackets or backticks."""
    cuts, depth = [-1], 0
    for token in re.finditer(rf"`[^`]*`|\[[^\]]*\]?|[(){re.escape(signs)}]", text):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0 and token[0] in signs:
            cuts.append(token.start())
    return [piece for start, stop in pairwise([*cuts, len(text)]) if (piece := text[start + 1 : stop].strip())]


def linear_test(estimate: Estimate, hypotheses: Sequence[Any], level: float) -> FTest:
    design, stated = estimate.design, _Hypothesis(estimate)
    checked_level(level)
    for text in flattened(hypotheses):
        stated.read(text)
    if stated.absorbed:
        return absorbed_test(estimate, stated.absorbed, alone=not stated.terms and not stated.equations)
    if not stated.terms and not stated.equations:
        raise BetahatError("Give at least one hypothesis, such as 'age:type' or 'a = b'.")
    columns = [j for term in stated.terms for j in columns_of(design, term)]
    extra, table = extra_sum_of_squares(estimate, columns), None
    notes = list(_term_notes(estimate, list(stated.terms), extra.df, len(columns)))
    if stated.equations:
        labels, rows = list(stated.equations), np.array(list(stated.equations.values()))
        found = estimated(estimate, rows[:, :-1], labels)
        values = found.values + rows[:, -1]
        if estimate.exact:
            rounding = estimate.noise * np.linalg.norm(found.whitened, axis=1) + 8 * EPS * np.abs(rows[:, -1])
            values[np.abs(values) <= rounding] = 0.0
        needed = _independent(np.delete(rows, columns, axis=1), labels)
        if len(needed) < len(labels):
            notes.append(RedundantEquations())
        extra = equations(estimate, rows[needed], values[needed], columns, extra)
        table = _sides(estimate, labels, found._replace(values=values), level)
    dropped = [f"{term.name} = 0{_count(len(columns_of(design, term)))}" for term in stated.terms]
    return FTest.of(estimate, extra, [*dropped, *stated.equations], table, notes)


def _count(columns: int) -> str:
    return f"  ({'both' if columns == 2 else f'all {columns:,}'} coefficients)" if columns > 1 else ""


def _independent(rows: Floats, labels: list[str]) -> Indices:
    """Equations from which the others follow. Judged on what was typed, so the data's conditioning plays no part."""
    scaled = rows / np.where(rows.any(axis=0), np.abs(rows).max(axis=0), 1.0)
    sizes = np.abs(scaled[:, :-1]).max(axis=1, initial=0, keepdims=True)
    scaled /= np.where(sizes > 0, sizes, 1.0)
    if len(rows) == 1 and sizes.any():
        return np.zeros(1, np.intp)
    from scipy.linalg import qr

    triangle, order = qr(np.pad(scaled[:, :-1].T, ((0, 1), (0, 0))), mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > 1e-13)
    needed, implied = order[:rank], order[rank:]
    multiples = np.linalg.solve(triangle[:rank, :rank], triangle[:rank, rank:])
    given, follows = scaled[implied, -1], scaled[needed, -1] @ multiples
    clash = np.abs(given - follows) > 1e-12 * (np.abs(given) + np.abs(scaled[needed, -1]).max(initial=0))
    if clash.any():
        raise ModelError(f"The hypothesis contradicts itself: {labels[implied[clash][0]]!r} cannot hold with the rest.")
    return np.sort(needed)


def _sides(estimate: Estimate, labels: list[str], found: Combinations, level: float) -> Table:
    errors = estimate.std_errors_of(found.whitened)
    columns: dict[str, Any] = {"equation": labels, "estimate": found.values}
    columns |= t_columns(found.values, errors, estimate.df_of(found.whitened), level)
    return Table(columns, f"Left side less right, with {percent(level)} intervals")


def _term_notes(estimate: Estimate, terms: list[Term], df: int, columns: int) -> Iterator[Note]:
    if not terms:
        return
    names = [term.name for term in terms]
    if not df and estimate.absorbed:
        raise ModelError(
            f"{quoted(names)} cannot be tested: the absorbed factors and the other terms span all that it adds, as "
            "when it is constant within their levels."
        )
    if not df:
        raise ModelError(
            f"{quoted(names)} cannot be tested: the other terms span all that it adds (it is aliased with them, or "
            "another factor is nested in it). Test them together, or leave the duplicate out of the model."
        )
    if df < columns:
        yield AliasedInTest(tuple(names), df, columns)
    kept = [other for other in estimate.design.formula.terms if len(other.variables) > 1 and other not in terms]
    if above := {other.name: None for term in terms for other in kept if term.key < other.key}:
        yield InteractionsKept(tuple(above))
