"""The effect of each level of an absorbed factor."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.estimation.absorbed.sweep import Absorbed
from betahat.estimation.estimate import Estimate
from betahat.linalg.indicators import LevelSums
from betahat.sources.base import Levels, natural_order


class LevelEffects(NamedTuple):
    """Of one factor, in the order in which its levels are shown."""

    labels: list[str]
    effects: Floats
    counts: Indices
    pieces: Indices | None
    """For a factor after the first, the connected piece of each level, counted from 1."""
    identified: bool
    """Whether the normalisation settles every effect. With three factors or more, it may not."""


def level_effects(estimate: Estimate, factor: int) -> LevelEffects:
    """A row's fitted value is x'b plus the effects of its levels.

    The first factor's effects carry the constant. Each other factor's first level has the effect 0, within each
    connected piece that it forms with the first factor: only differences within a piece are known.
    """
    absorbed = estimate.absorbed
    assert absorbed is not None
    residual = np.append(-estimate._coordinates.solution[1:], 1.0)
    raw = [
        np.column_stack([effects.high @ residual, null])
        for effects, null in zip(absorbed.effects, absorbed.indicators.null_effects, strict=True)
    ]
    raw[0][:, 0] += estimate.solution[0]
    pieces = None
    for other in range(1, len(raw)):
        order, piece = _shown_order(absorbed, other), absorbed.indicators.pieces(0, other)[1]
        firsts = np.unique(piece[order], return_index=True)[1]
        reference = raw[other][order[firsts]][piece]
        raw[other] -= reference
        raw[0] += absorbed.indicators.table(0, other) @ reference / absorbed.indicators.weights[0][:, None]
        if other == factor:
            pieces = np.argsort(np.argsort(firsts))[piece[order]] + 1
    order, labels = _shown_order(absorbed, factor), absorbed.labels(factor)
    found = raw[factor][order]
    identified = bool(np.abs(found[:, 1:]).max() < 1e-4)
    return LevelEffects([labels[i] for i in order], found[:, 0], absorbed.counts[factor][order], pieces, identified)


def average_level(estimate: Estimate, equal: bool) -> tuple[Floats, float] | None:
    """For a mean in which the levels count equally, or else by their rows, and not by their weights.

    What to add to its row for `Estimate.combine`, and to its x'(X'WX)⁻¹x. None if the data do not identify it.
    """
    absorbed = estimate.absorbed
    assert absorbed is not None
    indicators = absorbed.indicators
    shares = [np.full(len(counts), 1 / len(counts)) if equal else counts / counts.sum() for counts in absorbed.counts]
    if np.abs(sum(map(np.dot, shares, indicators.null_effects))).max() > 1e-8:
        return None
    gaps = [share - weights / weights.sum() for share, weights in zip(shares, indicators.weights, strict=True)]
    if all(np.abs(gap).sum() < 1e-10 for gap in gaps):
        return np.zeros(len(estimate.design.names) + 1), 0.0
    solved = indicators.effects(LevelSums([gap[:, None] for gap in gaps], 0.0))
    means: Any = sum(gap @ effects.high for gap, effects in zip(gaps, absorbed.effects, strict=True))
    weights = estimate._coordinates.origin.from_working(np.append(0.0, -means[:-1]))
    return estimate.as_rows(np.append(weights, means[-1])), float(np.sum(list(map(np.dot, gaps, solved))))


def _shown_order(absorbed: Absorbed, factor: int) -> Indices:
    """As for any factor: a declared order, and otherwise the natural one."""
    ranks = []
    for key in absorbed.groups[factor].keys:
        if isinstance(key, Levels) and not key.declared:
            place = {label: rank for rank, label in enumerate(natural_order(key.labels))}
            ranks.append(np.array([place[label] for label in key.labels]).take(key.codes))
        else:
            ranks.append(key.codes if isinstance(key, Levels) else key)
    return np.lexsort(ranks[::-1])
