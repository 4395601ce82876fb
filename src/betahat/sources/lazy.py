"""polars' lazy frames. A query that gives its rows in the same order each time streams; any other is run once."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import polars as pl

from betahat.errors import DataError
from betahat.forking import require_polars
from betahat.progress import Progress
from betahat.sources.base import Batch, Kind, Part, key
from betahat.sources.frames import Frame
from betahat.sources.typed import Typed, slice_rows

_STEADY_STEP = re.compile(
    r"(Parquet|Csv|Ipc|NDJson) SCAN|DF |PROJECT|SELECT|ESTIMATED|FILTER|FROM|WITH_COLUMNS|SLICE|ROW.INDEX|simple π|\["
    r"|(END )?UNION\[maintain_order: true|PLAN \d"
)
_STEADY_CALL = re.compile(
    r"col|alias|(strict_)?cast|when|then|otherwise|fill_null|not|is_\w+|(all|any|sum)_horizontal|coalesce|clip|round"
    r"|abs|floor|ceil|sign|log(1p)?|exp|sqrt|pow|sin|cos|min|max|mean|std|sum|shift|diff|replace(_strict)?|(str|dt)\.\w+"
)


def open_query(query: pl.LazyFrame, wanted: Collection[str]) -> Typed:
    with refusing("the data"):
        if _is_steady(query.explain(optimized=False)):
            return Lazy(query, "the data")
        try:  # with every column, since a later question may need one more from the same run
            frame = query.collect()
        except pl.exceptions.PolarsError:
            keys = set(map(key, wanted))
            if not (names := [name for name in query.collect_schema() if key(name) in keys]):
                raise
            frame = query.select(map(_column, names)).collect()
    return Frame(frame.columns, frame.get_column, frame.height, "the data")


def _is_steady(plan: str) -> bool:
    """Whether every step and function is known to keep the order. Joins, groups, sorts and samples need not."""
    plan = re.sub(r'"[^"]*"|(?<=SCAN )\[.*', "", plan)
    calls = re.findall(r"((?:str\.|dt\.)?\b[a-z_]\w*)\(", plan)
    steps = filter(None, map(str.strip, plan.splitlines()))
    return all(map(_STEADY_STEP.match, steps)) and all(map(_STEADY_CALL.fullmatch, calls))


class Lazy(Typed):
    """A query that is run again for each pass."""

    def __init__(self, query: pl.LazyFrame, label: str) -> None:
        self._query = query
        with refusing(label):
            self._schema = query.collect_schema()
        super().__init__(self._schema, label)

    def kind(self, name: str) -> Kind:
        if name not in self._kinds:
            with self._reading():
                self._judge(name)
        return self._kinds[name]

    def _reading(self) -> AbstractContextManager[None]:
        return refusing(self.label)

    def _judge(self, name: str) -> None:
        dtype, column = self._schema[name], _column(name)
        sample = pl.Series(dtype=dtype)
        if dtype == pl.String:  # it may hold dates
            sample = self._query.select(column).filter(column != "").head(1000).collect().to_series()
        self._settle(name, sample, (frame.to_series() for frame in self._frames([name])))

    def is_blank(self, name: str) -> bool:
        return self._schema[name] == pl.Null

    def _selected(self, names: Sequence[str]) -> pl.LazyFrame:
        return self._query.select(map(_column, dict.fromkeys(names or self.names[:1])))

    def _frames(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        yield from self._selected(names).collect_batches(chunk_size=slice_rows(names))

    def _batch(self, frame: pl.DataFrame, names: Sequence[str]) -> Batch:
        return Batch(frame.height, {name: self._converted(name, frame.get_column(name)) for name in names})

    def _unscreened(self, names: Sequence[str]) -> Iterator[Batch]:
        with refusing(self.label):
            yield from (self._batch(frame, names) for frame in self._frames(names))

    def _cells(self, row: int) -> tuple[object, ...]:
        texts = self._query.select(pl.col(pl.String, pl.Categorical)).slice(row, 1).collect()
        return texts.row(0) if texts.width else ()

    def _settle_all(self, names: Sequence[str]) -> None:
        self.check_unchanged()
        for name in names:
            self.kind(name)

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self._settle_all(names)
        start = 0
        with Progress(f"Reading {self.label}", self._total_rows()) as progress:
            for batch in self._unscreened(names):
                progress.update(start)
                yield self._screened_slice(batch, names, start)
                start += batch.size
        self._screened.update(names)

    def _screened_slice(self, batch: Batch, names: Sequence[str], start: int) -> Batch:
        last = batch.size < slice_rows(names) or start + batch.size == self._total_rows()
        whole = None if last and not start else partial(self._unscreened, names)
        return self._screen(batch, start, self._cells, whole, last)

    def _total_rows(self) -> int | None:
        return None

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        """One part, since a slice of a query may take as long as all that comes before it."""
        self._settle_all(names)
        return [partial(self.batches, names)]


def _column(name: str) -> pl.Expr:
    """By a pattern of its own, since polars takes a name like "*" or "^a$" for one."""
    return pl.col(f"^{pl.escape_regex(name)}$" if name == "*" or name.startswith("^") else name)


@contextmanager
def refusing(label: str) -> Iterator[None]:
    """For work that polars does."""
    require_polars()
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(f"Cannot read {label}: {str(error).strip().partition(chr(10))[0]}") from None
