"""The triangular matrices of a saved model. Small ones are lists; large ones are packed or derived."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy  # which imports scipy.linalg only when it is first used

from betahat.arrays import Floats, Mask
from betahat.linalg.factor import Factorisation
from betahat.sources.base import Column, Levels

LARGEST_LISTED = 100
_AGREEMENT = 1e-13


def packed(values: Floats) -> str:
    """Bytes of like significance go together, so that signs and exponents compress."""
    planes = np.ascontiguousarray(values, "<f8").reshape(-1, 1).view(np.uint8).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 1)).decode()


def unpacked(text: str, count: int) -> Floats:
    try:
        planes = zlib.decompressobj().decompress(base64.b64decode(text, validate=True), 8 * count + 1)
    except zlib.error as error:
        raise ValueError(error) from None
    return np.frombuffer(planes, np.uint8).reshape(8, count).T.copy().view("<f8").ravel()


def _upper(size: int) -> Mask:
    return ~np.tri(size, k=-1, dtype=bool)


def _triangle(stored: Any, size: int) -> Floats:
    matrix = np.zeros((size, size))
    if isinstance(stored, str):
        matrix[_upper(size)] = unpacked(stored, size * (size + 1) // 2)
    elif [len(row) for row in stored] == list(range(size, 0, -1)):
        matrix[_upper(size)] = np.concatenate([np.array(row, np.float64) for row in stored])
    else:
        raise ValueError("not a triangle")
    return matrix


def _inverse(factor: Floats, aliased: Mask) -> Floats:
    patched = factor.copy()
    patched[aliased, aliased] = 1.0
    inverse: Floats = scipy.linalg.lapack.dtrtri(patched)[0]
    return inverse


def _changes(matrix: Floats, differing: Mask) -> dict[str, Any]:
    return {"places": np.flatnonzero(differing).tolist(), "values": packed(matrix[differing])}


def _changed(matrix: Floats, changes: Mapping[str, Any]) -> Floats:
    places = np.array(changes["places"], np.intp)
    matrix[places] = unpacked(changes["values"], len(places) * len(matrix)).reshape(len(places), len(matrix))
    return matrix


def encode(solved: Factorisation) -> dict[str, Any]:
    """`working` is the inverse of `factor` but for a few columns, and `basis` is `working` but for a few rows."""
    matrices = {name: getattr(solved, name) for name in ("factor", "working", "basis", "working_low")}
    if (size := len(solved.factor)) <= LARGEST_LISTED:
        return {
            name: None if matrix is None else [row[i:].tolist() for i, row in enumerate(matrix)]
            for name, matrix in matrices.items()
        }
    stored: dict[str, Any] = {"factor": packed(solved.factor[_upper(size)])}
    stored["working_low"] = None if solved.working_low is None else packed(solved.working_low[_upper(size)])
    norms = np.linalg.norm(solved.factor, axis=0)[:, None]  # so that no column's unit decides
    with np.errstate(all="ignore"):
        errors = np.abs((_inverse(solved.factor, solved.aliased) - solved.working) * norms).max(axis=0)
        differing = ~(errors <= _AGREEMENT * np.abs(solved.working * norms).max(axis=0)) | solved.aliased
    # Another machine's inverse differs by rounding times the condition number, which must therefore be small.
    differing |= (np.abs(solved.working * norms).max(axis=0) > 1e3) | (solved.working_low is not None)
    differing[-1] = True  # the coefficients keep every bit
    many = differing.sum() > size // 2
    stored["working"] = packed(solved.working[_upper(size)]) if many else _changes(solved.working.T, differing)
    stored["basis"] = _changes(solved.basis, (solved.basis != solved.working).any(axis=1))
    return stored


def decode(content: Mapping[str, Any], aliased: Mask, noise: Floats) -> Factorisation:
    size = len(aliased)
    factor, working, basis, low = (content[name] for name in ("factor", "working", "basis", "working_low"))
    factor = _triangle(factor, size)
    working = (
        _changed(_inverse(factor, aliased).T, working).T if isinstance(working, dict) else _triangle(working, size)
    )
    basis = _changed(working.copy(), basis) if isinstance(basis, dict) else _triangle(basis, size)
    low = None if low is None else _triangle(low, size)
    if not all(np.isfinite(matrix).all() for matrix in (factor, working, basis, low) if matrix is not None):
        raise ValueError("not finite")
    return Factorisation(factor, working, basis, aliased, noise, low)


def encoded_key(key: Column) -> dict[str, Any]:
    """The values that tell groups apart, such as absorbed levels or units."""
    if not isinstance(key, Levels):
        return {"type": key.dtype.name, "values": list(map(str, key.tolist()))}
    used, codes = np.unique(key.codes, return_inverse=True)
    return {"labels": [key.labels[code] for code in used], "values": codes.tolist(), "declared": key.declared}


def decoded_key(content: Mapping[str, Any]) -> Column:
    if "labels" in content:
        codes = np.array(content["values"], np.uint32).reshape(-1).astype(np.intp)
        if codes.max(initial=0) >= len(content["labels"]):
            raise ValueError("not codes of these labels")
        return Levels(codes, tuple(map(str, content["labels"])), bool(content["declared"]))
    if np.dtype(content["type"]).kind not in "iuf":
        raise ValueError("not numbers")
    return np.array(content["values"], str).reshape(-1).astype(content["type"])
