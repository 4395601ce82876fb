"""The columns that "." in a formula leaves out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from betahat.design.blocks import has_value
from betahat.design.plan import Unusable
from betahat.design.unusable import Census, why_unusable
from betahat.estimation.passes import Passes
from betahat.estimation.together import Together
from betahat.formula.syntax import Expression, names_in
from betahat.sources.base import Batch, Kind, Levels, Source, key

_MANY_LEVELS = 1000


def unusable_columns(source: Source, names: Sequence[str], response: Expression | None = None) -> dict[str, Unusable]:
    """The first batch clears most columns. Only the others are then read to the end.

    With a `response` they are all to be fitted at once, so a factor must also vary in the rows that lack no value.
    """
    kinds = {name: source.kind(name) for name in names}
    readable: dict[str, Kind] = {name: kind for name, kind in kinds.items() if kind != "other"}
    faults: dict[str, Unusable | None] = dict.fromkeys(kinds.keys() - readable.keys(), "no values")
    keys = {key(name.name) for name in names_in(response)} if response else set()
    responses = [name for name in source.names if key(name) in keys and source.names.count(name) == 1]
    if readable:
        faults |= Passes(source, [*readable, *responses]).first(partial(_suspects, readable, responses)) or {}
    # Codes are told by the column's name, so more rows would not change that verdict.
    doubtful = [name for name in readable if name in faults and (faults[name], kinds[name]) != ("identifier", "number")]
    if doubtful and (found := Passes(source, doubtful).over(partial(_censuses, doubtful, ()))):
        thin = [name for name in doubtful if faults[name] == "constant" and kinds[name] not in ("number", "date")]
        faults |= {name: census.fault(name) for name, census in zip(doubtful, found, strict=True)}
        thin, used = [name for name in thin if not faults[name]], [name for name in readable if not faults.get(name)]
        used += responses
        if thin and responses and (found := Passes(source, used).over(partial(_censuses, thin, used))):
            faults |= {name: "constant" for name, one in zip(thin, found, strict=True) if len(one.values) == 1}
    return {name: fault for name in names if (fault := faults.get(name))}


def _suspects(kinds: dict[str, Kind], responses: Sequence[str], batch: Batch) -> dict[str, Unusable | None]:
    suspects, factors = {}, []
    for name, kind in kinds.items():
        column = batch.columns[name]
        fault = why_unusable(name, kind, column)
        if fault or (isinstance(column, Levels) and len(column.labels) > _MANY_LEVELS):
            suspects[name] = fault
        elif isinstance(column, Levels):
            factors.append(name)
    if factors and responses:
        found = _censuses(factors, {*kinds, *responses}.difference(suspects), batch[:: batch.size // 2000 + 1])
        suspects |= {name: "constant" for name, one in zip(factors, found, strict=True) if len(one.values) < 2}
    return suspects


def _censuses(names: Sequence[str], needed: Iterable[str], batch: Batch) -> Together:
    """In the rows that have a value in every `needed` column."""
    complete = np.ones(batch.size, bool)
    for name in needed:
        complete &= has_value(batch.columns[name])
    return Together(Census.of(batch.columns[name][complete]) for name in names)
