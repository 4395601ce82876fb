"""Checks of the options that searches share."""

from __future__ import annotations

import math
from typing import Any

from betahat.arguments import finite_number
from betahat.errors import BetahatError, choose
from betahat.selection.criteria import LABELS

_SPELLINGS = dict.fromkeys(("adjr2", "adj_r2", "adjusted_r2", "adjusted_r_squared"), "adj_r_squared")


def seconds(time_limit: Any) -> float:
    if time_limit is None or (isinstance(time_limit, float) and time_limit == math.inf):
        return math.inf
    if finite_number(time_limit, "time_limit") <= 0:
        raise BetahatError(f"time_limit must be a positive number of seconds, or None, not {time_limit!r}.")
    return float(time_limit)


def criterion_name(name: Any) -> str:
    return choose(_SPELLINGS.get(str(name).casefold(), name), list(LABELS), "criterion")
