"""Which coefficients a table of several fits shows, in what order, and under what names."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from betahat.design.design import Design
from betahat.design.layout import DesignColumn
from betahat.design.transforms import lone_column
from betahat.errors import BetahatError, suggestion
from betahat.formula.syntax import names_in
from betahat.formula.terms import Term, Variable
from betahat.spelling import either, option

_COLUMN = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[^\W\d][\w.]*+(?![(]|=[^=])""")
"""A column's name in a formula; or a quoted level, so that none is looked for inside it."""


def plain_name(variable: Variable) -> str:
    """year for C(year), so that a factor is the same whether it is absorbed or a term."""
    column = lone_column(variable.expression)
    return column.key if column else variable.name


def _parts(name: str) -> frozenset[str]:
    """The same for a:b and b:a, and with or without spaces."""
    return frozenset(re.sub(r"[\s`]", "", name).split(":"))


def _spellings(term: Term) -> tuple[str, ...]:
    return term.name, ":".join(map(plain_name, term.variables))


@dataclass(frozen=True, eq=False)
class ModelColumn:
    """A column of one model's design. The intercept's term has no variables."""

    place: int
    column: DesignColumn
    term: Term

    @cached_property
    def key(self) -> object:
        """Shared by a:b and b:a. A level's coefficient is a difference in one coding, and a mean in the other."""
        return self.column.key, self.column.name.count("[T.")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (self.column.name, *_spellings(self.term)) if self.term.variables else (self.column.name,)


def coefficients(design: Design) -> list[ModelColumn]:
    terms = {place: term for term, span in design.terms.items() for place in range(span.start, span.stop)}
    every = [ModelColumn(j, column, terms.get(j, Term(()))) for j, column in enumerate(design.layout.columns)]
    return every[design.shown]


def named(name: str, among: Sequence[ModelColumn]) -> list[ModelColumn]:
    """By the name of a coefficient or of its term; failing that, by a pattern with *, or the one column it reads."""
    wanted = _parts(name)
    if found := [one for one in among if any(_parts(other) == wanted for other in one.names)]:
        return found
    if "*" in name:
        pieces = name.split("*")
        return [one for one in among if any(_fits(other, pieces) for other in one.names)]
    return [one for one in among if {read.key for v in one.term.variables for read in names_in(v.expression)} == {name}]


def _fits(text: str, pieces: list[str]) -> bool:
    from fnmatch import fnmatchcase

    return fnmatchcase(text, "*".join(re.sub(r"[\[?]", r"[\g<0>]", piece) for piece in pieces))


def chosen(
    every: Sequence[ModelColumn], absorbed: Iterable[Term], keep: Sequence[str] | None, drop: Sequence[str]
) -> list[ModelColumn]:
    """In the order of `keep`, or else as the models have them, the intercept first."""
    factors = [name for term in absorbed for name in _spellings(term)]

    def matching(names: Sequence[str], what: str) -> Iterator[ModelColumn]:
        for name in names:
            if not (found := named(name, every)) and _parts(name) not in map(_parts, factors):
                known = list(dict.fromkeys([*(other for one in every for other in one.names[::-1]), *factors]))
                several = either("Give several as a list.", "Repeat the option for each term.")
                way_out = several if "," in name and "(" not in name else suggestion(name, known, "terms")
                raise BetahatError(f"{option(what, name)} is in none of the models. {way_out}")
            yield from found

    kept = sorted(every, key=lambda one: bool(one.term.variables)) if keep is None else list(matching(keep, "keep"))
    dropped = {one.key for one in matching(drop, "drop")}
    keys = {one.key: place for place, one in reversed(list(enumerate(kept))) if one.key not in dropped}
    return sorted((one for one in every if one.key in keys), key=lambda one: keys[one.key])


class Labels:
    """The user's words for names. Those for a variable serve in its levels and interactions too."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = given
        self._by_parts = {_parts(name): name for name in given}
        self._used: set[str] = set()
        self._unlabelled: dict[str, None] = {}

    def find(self, *names: str) -> str | None:
        for name in names:
            if (key := name if name in self._given else self._by_parts.get(_parts(name))) is not None:
                self._used.add(key)
                return self._given[key]
        self._unlabelled |= dict.fromkeys(names)
        return None

    def __call__(self, name: str) -> str:
        found = self.find(name)
        return name if found is None else found

    def variable(self, variable: Variable) -> str | None:
        """A function of labelled columns is written in their labels: log(Floor area), or Age² for I(age^2)."""
        if (found := self.find(variable.name, plain_name(variable))) is not None:
            return found
        columns = {read.name: label for read in names_in(variable.expression) if (label := self.find(read.name))}
        if not columns:
            return None
        text = variable.name[2:-1] if variable.name.startswith("I(") else variable.name
        text = _COLUMN.sub(lambda match: columns.get(match[0].strip("`"), match[0]), text)
        return re.sub(r"\^([23])(?![\d.])", lambda match: "²³"[int(match[1]) - 2], text)

    def term(self, term: Term) -> str:
        parts = [self.variable(variable) for variable in term.variables]
        composed = [part or plain_name(variable) for part, variable in zip(parts, term.variables, strict=True)]
        return self.find(*_spellings(term)) or (" × " if any(parts) else ":").join(composed)

    def coefficient(self, one: ModelColumn) -> str:
        name, variables = one.column.name, one.term.variables
        parts = [self.variable(variable) for variable in variables]
        if (whole := self.find(name)) is not None:
            return whole
        # A level follows its factor in brackets, as does the number of a spline's column.
        pattern = ":".join(rf"{re.escape(variable.name)}(\[.*\])?" for variable in variables)
        if not (split := re.fullmatch(pattern, name, re.DOTALL)):
            return name
        levels = dict(one.column.cell)
        suffixes = [levels.get(v, (found or "")[1:-1]) for v, found in zip(variables, split.groups(), strict=True)]
        if len(variables) > 1 and (whole := self.find(*_spellings(one.term))):
            return ": ".join(filter(None, [whole, ", ".join(filter(None, suffixes))]))
        composed = [
            self.find(variable.name + (found or "")) or ": ".join(filter(None, [part or plain_name(variable), suffix]))
            for variable, part, suffix, found in zip(variables, parts, suffixes, split.groups(), strict=True)
        ]
        return " × ".join(composed) if any(parts) else name

    def check(self) -> None:
        """One set of labels may serve several tables, so a spare one is an error only if it looks like a slip."""
        for name in self._given:
            slip = difflib.get_close_matches(name.casefold(), [one.casefold() for one in self._unlabelled], 1, 0.8)
            if name not in self._used and (slip or not self._used):
                known = suggestion(name, list(self._unlabelled), "names")
                raise BetahatError(f"{option('labels')} names {name!r}, which is not in the table. {known}")
