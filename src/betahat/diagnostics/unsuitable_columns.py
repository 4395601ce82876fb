"""Columns that it would be silly to advise adding: identifiers, free text and the response in disguise."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress

import numpy as np

from betahat.arrays import Floats
from betahat.design.unusable import why_unusable
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.notes import Unsuitable
from betahat.diagnostics.units import IDENTIFIER, is_time, unit_columns
from betahat.errors import BetahatError
from betahat.formula.syntax import names_in
from betahat.sources.base import Levels

_JUDGED_ROWS = 2000


def unsuitable_columns(evidence: Evidence) -> dict[Unsuitable, list[str]]:
    """By the reason, as judged on the sample."""
    found: dict[Unsuitable, list[str]] = defaultdict(list)
    units, parts = evidence.once(unit_columns), _parts_of_response(evidence)
    for name in evidence.others:
        if reason := "identifier" if name in units else "disguise" if name in parts else _unsuitable(evidence, name):
            found[reason].append(name)
    return dict(found)


def _responses(evidence: Evidence) -> dict[str, Floats]:
    """The left-hand side, and the first column that it is made from, by name."""
    key = names_in(evidence.left_side.expression)[0].key
    return {evidence.left_side.name: evidence.response, key: evidence.numbers(key)}


def _unsuitable(evidence: Evidence, name: str) -> Unsuitable | None:
    factor, values = isinstance(evidence.rows.batch.columns[name], Levels), evidence.numbers(name)
    present = np.flatnonzero(np.isfinite(values))
    distinct = len(np.unique(values[present]))
    if fault := why_unusable(name, evidence.model.source.kind(name), evidence.rows.batch.columns[name]):
        return "constant" if fault in ("constant", "empty") else "identifier"
    if factor and distinct > max(len(present) / 3, 2):
        return "identifier"
    if is_time(evidence, name):
        return None
    if not factor and distinct > 0.95 * len(present) and not (values[present] % 1).any():
        rows = evidence.estimate.n + sum(evidence.estimate.sample.dropped.values())
        counter = abs(np.ptp(values[present]) / rows - 1) < 0.1 and (np.diff(values[present]) > 0).all()
        if counter or IDENTIFIER.fullmatch(name):
            return "identifier"
    present = present[:: len(present) // _JUDGED_ROWS + 1]
    values = values[present]
    for title, whole in _responses(evidence).items():
        response = whole[present]
        if _follows(values, response, factor) or (not factor and _is_recoded(values, response, _akin(name, title))):
            return "disguise"
        if not factor and len(np.unique(response)) <= 10 and _follows(response, values, False):
            return "disguise"
    if not factor and _is_ratio(values[:200], response[:200], _earlier(evidence, name, present[:200])):
        return "disguise"
    return None


def _follows(values: Floats, response: Floats, factor: bool) -> bool:
    """Whether the column is a monotone function of the response, or the response cut into bands."""
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    means = np.bincount(groups, response) / counts
    ranks = np.argsort(np.argsort(means))[groups] if factor else groups if means[-1] > means[0] else -groups
    order = np.lexsort((response, ranks))
    steps, edges = np.diff(response[order]), np.diff(ranks[order]) > 0
    if (steps < 0).any() or len(values) < 8 or counts.max() > len(values) - 3:
        return False
    # A strong factor also parts the responses, but leaves gaps between its groups.
    spread = np.sqrt(np.mean(np.square(response - means[groups])))
    widest = spread * (0.5 if len(counts) <= 5 else 3)
    return bool(len(counts) > len(values) / 3 or np.median(steps[edges]) <= widest or not spread)


def _is_recoded(values: Floats, response: Floats, akin: bool) -> bool:
    """Whether the column keeps the response's order but for a special case, as a log does that is set to 0 at 0.

    With a name like the response's, keeping its order roughly is enough.
    """
    usual = np.ones(len(values), bool)
    for column in (response, values):
        distinct, counts = np.unique(column, return_counts=True)
        usual &= column != distinct[np.argmax(counts)]
    values, response = values[usual], response[usual]
    if min(len(np.unique(values)), len(np.unique(response))) < 6:
        return False
    if akin:
        ranks = np.array([np.searchsorted(np.sort(column), column) for column in (values, response)])
        return bool(np.abs(np.corrcoef(ranks)).min() > 0.9)
    return len(values) >= 20 and _follows(values, response, False)


def _akin(one: str, other: str) -> bool:
    """As lwage and max_wage are to wage."""
    short, long = sorted((one.casefold(), other.casefold()), key=len)
    return bool(re.search(rf"(?<![a-z])(l|ln|log|sqrt)?{re.escape(short)}(sq)?(?![a-z])", long))


def _earlier(evidence: Evidence, name: str, rows: np.ndarray) -> Floats:
    """The model's numeric columns, then the others up to this one: a derived column follows its parts."""
    columns = evidence.rows.batch.columns
    earlier = (columns[key] for key in list(columns)[: list(columns).index(name)])
    numbers = [column[rows] for column in earlier if not isinstance(column, Levels)]
    return np.array(numbers, float).reshape(-1, len(rows))


def _is_ratio(values: Floats, response: Floats, others: Floats) -> bool:
    """Whether the column is the response over, or times, a third, up to its unit and rounding: a price per area."""
    with np.errstate(all="ignore"):
        mine, theirs, thirds = (np.log(np.abs(part)) for part in (values, response, others))
        usable = np.isfinite(mine + theirs + thirds)

    def spread(logs: Floats) -> Floats:
        kept, count = np.where(usable, logs, 0.0), np.maximum(usable.sum(axis=1), 1)
        about = np.where(usable, kept - (kept.sum(axis=1) / count)[:, None], 0.0)
        result: Floats = np.sqrt(np.square(about).sum(axis=1) / count)
        return result

    with np.errstate(invalid="ignore"):
        left = np.min([spread(mine + a * theirs + b * thirds) for a, b in ((-1, 1), (-1, -1), (1, -1))], axis=0)
    least = np.min([spread(part) for part in (mine, theirs, thirds)], axis=0)
    return bool(((left < 0.01 * least) & (usable.sum(axis=1) >= 8)).any())


def _parts_of_response(evidence: Evidence) -> set[str]:
    """The other columns in an exact sum that gives the response, as two counts give their total."""
    plan, columns = evidence.plan, evidence.rows.batch.columns
    names = [name for name in evidence.others if not isinstance(columns[name], Levels)]
    keys = [name.key for name in plan.formula.predictors if name.key in plan.numeric]
    step, found = len(evidence.rows) // _JUDGED_ROWS + 1, set()
    complete = {
        key: x for key in (*keys, *names) if np.isfinite(x := evidence.numbers(key)[::step]).all() and np.ptp(x)
    }
    if not names or not 0 < len(complete) < len(evidence.rows) // step - 4:
        return set()
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, BetahatError):
        x = np.column_stack([(column - column.mean()) / column.std() for column in complete.values()])
        for response in _responses(evidence).values():
            y = (response[::step] - response[::step].mean()) / response[::step].std()
            slopes = np.linalg.lstsq(x, y, 1e-9)[0] if np.isfinite(x).all() and np.isfinite(y).all() else None
            if slopes is not None and np.abs(y - x @ slopes).max() < 1e-5:
                found |= {key for key, slope in zip(complete, slopes, strict=True) if abs(slope) > 1e-3}
    return found
