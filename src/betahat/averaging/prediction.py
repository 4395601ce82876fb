"""Predictions from an average: a new case has a t distribution in each model, and the mixture of them in all."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.averaging.averaged import Averaged
from betahat.averaging.mixture import ModelMixture
from betahat.averaging.notes import Remark
from betahat.averaging.quantiles import quantiles
from betahat.averaging.weighing import thinned
from betahat.design.blocks import Block
from betahat.design.cases import Cases
from betahat.design.evaluate import RowError
from betahat.errors import ModelError
from betahat.estimation.model import Model
from betahat.inference.distributions import checked_level, percent
from betahat.inference.notes import CaseWeights, OnlyRangesChecked, PredictionIntervals
from betahat.linalg.threads import in_threads, single_threaded_blas
from betahat.note import Note
from betahat.sources.base import Batch
from betahat.spelling import option
from betahat.table import Table
from betahat.validation.scoring import Predicted, Scorer

_MOST_MIXED = 1024
_LIMITS = ("mean_lower", "mean_upper", "lower", "upper")


class AveragePredictor:
    def __init__(self, result: Averaged) -> None:
        if result.design.formula.absorbed:
            raise ModelError(
                "An average keeps no effects of absorbed levels, so it cannot predict. Write those factors as terms, "
                f"and name them in {option('keep')}."
            )
        self.result, self.space, whole = result, result.mixture.space, result.mixture
        places, weights = thinned(whole.weights, _MOST_MIXED)
        self.mixture = (
            whole if len(places) == len(whole.weights) else ModelMixture(self.space, whole.models[places], weights)
        )

    def tables(self, cases: Cases, level: float, on_error: str) -> Iterator[tuple[Batch, Table]]:
        reader, level = self.result.reader, checked_level(level)
        scale, plan, unchecked = reader.scale, reader.design.plan, self._unchecked
        names = ["prediction", *_LIMITS, "extrapolated"]
        names += [scale.column(what) for what in ("median", "mean", "lower", "upper")] if scale else []
        notes: list[Note] = [PredictionIntervals(None), Remark("predictions")]
        notes += [scale.note()] if scale else []
        notes += [CaseWeights(plan.weights, cases.weights, plan.weighting)] if plan.weights else []
        notes += [OnlyRangesChecked()] * unchecked

        def of_block(block: Block) -> dict[str, Any]:
            curved = bool(scale and not scale.linear)
            columns = self._columns(block, cases.weights, level, (*_LIMITS, *["median"] * curved))
            if scale:
                columns |= scale.columns(columns, columns["noise"])
                columns["cut"] = np.any([scale.beyond(columns[name]) for name in ("prediction", "lower", "upper")], 0)
                columns[scale.column("median")] = scale.median(columns["median" if curved else "prediction"])
            return columns | {"combination": self._far(self._centred(block))}

        title = f"Predicted {plan.formula.response_name}, with {percent(level)} intervals"
        return reader.tables(cases, on_error, of_block, names, title, notes)

    def scorer(self, weighted: bool, level: float) -> Scorer:
        reader, names = self.result.reader, ("prediction", "lower", "upper", "noise")

        def predict(batch: Batch) -> Predicted:
            found = reader.by_row(lambda block: self._columns(block, weighted, level, names[1:3]), names, batch)
            return Predicted(*found.values())

        return Scorer(reader.design, predict, reader.scale, reader.design.formula.intercept, by_mean=True)

    def _centred(self, block: Block) -> Floats:
        rows: Floats = block.matrix()[:, int(self.space.problem.intercept) :] - self.space.means[:-1]
        return rows

    def _columns(self, block: Block, weighted: bool, level: float, wanted: tuple[str, ...]) -> dict[str, Floats]:
        """The prediction, the variance of a case about it, and the `wanted` quantiles."""
        space, mixture, rows = self.space, self.mixture, self._centred(block)
        centre = rows @ self.result.estimates.mean[int(space.problem.intercept) :] + (space.means[-1] + block.offset)
        centre[self.result.mixture.undetermined(rows)] = np.nan
        variances, weights = self._case_variances(block, weighted), mixture.weights[:, None]
        tail = (1 - level) / 2

        def of_piece(piece: slice) -> list[Floats]:
            with np.errstate(all="ignore"):
                centres, squares = mixture.along(rows[piece])
                centres -= mixture.weights @ centres  # the mean is known better than these few models give it
                squares += mixture.noise[:, None] * (space.problem.intercept / space.total_weight)
                squares = np.maximum(squares, 1e-20 * squares.max(axis=0))  # with no intercept, a model may say just 0
                of_mean, of_case = np.sqrt(squares), np.sqrt(squares + np.outer(mixture.noise, variances[piece]))
                found = []
                for name in wanted:
                    scales = of_mean if name.startswith("mean_") else of_case
                    probability = tail if name.endswith("lower") else 1 - tail if name.endswith("upper") else 0.5
                    found.append(centre[piece] + quantiles(weights, centres, scales, space.df, probability))
                return found

        with single_threaded_blas():
            limits = np.hstack(list(in_threads(of_piece, list(mixture.pieces(len(rows))))))
        noise = mixture.weights @ mixture.noise * variances
        return {"prediction": centre, "noise": noise} | dict(zip(wanted, limits, strict=True))

    def _case_variances(self, block: Block, weighted: bool) -> Floats:
        """In units of sigma². A case without a weight of its own has the mean weight."""
        name = self.result.design.plan.weights
        if not (weighted and name):
            return np.full(len(block), self.space.problem.rows / self.space.total_weight)
        weights = np.asarray(block.column(name), np.float64)
        if (weights < 0).any():
            raise RowError(f"The weight {name!r} of a new case is negative", int(np.argmax(weights < 0)), ".")
        with np.errstate(divide="ignore"):
            return 1 / weights

    @property
    def _unchecked(self) -> bool:
        return isinstance(self.result.reach, Model) and self.result.greatest_reach is None

    @cached_property
    def _whitener(self) -> Floats:
        vectors = self.space.problem.vectors[:-1]
        whitener: Floats = np.linalg.pinv(vectors, self.space.tolerance / 100).T / self.space.lengths[:-1, None]
        return whitener

    def _far(self, rows: Floats) -> Mask:
        """Whether a case has more leverage than any fitted row had, in the model with every term."""
        if (limit := self.result.greatest_reach) is None:
            return np.zeros(len(rows), bool)
        whitened = rows @ self._whitener
        reach = np.vecdot(whitened, whitened) + self.space.problem.intercept / self.space.total_weight
        return np.asarray(reach > limit * (1 + 1e-5))
