"""The F test between two fits, once it is established that they share their data and that one is nested in the other.

If the smaller model's columns are among the larger's, the summaries settle both. Otherwise one pass over the rows
measures the angles between the two spans.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from betahat.arrays import EPS, Floats
from betahat.design.blocks import Block
from betahat.design.cases import conformed
from betahat.design.evaluate import RowError
from betahat.errors import DataError, ModelError
from betahat.estimation.estimate import Estimate
from betahat.estimation.hat import whitened
from betahat.estimation.model import FittedBlock, Model
from betahat.estimation.subsets import Extra, complement, extra_sum_of_squares
from betahat.inference.f_tests import FTest, Squares, f_of_sums, ratio_test
from betahat.inference.level_tests import is_nested, require_testable
from betahat.inference.notes import Incomparable, LargerModelsCovariance, StepsTested
from betahat.inference.statistics import r_squared
from betahat.sources.base import Batch, Kind
from betahat.spelling import either
from betahat.table import Table

_PIECE_NUMBERS = 1 << 20
_ANGLE = 1e-6
"""A direction this near to a span is in it. Cross-products resolve the square of an angle to about 1e-15."""


def nested_test(*models: Model) -> FTest:
    """The test of the two largest models. With more, its table tests each against the one before. Any order will do."""
    ordered = sorted(models, key=lambda model: model.estimate.parameters)
    fits, tests = [model.estimate for model in ordered], [_step(*pair) for pair in pairwise(ordered)]
    largest, last = fits[-1], tests[-1]
    columns: dict[str, Any] = {"model": list(map(_label, fits))}
    columns |= {name: [getattr(fit, name) for fit in fits] for name in ("df_resid", "sse", "sigma")}
    if all(same_total(fit, largest) for fit in fits):
        columns["r_squared"] = list(map(r_squared, fits))
    if len(tests) == 1:
        return replace(last, table=Table(columns))
    robust, error = any(fit.robust for fit in fits[1:]), (largest.sse, largest.df_resid)
    steps = [
        (test.df, test.sum_sq, *((test.f, test.p_value) if robust else f_of_sums((test.sum_sq, test.df), error)))
        for test in tests
    ]
    for name, values in zip(("df", "sum_sq", "f", "p_value"), zip(*steps, strict=True), strict=True):
        columns[name] = [math.nan, *values]
    return replace(last, table=Table(columns, notes=[StepsTested(robust)]))


def _step(smaller: Model, larger: Model) -> FTest:
    small, large = smaller.estimate, larger.estimate
    if small.design.plan.errors or large.design.plan.errors:
        raise ModelError(
            "The models cannot be compared by F: a fit with autoregressive errors filters its rows in a way of its "
            f"own. Test the further terms in the larger model, with {either('test()', repr('betahat test'))}."
        )
    if cause := why_not_comparable(small, large):
        ways_out = {"responses": "Fit both to the same response.", "weights": "Give both the same weights."}
        raise ModelError(f"The models cannot be compared: {cause}. {ways_out.get(cause.what, _same_rows())}")
    hypothesis = f"{_label(small)} is enough"
    notes = [LargerModelsCovariance()] if small.robust and not large.robust else []
    if len({frozenset(term.key for term in fit.design.formula.absorbed) for fit in (small, large)}) == 1:
        test = FTest.of(large, _from_summaries(small, large) or _from_rows(small, larger), [hypothesis], None, notes)
    else:
        test = ratio_test(hypothesis, _with_other_levels(small, larger), (large.sse, large.df_resid), None, notes)
    if not test.df:
        raise ModelError(
            f"{_label(small)!r} and {_label(large)!r} are the same model: their columns span the same space, "
            "so there is nothing to test."
        )
    return test


def _with_other_levels(small: Estimate, larger: Model) -> Squares:
    """The extra sum of squares where the two do not absorb the same factors."""
    large = larger.estimate
    require_testable(large)
    if not _same_offsets(small, large):
        raise ModelError("The models cannot be compared: both their offsets and their absorbed factors differ.")
    totals = [fit.sst + fit.absorbed_ss for fit in (small, large)]
    if small.centred == large.centred and not math.isclose(*totals, rel_tol=1e-8):
        raise _other_rows(large.n)
    if not is_nested(small, larger):
        raise _not_nested(small, large, "the other does not span all of its terms and absorbed factors")
    return max(small.sse - large.sse, 0.0), small.df_resid - large.df_resid


def _label(estimate: Estimate) -> str:
    text = " ".join(estimate.design.formula.text.split())
    return text if len(text) <= 200 else f"{text[:200]} ..."


def same_total(one: Estimate, other: Estimate) -> bool:
    """Whether R² means the same for two fits of the same response on the same rows."""
    return one.centred == other.centred and _same_offsets(one, other)


def _same_offsets(one: Estimate, other: Estimate) -> bool:
    return set(one.design.formula.offsets) == set(other.design.formula.offsets)


def why_not_comparable(one: Estimate, other: Estimate) -> Incomparable | None:
    """What shows, in their summaries, that two fits differ in their response, rows or weights."""
    pair, sizes = (one, other), (one.n, other.n)
    responses = [fit.design.formula.response for fit in pair]
    if responses[0] != responses[1]:
        return Incomparable("responses", tuple(response.name if response else None for response in responses), sizes)
    if one.design.plan.weights != other.design.plan.weights:
        return Incomparable("weights", (one.design.plan.weights, other.design.plan.weights), sizes)
    if one.design.plan.weighting != other.design.plan.weighting:
        return Incomparable("weights", (one.design.plan.weighting, other.design.plan.weighting), sizes)
    if one.n != other.n:
        first, second = one.sample.dropped, other.sample.dropped
        causes = tuple(cause for cause in {**first, **second} if first.get(cause) != second.get(cause))
        return Incomparable("rows", causes, sizes)
    counts = [
        {
            factor: dict(zip(levels, rows, strict=True))
            for (factor, levels), rows in zip(fit.design.factors.items(), fit.sample.counts, strict=True)
        }
        for fit in pair
    ]
    differing = [factor.name for factor, rows in counts[0].items() if counts[1].get(factor, rows) != rows]
    for key, (low, high, mean, _) in one.spreads.items():
        theirs = other.spreads.get(key)
        slack = 1e-9 * (high - low) + 16 * EPS * abs(mean)
        if theirs and ((low, high) != (theirs.low, theirs.high) or abs(mean - theirs.mean) > slack):
            differing.append(key)
    return Incomparable("values", tuple(differing), sizes) if differing else None


def _from_summaries(small: Estimate, large: Estimate) -> Extra | None:
    """The test, if the smaller model is some of the larger's columns and has the SSE that those columns imply."""
    places = {column.key: j for j, column in enumerate(large.design.layout.columns)}
    given = [places.get(column.key) for column in small.design.layout.columns]
    if None in given or not _same_offsets(small, large):
        return None
    extra = extra_sum_of_squares(large, slice(None), given)
    implied = math.sqrt(large.sse + extra.sum_sq)
    agrees = abs(implied - math.sqrt(small.sse)) <= 1e-10 * implied + small.residual_rounding + large.residual_rounding
    return extra if agrees and extra.df == large.rank - small.rank else None


def _from_rows(small: Estimate, larger: Model) -> Extra:
    large = larger.estimate
    if not larger.has_rows:
        raise ModelError(
            f"The summaries do not show that {_label(small)!r} is part of {_label(large)!r} on the same data. "
            "That needs the fitted rows, and a loaded model holds none. Fit the larger model again on its data."
        )
    kinds: dict[str, Kind] = {}
    for name in small.design.formula.predictors:
        if name not in large.design.plan.inputs and (name.lag or name.name not in larger.source.names):
            raise _not_nested(small, large, f"it uses {name.key}, which the other lacks")
        kinds[name.key] = larger.source.kind(name.key)
    gram = larger.sum_blocks(partial(_cross_products, small, large, kinds), extra=list(kinds))
    k, inner = large.rank, slice(large.rank, large.rank + small.rank)
    # Columns: the larger's orthonormal basis, the smaller's, and the smaller's residuals.
    residual = math.sqrt(small.sse)
    slack = 1e3 * (small.residual_rounding + large.residual_rounding) + 4 * EPS * np.linalg.norm(small.effects)
    if not (
        np.abs(gram[inner, inner] - np.eye(small.rank)).max(initial=0) < 1e-3
        and abs(math.sqrt(gram[-1, -1]) - residual) <= 1e-8 * residual + slack
        and np.linalg.norm(gram[inner, -1]) <= 1e-7 * residual + slack
    ):
        raise _other_rows(large.n)
    inside: Any = np.linalg.solve(gram[:k, :k], gram[:k, k:])
    outside = gram[k:, k:] - gram[:k, k:].T @ inside
    beyond = outside.diagonal()[:-1] > (_ANGLE + small.span_rounding + large.span_rounding) ** 2
    if beyond.any():
        name = small.design.names[small.kept[beyond.argmax()]]
        raise _not_nested(small, large, f"its column {name} is not a combination of the other's columns")
    # What the larger model leaves of the smaller's residuals must be its own, to a thousandth of a unit of F.
    allowed = 1e-3 * large.sse / max(large.df_resid, 1) + 1e-9 * small.sse + slack * (slack + residual)
    if abs(outside[-1, -1] - large.sse) > allowed:
        cause = "its fitted values are" if _same_offsets(small, large) else "their offsets differ by what is"
        raise _not_nested(small, large, f"{cause} not a combination of the other's columns")
    directions = complement(inside[:, :-1])
    departures = directions @ inside[:, -1]
    return Extra.of(large, directions, departures * (not small.exact))


def _cross_products(small: Estimate, large: Estimate, kinds: dict[str, Kind], fitted: FittedBlock) -> Floats:
    block, size = fitted.block, large.rank + small.rank + 1
    gram, step = np.zeros((size, size)), max(_PIECE_NUMBERS // size, 256)
    theirs = {key: block.column(key) for key in large.design.plan.columns}
    ours = {
        name.key: conformed(name.key, block.column(name.key), kinds[name.key], small.design.plan.kinds[name.name])
        for name in small.design.formula.predictors
    } | {name.key: theirs[name.key] for name in small.design.formula.absorbed_inputs}
    for start in range(0, len(block), step):
        rows = slice(start, min(start + step, len(block)))
        wide, narrow = _rows_of(large, Batch(len(block), theirs)[rows]), _rows_of(small, Batch(len(block), ours)[rows])
        residuals = block.response[rows] - small.predicted(narrow)
        columns = np.column_stack([whitened(large, wide), whitened(small, narrow), residuals])
        if block.weights is not None:
            columns *= np.sqrt(block.weights[rows])[:, None]
        gram += columns.T @ columns
    return gram


def _rows_of(estimate: Estimate, batch: Batch) -> Block:
    try:
        block = next(estimate.blocks(batch, fitting=False).between(0, batch.size, batch.size))
    except RowError:
        raise _other_rows(estimate.n) from None
    if len(block) < batch.size:
        raise _other_rows(estimate.n)
    return block


def _same_rows() -> str:
    call = either("compare(formula, larger_fit)", "'betahat compare SMALLER LARGER DATA'")
    return f"Fit both on the same rows: {call} fits the smaller formula on the larger's."


def _other_rows(n: int) -> DataError:
    return DataError(f"The models cannot be compared: they have {n:,} rows each, but not the same ones. {_same_rows()}")


def _not_nested(small: Estimate, large: Estimate, cause: str) -> ModelError:
    return ModelError(
        f"{_label(small)!r} is not nested in {_label(large)!r}: {cause}. An F test needs one model to be a special "
        f"case of the other. Compare these by AIC with {either('side_by_side()', '--no-test')}, or each with a model "
        "that has the terms of both."
    )
