"""Terms and coefficients by the names that users type."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from betahat.arguments import several
from betahat.design.design import Design
from betahat.design.transforms import FUNCTIONS, transform_of
from betahat.errors import BetahatError, FormulaError, ModelError, quoted, suggestion
from betahat.formula.syntax import Call, Expression, names_in
from betahat.formula.terms import Formula, Term, expand
from betahat.sources.base import find_column
from betahat.spelling import either


@lru_cache(maxsize=256)
def _tidy(name: str) -> str:
    """Without what never changes a name's meaning: spaces, backticks, and the order of an interaction's parts."""
    bare = re.sub(r"[\s`]|\b(?:np|numpy|math)\.(?=\w+\()", "", name).replace("**", "^").replace("'", '"')
    return ":".join(sorted(bare.split(":")))


@lru_cache(maxsize=256)
def _loose(name: str) -> str:
    """Also without letter case, the C() round a factor, or the T. before a level."""
    bare = re.sub(r"\b(?:C|(?:as\.)?factor)\(([^,()]++)[^()]*\)", r"\1", name)
    return _tidy(bare.replace("[T.", "[").replace("(Intercept)", "Intercept").casefold())


class Spellings:
    """Some names, each found by its exact spelling or else by a looser one that fits no other."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self.longest = max(map(len, names), default=0)
        self._places: dict[tuple[int, str], list[int]] = defaultdict(list)
        for place, name in enumerate(names):
            for key in enumerate((name, _tidy(name), _loose(name))):
                self._places[key].append(place)

    def find(self, name: str) -> int | None:
        for key in enumerate((name, _tidy(name), _loose(name))):
            if len(places := self._places.get(key, [])) == 1:
                # g[T.b] is a difference from the baseline, and so never means g[b].
                return places[0] if name.count("[T.") <= self._names[places[0]].count("[T.") else None
        return None


@lru_cache(maxsize=16)
def spellings(names: tuple[str, ...]) -> Spellings:
    return Spellings(names)


def flattened(arguments: Iterable[Any]) -> list[Any]:
    """Names that were given one by one, or in lists, sets or a table's column."""
    ordered = (sorted(item, key=str) if isinstance(item, set | frozenset) else item for item in arguments)
    groups = ([item] if item is None or isinstance(item, Mapping) else several(item) for item in ordered)
    return [name for group in groups for name in group]


def _text(name: object, what: str) -> str:
    if not isinstance(name, str):
        raise BetahatError(f"A {what} is named by text, such as 'age', not by {name!r:.40}.")
    return name


def match_coefficient(design: Design, name: str) -> int | None:
    """As `find_coefficient`, but None if there is none."""
    place = spellings(design.names).find(name)
    if place is None and (term := match_term(design.formula, name)) and len(span := columns_of(design, term)) == 1:
        return span[0]
    return None if place == 0 and design.formula.absorbed else place


def find_coefficient(design: Design, name: str) -> int:
    """The design column that a name means. A term of one column, such as a factor of two levels, stands for it."""
    place = match_coefficient(design, _text(name, "coefficient"))
    if place is not None:
        return place
    if term := match_term(design.formula, name):
        choices = quoted((design.names[j] for j in columns_of(design, term)), 4)
        raise ModelError(f"{name!r} has several coefficients, {choices}. Name the one that you mean.")
    if design.formula.absorbed and (_loose(name) == "intercept" or match_absorbed(design.formula, name.split("[")[0])):
        raise ModelError(
            f"There is no coefficient {name!r:.200}: the absorbed factors take the place of the intercept and of their "
            f"own dummies. {either('absorbed()', '--absorbed')} gives their levels' effects."
        )
    for variable, levels in design.factors.items():
        if _loose(name) == _loose(f"{variable.name}[{levels[0]}]"):
            raise ModelError(f"There is no coefficient {name!r}: {levels[0]!r} is the baseline, so write 0 for it.")
    raise ModelError(
        f"There is no coefficient {name!r:.200}. {suggestion(name, design.names[design.shown], 'coefficients')}"
    )


def columns_of(design: Design, term: Term) -> range:
    return range(len(design.names))[design.layout.slices[design.formula.terms.index(term)]]


def match_term(formula: Formula, name: str) -> Term | None:
    """The term of this name, give or take spelling; None if there is none."""
    terms = formula.terms
    place = spellings(tuple(term.name for term in terms)).find(name)
    return None if place is None else terms[place]


def match_absorbed(formula: Formula, name: str) -> Term | None:
    place = spellings(tuple(term.name for term in formula.absorbed)).find(name)
    return None if place is None else formula.absorbed[place]


def find_terms(formula: Formula, text: str) -> list[Term]:
    """The model's terms that some text means: one term in any spelling, or several as in a formula, "a + a:b"."""
    if term := match_term(formula, _text(text, "term")):
        return [term]
    try:
        written = expand(f"~ {text}", formula.columns, lambda name: _column(name, formula.columns), functions=FUNCTIONS)
    except FormulaError:
        raise _unknown(formula, text) from None
    if not written.terms or written.offsets or not written.intercept:
        raise _unknown(formula, text)
    by_key = {term.key: term for term in formula.terms}
    return [by_key.get(term.key) or _meant(formula, term) for term in written.terms]


def find_columns(design: Design, name: str) -> list[int]:
    """The design columns of a coefficient, or of a term or several."""
    place = match_coefficient(design, _text(name, "term or coefficient"))
    if place is not None:
        return [place]
    if "[" in name and not match_term(design.formula, name):
        return [find_coefficient(design, name)]
    return [j for term in find_terms(design.formula, name) for j in columns_of(design, term)]


def _column(name: str, columns: Sequence[str]) -> str:
    """An unknown name passes, so that the error can be about the term that it is in."""
    try:
        return find_column(name, columns)
    except BetahatError:
        return name


def _meant(formula: Formula, written: Term) -> Term:
    """The only term that is `written`, but with C(), lower() or poly() round some of its columns."""

    def argument(node: Expression) -> Expression:
        function = transform_of(node)
        return node.arguments[0] if isinstance(node, Call) and (function.gives_factor or function.several) else node

    wanted = {variable.expression for variable in written.variables}
    found = [term for term in formula.terms if {argument(one.expression) for one in term.variables} == wanted]
    if len(found) == 1:
        return found[0]
    raise _unknown(formula, written.name)


def _unknown(formula: Formula, name: str) -> ModelError:
    if match_absorbed(formula, name):
        return ModelError(
            f"{name!r} is absorbed, and so is not one of the model's terms. To make it one, put it before the |."
        )
    terms = formula.terms
    using = [
        term.name
        for term in terms
        if any(column.name == name for variable in term.variables for column in names_in(variable.expression))
    ]
    hint = f"It enters through {quoted(using)}." if using else suggestion(name, [term.name for term in terms], "terms")
    return ModelError(f"The model has no term {name!r:.200}. {hint}")
