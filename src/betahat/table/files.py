"""Tables written to files."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from betahat import atomic
from betahat.errors import BetahatError, listing
from betahat.forking import require_polars
from betahat.table.cells import label
from betahat.table.page import Tabular
from betahat.table.shown import DOCUMENTS, save_document
from betahat.table.values import plain, python_values, tidy_dates

if TYPE_CHECKING:
    import polars as pl

_Writer: TypeAlias = Callable[[Iterable[Tabular], Path], None]

_FORMULA_START = r"^(\s*[-=+@]|[\t\r])"
_SIGNED_NUMBER = r"^[-+]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


def save_batches(tables: Iterable[Tabular], path: str | os.PathLike[str]) -> None:
    """Write tables with the same columns as one. csv, parquet, json and jsonl take one at a time.

    >>> from betahat.table import Table
    >>> save_batches((Table({"x": [value]}) for value in (1, 2)), "both.csv")
    >>> Path("both.csv").read_text().split()
    ['x', '1', '2']
    """
    target = atomic.output_path(path)
    if target.suffix.lower() in DOCUMENTS:
        save_document(_Stacked(list(tables)), target)
    elif writer := _WRITERS.get(target.suffix.lower()):
        with atomic.replacing(target) as temporary:
            writer(tables, temporary)
    else:
        suffixes = listing([*_WRITERS, *DOCUMENTS], 12, "or")
        raise BetahatError(f"Cannot save a table as {str(target)!r}. End the name in {suffixes}.")


def polars_frame(table: Tabular) -> pl.DataFrame:
    """The table in polars, with NaN as null."""
    require_polars()
    import polars as pl

    return pl.DataFrame({name: _series(table[name]) for name in table.columns})


def _series(column: NDArray[Any]) -> pl.Series:
    import polars as pl

    if column.dtype.kind not in "OUT":
        return pl.Series(tidy_dates(column) if column.dtype.kind == "M" else column, nan_to_null=True)
    values = [None if value != value else value for value in python_values(column)]
    kinds = set(map(type, values)) - {type(None)}
    if kinds and not kinds & {str, tuple, list}:
        return pl.Series(values, strict=False)
    if kinds - {str}:
        values = [value if value is None else repr(value) if type(value) is float else label(value) for value in values]
    return pl.Series(values, dtype=pl.String)


def _csv(tables: Iterable[Tabular], path: Path) -> None:
    require_polars()
    import polars as pl

    def defused(text: pl.Expr) -> pl.Expr:
        runs = text.str.contains(_FORMULA_START) & ~text.str.contains(_SIGNED_NUMBER)
        return pl.when(runs).then("'" + text).otherwise(text).name.keep()

    with path.open("wb") as file:
        for place, table in enumerate(tables):
            if place == 0:
                names = pl.DataFrame([table.columns], orient="row")
                names.select(defused(pl.all())).write_csv(file, include_header=False)
            frame = polars_frame(table)
            frame.columns = [str(index) for index in range(frame.width)]  # polars reads "^a$" and "*" as patterns
            frame.with_columns(defused(pl.col(pl.String))).write_csv(file, include_header=False)


def _parquet(tables: Iterable[Tabular], path: Path) -> None:
    """polars cannot append to a Parquet file, so the batches wait on disk and are then streamed into one."""
    import tempfile

    import polars as pl

    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder, path.open("wb") as file:
        parts = []
        for place, table in enumerate(tables):
            parts.append(Path(folder, f"{place}.arrow"))
            polars_frame(table).write_ipc(parts[-1])
        try:
            (pl.scan_ipc(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(file)
        except pl.exceptions.ComputeError as error:  # how polars reports a full disk here
            raise OSError(str(error)) from error


def _json_rows(tables: Iterable[Tabular]) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    return (encode(row) for table in tables for row in plain(table))


def _json(tables: Iterable[Tabular], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.write("[")
        file.writelines(f"{',' if place else ''}\n  {row}" for place, row in enumerate(_json_rows(tables)))
        file.write("\n]\n")


def _json_lines(tables: Iterable[Tabular], path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(f"{row}\n" for row in _json_rows(tables))


@dataclass(frozen=True)
class _Stacked:
    """Tables one below the other."""

    tables: Sequence[Tabular]

    @property
    def title(self) -> str:
        return self.tables[0].title if self.tables else ""

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for table in self.tables for note in table.notes))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.tables[0].columns if self.tables else ()

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.concatenate([table[name] for table in self.tables])

    def __len__(self) -> int:
        return sum(map(len, self.tables))


def _xlsx(tables: Iterable[Tabular], path: Path) -> None:
    from betahat.table.workbook import write_workbook

    write_workbook(tables, path)


_WRITERS: dict[str, _Writer] = {
    ".csv": _csv,
    ".xlsx": _xlsx,
    ".parquet": _parquet,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
}
