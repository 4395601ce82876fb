"""Which columns have no coefficient, where some combinations of the columns are 0 in every row.

The solver leaves out the last column of each such combination. If that is some factor's last level, the other
coefficients depend on how the levels happen to be named. So the choice is made again, by rules that no renaming moves.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.design import Design
from betahat.design.levels import baseline

_ZERO = 1e-8


class Identification(NamedTuple):
    aliased: Mask
    null_space: Floats
    """For each aliased column, the combination that is 0 in every row, with 1 for it and 0 for the other such."""
    unidentified: Mask
    """The further columns whose coefficients depend on a choice that no rule could make."""


def identify(design: Design, dependent: Mask, null: Floats, norms: Floats) -> Identification:
    """From the solver's `dependent` columns and their `null` combinations. `norms` make the columns comparable."""
    involved = null != 0
    involved[: design.formula.intercept] = False
    tangled = involved.sum(axis=0) > 1  # the others are empty or constant columns, which leave no choice
    aliased, unidentified = dependent.copy(), np.zeros(len(null), bool)
    if not any(design.layout.columns[j].cell for j in np.flatnonzero(involved[:, tangled].any(axis=1))):
        return Identification(dependent, null, unidentified)
    places = np.flatnonzero(dependent)
    aliased[places[tangled]] = False
    scale = np.where(norms > 0, norms, 1.0)[:, None]
    scaled = null[:, tangled] * scale
    scaled /= np.abs(scaled[design.formula.intercept :]).max(axis=0)
    left = scaled
    for columns, whole in _candidates(design):
        left = _leave_out(left, columns, whole, aliased)
    unidentified = np.abs(left).max(axis=1, initial=0) > _ZERO
    for column in np.flatnonzero(unidentified)[::-1]:
        left = _leave_out(left, [column], True, aliased)
    unidentified &= ~aliased
    chosen = np.setdiff1d(np.flatnonzero(aliased), places[~tangled])
    if (aliased == dependent).all() or len(chosen) != np.count_nonzero(tangled):
        return Identification(dependent, null, unidentified & ~dependent)
    found = np.linalg.solve(scaled[chosen].T, scaled.T).T
    found[np.abs(found) < 1e-12 * np.abs(found[design.formula.intercept :]).max(axis=0)] = 0.0
    found *= scale[chosen, 0] / scale
    found[chosen] = np.eye(len(chosen))
    order = np.argsort(np.concatenate([chosen, places[~tangled]]))
    return Identification(aliased, np.hstack([found, null[:, ~tangled]])[:, order], unidentified)


def _candidates(design: Design) -> Iterator[tuple[Sequence[int], bool]]:
    """Sets of columns in the order in which they give way, and whether a set goes only as a whole."""
    columns, levels = design.layout.columns, design.factors
    yield from (([j], True) for j in reversed(range(len(columns))) if columns[j].product and not columns[j].cell)
    terms = [range(span.start, span.stop) for span in reversed(design.layout.slices)]
    terms = [term for term in terms if len(term) and columns[term[0]].cell]

    def references(term: range) -> Iterator[tuple[Sequence[int], bool]]:
        """The term's columns at each factor's baseline, and then at all of them."""
        at_baseline = np.array([[level == levels[factor][0] for factor, level in columns[j].cell] for j in term])
        return ((np.array(term)[found].tolist(), False) for found in (*at_baseline.T, at_baseline.all(axis=1)))

    for term in terms:
        if any(baseline(factor) is not None for factor, _ in columns[term[0]].cell):  # the user's own choice
            yield from references(term)
    yield from ((term, True) for term in sorted(terms, key=lambda term: (not columns[term[0]].product, len(term))))
    for term in terms:
        yield from references(term)
    yield from ((term, False) for term in terms)


def _leave_out(null: Floats, columns: Sequence[int], whole: bool, aliased: Mask) -> Floats:
    """Mark those of the columns that the ones outside the set span. Returns the combinations that are then left."""
    places = np.array([j for j in columns if not aliased[j]], np.intp)
    if not null[places].any():
        return null
    vectors, values, _ = np.linalg.svd(null[places], full_matrices=False)
    spanned = np.square(vectors[:, values > _ZERO]).sum(axis=1) > 1 - _ZERO
    if not spanned.any() or (whole and not spanned.all()):
        return null
    aliased[places[spanned]] = True
    turned = np.linalg.qr(null[places[spanned]].T, "complete")[0]
    left: Floats = null @ turned[:, np.count_nonzero(spanned) :]
    return left
