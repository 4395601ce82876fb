"""`shrink`, and the `Shrinkage` that it returns."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

from betahat.api.named import ByName
from betahat.arrays import Floats
from betahat.errors import ModelError
from betahat.estimation import saved
from betahat.estimation.planning import open_plan
from betahat.note import worded
from betahat.numerics import entry_point
from betahat.render import shrinkage as rendering
from betahat.shrinkage.fitting import Request, fit_penalised
from betahat.shrinkage.penalised import Penalised, terms_in
from betahat.spelling import option
from betahat.table import Page, Shown, Table, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from betahat.api.validation import Score


@entry_point
def shrink(
    formula: str,
    data: Any,
    method: str = "lasso",
    penalty: float | None = None,
    keep: str | Iterable[str] = (),
    *,
    rule: str = "min",
    folds: int | str | None = 10,
    seed: int = 0,
    split: str | None = None,
    weights: Any = None,
    weighting: str = "precision",
    time: str | None = None,
    unit: str | None = None,
    cluster: str | Sequence[str] | None = None,
    exclude: Any = None,
    label: str | None = None,
) -> Shrinkage:
    """Ridge or the lasso, to predict from terms that overlap, or that outnumber the rows.

    It minimises SSE/2n + penalty * sum|b| for the lasso, or + penalty * sum b²/2 for ridge, on standardised columns.
    A factor, a spline or a polynomial is penalised whole, so its baseline or its basis does not matter.

    Args:
        formula: The model, as for `fit`; so are `data`, `weights`, `weighting`, `exclude` and `label`.
        method: "lasso", which leaves some terms out, or "ridge", which shrinks them all.
        penalty: None chooses it by cross-validation. The lasso's is glmnet's lambda.
        keep: Terms that are not penalised.
        rule: "min" chooses the least error, and "1se" the largest penalty within one standard error of that.
        folds: How many, or the column that gives each row's. None, with a `penalty`, does without cross-validation.
        seed: For dealing the folds.
        split: "rows", "clusters" or "time". By default folds go forward along a `time`, or else hold each `cluster`
            or `unit` whole.

    >>> lasso = bh.shrink("log(price) ~ log(area) + age + type + longitude", bh.example("houses"), rule="1se")
    >>> lasso.terms, round(lasso.coef["log(area)"], 1)
    (('log(area)', 'age', 'type'), 0.7)
    """
    request = Request.checked(method, penalty, keep, rule, folds, seed, split)
    roles: dict[str, Any] = {"weighting": weighting, "unit": unit, "folds": folds if isinstance(folds, str) else None}
    plan, source = open_plan(formula, data, weights, time, cluster, label=label, exclude=exclude, **roles)
    return Shrinkage(fit_penalised(plan, source, request))


@dataclass(frozen=True, eq=False, repr=False)
class Shrinkage(Shown):
    """The result of `shrink`. It holds no rows. Printing it shows the coefficients and how well they predict.

    >>> ridge = bh.shrink("price ~ area + bathrooms + bedrooms", bh.example("houses"), "ridge", penalty=0.5)
    >>> round(ridge.coef["area"]), ridge.path.columns
    (63, ('penalty', 'terms', 'rmse', 'rmse_std_error', 'r_squared', 'chosen'))
    """

    _fit: Penalised

    @property
    def formula(self) -> str:
        """The formula that was fitted."""
        return self._fit.design.formula.text

    @property
    def method(self) -> str:
        """Either "lasso" or "ridge"."""
        return self._fit.method

    @property
    def penalty(self) -> float:
        """The penalty that was chosen or given."""
        return float(self._fit.path.penalties[self._fit.place])

    @cached_property
    def coef(self) -> ByName[float]:
        """The coefficients by name, in the columns' own units; exactly 0 for a term that is left out."""
        return ByName(zip(self._fit.design.names, self._fit.coef.tolist(), strict=True))

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms that are not left out."""
        design = self._fit.design
        return tuple(term.name for term in compress(design.formula.terms, terms_in(design, self._fit.coef)))

    @cached_property
    def path(self) -> Table:
        """Each penalty that was tried, the largest first, with its number of terms and its cross-validated error."""
        return rendering.path_table(self._fit)

    @cached_property
    def coef_path(self) -> ByName[Floats]:
        """The coefficients by name, each with a value for every row of `path`."""
        return ByName(zip(self._fit.design.names, self._fit.path.coefficients.T.copy(), strict=True))

    @property
    def cv_rmse(self) -> float:
        """The root of the mean squared error at this penalty, by cross-validation."""
        return float(self._fit.path.rmse[self._fit.place])

    @property
    def cv_r_squared(self) -> float:
        """1 - SSE/SST at this penalty, by cross-validation."""
        return float(self._fit.path.r_squared[self._fit.place])

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self._fit.n

    @property
    def dropped(self) -> dict[str, int]:
        """The number of rows left out, by cause."""
        return dict(self._fit.dropped)

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the numbers."""
        return worded(self._fit.notes)

    def coefficients(self) -> Table:
        """Every coefficient, zeros too.

        >>> bh.shrink("price ~ area + age", bh.example("houses")).coefficients().columns
        ('term', 'estimate')
        """
        title = f"{self.method.capitalize()} coefficients at the penalty {self.penalty:.4g}"
        return Table({"term": self._fit.design.names, "estimate": self._fit.coef.copy()}, title)

    def predict(self, new: Any, *, on_error: str = "raise", level: None = None) -> Table:
        """One row for each row of `new`, read as `Fit.predict` reads it. There are no intervals, so no `level`.

        Terms that are left out need no values. For a response such as log(y), further columns give the median and the
        mean in the unit of y.

        >>> lasso = bh.shrink("log(price) ~ log(area) + age", bh.example("houses"))
        >>> lasso.predict({"area": 1500, "age": 20})["price_median"].round(-3)
        array([191000.])
        """
        from betahat.inference.prediction import whole_table

        _refuse_level(level)
        cases = self._fit.reader.cases(new)
        return whole_table(self._fit.reader.design, cases, self._fit.tables(cases, on_error))

    def _prediction_tables(self, new: Any, on_error: str = "raise", level: None = None) -> Iterator[Table]:
        _refuse_level(level)
        return (table for _, table in self._fit.tables(self._fit.reader.cases(new), on_error))

    def score(self, new: Any, level: None = None) -> Score:
        """How well it predicts new rows that have the response, as `Fit.score` tells.

        >>> houses = bh.example("houses")
        >>> round(bh.shrink("log(price) ~ log(area) + age", houses[::2]).score(houses[1::2]).r_squared, 1)
        0.7
        """
        from betahat.api.validation import Score

        _refuse_level(level)
        return Score.of(self._fit.scorer(), self._fit.reader.cases(new, observed=True))

    def plot(self, kind: str = "both") -> Figure:
        """The terms' effects along the "path" of penalties, the cross-validated "error", or "both".

        >>> bh.shrink("price ~ area + age + type", bh.example("houses")).plot().savefig("path.png")
        """
        from betahat.render.figures.shrinkage import shrinkage_figure

        return shrinkage_figure(self._fit, kind)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `load` and for `betahat predict`.

        >>> bh.shrink("price ~ area + age", bh.example("houses")).save("lasso.json")
        >>> bh.load("lasso.json").terms
        ('area', 'age')
        """
        saved.write(path, "shrinkage", self._fit.encoded())

    @classmethod
    def _decoded(cls, content: Any) -> Shrinkage:
        return cls(Penalised.decoded(content))

    def to_dict(self) -> dict[str, Any]:
        """The whole result as plain data, with None for what is undefined.

        >>> bh.shrink("price ~ area + age", bh.example("houses"), penalty=500).to_dict()["penalty"]
        500.0
        """
        names = ("formula", "method", "penalty", "coef", "terms", "cv_rmse", "cv_r_squared", "n", "dropped", "path")
        result: dict[str, Any] = plain({name: getattr(self, name) for name in (*names, "notes")})
        return result | {"rule": self._fit.rule, "keep": list(self._fit.kept)}

    def page(self) -> Page:
        """The result, before it is set as text or HTML."""
        return rendering.page(self._fit)


def _refuse_level(level: Any) -> None:
    if level is not None:
        raise ModelError(f"A penalised fit has no intervals, since its bias is not known. Leave {option('level')} out.")
