"""The table of terms that could be added to a model, one at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from betahat.arguments import switch
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference.statistics import aic, r_squared
from betahat.note import Note
from betahat.selection import candidates
from betahat.selection.additions import Additions, score_additions
from betahat.selection.notes import Caution, NotScored, Unscorable
from betahat.table import Table

_COLUMNS = ("df", "n", "r_squared", "gain", "f", "p_value", "aic", "aic_change")


def extension_table(model: Model, interactions: bool, squares: bool, unused: bool, groups: Any) -> Table:
    estimate = model.estimate
    for name, value in (("interactions", interactions), ("squares", squares), ("unused", unused)):
        switch(value, name, "To try terms of your own, give groups.")
    model.source.check_unchanged()
    named = [(name, candidates.written(model, text)) for name, text in _named(groups)]
    others, unusable = candidates.unused_columns(model) if unused else ([], {})
    offered = [
        *(candidate for _, candidate in named),
        *(candidates.interactions(estimate) if interactions else ()),
        *(candidates.squares(estimate) if squares else ()),
        *others,
    ]
    found = score_additions(model, list({candidate.code: candidate for candidate in offered}.values()))
    found.skipped.update((name, Unscorable("unusable", fault)) for name, fault in unusable.items())
    columns: dict[str, Any] = {"terms": np.array([one.code for one in found.scored], object)}
    if isinstance(groups, Mapping):
        names = {candidate.code: name for name, candidate in named}
        columns["group"] = np.array([names.get(one.code, "") for one in found.scored], object)
    for name in _COLUMNS:
        columns[name] = np.array([getattr(one, name) for one in found.scored], int if name in ("df", "n") else float)
    if estimate.robust:
        columns["f"] = columns["p_value"] = np.full(len(found.scored), np.nan)
    return Table(columns, "Terms added one at a time, the greatest fall in AIC first", _notes(estimate, found))


def residual_share(estimate: Estimate, gain: float, df: int) -> float:
    """The share of the residual variance that a term removes, if it raises R² by `gain` on `df` degrees of freedom."""
    return 1 - (1 - gain * (estimate.sst + estimate.absorbed_ss) / estimate.sse) * estimate.df_resid / max(
        estimate.df_resid - df, 1
    )


def _named(groups: Any) -> list[tuple[str, Any]]:
    if isinstance(groups, Mapping):
        return [(str(name), _joined(terms)) for name, terms in groups.items()]
    several = isinstance(groups, Iterable) and not isinstance(groups, str)
    return [("", _joined(terms)) for terms in (groups if several else () if groups is None else [groups])]


def _joined(terms: Any) -> Any:
    return " + ".join(map(str, terms)) if isinstance(terms, list | tuple) else terms


def _notes(estimate: Estimate, found: Additions) -> Iterator[Note]:
    if not estimate.exact:
        yield Caution("as it stands", (estimate.centred, r_squared(estimate), aic(estimate)))
    if not found.scored and not found.skipped:
        yield Caution("no offers")
    if any(one.n < estimate.n for one in found.scored):
        yield Caution("fewer rows", (estimate.n,))
    if estimate.robust:
        yield Caution("robust", (estimate.robust.name,))
    elif len(found.scored) > 1:
        yield Caution("many tests", (len(found.scored),))
    by_reason = defaultdict(list)
    for code, reason in found.skipped.items():
        by_reason[reason].append(code)
    yield from (NotScored(tuple(codes), reason) for reason, codes in by_reason.items())
