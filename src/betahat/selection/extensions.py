"""The table of terms that could be added to a model, one at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from betahat.errors import counted, listing
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference.statistics import information, r_squared
from betahat.selection import candidates
from betahat.selection.additions import Additions, score_additions
from betahat.selection.options import switch
from betahat.table import Table

_COLUMNS = ("df", "n", "r_squared", "gain", "f", "p_value", "aic", "aic_change")


def extension_table(model: Model, interactions: bool, squares: bool, unused: bool, groups: Any) -> Table:
    estimate = model.estimate
    for name, value in (("interactions", interactions), ("squares", squares), ("unused", unused)):
        switch(value, name, "To try terms of your own, give groups.")
    model.source.check_unchanged()
    named = [(name, candidates.written(model, text)) for name, text in _named(groups)]
    offered = [
        *(candidate for _, candidate in named),
        *(candidates.interactions(estimate) if interactions else ()),
        *(candidates.squares(estimate) if squares else ()),
        *(candidates.unused_columns(model) if unused else ()),
    ]
    found = score_additions(model, list({candidate.code: candidate for candidate in offered}.values()))
    columns: dict[str, Any] = {"terms": np.array([one.code for one in found.scored], object)}
    if isinstance(groups, Mapping):
        names = {candidate.code: name for name, candidate in named}
        columns["group"] = np.array([names.get(one.code, "") for one in found.scored], object)
    for name in _COLUMNS:
        columns[name] = np.array([getattr(one, name) for one in found.scored], int if name in ("df", "n") else float)
    if estimate.robust:
        columns["f"] = columns["p_value"] = np.full(len(found.scored), np.nan)
    return Table(columns, "Terms added one at a time, the greatest fall in AIC first", _notes(estimate, found))


def _named(groups: Any) -> list[tuple[str, Any]]:
    if isinstance(groups, Mapping):
        return [(str(name), _joined(terms)) for name, terms in groups.items()]
    several = isinstance(groups, Iterable) and not isinstance(groups, str)
    return [("", _joined(terms)) for terms in (groups if several else () if groups is None else [groups])]


def _joined(terms: Any) -> Any:
    return " + ".join(map(str, terms)) if isinstance(terms, list | tuple) else terms


def _notes(estimate: Estimate, found: Additions) -> Iterator[str]:
    if not estimate.exact:
        aic = information(estimate.sse, estimate.n, estimate.rank, 2)
        explained = f"{'' if estimate.centred else 'uncentred '}R² {r_squared(estimate):.4f}"
        yield f"The model as it stands has {explained} and AIC {aic:,.1f}. gain is the rise in R²."
    if not found.scored and not found.skipped:
        yield "The model has no interaction or square to offer. Try the unused columns, or name groups of terms."
    if any(one.n < estimate.n for one in found.scored):
        yield (
            f"Where n is under {estimate.n:,}, the candidate has missing values, and the model was fitted to the same "
            "n rows with and without it. Compare such a row with the others by aic_change, not by aic."
        )
    if estimate.robust:
        yield (
            f"F tests assume the classical model and this fit uses {estimate.robust.name} standard errors, so they "
            "are left out. Add a term and test() it."
        )
    elif len(found.scored) > 1:
        yield f"The p-values do not allow for the search: {counted(len(found.scored), 'candidate')} were tried."
    by_reason = defaultdict(list)
    for code, reason in found.skipped.items():
        by_reason[reason].append(code)
    for reason, codes in by_reason.items():
        yield f"Not scored: {listing(codes)} ({reason})."
