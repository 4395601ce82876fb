"""A formula that is given as a change to another, as in R's update()."""

from __future__ import annotations

from betahat.formula.parser import tokenize
from betahat.formula.syntax import Call
from betahat.formula.terms import Formula


def with_dots_filled(change: str, old: Formula) -> str:
    """A dot is the old response on the left of the ~, where it may be left out, and the old terms on its right."""
    assert old.response is not None
    tokens = tokenize(change)
    if tokens[0].kind == "~":
        return with_dots_filled(f". {change}", old)
    response, terms = old.response.code, old.rewritten(term.code for term in old.terms).removeprefix(old.response.code)
    compound = isinstance(old.response.expression, Call) and not old.response.expression.function.isidentifier()
    pieces, place, on_left = [], 0, True
    for before, token, after in zip([None, *tokens], tokens, tokens[1:], strict=False):
        on_left = on_left and token.kind != "~"
        if token.kind == ".":
            enclosed = (before is None and after.kind == "~") or (before and (before.kind, after.kind) == ("(", ")"))
            left = f"({response})" if compound and not enclosed else response
            pieces += [change[place : token.start], left if on_left else f"({terms.removeprefix(' ~ ')})"]
            place = token.stop
    return "".join([*pieces, change[place:]])
