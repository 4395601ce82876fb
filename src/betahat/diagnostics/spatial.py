"""Regional clustering of the residuals: Moran's I on nearest neighbours."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import Finding, Statistic, not_checked, strength, verdict_of
from betahat.diagnostics.notes import Regional
from betahat.diagnostics.remedy import Remedy
from betahat.diagnostics.statistics import morans_i
from betahat.diagnostics.units import clustering, panel_unit, share_of_pairs
from betahat.errors import BetahatError, DataError
from betahat.formula.syntax import backticked, names_in
from betahat.sources.base import Levels, Source

_NEIGHBOURS = 8
_LEAST_MORAN = 0.1
_FEWEST_ROWS = 15
_MOST_NUMBERS = 1 << 23
_LONGITUDE = re.compile(r"(.*longitude.*|(.*[\W_])?(lon|lng)([\W_].*)?|long)", re.IGNORECASE)
_LATITUDE = re.compile(r"(.*latitude.*|(.*[\W_])?lat([\W_].*)?)", re.IGNORECASE)


def coordinate_columns(source: Source, coordinates: Sequence[str] | None = None) -> tuple[str, str] | None:
    """The columns to put across and up a map: those given, or else the one longitude and the one latitude."""
    if coordinates is None:
        found = [[name for name in source.names if kind.fullmatch(name.strip())] for kind in (_LONGITUDE, _LATITUDE)]
        with suppress(DataError):
            return coordinate_columns(source, found[0] + found[1]) if len(found[0]) == len(found[1]) == 1 else None
        return None
    given = list(coordinates) if isinstance(coordinates, list | tuple) else []
    if len(given) != 2 or not all(isinstance(name, str) for name in given):
        raise BetahatError(f"coordinates must name two columns, as ('longitude', 'latitude'), not {coordinates!r:.60}.")
    across, up = map(source.find, given)
    if across == up:
        raise DataError(f"coordinates names {across!r} twice. Give two different columns.")
    for name in (across, up):
        if source.kind(name) != "number":
            raise DataError(f"The coordinate column {name!r} must hold numbers.")
    return (up, across) if _in_degrees(up, across) else (across, up)


def _in_degrees(across: str, up: str) -> bool:
    return bool(_LONGITUDE.fullmatch(across.strip()) and _LATITUDE.fullmatch(up.strip()))


def regional_clustering(evidence: Evidence) -> Finding:
    """Whether a residual resembles those of the 8 nearest rows more than least squares itself would make it."""
    from scipy.sparse import csr_array

    if evidence.coordinates is None:
        return not_checked("no coordinates")
    if evidence.plan.by_frequency:  # a row's copies would be its nearest neighbours
        return not_checked("frequencies")
    estimate, (across, up) = evidence.estimate, evidence.coordinates
    points = np.column_stack([evidence.numbers(across), evidence.numbers(up)])
    placed = np.flatnonzero(np.isfinite(points).all(axis=1))
    placed = placed[:: len(placed) * estimate.rank // _MOST_NUMBERS + 1]
    if min(len(placed), estimate.df_resid) < _FEWEST_ROWS or len(np.unique(points[placed], axis=0)) < 3:
        return not_checked("few places")
    points = points[placed]
    if _in_degrees(across, up) and (np.abs(points) <= (360, 90)).all():
        longitude, latitude = np.radians(points).T
        points = np.column_stack(
            [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
        )
    n, k = len(placed), min(_NEIGHBOURS, len(placed) // 5)
    nearest = _nearest(points, k)
    links = csr_array((np.full(n * k, 1 / k), nearest.ravel(), np.arange(n + 1) * k), (n, n))
    if unit := evidence.once(panel_unit):
        units = evidence.numbers(unit)[placed]
        if np.mean(units[nearest.T] == units) > 0.25:
            return not_checked("same places")
    residuals = (evidence.rows.measures.residual * np.sqrt(evidence.weights))[placed]
    if not residuals.any():
        return not_checked("few places")
    test, mean = morans_i(residuals, links, evidence.orthonormal(evidence.rows.take(placed)))
    # The normal curve understates I's right tail, so the test counts as two.
    judged = strength(test.p_value, evidence.alpha, test.statistic - mean >= _LEAST_MORAN, 2)
    verdict = verdict_of(judged)
    pairs = placed.repeat(k), placed[nearest.ravel()]
    if verdict != "ok" and share_of_pairs(evidence, *pairs) >= 0.5:
        verdict = "handled"
    note = Regional(judged, test.p_value, (across, up), test.statistic, verdict == "handled")
    remedy = None
    if verdict == "problem" and not evidence.original:
        remedy = _regions(evidence, *pairs) or _surface(evidence, across, up)
    return Finding(verdict, note, (Statistic("Moran's I", *test),), remedy)


def _regions(evidence: Evidence, first: Indices, second: Indices) -> Remedy | None:
    """Errors clustered by a column of 20 or more regions, if there is one that keeps most neighbours together."""
    together = {}
    for name, column in evidence.rows.batch.columns.items():
        if isinstance(column, Levels) and column.codes.min() >= 0 and not evidence.plan.clusters:
            counts = np.bincount(column.codes)
            if np.count_nonzero(counts) >= 20 and counts.max() < len(column) / 4:
                together[name] = np.mean(column.codes[first] == column.codes[second])
    best = max(together, key=together.__getitem__, default=None)
    return clustering(evidence, best) if best and together[best] >= 0.6 else None


def _surface(evidence: Evidence, across: str, up: str) -> Remedy | None:
    """A cubic surface in place of the coordinates' own terms, if that takes up the pattern."""
    formula, surface = evidence.formula, " * ".join(f"poly({backticked(x)}, 3)" for x in (across, up))
    in_response = {across, up} & {name.name for name in names_in(evidence.left_side.expression)}
    if evidence.estimate.df_resid < 60 or in_response:
        return None
    placing = (
        term.code
        for term in formula.terms
        if {name.key for one in term.variables for name in names_in(one.expression)} <= {across, up}
    )
    remedy = Remedy(added=(surface,), dropped=tuple(placing))
    with suppress(BetahatError):
        trial = evidence.after(remedy)
        return remedy if trial.estimate.exact or regional_clustering(trial).verdict != "problem" else None
    return None


def _nearest(points: Floats, k: int) -> Indices:
    """Each point's k nearest others. A tiny jitter keeps rows at one place from all picking the same few."""
    from scipy.spatial import KDTree

    points = points - points.mean(axis=0)
    points += np.random.default_rng(0).normal(0, 1e-10 * np.abs(points).max(), points.shape)
    nearest: Indices = KDTree(points).query(points, k + 1)[1][:, 1:]
    return nearest
