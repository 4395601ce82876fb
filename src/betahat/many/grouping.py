"""From the rows of a batch to their groups, in the order that a person would list them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from betahat.arrays import Indices, Mask
from betahat.design.groups import Groups
from betahat.many.spans import Spans, stable_order
from betahat.sources.base import Batch, Column, Levels, natural_order


def has_values(columns: Sequence[Column]) -> Mask | None:
    """The rows with a value in every column; None for all."""
    tests = [
        column.codes >= 0 if isinstance(column, Levels) else np.isfinite(column)
        for column in columns
        if isinstance(column, Levels) or column.dtype.kind == "f"
    ]
    present: Mask | None = reduce(np.logical_and, tests) if tests else None
    return None if present is None or present.all() else present


def in_natural_order(groups: Groups) -> tuple[Groups, Indices | None]:
    """The groups with text sorted, unless its order is declared, and the new place of each; None if none has moved."""
    keys = [_sorted_labels(key) if isinstance(key, Levels) and not key.declared else key for key in groups.keys]
    return (groups, None) if all(new is old for new, old in zip(keys, groups.keys, strict=True)) else Groups.of(keys)


def _sorted_labels(column: Levels) -> Levels:
    labels = column.labels
    stem = labels[0].rstrip("0123456789") if labels else ""
    numbers = [label.removeprefix(stem) if label.startswith(stem) else "" for label in labels]
    if stem.replace("_", "a").isalpha() | (not stem) and all(map(str.isdecimal, numbers)):  # as in store17
        order = np.argsort(np.array(numbers, np.float64), kind="stable").tolist()
    else:
        places = {label: place for place, label in enumerate(labels)}
        order = [places[label] for label in natural_order(labels)]
    return Levels(np.argsort(order)[column.codes], tuple(labels[place] for place in order))


def grouped(batch: Batch, by: Sequence[str], time: str | None = None, ordered: bool = False) -> tuple[Groups, Spans]:
    """The groups, and their rows: in order of any `time`, and with the spans in the groups' order if `ordered`.

    Rows that lack a key or that time are in no span. Without `by`, all rows are one group.
    """
    keys = [batch.columns[name] for name in by]
    present = has_values([*keys, *([batch.columns[time]] if time else [])])
    order = None if present is None else np.flatnonzero(present)
    size = batch.size if order is None else len(order)
    keys = keys if order is None else [key[order] for key in keys]
    changes = np.zeros(size, bool)
    for values in (key.codes if isinstance(key, Levels) else key for key in keys):
        changes[1:] |= values[1:] != values[:-1]
    changes[:1] = True
    in_runs = np.count_nonzero(changes) <= max(size // 2, 1)
    starts = np.flatnonzero(changes) if in_runs else None
    groups, codes = Groups.of([key[starts] for key in keys] if in_runs else keys) if keys else _one_group(size)
    groups, moved = in_natural_order(groups)
    codes = codes if moved is None else moved[codes]
    times = None if time is None else np.asarray(batch.columns[time])[slice(None) if order is None else order]
    if starts is not None:
        stops = np.append(starts[1:], size)[: len(starts)]
        together = len(starts) == len(groups) and not (ordered and (codes[1:] < codes[:-1]).any())
        if together and (times is None or (changes[1:] | (times[1:] >= times[:-1])).all()):
            return groups, Spans(batch, order, codes, starts, stops)
        codes = np.repeat(codes, stops - starts)
    if times is None:
        within = stable_order(codes)
    else:
        by_time = np.argsort(times, kind="stable")
        within = by_time[stable_order(codes[by_time])]
    sizes = np.bincount(codes, minlength=len(groups))
    stops = sizes.cumsum()
    return groups, Spans(
        batch, within if order is None else order[within], np.arange(len(groups)), stops - sizes, stops
    )


def _one_group(size: int) -> tuple[Groups, Indices]:
    return Groups.of([np.zeros(min(size, 1), np.intp)])


def known_groups(groups: Groups, by: Sequence[str], wanted: Mask, batch: Batch) -> Spans:
    """The rows of a batch that belong to the `wanted` ones among these groups."""
    codes = groups.find([batch.columns[name] for name in by]) if by else np.zeros(batch.size, np.intp)
    rows = np.flatnonzero(np.append(wanted, False)[codes])
    order = rows[stable_order(codes[rows])]
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    return Spans(batch, order, codes[order[starts]], starts, np.append(starts[1:], len(order))[: len(starts)])
