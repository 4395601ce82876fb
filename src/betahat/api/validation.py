"""How well a model predicts rows that it has not seen: `cross_validate` and `score`, and their results."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from betahat.api.named import ByName
from betahat.design.cases import Cases
from betahat.errors import counted
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference.distributions import checked_level, percent
from betahat.note import Note, worded
from betahat.selection.notes import is_selected
from betahat.table import Facts, Page, Shown, Table, number, plain
from betahat.validation import cross_validation, scoring
from betahat.validation.errors import ErrorSums, Scored
from betahat.validation.notes import Caveat, NeverChosen

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from betahat.api.fit import Fit

_MOST_FOLDS_SHOWN = 50


def cross_validate(fit: Fit, folds: int | str = 10, seed: int = 0, split: str | None = None) -> CrossValidation:
    """How well the model predicts rows that it has not seen: each fold is predicted by a fit to the others.

    Args:
        folds: How many, or the column that gives each row's.
        seed: For dealing rows or clusters into folds.
        split: What is held out: single "rows", whole "clusters", or a stretch of "time", which is predicted from the
            rows before it. By default time, if the fit has one; else its clusters or units; else rows.

    >>> found = bh.fit("log(price) ~ log(area) + age", bh.example("houses")).cross_validate()
    >>> round(found.rmse, 2), round(found.r_squared, 2), found.own_unit.name
    (0.22, 0.71, 'price')
    """
    model = fit._model
    result = cross_validation.cross_validate(model, cross_validation.folds_of(model, folds, seed, split))
    result.notes[:0] = [Caveat("selected")] * is_selected(model.remarks)
    return CrossValidation.of(result, model)


def score(fit: Fit, new: Any, level: float = 0.95) -> Score:
    """How well the model predicts new rows that have the response, and how many its prediction intervals cover.

    A row with a missing value, or with a level that the fit never saw, is left out and counted.

    >>> fit = bh.fit("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [2.1, 3.9, 6.2, 7.8, 10.0]})
    >>> found = fit.score({"x": [6, 7, 8], "y": [12.1, 13.7, 17.0]})
    >>> round(found.rmse, 2), round(found.coverage, 2)
    (0.68, 0.67)
    """
    model, level = fit._model, checked_level(level)
    levels = model.estimate.absorbed.text_levels() if model.estimate.absorbed else None
    cases = Cases(model.estimate.design, new, model.conventions, levels, observed=True)
    return Score.of(scoring.Scorer.of(model, level), cases, level)


def _share(r_squared: float) -> str:
    return f"{r_squared:.4f}" if abs(r_squared) < 100 else number(r_squared)


class OwnUnit(NamedTuple):
    """The errors in the unit of the column that the response transforms, as price is for log(price)."""

    name: str
    rmse: float
    r_squared: float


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
        """`name`, `rmse` and `r_squared` in the unit of a transformed response; None for a plain one."""
        scale, sums = self._scorer.scale, self._total.own_unit
        return OwnUnit(scale.name, sums.rmse, sums.r_squared()) if scale else None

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

    def _subject(self, rows: str) -> str:
        return f"{next(iter(self._scales()))} in {counted(self.n, rows)}"

    def _plain(self, *more: str) -> dict[str, Any]:
        own = self.own_unit
        names = ("rmse", "r_squared", "n", "unpredicted", *more, "table", "notes")
        result: dict[str, Any] = plain(
            {name: getattr(self, name) for name in names} | {"own_unit": own and own._asdict()}
        )
        return result


@dataclass(frozen=True, eq=False, repr=False)
class Score(Accuracy):
    """How well a model predicted new rows.

    >>> houses = bh.example("houses")
    >>> bh.fit("log(price) ~ log(area)", houses).score(houses).table["response"].tolist()
    ['log(price)', 'price']
    """

    level: float
    """What the intervals are meant to cover."""

    @classmethod
    def of(cls, scorer: scoring.Scorer, cases: Cases, level: float = math.nan) -> Score:
        """For the library's own use. `cases` must be `observed`."""
        total, found = scoring.score(scorer, cases)
        lacking = [Caveat("no intervals")] * (not total.with_interval and not math.isnan(level))
        return cls(scorer, total, (*found, *lacking), level)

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
        """Everything as plain data, with None for what is undefined.

        >>> bh.fit("price ~ area", bh.example("houses")).score(bh.example("houses")).to_dict()["n"]
        2930
        """
        return self._plain("mae", "mean_error", "coverage", "level")

    def page(self) -> Page:
        facts, table = {}, self.table
        for label, name in (("RMSE", "rmse"), ("MAE", "mae"), ("Mean error", "mean_error"), ("R²", "r_squared")):
            first, *own = map(_share if name == "r_squared" else number, table[name].tolist())
            facts[label] = first + "".join(f" (in {table['response'][1]}, {text})" for text in own)
        if self._total.with_interval:
            facts["Coverage"] = f"{self.coverage:.1%} of the rows lie in their {percent(self.level)} intervals"
        return Page(f"Score: {self._subject('new row')}", [Facts(facts), *self.notes])


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Accuracy):
    """How well a model, or a search, predicted the rows that were held out from it.

    >>> fit = bh.fit("body_mass_g ~ flipper_length_mm", bh.example("penguins"))
    >>> fit.cross_validate("island").table["fold"].tolist()
    ['Biscoe', 'Dream', 'Torgersen']
    """

    _result: cross_validation.Validated
    _estimate: Estimate
    """Fitted to all rows."""
    _shares: dict[str, float] | None = None

    @classmethod
    def of(
        cls, result: cross_validation.Validated, model: Model, shares: dict[str, float] | None = None
    ) -> CrossValidation:
        """For the library's own use."""
        return cls(result.scorer, result.total, tuple(result.notes), result, model.estimate, shares)

    @property
    def chosen(self) -> dict[str, float]:
        """For a search, the share of the folds that chose each candidate term. Empty for a fit."""
        return ByName(self._shares or {})

    @property
    def table(self) -> Table:
        """The rows and the errors of each fold."""
        by_fold, scale = self._result.by_fold, self._scorer.scale
        columns: dict[str, Any] = {"fold": self._result.folds.labels, "n": [one.errors.rows for one in by_fold]}
        if self.unpredicted:
            columns["unpredicted"] = [one.unpredicted for one in by_fold]
        columns["rmse"] = [one.errors.rmse for one in by_fold]
        columns["mean_error"] = [one.errors.mean_error for one in by_fold]
        columns["r_squared"] = [one.errors.r_squared(self._scorer.centred) for one in by_fold]
        if scale:
            columns[scale.column("rmse")] = [one.own_unit.rmse for one in by_fold]
        return Table(columns, "By fold")

    def _terms(self) -> Table:
        shares, inside = self.chosen, {term.name for term in self._estimate.design.formula.terms}
        names = sorted((name for name in shares if shares[name] or name in inside), key=lambda name: -shares[name])
        columns: dict[str, Any] = {
            "term": names,
            "share": [shares[name] for name in names],
            "on_all_rows": [n in inside for n in names],
        }
        never = [name for name in shares if not shares[name] and name not in inside]
        return Table(columns, "The share of the folds that chose each term", [NeverChosen(tuple(never))] * bool(never))

    def plot(self) -> Figure:
        """The error in each fold and, for a search, how often each term was chosen.

        >>> bh.fit("price ~ area + age", bh.example("houses")).cross_validate().plot().savefig("folds.png")
        """
        from betahat.render.figures.style import figure_of
        from betahat.render.figures.validation import panels

        return figure_of(panels(self._result, self._estimate, self._shares))

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain data, with None for what is undefined.

        >>> bh.fit("price ~ area", bh.example("houses")).cross_validate(5).to_dict()["n"]
        2930
        """
        return self._plain(*["chosen"] * (self._shares is not None))

    def page(self) -> Page:
        rmse, r_squared = cross_validation.as_fitted(self._estimate, self._result.folds)
        fitted, rows = not math.isnan(rmse), f"all {self._estimate.n:,}" if self.unpredicted else "the"
        facts = {
            "RMSE": number(self.rmse) + f" (in {rows} rows as fitted, {number(rmse)})" * fitted,
            "R²": _share(self.r_squared) + f" (in {rows} rows as fitted, {_share(r_squared)})" * fitted,
        }
        if own := self.own_unit:
            facts[f"In {own.name}"] = f"RMSE {number(own.rmse)}, R² {_share(own.r_squared)}"
        title = f"Cross-validation{' of the whole search' * bool(self._shares)}: {self._subject('held-out row')}"
        by_fold = [self.table] * (len(self._result.by_fold) <= _MOST_FOLDS_SHOWN)
        return Page(title, [Facts(facts), *by_fold, *([self._terms()] if self._shares else []), *self.notes])
