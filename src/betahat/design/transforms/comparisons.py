"""Comparisons, & and |, which give 0 or 1."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from betahat.design.transforms.base import Learnt, Transform
from betahat.formula.syntax import Call
from betahat.linalg.doubled import rounded


class Comparison(Transform):
    stepwise = True

    def __init__(self, name: str, test: Callable[[Any, Any], Any]) -> None:
        self.name, self._test = name, test

    def values(self, call: Call, arguments: Sequence[Any], learnt: Learnt) -> list[Any]:
        left, right = map(rounded, arguments)
        return [np.where(np.isnan(left) | np.isnan(right), np.nan, self._test(left, right))]


COMPARISONS = (
    Comparison("==", np.equal),
    Comparison("!=", np.not_equal),
    Comparison("<", np.less),
    Comparison("<=", np.less_equal),
    Comparison(">", np.greater),
    Comparison(">=", np.greater_equal),
    Comparison("&", np.logical_and),
    Comparison("|", np.logical_or),
)
