"""One kind for a column, across pieces that were typed one by one."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from betahat.errors import DataError
from betahat.sources.base import Column, Kind, Levels, number_label

FACTORS = ("text", "category", "boolean")
KIND_WORDS = {"number": "numbers", "date": "dates", "text": "text", "category": "levels", "boolean": "True and False"}


def without(column: Column, missing: Collection[str]) -> Column:
    """The column with these levels, or numeric codes such as -999 however they are spelt, made missing."""
    if not missing:
        return column
    if isinstance(column, Levels):
        return column.relabelled([None if label in missing else label for label in column.labels])
    from betahat.sources.numbers import PLAIN

    with np.errstate(over="ignore"):
        codes = np.array([float(code) for code in missing if PLAIN.fullmatch(code)])
        codes = codes.astype(column.dtype) if column.dtype.kind == "f" else codes
    return np.where(np.isin(column, codes), np.nan, column) if len(codes) else column


def moment_label(days: float) -> str:
    return str(np.datetime64(round(days * 86_400), "s")).replace("T", " ").removesuffix(" 00:00:00")


def as_kind(wanted: Kind, kind: Kind, column: Column, subject: str) -> Column:
    """A piece of a column as the kind of the whole. `subject` starts the message if it cannot be."""
    if kind == wanted or (kind in FACTORS and wanted in FACTORS):
        return column
    missing = column.codes < 0 if isinstance(column, Levels) else np.isnan(column)
    if missing.all():
        return (
            Levels(np.full(len(column), -1, np.int8), (), True) if wanted in FACTORS else np.full(len(column), np.nan)
        )
    if (
        wanted in ("text", "category")
        and kind != "other"
        and not isinstance(column, Levels)
        and not np.isinf(column).any()
    ):
        values, codes = np.unique(column[~missing], return_inverse=True)
        spread = np.full(len(column), -1, np.int32)
        spread[~missing] = codes
        narrow = values.dtype.kind == "f" and values.itemsize < 8
        return Levels(
            spread, tuple(map(moment_label if kind == "date" else number_label, values if narrow else values.tolist()))
        )
    first, then = (KIND_WORDS.get(one, "other values") for one in (wanted, kind))
    raise DataError(f"{subject} holds {first} in some rows and {then} in others. Give it one type.")
