"""Regional clustering of the residuals: Moran's I on nearest neighbours."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from betahat.arrays import Floats, Indices
from betahat.diagnostics.evidence import Evidence
from betahat.diagnostics.finding import FORM, Finding, Remedy, Statistic, bic_gain, not_checked
from betahat.errors import BetahatError, DataError
from betahat.estimation.hat import whitened
from betahat.formula.syntax import backticked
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
        try:
            return coordinate_columns(source, [*found[0], *found[1]]) if all(len(own) == 1 for own in found) else None
        except DataError:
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


def regional_clustering(evidence: Evidence) -> list[Finding]:
    """Whether a residual resembles those of the 8 nearest rows more than least squares itself would make it."""
    from scipy.sparse import csr_array

    if evidence.coordinates is None:
        return not_checked("No columns of latitude and longitude were found. Name two as the coordinates.")
    estimate, (across, up) = evidence.estimate, evidence.coordinates
    points = np.column_stack([evidence.numbers(across), evidence.numbers(up)])
    placed = np.flatnonzero(np.isfinite(points).all(axis=1))
    placed = placed[:: len(placed) * estimate.rank // _MOST_NUMBERS + 1]
    if min(len(placed), estimate.df_resid) < _FEWEST_ROWS or len(np.unique(points[placed], axis=0)) < 3:
        return not_checked("There are too few places.")
    points = points[placed]
    if _in_degrees(across, up) and (np.abs(points) <= (360, 90)).all():
        longitude, latitude = np.radians(points).T
        points = np.column_stack(
            [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
        )
    n, k = len(placed), min(_NEIGHBOURS, len(placed) // 5)
    nearest = _nearest(points, k)
    links = csr_array((np.full(n * k, 1 / k), nearest.ravel(), np.arange(n + 1) * k), (n, n))
    residuals = (evidence.rows.measures.residual * np.sqrt(evidence.weights))[placed]
    if not residuals.any():
        return not_checked("The rows that have coordinates are fitted exactly.")
    moran = float(residuals @ (links @ residuals) / (residuals @ residuals))
    mean, sd = _moments((links + links.T) / 2, _whitened_rows(evidence, placed))
    p = float(ndtr((mean - moran) / sd))
    statistics, size = (Statistic("Moran's I", moran, p_value=p),), f"Moran's I {moran:z.2f}"
    unclear = p >= evidence.alpha / 2  # the normal curve understates I's right tail
    if unclear or moran - mean < _LEAST_MORAN:
        start = "No sign of clustering" if unclear else "Too little clustering to matter"
        return [Finding("ok", f"{start} by {across} and {up} ({size}).", "", statistics)]

    text = f"Rows near each other in {across} and {up} have similar residuals ({size})."
    nearby = np.zeros(len(evidence.rows))
    nearby[placed] = links @ residuals
    left = 1 - (residuals @ nearby[placed]) ** 2 / (residuals @ residuals) / (nearby @ nearby)
    gain = bic_gain(n, float(left), 1) / 2  # each pair of neighbours has explained one another
    remedy = Remedy(gain, predictor=nearby, spares=(*FORM, "response scale"))
    if share_a_cluster(evidence, placed.repeat(k), placed[nearest.ravel()]):
        return [
            Finding("handled", f"{text} The clustered standard errors allow for that.", "", statistics, remedy=remedy)
        ]
    surface = " * ".join(f"poly({backticked(name)}, 3)" for name in (across, up))
    advice = f"add what differs between regions, or the surface {surface}; or name a column of regions with cluster="
    return [Finding("problem", f"{text} Standard errors may be too small.", advice, statistics, remedy=remedy)]


def share_a_cluster(evidence: Evidence, first: Indices, second: Indices) -> bool:
    """Whether the fit's errors are clustered, and most of these pairs of rows lie within one cluster."""
    name = evidence.estimate.design.plan.cluster
    if name is None:
        return False
    column = evidence.rows.batch.columns[name]
    groups = column.codes if isinstance(column, Levels) else column
    return bool(np.mean(groups[first] == groups[second]) >= 0.5)


def _nearest(points: Floats, k: int) -> Indices:
    """Each point's k nearest others. A tiny jitter keeps rows at one place from all picking the same few."""
    from scipy.spatial import KDTree

    points = points - points.mean(axis=0)
    points += np.random.default_rng(0).normal(0, 1e-10 * np.abs(points).max(), points.shape)
    nearest: Indices = KDTree(points).query(points, k + 1)[1][:, 1:]
    return nearest


def _whitened_rows(evidence: Evidence, rows: Indices) -> Floats:
    z = np.empty((len(rows), evidence.estimate.rank))
    for block in evidence.blocks():
        own = np.flatnonzero((rows >= block.span.start) & (rows < block.span.stop))
        z[own] = whitened(evidence.estimate, block, rows[own] - block.span.start)
    return z * np.sqrt(evidence.weights[rows, None])


def _moments(links: Any, z: Floats) -> tuple[float, float]:
    """Cliff and Ord's mean and standard deviation of I for residuals, from tr(SM) and tr(SMSM) with M = I - ZZ'."""
    linked = links @ z
    inner, df = z.T @ linked, len(z) - np.square(z).sum()
    mean = -np.trace(inner) / df
    square = np.square(links.data).sum() - 2 * np.square(linked).sum() + np.square(inner).sum()
    return float(mean), math.sqrt(max(2 * (square - df * mean**2) / (df * (df + 2)), 1e-30))
