"""A formula that is given as a change to another, as in R's update()."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from betahat.formula.parser import Token, tokenize
from betahat.formula.syntax import Call
from betahat.formula.terms import Formula


def with_dots_filled(change: str, old: Formula) -> str:
    """A dot is the old response on the left of the ~, where it may be left out, and the old terms on its right.

    After a | it is the old absorbed factors. They stay if a change with dots has no |.
    """
    assert old.response is not None
    tokens = tokenize(change)
    if tokens[0].kind == "~":
        return with_dots_filled(f". {change}", old)
    kept = replace(old, absorbed=(), response=None).rewritten(term.code for term in old.terms).removeprefix("~ ")
    absorbed = " + ".join(term.code for term in old.absorbed)
    response, stands_for = old.response.code, None
    compound = isinstance(old.response.expression, Call) and not old.response.expression.function.isidentifier()
    pieces, place = [], 0
    for before, token, after in zip([None, *tokens], tokens, tokens[1:], strict=False):
        if token.kind == "~" or (token.kind == "|" and _depth(tokens, token) == 0):
            stands_for = kept if token.kind == "~" else absorbed or "1"
            absorbed = absorbed if token.kind == "~" else ""
        if token.kind == ".":
            enclosed = (before is None and after.kind == "~") or (before and (before.kind, after.kind) == ("(", ")"))
            bare = stands_for is None and (enclosed or not compound)
            pieces += [change[place : token.start], response if bare else f"({stands_for or response})"]
            place = token.stop
    return "".join([*pieces, change[place:], f" | {absorbed}" * bool(absorbed and pieces)])


def _depth(tokens: Sequence[Token], token: Token) -> int:
    return sum((other.kind == "(") - (other.kind == ")") for other in tokens if other.start < token.start)
