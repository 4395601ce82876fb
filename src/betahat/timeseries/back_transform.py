"""From a series such as diff(log(y)) back to y: differences are added up, and scales are undone."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.design.transforms import differenced, transform_of, unwrapped
from betahat.design.transforms.arithmetic import Negation, Quotient, Sum
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Call, Expression, Name, map_names, names_in
from betahat.inference.response import ResponseScale, response_scale


def steps_back(expression: Expression, other: Expression) -> int:
    """j if `other` is the expression j steps back, and otherwise 0."""
    names, others = names_in(expression), names_in(other)
    steps = others[0].lag - names[0].lag if names and others else 0
    return steps if steps > 0 and other == map_names(expression, lambda n: replace(n, lag=n.lag + steps)) else 0


class Change(NamedTuple):
    """`base` less, or over, its value `lag` steps before; on a `scale`, as in log(y / lag(y))."""

    base: Expression
    lag: int
    restore: Callable[[Any, Any], Any]
    """From the change and the earlier value to the later one."""
    scale: ResponseScale | None


def _change(node: Expression, scale: ResponseScale | None) -> Change | None:
    if found := _difference(node):
        return Change(*found, np.add, scale)
    if isinstance(node, Call) and isinstance(transform_of(node), Quotient):
        above, below = map(unwrapped, node.arguments)
        if lag := steps_back(above, below):
            return Change(above, lag, np.multiply, scale)
        if (found := _difference(above)) and steps_back(found[0], below) == found[1]:
            return Change(*found, _grown, scale)
    return None


def _difference(node: Expression) -> tuple[Expression, int] | None:
    """e and k, for diff(e, k) or e - lag(e, k)."""
    if isinstance(node, Call) and type(transform_of(node)) is Sum and len(node.arguments) == 2:
        later, other = node.arguments
        if isinstance(other, Call) and isinstance(transform_of(other), Negation):
            return (later, lag) if (lag := steps_back(later, other.arguments[0])) else None
    return differenced(node)


def _grown(rate: Any, earlier: Any) -> Any:
    return (1 + rate) * earlier


@dataclass(frozen=True)
class BackTransform:
    changes: tuple[Change, ...]
    """From the outside in."""
    scale: ResponseScale
    """Of the last change's base, or of the response if it has no change. It may have no steps."""
    original: Expression

    @classmethod
    def of(cls, estimate: Estimate, changes: bool = True) -> BackTransform:
        """Without `changes`, only the response's outermost scale is undone."""
        design = estimate.design
        assert design.formula.response
        node, scale, found = design.formula.response.expression, response_scale(estimate), []
        while True:
            node = unwrapped(scale.steps[-1].inner if scale else node)
            if not changes or (change := _change(node, scale)) is None:
                break
            found.append(change)
            node, scale = change.base, ResponseScale.of(design, estimate.spreads, change.base)
        name = node.key if isinstance(node, Name) else design.plan.written(node)
        plain = ResponseScale(name if found else design.formula.response.name, (), True)
        return cls(tuple(found), scale or plain, node)

    def __bool__(self) -> bool:
        return bool(self.changes or self.scale.steps)

    def added_up(self, paths: Iterable[Floats], starts: Sequence[Floats]) -> Iterator[Floats]:
        """Each step of the paths on the innermost scale. `starts` has the last `lag` values of each change's base."""
        pasts: list[deque[Any]] = [deque(start, len(start)) for start in starts]
        for values in paths:
            for change, past in zip(self.changes, pasts, strict=True):
                values = change.scale.undo(values) if change.scale else values
                with np.errstate(all="ignore"):
                    values = change.restore(values, past[0])
                past.append(values)
            yield values
