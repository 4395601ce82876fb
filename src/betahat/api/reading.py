"""Reading files with overrides, and seeing how they were read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from betahat.errors import DataError
from betahat.numerics import entry_point
from betahat.sources.describe import describe
from betahat.sources.opening import is_file, open_source
from betahat.sources.options import Files, Options
from betahat.table import Table


def read(
    path: Any,
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    footer: int | None = None,
    missing: str | float | Iterable[str | float] = (),
    valid: float | Iterable[float] = (),
    dates: str | None = None,
    text: str | Iterable[str] = (),
    ragged: str | None = None,
    quotes: bool = True,
    labels: bool = True,
    encoding: str | None = None,
    format: str | None = None,
) -> Files:
    r"""A path, a glob, a list of them or an open file, with overrides of how it is read. Use the result as `data`.

    A plain path needs none of this. Nothing is read until the result is used. A frame takes `missing`, `valid` and
    `footer=0`.

    sheet: a workbook's sheet, by name or by number from 1.
    separator: one character, "space" for any run of blanks, "aligned" for two or more, or "none".
    decimal: "." or ","; the other mark then separates thousands.
    header: the line that names the columns, from 1; with 0 the columns are V1, V2 and so on.
    footer: how many rows to leave out at the end; 0 says that even a row that looks like a total is data.
    missing: more spellings of missing, such as "-" or -999.
    valid: numbers such as -999 that look like codes for missing, but are true values.
    dates: "day-first", "month-first", "year-first", "excel" or "excel-1904" for day numbers, or a format: "%Y%m%d".
    text: columns to read as levels, just as they are written; "NA" is then a level too.
    ragged: "fill" reads the absent cells of a short row as missing; "drop" leaves out rows of the wrong length.
    quotes: False makes quotation marks plain text.
    labels: False keeps the codes of a Stata, SPSS or SAS file, and not their value labels.
    encoding: that of a text file, such as "cp1251".
    format: "text", "excel", "parquet", "arrow", "json", "stata", "spss", "sas" or "xport".

    >>> import io
    >>> import betahat as bh
    >>> file = io.StringIO("dose;effect\n1;2,1\n2;3,9\n3;-999\n4;8,2\n")
    >>> bh.fit("effect ~ dose", bh.read(file, missing=-999)).n
    3
    """
    given = {name: value for name, value in locals().items() if name != "path"}
    paths = tuple(path) if isinstance(path, list | tuple | set | Iterator) and not is_file(path) else (path,)
    options = Options.checked(**given)
    if not paths or not all(map(is_file, paths)):
        if options != Options(footer=0 if footer == 0 else None, missing=options.missing, valid=options.valid):
            raise DataError("For a frame, read takes only missing, valid and footer=0. The rest are for files.")
        paths = (path,)
    return Files(paths, options)


@entry_point
def columns(data: Any) -> Table:
    """How `data` is read: each column's type, its count of missing values, and its range or levels.

    >>> import betahat as bh
    >>> bh.columns(bh.example("penguins")).rows()[0]
    {'column': 'species', 'type': 'text', 'missing': 0, 'values': '3 levels: Adelie, Chinstrap and Gentoo'}
    """
    return describe(open_source(data))
