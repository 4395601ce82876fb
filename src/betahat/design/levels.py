"""A factor's levels: counted, ordered, and checked for the marks of a column that was never meant as one."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Indices
from betahat.design.evaluate import Evaluator
from betahat.design.plan import Plan
from betahat.design.transforms import lone_column, transform_of, without_as_factor
from betahat.errors import DataError, FormulaError, LimitError, ModelError, quoted, suggestion
from betahat.formula.syntax import Call, Name, backticked
from betahat.formula.terms import MAX_COLUMNS, Formula, Term, Variable
from betahat.sources.base import Batch, Levels, natural_order

_ABSORB = " To give each level its effect without a column, absorb it:"
_DATE = r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)\b"
_MARKED_NUMBER = r"\W{0,3}\d+[.,]\d+(?![\d.,]| ?[-–]| to).{0,8}"
"""Such as 1.2K, <0.5 or 1.5±0.1; but not a range."""


def factor_levels(plan: Plan, variable: Variable, batch: Batch, state: Mapping[str, tuple[float, ...]]) -> Levels:
    """A factor's column in a batch, which keeps it for the next caller."""
    key = f"\0{variable.key}"
    found = batch.columns.get(key)
    if not isinstance(found, Levels):
        node, column = variable.expression, lone_column(variable.expression)
        dates = column is not None and plan.is_date(column)
        found = batch.columns[key] = Evaluator(batch.columns.__getitem__, plan.formula.text, state).levels(node, dates)
    return found


def recoding(labels: Sequence[str], levels: Sequence[str]) -> Indices:
    """Each label's place among the levels, or -1; and one more -1, which is what a missing value's code takes."""
    places = {level: place for place, level in enumerate(levels)}
    return np.array([*(places.get(label, -1) for label in labels), -1], np.intp)


class Tally(NamedTuple):
    """The number of used rows at each level. A declared order is kept whole, unused levels and all."""

    counts: dict[str, int]
    declared: bool

    @classmethod
    def of(cls, variable: Variable, column: Levels, counts: NDArray[Any]) -> Tally:
        check_count(variable, int(np.count_nonzero(counts)))
        pairs = zip(column.labels, counts.tolist(), strict=True)
        return cls({label: count for label, count in pairs if count or column.declared}, column.declared)

    def merged(self, other: Tally, variable: Variable) -> Tally:
        counts = self.counts | {label: self.counts.get(label, 0) + count for label, count in other.counts.items()}
        check_count(variable, sum(map(bool, counts.values())))
        return Tally(counts, self.declared and other.declared)

    def levels(self, variable: Variable) -> tuple[str, ...]:
        """The levels in use, the baseline first."""
        used = [label for label, count in self.counts.items() if count]
        ordered = used if self.declared else natural_order(used)
        first = baseline(variable)
        return tuple(sorted(ordered, key=lambda label: label != first))


def check_count(variable: Variable, levels: int) -> None:
    if levels > MAX_COLUMNS:
        raise LimitError(
            f"{variable.name} has {levels:,} or more different values, so as a factor it passes the limit of "
            f"{MAX_COLUMNS:,} design columns. If it is an identifier, leave it out; if it holds numbers, convert it."
            f"{_ABSORB} y ~ x | {_as_absorbed(variable)}"
        )


def absorbing_hint(formula: Formula, term: Term) -> str:
    """The way out for a factor that has too many levels to be a term."""
    others = formula.rewritten(other.code for other in formula.terms if other != term)
    names = ":".join(map(_as_absorbed, term.variables))
    return f"{_ABSORB} {others} {'+' if formula.absorbed else '|'} {names}"


def _as_absorbed(variable: Variable) -> str:
    """What is absorbed is a factor anyway, and needs no C()."""
    plain = without_as_factor(variable.expression)
    return backticked(plain.name) if isinstance(plain, Name) and not plain.lag else variable.code


def baseline(variable: Variable) -> str | None:
    node = variable.expression
    return transform_of(node).baseline(node) if isinstance(node, Call) else None


def check_levels(plan: Plan, variable: Variable, levels: Sequence[str]) -> None:
    node, name = variable.expression, variable.name
    wanted = baseline(variable)
    if wanted is not None and wanted != levels[0]:
        message = f"The baseline {wanted!r} is not among the rows used. {suggestion(wanted, levels, 'levels')}"
        raise FormulaError(message, plan.formula.text, node.start, node.stop)
    if isinstance(node, Name) and plan.kinds[node.name] == "text":
        check_not_numbers(node.name, levels)
        _check_spellings(variable, levels)
    if len(levels) == 1:
        raise ModelError(
            f"{name} has only one level, {levels[0]!r}, in the rows used, so there is nothing to compare. Leave it out."
        )


def _check_spellings(variable: Variable, levels: Sequence[str]) -> None:
    looks = list(map(_look, levels))
    counts = Counter(looks)
    if len(counts) == len(levels):
        return
    alike = [level for level, look in zip(levels, looks, strict=True) if counts[look] > 1]
    if len(set(map(str.lower, levels))) == len(counts):
        cause, way_out = "letter case", f"Write lower({variable.code}) to merge them, or"
    else:
        cause, way_out = "spacing, unseen characters or the form of a letter", "Spell them one way, or write"
    raise DataError(
        f"Levels of {variable.name!r} differ only in {cause}: {quoted(alike)}. "
        f"{way_out} C({variable.code}) to keep them apart."
    )


def _look(level: str) -> str:
    """What a reader sees of a level, whatever its case."""
    words = " ".join((level if level.isascii() else unicodedata.normalize("NFKC", level)).split()).casefold()
    return words if words.isprintable() else "".join(filter(str.isprintable, words))


def check_not_numbers(column: str, labels: Iterable[str]) -> None:
    """Refuse text that is really a column of numbers, which as a factor would give a wrong model without a word."""
    numbers: list[str] = []
    words: list[str] = []
    for label in labels:
        (numbers if is_number(label) else words).append(label)
    as_factor = f"or write C({backticked(column)}) to use it as a factor"
    if words and len(numbers) > len(words):
        raise DataError(
            f"Column {column!r} holds numbers, except for {quoted(words)}. "
            f"Correct that, or make it missing, and convert the column to numbers; {as_factor}."
        )
    if len(dates := list(filter(re.compile(_DATE).match, words))) > len(words) / 2:
        raise DataError(f"Column {column!r} holds dates stored as text ({quoted(dates[:3])}). Convert it, {as_factor}.")
    if len(marked := list(filter(re.compile(_MARKED_NUMBER).fullmatch, words))) > max(20, len(words) / 2):
        raise DataError(
            f"Column {column!r} holds numbers with other marks ({quoted(marked[:3])}). Leave those out, {as_factor}."
        )
    if not words and (len(numbers) > 20 or not all(label.strip().isdigit() for label in numbers)):
        raise DataError(
            f"Column {column!r} holds numbers stored as text ({quoted(numbers[:3])}). Convert it, {as_factor}."
        )


def is_number(label: str) -> bool:
    try:
        return bool(np.isfinite(float(label.strip(" $€£%").replace(",", "").replace("_", "x"))))
    except ValueError:
        return False
