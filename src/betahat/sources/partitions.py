"""A folder of Parquet files as one table, whose subfolders named `column=value` are columns."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from pathlib import PurePath
from urllib.parse import unquote

import numpy as np

from betahat.errors import DataError
from betahat.sources.base import Column, Kind, Levels
from betahat.sources.numbers import PLAIN
from betahat.sources.values import from_values

_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL")
_LOGS = {
    "_delta_log": ("a Delta", "polars.scan_delta(path)"),
    "metadata/*.metadata.json": ("an Iceberg", "polars.scan_iceberg(table)"),
    ".hoodie": ("a Hudi", "Hudi's own reader"),
}


def is_leftover(path: str, root: str) -> bool:
    """Spark and Hive keep what is not data under names that start with _ or a dot."""
    return any(name[0] in "_." and "=" not in name for name in PurePath(os.path.relpath(path, root)).parts)


def refuse_logged_tables(paths: Iterable[str]) -> None:
    for folder in {folder for parent in set(map(os.path.dirname, paths)) for folder in PurePath(parent, "_").parents}:
        for log, (kind, reader) in _LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise DataError(
                    f"{folder.name!r} is {kind} table, whose files also hold rows that were deleted or replaced. "
                    f"Read it with {reader}, and pass that frame or a Parquet file written from it."
                )


def partition_of(path: str, root: str) -> dict[str, str]:
    pairs = (name.partition("=") for name in PurePath(os.path.relpath(path, root)).parts[:-1])
    return {unquote(name): "" if value in _NO_VALUE else unquote(value) for name, sign, value in pairs if sign and name}


def partition_column(values: list[str], factor: bool) -> tuple[Kind, Column]:
    """A value for each file. They are numbers only where that merges none of them, as it would 3.1 and 3.10."""
    distinct = set(values) - {""}
    if distinct and distinct <= {"true", "false", "True", "False"}:
        return from_values([value.lower() == "true" if value else None for value in values])
    if not factor and all(map(PLAIN.fullmatch, distinct)) and len(set(map(float, distinct))) == len(distinct):
        return "number", np.array([float(value or "nan") for value in values])
    kind, column = from_values(values)
    return ("text", Levels(np.arange(len(values)), ()).relabelled(values)) if factor else (kind, column)
