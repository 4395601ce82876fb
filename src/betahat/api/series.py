"""`ar`, and the autoregression that it returns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from betahat.api.autoregression import LaggedFit
from betahat.api.correlogram import Correlogram
from betahat.api.fit import Fit
from betahat.arrays import Floats
from betahat.estimation import saved
from betahat.note import worded
from betahat.numerics import entry_point
from betahat.render import autoregression
from betahat.table import Page, Shown, Table, plain
from betahat.timeseries import process, saving
from betahat.timeseries.backtest import backtest_table
from betahat.timeseries.forecast import DRAWS, forecast_table, turning_table
from betahat.timeseries.long_run import long_run_table, process_mean
from betahat.timeseries.notes import Legend
from betahat.timeseries.process import Process
from betahat.timeseries.roots import root_table
from betahat.timeseries.series import TimeColumn, open_series
from betahat.timeseries.spectrum_tables import SPECTRUM_DRAWS, peak_table, share_table, spectrum_table
from betahat.timeseries.stationarity import stationary_probability

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@entry_point
def ar(
    series: str,
    data: Any,
    order: int | None = None,
    max_order: int | None = None,
    time: TimeColumn = None,
    *,
    criterion: str = "aic",
) -> Autoregression:
    """Regress a series on its own past, by conditional least squares.

    Args:
        series: A column, an expression such as "log(y)", or a formula with other predictors: "diff(y) ~ month(date)".
            Unless the data has a column of that name, `trend` counts the steps from 1.
        data: Any kind of data that `fit` takes.
        order: The number of lags. By default it is chosen.
        max_order: The highest order to try; by default 10 log10(n), or less for a short or gappy series.
        time: The column of times. By default it is the date column, if there is exactly one; otherwise, and with
            False, the order of the rows is time.
        criterion: "aic" or "bic", to choose the order by.

    >>> model = bh.ar("sunspots", bh.example("sunspots"), time="year")
    >>> model.order, model.forecast(3)["time"]
    (9, array([2009, 2010, 2011]))
    """
    return Autoregression(process.estimate_process(open_series(series, data, time), order, max_order, criterion))


@dataclass(frozen=True, eq=False, repr=False)
class Autoregression(Shown):
    """A fitted autoregression. Printing it gives its summary. Simulations are seeded; `seed=None` draws afresh.

    >>> model = bh.ar("sunspots", bh.example("sunspots"), order=2)
    >>> model.phi.round(2), round(model.intercept, 1), round(model.mean, 1)
    (array([ 1.39, -0.69]), 14.9, 49.9)
    """

    process: Process

    @classmethod
    def decoded(cls, content: Mapping[str, Any]) -> Autoregression:
        """From the content of a saved file, for `load`."""
        return cls(saving.decode(content))

    @property
    def order(self) -> int:
        """The number of lags."""
        return self.process.order

    @cached_property
    def fit(self) -> Fit:
        """The ordinary fit of the series on its lags, with its tests, posterior and diagnostics."""
        return LaggedFit(self.process.model, self.process)

    @property
    def table(self) -> Table | None:
        """Each order that was tried, with its AIC and BIC; None if the order was given."""
        return self.process.scores.table() if self.process.scores else None

    @property
    def phi(self) -> Floats:
        """The coefficients of lags 1, 2, and so on."""
        return self.process.phi.copy()

    @property
    def intercept(self) -> float:
        """The constant in the equation, which is not the mean of the series."""
        estimate = self.fit._model.estimate
        return float(estimate.solution[0]) if estimate.design.formula.intercept else 0.0

    @property
    def mean(self) -> float:
        """The process mean, intercept / (1 - sum of phi). NaN if the fit is not stationary, or has other predictors."""
        return process_mean(self.process)[0]

    @property
    def sigma(self) -> float:
        """The standard deviation of the shocks, on n - k degrees of freedom."""
        return self.fit.sigma

    @property
    def stationary(self) -> bool:
        """Whether every root of the fitted equation has a modulus below 1."""
        return self.process.stationary

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the numbers: what stands for time, and what the model lacks."""
        return worded([Legend("time", self.process.time_span), *autoregression.all_notes(self.process)])

    def stationary_probability(self, draws: int = 10_000, seed: int | None = 0) -> float:
        """The posterior probability that the series is stationary.

        >>> bh.ar("sunspots", bh.example("sunspots"), order=2).stationary_probability()
        1.0
        """
        return stationary_probability(self.process, draws, seed)

    def roots(self) -> Table:
        """The roots of z^p - phi1 z^(p-1) - ... - phip, the largest first.

        >>> bh.ar("sunspots", bh.example("sunspots"), order=2).roots()["modulus"].round(2)
        array([0.83, 0.83])
        """
        return root_table(self.process.roots)

    def cycles(self, level: float = 0.95, draws: int | None = None, seed: int | None = 0) -> Table:
        """Each cycle's period, modulus, frequency and half-life, with posterior intervals, and its share of variance.

        The main cycle is first: of those that last, the one with most variance.

        >>> bh.ar("sunspots", bh.example("sunspots"), order=2).cycles()["period"].round(1)
        array([10.9])
        """
        return process.cycles(self.process, level, draws, seed)

    def spectrum(
        self,
        frequencies: ArrayLike | None = None,
        level: float = 0.95,
        draws: int = SPECTRUM_DRAWS,
        seed: int | None = 0,
    ) -> Table:
        """The implied spectral density with its posterior interval, by default at 501 frequencies from 0 to 1/2.

        >>> bh.ar("sunspots", bh.example("sunspots"), order=2).spectrum([0, 1 / 11])["density"].round(-2)
        array([3100., 9600.])
        """
        return spectrum_table(self.process, frequencies, level, draws, seed)

    def peaks(self) -> Table:
        """The peaks of the spectrum, each with its share of the model's variance, the largest share first.

        >>> bh.ar("sunspots", bh.example("sunspots"), order=2).peaks()["period"].round(1)
        array([11.4])
        """
        return peak_table(self.process)

    def variance_share(
        self, low: float, high: float, level: float = 0.95, draws: int | None = None, seed: int | None = 0
    ) -> Table:
        """The share of the variance at frequencies from `low` to `high`, in cycles a step, with its interval.

        >>> bh.ar("sunspots", bh.example("sunspots"), order=2).variance_share(1 / 13, 1 / 9)["share"].round(2)
        array([0.35])
        """
        return share_table(self.process, low, high, level, draws, seed)

    def forecast(
        self,
        steps: int | None = None,
        future: Any = None,
        level: float = 0.95,
        draws: int = DRAWS,
        seed: int | None = 0,
    ) -> Table:
        """The next values, with intervals from posterior predictive paths.

        For a series such as log(y) or diff(log(y)), y_median, y_mean, y_lower and y_upper forecast y itself.

        `future` is data with the other predictors' values at those steps. Rows at the end of the fitted data that
        have the predictors but not the series serve as well. `steps` is by default as many as those reach, or 10.

        >>> bh.ar("sunspots", bh.example("sunspots"), time="year").forecast(2).columns
        ('step', 'time', 'prediction', 'lower', 'upper')
        """
        return forecast_table(self.process, steps, future, level, draws, seed)

    def turning_points(
        self, steps: int | None = None, future: Any = None, window: int = 2, draws: int = DRAWS, seed: int | None = 0
    ) -> Table:
        """The probability that the next peak, and the next trough, falls at each step.

        A peak is higher than the `window` values to either side, so `future` must reach that far past `steps`.

        >>> turns = bh.ar("sunspots", bh.example("sunspots"), time="year").turning_points(10)
        >>> int(turns["time"][turns["peak"].argmax()])
        2012
        """
        return turning_table(self.process, steps, future, window, draws, seed)

    def backtest(
        self,
        steps: int | None = None,
        origins: int | None = None,
        level: float = 0.95,
        *,
        season: int | None = None,
        seed: int | None = 0,
    ) -> Table:
        """The error and the intervals' coverage of past forecasts at each step, beside those of naive forecasts.

        The model is fitted again, and its order chosen again, on the values up to each origin.

        Args:
            steps: How far to forecast from each origin; by default a season, or 10.
            origins: From how many of the last steps; by default a third of the series, and at most 200.
            level: The coverage that the intervals should have.
            season: The seasonal naive forecast's period; by default the calendar's. 0 leaves it out.
            seed: For the simulated intervals.

        >>> tested = bh.ar("sunspots", bh.example("sunspots"), time="year").backtest(3)
        >>> tested["rmse"].round(), tested["naive_rmse"].round()
        (array([17., 24., 29.]), array([29., 52., 70.]))
        """
        return backtest_table(self.process, steps, origins, season, level, seed)

    def long_run(self, level: float = 0.95) -> Table:
        """How far the series moves in the end when another predictor rises by 1 and stays there.

        >>> bh.ar("sunspots ~ year", bh.example("sunspots"), order=2, time="year").long_run()["estimate"].round(2)
        array([0.1])
        """
        return long_run_table(self.process, level)

    def residual_acf(self, lags: int | None = None, level: float = 0.95) -> Correlogram:
        """The autocorrelation that the model leaves, with Ljung-Box tests that allow for the fitted lags.

        >>> bool(bh.ar("sunspots", bh.example("sunspots"), order=1).residual_acf(10)["p_value"][10] < 0.001)
        True
        """
        table = process.residual_correlogram(self.process, lags, level)
        return Correlogram(table, process.residual_series(self.process), level)

    def plot(
        self,
        kind: str = "forecast",
        steps: int | None = None,
        future: Any = None,
        *,
        level: float = 0.95,
        lags: int | None = None,
        window: int = 2,
        seed: int | None = 0,
        origins: int | None = None,
        season: int | None = None,
    ) -> Figure:
        """Draw "forecast" (a fan chart), "series", "acf", "lags", "residuals", "orders", "roots", "spectrum",
        "turning_points" or "backtest".

        >>> bh.ar("sunspots", bh.example("sunspots"), time="year").plot("forecast", steps=20).savefig("fan.png")
        """
        from betahat.render.figures.autoregression import Views, figure

        views = Views(self.process, steps, future, level, lags, window, seed, origins, season)
        return figure(views.panels(kind), self.process.name)

    def report(
        self,
        path: str | os.PathLike[str],
        steps: int | None = None,
        future: Any = None,
        *,
        level: float = 0.95,
        window: int = 2,
        seed: int | None = 0,
        origins: int | None = None,
        season: int | None = None,
    ) -> None:
        """Write the whole analysis as one HTML file.

        >>> bh.ar("sunspots", bh.example("sunspots"), time="year").report("sunspots.html", steps=20)
        """
        from betahat.render.figures.autoregression import Views
        from betahat.render.report.autoregression import report_of
        from betahat.render.report.document import write_report

        write_report(path, report_of(Views(self.process, steps, future, level, None, window, seed, origins, season)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. Unlike a saved fit it holds some data: the last values, which a forecast needs.

        >>> bh.ar("sunspots", bh.example("sunspots"), time="year").save("model.json")
        >>> bh.load("model.json").forecast(1)["prediction"].round(1)
        array([31.5])
        """
        saved.write(path, "ar", saving.encode(self.process))

    def to_dict(self, level: float = 0.95, seed: int | None = 0) -> dict[str, Any]:
        """The whole summary as plain data, with None for what is undefined.

        >>> bh.ar("sunspots", bh.example("sunspots"), order=2).to_dict()["stationary"]
        True
        """
        (_, lower, upper), fit = process_mean(self.process, level), self.fit.to_dict(level)
        result: dict[str, Any] = plain(
            {"series": self.process.name, "time": self.fit._model.estimate.design.plan.time}
            | {name: getattr(self, name) for name in ("order", "phi", "intercept", "mean", "sigma", "stationary")}
            | {"mean_lower": lower, "mean_upper": upper}
            | {"stationary_probability": self.stationary_probability(seed=seed), "coefficients": fit["coefficients"]}
            | {"roots": self.roots(), "cycles": self.cycles(level, seed=seed), "table": self.table}
            | {"long_run": next(iter(autoregression.long_run(self.process, level)), None)}
            | {"notes": self.notes, "fit": fit}
        )
        return result

    def page(self, level: float = 0.95, seed: int | None = 0) -> Page:
        """The summary, before it is set as text or HTML."""
        return autoregression.summary_page(self.process, level, seed)
