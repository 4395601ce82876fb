"""Values by the name of their coefficient."""

from __future__ import annotations

from typing import TypeVar

from betahat.errors import BetahatError, suggestion
from betahat.inference.lookup import spellings

Value = TypeVar("Value")


class UnknownCoefficientError(BetahatError, KeyError):
    __str__ = BetahatError.__str__  # KeyError would put the sentence in quotes


class ByName(dict[str, Value]):
    """A dictionary in design order. Looking a name up forgives spaces, backticks, letter case and the like."""

    def __missing__(self, name: str) -> Value:
        names = tuple(self)
        if (place := spellings(names).find(str(name))) is not None:
            return self[names[place]]
        hint = suggestion(str(name), list(self), "coefficients")
        raise UnknownCoefficientError(f"There is no coefficient {name!r}. {hint}")
