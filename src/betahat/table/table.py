"""The table that every tabular answer is."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from betahat.atomic import output_path
from betahat.errors import BetahatError, counted, suggestion
from betahat.note import Note, worded
from betahat.table.page import Page, Tabular
from betahat.table.shown import DOCUMENTS, Shown
from betahat.table.text import to_text
from betahat.table.values import as_column, python_values, records

if TYPE_CHECKING:
    import polars as pl


class UnknownColumnError(BetahatError, KeyError):
    """A table has no column of that name."""

    __str__ = BetahatError.__str__  # KeyError would put the sentence in quotes


class _IndexedName(str):
    """A column's name as `keys()` gives it to pandas, whose constructor has no other way to be given an index."""


class _FrozenDict(dict[str, NDArray[Any]]):
    """`pd.DataFrame()` reads named columns only from a dict, so a table is one."""

    __slots__ = ("_index",)
    _index: Any

    def _refuse(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError("A table cannot be changed. Change what to_pandas() or to_polars() gives.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return _filled, (type(self), [*self.items()]), self.__getstate__()

    def keys(self) -> Any:
        return super().keys() if self._index is None else dict.fromkeys(map(_IndexedName, self)).keys()


def _filled(kind: type[_FrozenDict], items: list[Any]) -> _FrozenDict:
    table = dict.__new__(kind)
    dict.update(table, items)
    return table


class Table(Shown, _FrozenDict):
    """Named columns of equal length, with a title and notes. It cannot be changed.

    >>> table = Table({"term": ["age", "area"], "estimate": [-0.0052, 0.8114]}, title="Slopes")
    >>> table
    Slopes
    term   estimate
    ───────────────
    age   -0.005200
    area   0.811400
    >>> table["estimate"]
    array([-0.0052,  0.8114])
    >>> len(table), table.columns, "term" in table
    (2, ('term', 'estimate'), True)
    """

    __slots__ = ("_columns", "_notes", "_size", "_title")

    def __init__(self, columns: Mapping[str, ArrayLike], title: str = "", notes: Iterable[Note | str] = ()) -> None:
        pairs: Any = columns.items() if hasattr(columns, "items") else columns  # as dataclasses.asdict copies a dict
        self._columns = {name: as_column(values) for name, values in pairs}
        super().__init__(self._columns)
        self._title = title
        self._index = None
        self._notes = (notes,) if isinstance(notes, Note | str) else tuple(notes)
        shapes = {column.shape for column in self._columns.values()} or {(0,)}
        shape = shapes.pop()
        if shapes or len(shape) != 1:
            found = ", ".join(f"{name!r} has shape {column.shape}" for name, column in self._columns.items())
            raise BetahatError(f"A table needs one-dimensional columns of one length, but {found}.")
        self._size: int = shape[0]

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns, in order."""
        return tuple(self._columns)

    @property
    def title(self) -> str:
        """What the table shows."""
        return self._title

    @property
    def notes(self) -> tuple[str, ...]:
        """The sentences that are printed under the table."""
        return worded(self._notes)

    def __len__(self) -> int:
        return self._size

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        if not isinstance(name, str):
            raise UnknownColumnError(f"A table is indexed by a column's name, not {name!r:.40}. For rows, use take().")
        if name not in self._columns:
            raise UnknownColumnError(f"The table has no column {name!r}. {suggestion(name, self.columns, 'columns')}")
        if isinstance(name, _IndexedName):
            import pandas as pd

            return pd.Series(self._columns[name], self._index)  # type: ignore[no-any-return]
        return self._columns[name]

    def rows(self) -> list[dict[str, Any]]:
        """Each row as a dictionary of plain Python values.

        >>> Table({"term": ["age"], "df": [1]}).rows()
        [{'term': 'age', 'df': 1}]
        """
        return records(self._columns, map(python_values, self._columns.values()))

    def take(self, rows: ArrayLike | slice) -> Table:
        """Some of the rows, chosen by their positions (from 0), by a mask or by a slice.

        >>> table = Table({"x": [5, 7, 9]})
        >>> table.take(table["x"] > 5)["x"]
        array([7, 9])
        """
        try:
            chosen: Any = rows if isinstance(rows, slice) else np.atleast_1d(rows) if np.size(rows) else slice(0)
            columns = {name: column[chosen] for name, column in self._columns.items()}
        except (IndexError, TypeError, ValueError):
            raise BetahatError(
                f"Cannot take {rows!r:.60} from a table of {counted(self._size, 'row')}. "
                "Give positions counted from 0, a slice, or a mask with one value for each row."
            ) from None
        return with_index(Table(columns, self._title, self._notes), self._index, chosen)

    def to_pandas(self) -> Any:
        """The table as a pandas DataFrame. Where it has a row for each row of a pandas frame, it has their index.

        >>> Table({"x": [5, 7]}).to_pandas().shape
        (2, 1)
        """
        try:
            import pandas as pd
        except ImportError:
            raise BetahatError("to_pandas() needs pandas: pip install pandas") from None
        return pd.DataFrame(self._columns, self._index, copy=True)

    def to_polars(self) -> pl.DataFrame:
        """The table as a polars DataFrame, in which NaN is null.

        >>> Table({"x": [5.0, np.nan]}).to_polars()["x"].to_list()
        [5.0, None]
        """
        from betahat.table.files import polars_frame

        return polars_frame(self)

    def to_text(self, width: int | None = None) -> str:
        """Every row as text, where printing a long table shows only its ends.

        >>> len(Table({"x": range(100)}).to_text().splitlines())
        102
        """
        return to_text(self, width=width, whole=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table in the format that the suffix of `path` names.

        csv, xlsx, parquet, json and jsonl keep every digit. md, tex, html and docx round as printing does.
        In a csv file, text that a spreadsheet would run as a formula is given a leading apostrophe.

        >>> Table({"term": ["age"], "estimate": [1 / 3]}).save("slopes.csv")
        >>> from pathlib import Path
        >>> print(Path("slopes.csv").read_text())
        term,estimate
        age,0.3333333333333333
        """
        if output_path(path).suffix.lower() in DOCUMENTS:
            super().save(path)
        else:
            from betahat.table.files import save_batches

            save_batches([self], path)

    def _document(self) -> Page | Tabular:
        """Where a page says more than the table in one table, as that of predictions has their cases, it is used."""
        first, *others = self.page().blocks
        return first if isinstance(first, Table) and not others else self

    def page(self) -> Page:
        """The table as the one block of a page."""
        return Page("", (self,))


def with_index(table: Table, index: Any, rows: Any = slice(None)) -> Table:
    """A new table, given the pandas index (or None) of the frame whose `rows` it has an answer for."""
    table._index = None if index is None else index[rows]
    return table


def notes_of(table: Table) -> tuple[Note | str, ...]:
    """A table's notes before they are worded, to choose among them or to carry them to another table."""
    return table._notes
