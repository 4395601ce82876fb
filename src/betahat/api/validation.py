"""How well a model predicts rows that it has not seen: `Score`, for new data."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from betahat.design.cases import Cases
from betahat.inference.distributions import percent
from betahat.note import Note, worded
from betahat.table import Page, Shown, Table, plain
from betahat.validation import scoring
from betahat.validation.errors import ErrorSums, Scored


class OwnUnit(NamedTuple):
    """The errors in the unit of the column that the response transforms, as price is for log(price)."""

    name: str
    rmse: float
    r_squared: float
    mae: float


@dataclass(frozen=True, eq=False, repr=False)
class Accuracy(Shown):
    """What a score and a cross-validation share."""

    _scorer: scoring.Scorer
    _total: Scored
    _notes: tuple[Note | str, ...]

    @property
    def rmse(self) -> float:
        """The root of the mean squared error, on the scale of the formula's response."""
        return self._total.errors.rmse

    @property
    def r_squared(self) -> float:
        """1 - SSE/SST over the predicted rows. It is below zero if their own mean would have done better."""
        return self._total.errors.r_squared(self._scorer.centred)

    @property
    def n(self) -> int:
        """The rows that were predicted."""
        return self._total.errors.rows

    @property
    def unpredicted(self) -> int:
        """The rows that could not be, for a level or a combination of values that the fitted rows lack."""
        return self._total.unpredicted

    @property
    def own_unit(self) -> OwnUnit | None:
        """`name`, `rmse`, `r_squared` and `mae` in the unit of a transformed response; None for a plain one."""
        scale, sums = self._scorer.scale, self._total.own_unit
        return OwnUnit(scale.name, sums.rmse, sums.r_squared(), sums.mae) if scale else None

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the figures."""
        return worded(self._notes)

    def _scales(self) -> dict[str, tuple[ErrorSums, bool]]:
        """The sums on each scale by its name, and whether their R² is centred."""
        response, scale = self._scorer.design.formula.response, self._scorer.scale
        assert response is not None
        own = {scale.name: (self._total.own_unit, True)} if scale else {}
        return {response.name: (self._total.errors, self._scorer.centred)} | own

    def _plain(self, *more: str) -> dict[str, Any]:
        own = self.own_unit
        names = ("rmse", "r_squared", "n", "unpredicted", *more, "table", "notes")
        result: dict[str, Any] = plain(
            {name: getattr(self, name) for name in names} | {"own_unit": own and own._asdict()}
        )
        return result


@dataclass(frozen=True, eq=False, repr=False)
class Score(Accuracy):
    """How well a model predicted new rows."""

    level: float
    """What the intervals are meant to cover."""

    @classmethod
    def of(cls, scorer: scoring.Scorer, cases: Cases, level: float = math.nan, notes: Iterable[Note] = ()) -> Score:
        """For the library's own use. `cases` must be `observed`."""
        total, found = scoring.score(scorer, cases)
        return cls(scorer, total, (*found, *notes), level)

    @property
    def mae(self) -> float:
        """The mean absolute error."""
        return self._total.errors.mae

    @property
    def mean_error(self) -> float:
        """Observed less predicted, on average: above zero if the predictions are too low."""
        return self._total.errors.mean_error

    @property
    def coverage(self) -> float:
        """The share of the rows that lie in their prediction intervals; NaN if the model gives none."""
        return self._total.coverage

    @property
    def table(self) -> Table:
        """A row for the response, and one for its own unit if it is transformed."""
        scales = self._scales()
        columns: dict[str, Any] = {"response": list(scales), "n": [sums.rows for sums, _ in scales.values()]}
        for name in ("rmse", "mae", "mean_error"):
            columns[name] = [getattr(sums, name) for sums, _ in scales.values()]
        columns["r_squared"] = [sums.r_squared(centred) for sums, centred in scales.values()]
        if self._total.with_interval:
            columns["coverage"] = [self.coverage] * len(scales)
        intervals = f", and the coverage of {percent(self.level)} intervals" if self._total.with_interval else ""
        return Table(columns, f"Errors on new rows{intervals}", self._notes)

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain data, with None for what is undefined."""
        return self._plain("mae", "mean_error", "coverage", "level")

    def page(self) -> Page:
        return Page("", [self.table])
