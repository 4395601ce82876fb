"""The result of a penalised fit: a design and coefficients. It predicts, and is saved, without the rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.design.blocks import Block
from betahat.design.cases import Cases
from betahat.design.design import Design
from betahat.estimation import saved
from betahat.estimation.saved_matrices import packed, unpacked
from betahat.inference.new_rows import NewRows
from betahat.note import Note, worded
from betahat.shrinkage.notes import NoIntervals, UndoneScale
from betahat.sources.base import Batch
from betahat.table import Table, plain

if TYPE_CHECKING:
    from betahat.validation.scoring import Scorer

METHODS = ("lasso", "ridge")
RULES = ("min", "1se")


@dataclass(frozen=True, eq=False)
class Path:
    """A row for each penalty, the largest first."""

    penalties: Floats
    coefficients: Floats
    effects: Floats
    """For each term, the standard deviation of its effect, with its sign if it is one column; 0 if it is kept."""
    errors: Floats
    """The mean squared error by cross-validation; NaN without."""
    std_errors: Floats
    """Of `errors`, from their spread over the folds."""
    variance: float
    """The response's, in the rows that were held out."""

    @property
    def rmse(self) -> Floats:
        return np.sqrt(self.errors)

    @property
    def rmse_std_errors(self) -> Floats:
        """By the delta method."""
        errors: Floats = self.std_errors / (2 * np.where(self.errors > 0, self.rmse, np.inf))
        return errors

    @property
    def r_squared(self) -> Floats:
        return 1 - self.errors / (self.variance if self.variance > 0 else np.nan)

    def chosen(self, rule: str) -> int:
        """The place of the least error, or of the largest penalty whose error is within one standard error of that."""
        best = int(self.errors.argmin())
        allowed = self.std_errors[best] if rule == "1se" else 0.0
        return int(np.argmax(self.errors <= self.errors[best] * (1 + 1e-12) + allowed))


def terms_in(design: Design, columns: Any) -> Mask:
    """Whether each term has any column that is not 0, along the last axis."""
    starts = [span.start for span in design.layout.slices]
    return np.logical_or.reduceat(columns != 0, starts, axis=-1)


@dataclass(frozen=True, eq=False)
class Penalised:
    rows: NewRows
    method: str
    rule: str | None
    """By which the penalty was chosen; None if it was given."""
    kept: tuple[str, ...]
    n: int
    dropped: Mapping[str, int]
    centred: bool
    """Whether the columns span the constant."""
    path: Path
    place: int
    """Of the penalty in the path."""
    null: Floats
    """Combinations of the design's columns and the constant that are 0 in all fitted rows, as an empty cell's column
    is. Where one passes 1, the prediction would depend on the baselines."""
    notes: tuple[Note | str, ...]

    @property
    def design(self) -> Design:
        return self.rows.design

    @property
    def coef(self) -> Floats:
        coefficients: Floats = self.path.coefficients[self.place]
        return coefficients

    @property
    def error(self) -> float:
        return float(self.path.errors[self.place])

    @property
    def has_mean(self) -> bool:
        """Whether the mean of a transformed response is known. It takes the errors' variance, on unseen rows."""
        return bool(self.rows.scale and self.rows.scale.has_mean and (self.rows.scale.linear or self.error >= 0))

    @cached_property
    def _in_use(self) -> tuple[NewRows, Indices]:
        """The design of the terms that are not left out, and the places of its columns."""
        needed = terms_in(self.design, self.null[:-1].T).any(axis=0) | terms_in(self.design, self.coef)
        if needed.all() or not (needed.any() or self.design.formula.intercept):
            return self.rows, np.arange(len(self.coef))
        return self.rows.restricted(compress(self.design.formula.terms, needed))

    @property
    def reader(self) -> NewRows:
        """For new cases, which need no value for a term that is left out."""
        return self._in_use[0]

    def _predicted(self, block: Block) -> dict[str, Any]:
        columns = self._in_use[1]
        centre, scale = block.times(self.coef[columns]) + block.offset, self.rows.scale
        if self.null.size:
            centre[(np.abs(block.times(self.null[columns]) + self.null[-1]) > 1).any(axis=1)] = np.nan
        if not scale:
            return {"prediction": centre}
        mean = scale.mean(centre, np.nan_to_num(self.error))
        undone = {scale.column("median"): scale.median(centre), scale.column("mean"): mean}
        return {"prediction": centre, "cut": scale.beyond(centre)} | undone

    def tables(self, cases: Cases, on_error: str) -> Iterator[tuple[Batch, Table]]:
        names = ["prediction", "extrapolated"]
        notes: list[Note] = [NoIntervals(self.error**0.5)]
        if scale := self.rows.scale:
            names += map(scale.column, ["median", "mean"][: 1 + self.has_mean])
            notes.append(scale.note() if scale.linear or not scale.has_mean else UndoneScale(scale.name, self.has_mean))
        title = f"Predicted {self.design.formula.response_name}"
        return self.reader.tables(cases, on_error, self._predicted, names, title, notes)

    def scorer(self) -> Scorer:
        from betahat.validation.scoring import Predicted, Scorer

        def predict(batch: Batch) -> Predicted:
            centre = self.reader.by_row(self._predicted, ["prediction"], batch)["prediction"]
            return Predicted(centre, variance=np.nan_to_num(self.error))

        return Scorer(self.reader.design, predict, self.rows.scale, self.centred, self.has_mean)

    def encoded(self) -> dict[str, Any]:
        path, names = self.path, ("method", "rule", "kept", "n", "place", "null", "centred")
        content: dict[str, Any] = plain(
            {name: getattr(self, name) for name in names}
            | {name: getattr(path, name) for name in ("penalties", "errors", "std_errors", "variance")}
            | {"coefficients": packed(path.coefficients), "effects": packed(path.effects)}
            | {"dropped": list(self.dropped.items()), "notes": worded(self.notes)}
        )
        return content | {"fit": self.rows.encoded()}

    @classmethod
    def decoded(cls, content: Mapping[str, Any]) -> Penalised:
        rows, penalties = NewRows.decoded(content["fit"]), saved.array(content["penalties"], -1)
        points, k = len(penalties), len(rows.design.names)

        def matrix(name: str, width: int) -> Floats:
            return saved.array(unpacked(content[name], points * width).reshape(points, width), points, width)

        path = Path(
            penalties,
            matrix("coefficients", k),
            matrix("effects", len(rows.design.formula.terms)),
            saved.array(content["errors"], points, finite=False),
            saved.array(content["std_errors"], points, finite=False),
            float(saved.array(content["variance"], finite=False)),
        )
        method, rule, place = content["method"], content["rule"], saved.count(content["place"])
        saved.require(method in METHODS and rule in (*RULES, None) and place < points and not (path.errors < 0).any())
        dropped = {saved.texts([cause])[0]: saved.count(count) for cause, count in content["dropped"]}
        kept, notes, null = saved.texts(content["kept"]), saved.texts(content["notes"]), content["null"]
        facts = method, rule, kept, saved.count(content["n"]), dropped, bool(content["centred"])
        return cls(rows, *facts, path, place, saved.array(null, k + 1, -1), notes)
