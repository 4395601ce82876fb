"""`fit`, and the `Fit` that it returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.api.deferred import Deferred
from betahat.api.named import ByName
from betahat.arrays import Floats
from betahat.design.blocks import Block
from betahat.errors import choose
from betahat.estimation import refitting
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import FittedBlock, Model
from betahat.inference import statistics
from betahat.inference.distributions import t_p_value
from betahat.numerics import entry_point
from betahat.render import summary as _summary
from betahat.table import Page, Shown, Table, plain

if not TYPE_CHECKING:
    checks, laboratory, pictures = Deferred("checks"), Deferred("laboratory"), Deferred("pictures")
    questions, uses, validation = Deferred("questions"), Deferred("uses"), Deferred("validation")
    _effects, _posterior = Deferred("effects"), Deferred("posterior")
else:
    from betahat.api import checks, laboratory, pictures, questions, uses, validation
    from betahat.api import effects as _effects
    from betahat.api import posterior as _posterior
    from betahat.api.errors import ErrorProcess
    from betahat.diagnostics.influence import Press

_OPTIONS = ("weights", "weighting", "time", "unit", "cov", "cluster", "executor", "exclude", "label", "errors")


@entry_point
def fit(
    formula: str,
    data: Any,
    weights: Any = None,
    time: str | None = None,
    cov: str = "classical",
    cluster: str | Sequence[str] | None = None,
    executor: Any = None,
    *,
    unit: str | None = None,
    weighting: str = "precision",
    exclude: Any = None,
    label: str | None = None,
    errors: str | None = None,
) -> Fit:
    """Fit a linear model by least squares.

    Args:
        formula: The model, as in R: "log(price) ~ age * type + log(area)". Factors after a | are absorbed.
        data: A path or glob, `read(...)`, a pandas, polars or Dask frame, an Arrow table, or a mapping of arrays.
        weights: A column, an expression such as "1/x^2", or an array.
        time: The column of numbers or dates that lags follow.
        cov: "classical", or a robust covariance: "HC0" to "HC3" for unequal variance; "HAC", or "HAC(8)" to choose the
            lag, for autocorrelation; "CR2" for few or uneven clusters; "DK" or "DK(2)" for shocks that units share.
        cluster: The column whose groups may have correlated errors, or a list of such columns.
        executor: A Dask client or a `concurrent.futures.Executor`, whose workers then read the data.
        unit: The column that names a panel's units. Lags and HAC errors then stay inside each unit.
        weighting: "precision" if a row's variance is sigma² over its weight; "frequency" if the row occurs that often;
            or "sampling" for a survey's weights, which take robust errors.
        exclude: Rows to leave out, by their numbers (counted from 1) or their labels.
        label: The column that names the rows, for `exclude` and in diagnostics. A pandas index of text does so too.
        errors: "AR(2)" for errors that follow an autoregression of that order along `time`, fitted by exact maximum
            likelihood; "AR" chooses the order by BIC.

    >>> fit = bh.fit("price ~ area + age", bh.example("houses"))
    >>> round(fit.coef["area"], 2), fit.n
    (95.92, 2930)
    """
    options = {"weights": weights, "time": time, "unit": unit, "cluster": cluster, "label": label, "exclude": exclude}
    options |= {"weighting": weighting, "errors": errors}
    return Fit(refitting.fitted(formula, data, cov=cov, executor=executor, **options))


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Shown):
    """A fitted linear model. Printing it gives its summary.

    >>> fit = bh.fit("body_mass_g ~ flipper_length_mm + species", bh.example("penguins"))
    >>> print(fit)
    body_mass_g ~ flipper_length_mm + species
    ...
    Baselines  species = Adelie
    """

    _model: Model

    @property
    def _estimate(self) -> Estimate:
        return self._model.estimate

    def _by_name(self, values: Floats) -> ByName[float]:
        design = self._estimate.design
        return ByName(zip(design.names[design.shown], values[design.shown].tolist(), strict=True))

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self._estimate.design.formula.text

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms, by degree and then as written. The intercept is not one."""
        return tuple(term.name for term in self._estimate.design.formula.terms)

    @cached_property
    def coef(self) -> ByName[float]:
        """The coefficients by name, in design order; NaN where aliased."""
        return self._by_name(self._estimate.coef)

    @cached_property
    def se(self) -> ByName[float]:
        """The coefficients' standard errors."""
        return self._by_name(self._estimate.std_errors)

    @cached_property
    def p_values(self) -> ByName[float]:
        """The two-sided p-value of each coefficient's t test."""
        return self._by_name(t_p_value(statistics.t_values(self._estimate), self._estimate.coef_df))

    @property
    def covariance(self) -> Floats:
        """The coefficients' covariance matrix, in design order; NaN where aliased."""
        shown = self._estimate.design.shown
        return self._estimate.vcov[shown, shown]

    @property
    def aliased(self) -> tuple[str, ...]:
        """The columns that others duplicate, and that so have no coefficient. `notes` says of what."""
        return tuple(self._estimate.design.names[j] for j in np.flatnonzero(self._estimate.aliased))

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the numbers: aliased columns, undefined statistics, how the file was read."""
        return _summary.all_notes(self._model)

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self._estimate.n

    @property
    def dropped(self) -> dict[str, int]:
        """The number of rows left out, by cause. A row counts under its first cause."""
        return {cause: int(count) for cause, count in self._estimate.sample.dropped.items()}

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom: rows less estimated coefficients."""
        return self._estimate.df_resid

    @property
    def sigma(self) -> float:
        """The residual standard deviation, the root of SSE/(n - k)."""
        return self._estimate.sigma

    @property
    def sse(self) -> float:
        """The sum of squared residuals."""
        return self._estimate.sse

    @property
    def ssr(self) -> float:
        """The sum of squares that the regression explains."""
        return self._estimate.ssr + self._estimate.absorbed_ss

    @property
    def sst(self) -> float:
        """The total sum of squares: about the mean, or about 0 if the columns do not span the constant."""
        return self._estimate.sst + self._estimate.absorbed_ss

    @property
    def r_squared(self) -> float:
        """The proportion of explained variation, SSR/SST."""
        return statistics.r_squared(self._estimate)

    @property
    def within_r_squared(self) -> float:
        """The share that the terms explain of the variation that the absorbed factors leave; NaN without any."""
        return statistics.within_r_squared(self._estimate)

    @property
    def adj_r_squared(self) -> float:
        """R² adjusted for the number of coefficients."""
        return statistics.adjusted_r_squared(self._estimate)

    @property
    def f(self) -> float:
        """The F statistic for the hypothesis that no predictor matters."""
        return statistics.overall_f(self._estimate)

    @property
    def f_p_value(self) -> float:
        """The p-value of `f`."""
        return statistics.overall_p_value(self._estimate)

    @property
    def aic(self) -> float:
        """n log(SSE/n) + 2k, as R's extractAIC."""
        return statistics.aic(self._estimate)

    @property
    def bic(self) -> float:
        """n log(SSE/n) + k log n."""
        return statistics.bic(self._estimate)

    @property
    def log_likelihood(self) -> float:
        """The normal log likelihood at its maximum."""
        return statistics.log_likelihood(self._estimate)

    @property
    def fitted(self) -> Floats:
        """The fitted value of each row used. This reads the data again."""
        return self._by_row(lambda block, residuals: block.response - residuals)

    @property
    def residuals(self) -> Floats:
        """The response less the fitted value, for each row used. This reads the data again."""
        return self._by_row(lambda block, residuals: residuals)

    def _by_row(self, function: Callable[[Block, Floats], Floats]) -> Floats:
        def of_block(one: FittedBlock) -> Floats:
            return function(one.block, self._estimate.residuals(one.block) if self._estimate.errors else one.residuals)

        return np.concatenate(list(self._model.ordinary.map_blocks(of_block)))

    @property
    def innovations(self) -> Floats:
        """What the earlier residuals leave unpredicted of each row's, scaled to the variance sigma² after a gap.

        Without autoregressive `errors`, these are the residuals. This reads the data again.
        """
        if not self._estimate.errors:
            return self.residuals
        from betahat.estimation.autoregressive.rows import innovations

        found = innovations(self._model)
        return found.values[np.argsort(found.line.rows, kind="stable")]

    @cached_property
    def errors(self) -> ErrorProcess | None:
        """The autoregression that the errors follow, with its coefficients and cycles; None without `errors=`."""
        from betahat.api.errors import ErrorProcess

        return ErrorProcess(self._estimate, self._estimate.errors) if self._estimate.errors else None

    @cached_property
    def _press(self) -> Press:
        from betahat.diagnostics.influence import press

        return press(self._model)

    @property
    def press(self) -> float:
        """The sum of squared errors in predicting each row from the others. This reads the data again.

        A row with leverage 1, such as a level's only one, cannot be predicted. It is left out, and `rows()` counts it.

        >>> fit = bh.fit("price ~ area", bh.example("houses"))
        >>> fit.press > fit.sse
        True
        """
        return self._press.value

    @property
    def predicted_r_squared(self) -> float:
        """1 - PRESS/SST: the share of variation explained in rows that the fit has not seen.

        >>> fit = bh.fit("price ~ area", bh.example("houses"))
        >>> fit.predicted_r_squared < fit.r_squared
        True
        """
        return self._press.r_squared(self._estimate)

    def coefficients(self, level: float = 0.95) -> Table:
        """Each coefficient with its standard error, t test and interval.

        >>> bh.fit("price ~ area", bh.example("houses")).coefficients(level=0.9).columns
        ('term', 'estimate', 'std_error', 't', 'p_value', 'lower', 'upper')
        """
        return statistics.coefficient_table(self._estimate, level)

    def update(self, formula: str | None = None, **options: Any) -> Fit:
        """Another fit to the same data. In `formula`, "." stands for what this fit has on that side of the ~.

        The `options` are those of `fit`; any that are not given stay as they are, and None takes one away.

        >>> fit = bh.fit("price ~ area + age", bh.example("houses"))
        >>> fit.update("log(.) ~ . - area + log(area)", cov="HC3").formula
        'log(price) ~ age + log(area)'
        """
        for name in options:
            choose(name, _OPTIONS, "An option of update()")
        return Fit(refitting.updated(self._model, formula, **{name.lower(): value for name, value in options.items()}))

    def without(self, rows: Any) -> Fit:
        """The same model without these rows, given by their numbers (counted from 1) or their labels.

        >>> bh.fit("price ~ area", bh.example("houses")).without([1499, 2181, 2182]).dropped
        {'excluded': 3}
        """
        return Fit(refitting.without(self._model, rows))

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """The whole summary as plain data, with None for what is undefined.

        >>> bh.fit("price ~ area", bh.example("houses")).to_dict()["df_resid"]
        2928
        """
        numbers = ("n", "df_resid", "sigma", "r_squared", "adj_r_squared", "f", "f_p_value", "sse", "ssr", "sst")
        others = ("aic", "bic", "log_likelihood", "covariance", "aliased", "dropped", "notes")
        robust = self._estimate.robust
        result: dict[str, Any] = plain(
            {"formula": self.formula, "coefficients": self.coefficients(level)}
            | {name: getattr(self, name) for name in (*numbers, *others)}
            | {"centred": self._estimate.centred, "baselines": _summary.baselines(self._estimate)}
            | ({"within_r_squared": self.within_r_squared} if self._estimate.absorbed else {})
            | ({"error_process": self.errors.to_dict(level)} if self.errors else {})
            | {"cov": robust.name if robust else "classical"}
            | _summary.setting(self._estimate)
        )
        return result

    def page(self, level: float = 0.95) -> Page:
        """The summary, before it is set as text or HTML."""
        return _summary.summary_page(self._model, level)

    predict = uses.predict
    absorbed = uses.absorbed
    save = uses.save
    rows = checks.rows
    plot = pictures.plot
    report = pictures.report
    effects = _effects.effects
    explain = _effects.explain
    slopes = _effects.slopes
    equations = _effects.equations
    vertex = _effects.vertex
    difference = _effects.difference
    means = _effects.means
    pairwise = _effects.pairwise
    contrast = laboratory.contrast
    calibrate = laboratory.calibrate
    standardized = _effects.standardized
    importance = _effects.importance
    extensions = _effects.extensions
    collinearity = checks.collinearity
    diagnose = checks.diagnose
    cross_validate = validation.cross_validate
    score = validation.score
    sums_of_squares = questions.sums_of_squares
    anova = questions.anova
    test = questions.test
    lack_of_fit = questions.lack_of_fit
    derive = questions.derive
    design = questions.design
    summary = questions.summary
    probability = questions.probability
    posterior = _posterior.posterior
