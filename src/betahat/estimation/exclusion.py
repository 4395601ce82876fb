"""Rows that the user leaves out of a fit, and the labels that rows go by."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from betahat.arguments import several
from betahat.design.evaluate import numbers_as_levels
from betahat.design.frequencies import Repeated
from betahat.design.lagged import Lagged
from betahat.errors import DataError, ModelError, counted, suggestion
from betahat.estimation.model import Model
from betahat.sources.base import Batch, Levels, Overlay, Source, collect
from betahat.spelling import option


class Excluding(Overlay):
    """A source whose `response` is missing in some rows. Every pass then leaves them out, and no row's number moves."""

    def __init__(self, source: Source, response: str, rows: Sequence[int]) -> None:
        super().__init__(source)
        self._response, self._places = response, np.array(rows, np.intp) - 1

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        start = 0
        for batch in self.source.batches(names):
            places = self._places[(start <= self._places) & (self._places < start + batch.size)] - start
            start += batch.size
            if not len(places) or self._response not in names:
                yield batch
                continue
            column = batch.columns[self._response]
            if isinstance(column, Levels):
                column = Levels(column.codes.astype(np.int32), column.labels, column.declared)
                column.codes[places] = -1
            else:
                column = column.astype(column.dtype if column.dtype.kind == "f" else np.float64)
                column[places] = np.nan
            yield Batch(batch.size, batch.columns | {self._response: column})


def as_opened(source: Source) -> Source:
    """Without the lags, exclusions and repeats that a fit has laid over it."""
    while isinstance(source, Lagged | Excluding | Repeated):
        source = source.source
    return source


def _labels(source: Source, label: str | None) -> Levels | None:
    """The column that names the rows or, failing that, a pandas index of text."""
    if label is not None:
        column = collect(source, [label]).columns[label]
        return column if isinstance(column, Levels) else numbers_as_levels(column, source.kind(label) == "date")
    if getattr(source.index, "inferred_type", None) == "string":
        codes, labels = source.index.factorize()
        return Levels(codes, tuple(labels))
    return None


def row_labels(model: Model, rows: Sequence[int]) -> list[str] | None:
    """The labels of rows, which are counted from 1; "" where one is missing, and None if the rows have no labels."""
    labels = _labels(as_opened(model.source), model.estimate.design.plan.label)
    if labels is None:
        return None
    return [labels.labels[code] if code >= 0 else "" for code in labels.codes[np.array(rows, np.intp) - 1]]


def exclusions(model: Model, rows: Sequence[int]) -> list[int | str]:
    """What `exclude` must say to mean just these rows: each one's label where that is its own, else its number."""
    labels = _labels(as_opened(model.source), model.estimate.design.plan.label) if rows else None
    if labels is None:
        return list(map(int, rows))
    codes = [int(labels.codes[row - 1]) for row in rows]
    plain = [code >= 0 and np.count_nonzero(labels.codes == code) == 1 for code in codes]
    return [
        labels.labels[code] if unique and not labels.labels[code].isdigit() else f"row {row}"
        for row, code, unique in zip(rows, codes, plain, strict=True)
    ]


def excluded_rows(source: Source, label: str | None, response: str, exclude: Any) -> tuple[int, ...]:
    """The numbers of the rows that `exclude` names: by number, by "row 7", by label, or by "column=label"."""
    wanted = several(exclude)
    if not wanted:
        return ()
    labels = _labels(source, label)
    size = len(labels) if labels is not None else sum(batch.size for batch in source.batches([response]))
    codes = {text: code for code, text in enumerate(labels.labels)} if labels is not None else {}
    rows: set[int] = set()
    for item in wanted:
        if isinstance(item, bool | np.bool_) or not isinstance(item, str | Integral):
            raise ModelError(f"Rows are excluded by their numbers, counted from 1, or by labels; not by {item!r:.40}.")
        text = str(item).strip()
        code = codes.get(text, codes.get(text.removeprefix(f"{label}=")))
        labelled = [] if labels is None or code is None else (np.flatnonzero(labels.codes == code) + 1).tolist()
        numbered = re.fullmatch(r"(?:row )?(-?\d{1,18})", text)
        number = int(numbered[1]) if numbered else 0
        if labelled and text.isdigit() and 1 <= number <= size and labelled != [number]:
            raise ModelError(
                f"To exclude {text} could mean row {text}, or the rows whose {label or 'label'} is {text}. "
                f"Write {option('exclude', f'row {text}')} or {option('exclude', f'{label}={text}')}."
            )
        if not labelled and not 1 <= number <= size:
            if numbered:
                raise DataError(f"There is no row {number}: {source.label} has {counted(size, 'row')}, counted from 1.")
            way_out = suggestion(text, list(codes), "labels") if codes else f"Name their column with {option('label')}."
            raise DataError(f"No row has the label {text!r}. {way_out}")
        rows.update(labelled or [number])
    return tuple(sorted(rows))
