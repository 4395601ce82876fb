"""The distribution of a fit's errors as a quadrature rule: the normal, or that of the residuals (Duan's smearing)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from betahat.arrays import Floats
from betahat.errors import BetahatError
from betahat.estimation.model import FittedBlock, Model
from betahat.inference.statistics import typical_error

_NODES = 24
_SAVED_AS = "smearing"
_found: WeakKeyDictionary[Model, Errors] = WeakKeyDictionary()


@dataclass(frozen=True)
class Errors:
    """Values, in standard deviations, with their masses."""

    nodes: Floats
    masses: Floats

    def mean_of(self, function: Callable[[float], Any]) -> Any:
        shares = self.masses / self.masses.sum()
        with np.errstate(over="ignore", invalid="ignore"):
            return sum(share * function(node) for node, share in zip(self.nodes, shares, strict=True))

    def __add__(self, other: Errors) -> Errors:
        return Errors(np.append(self.nodes, other.nodes), np.append(self.masses, other.masses)).condensed()

    def condensed(self) -> Errors:
        """Gauss's rule for this distribution, by Lanczos's method: a few nodes with the same first 47 moments."""
        total = self.masses.sum()
        previous, vector = np.zeros(len(self.nodes)), np.sqrt(self.masses / total)
        diagonal: list[float] = []
        beside = [0.0]
        while len(diagonal) < min(_NODES, len(self.nodes)) and (not diagonal or beside[-1] > 1e-10):
            following = self.nodes * vector - beside[-1] * previous
            diagonal.append(following @ vector)
            following -= diagonal[-1] * vector
            beside.append(float(np.linalg.norm(following)))
            previous, vector = vector, following / (beside[-1] or 1)
        nodes, vectors = np.linalg.eigh(np.diag(diagonal) + np.diag(beside[1:-1], -1))
        return Errors(nodes, total * vectors[0] ** 2)


@cache
def normal_errors() -> Errors:
    return Errors(*np.polynomial.hermite_e.hermegauss(2 * _NODES))


def smearing(model: Model) -> Errors | None:
    """Under robust errors, the residuals' distribution. None if errors count as normal, or the rows are gone."""
    estimate = model.estimate
    if estimate.robust is None or not estimate.sigma > 0:
        return None
    if (saved := model.averages.get(_SAVED_AS)) and len(saved) % 2 == 0:
        return Errors(*np.reshape(saved, (2, -1)))
    if model not in _found:
        sampled = estimate.design.plan.weighting == "sampling"
        try:
            unit = typical_error(estimate) if sampled else estimate.sigma
            _found[model] = model.sum_blocks(partial(_of_block, unit, sampled))
        except BetahatError:
            return None
    return _found[model]


def _of_block(unit: float, sampled: bool, fitted: FittedBlock) -> Errors:
    errors, weights = fitted.residuals / unit, fitted.block.weights
    if weights is None:
        return Errors(errors, np.ones(len(errors))).condensed()
    return (Errors(errors, weights) if sampled else Errors(errors * np.sqrt(weights), np.ones(len(errors)))).condensed()


def keeping(model: Model, errors: Errors | None) -> Model:
    """The model with these errors among the averages that are saved."""
    if errors is None:
        return model
    return replace(model, averages={**model.averages, _SAVED_AS: (*errors.nodes.tolist(), *errors.masses.tolist())})
