"""Values by the name of their coefficient."""

from __future__ import annotations

from typing import TypeVar

from betahat.errors import BetahatError, suggestion

Value = TypeVar("Value")


class UnknownCoefficientError(BetahatError, KeyError):
    __str__ = BetahatError.__str__  # KeyError would put the sentence in quotes


class ByName(dict[str, Value]):
    """A dictionary in design order. Looking a name up forgives its spaces and backticks, and ** for ^."""

    def __missing__(self, name: str) -> Value:
        found = [known for known in self if _bare(known) == _bare(str(name))]
        if len(found) == 1:
            return self[found[0]]
        hint = suggestion(str(name), list(self), "coefficients")
        raise UnknownCoefficientError(f"There is no coefficient {name!r}. {hint}")


def _bare(name: str) -> str:
    return "".join(name.split()).replace("`", "").replace("**", "^")
