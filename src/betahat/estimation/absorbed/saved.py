"""The absorbed factors of a saved model. Their arrays can be long, and so are packed."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.design import Design
from betahat.design.groups import Groups
from betahat.estimation.absorbed.sweep import Absorbed
from betahat.estimation.saved_matrices import decoded_key, encoded_key, packed, unpacked
from betahat.linalg.doubled import Doubled
from betahat.linalg.indicators import Indicators
from betahat.linalg.tables import cross_table, entries


def encode(absorbed: Absorbed) -> dict[str, Any]:
    factors = zip(absorbed.groups, absorbed.counts, absorbed.indicators.weights, absorbed.effects, strict=True)
    tables = [np.array(entries(table), np.float64) for _, table in sorted(absorbed.indicators.tables.items())]
    return {
        "factors": [
            {
                "keys": list(map(encoded_key, groups.keys)),
                "values": packed(np.vstack([counts, weights, effects.high.T, effects.low.T])),
            }
            for groups, counts, weights, effects in factors
        ],
        "tables": [{"cells": cells.shape[1], "values": packed(cells)} for cells in tables],
        "explained": absorbed.explained.tolist(),
    }


def decode(content: Mapping[str, Any], design: Design) -> Absorbed:
    """Raises a ValueError if the fields do not agree."""
    k, groups, counts, weights, effects = len(design.names), [], [], [], []
    for term, factor in zip(design.formula.absorbed, content["factors"], strict=True):
        keys = tuple(decoded_key(key) for _, key in zip(term.variables, factor["keys"], strict=True))
        (size,) = set(map(len, keys))
        values = _finite(factor["values"], 2 + 2 * k, size)
        if not size or values[:2].min() <= 0 or len(Groups.of(keys)[0]) < size:
            raise ValueError("not the levels of a factor")
        groups.append(Groups(keys))
        counts.append(values[0].astype(np.intp))
        weights.append(values[1])
        effects.append(Doubled(values[2 : 2 + k].T.copy(), values[2 + k :].T.copy()))
    tables = {}
    for (one, other), table in zip(combinations(range(len(groups)), 2), content["tables"], strict=True):
        cells, shape = _finite(table["values"], 3, table["cells"]), (len(groups[one]), len(groups[other]))
        if cells.min() < 0 or (cells[:2].max(axis=1) >= shape).any():
            raise ValueError("not a table of these levels")
        tables[one, other] = cross_table(cells[0].astype(np.intp), cells[1].astype(np.intp), cells[2], shape)
    explained = np.array(content["explained"], np.float64).reshape(k + 1, k + 1)
    return Absorbed(design, groups, counts, Indicators(weights, tables), None, effects, explained)


def _finite(text: str, rows: int, columns: int) -> Floats:
    values = unpacked(text, rows * columns).reshape(rows, columns)
    if not np.isfinite(values).all():
        raise ValueError("not finite")
    return values
