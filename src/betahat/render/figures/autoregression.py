"""Each kind of picture of an autoregression, with the answers that it is drawn from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from betahat.arguments import whole_number
from betahat.errors import ModelError, choose
from betahat.estimation.autoregressive.process import characteristic_roots
from betahat.inference.distributions import checked_level
from betahat.render.figures import series as drawing
from betahat.render.figures.style import Panel, figure_of
from betahat.timeseries import forecast, process
from betahat.timeseries.backtest import backtest_table
from betahat.timeseries.correlation import correlogram
from betahat.timeseries.process import Process
from betahat.timeseries.series import Series
from betahat.timeseries.spectrum_tables import SPECTRUM_DRAWS, peak_table, spectrum_table

_MOST_LAG_PLOTS = 36


def figure(panels: list[Panel], name: str) -> Figure:
    return figure_of(panels, name, columns=4 if len(panels) > 6 else None)


def series_panels(series: Series, kind: str, lags: int | None, level: float) -> list[Panel]:
    """The pictures that need no model."""
    if kind == "series":
        return [drawing.series_panel(series)]
    if kind == "acf":
        return drawing.correlogram_panels(correlogram(series, lags, level), level)
    lags = min(12, series.n - 1) if lags is None else whole_number(lags, "lags", 1, _MOST_LAG_PLOTS)
    return drawing.lag_panels(series, correlogram(series, lags, correlation=True))


@dataclass(frozen=True)
class Views:
    """An autoregression with the options that its pictures and its report share."""

    process: Process
    steps: int | None = None
    future: Any = None
    level: float = 0.95
    lags: int | None = None
    window: int = 2
    seed: int | None = 0
    origins: int | None = None
    season: int | None = None
    """These two are the backtest's."""

    def panels(self, kind: str) -> list[Panel]:
        kinds: dict[str, Callable[[], list[Panel]]] = {
            "forecast": self._forecast,
            "backtest": self._backtest,
            **{name: partial(self._of_series, name) for name in ("series", "acf", "lags")},
            "residuals": self._residuals,
            "orders": self._orders,
            "roots": self._roots,
            "spectrum": self._spectrum,
            "turning_points": self._turning_points,
        }
        return kinds[choose(kind, list(kinds), "kind")]()

    def _of_series(self, kind: str) -> list[Panel]:
        return series_panels(self.process.whole_series(), kind, self.lags, self.level)

    def _forecast(self) -> list[Panel]:
        levels = [checked_level(self.level), *(inner for inner in (0.8, 0.5) if inner < self.level)]
        fan = forecast.fans(self.process, self.steps, self.future, levels, forecast.DRAWS, self.seed)[1]
        fan = fan.undone(self.process.back_transform.scale)
        return [
            drawing.fan_panel(
                self.process, fan, levels, forecast.times_ahead(self.process, len(fan.centre), self.future)
            )
        ]

    def _backtest(self) -> list[Panel]:
        return drawing.backtest_panels(
            backtest_table(self.process, self.steps, self.origins, self.season, self.level, self.seed), self.level
        )

    def _residuals(self) -> list[Panel]:
        table = process.residual_correlogram(self.process, self.lags, self.level)
        return drawing.correlogram_panels(table, self.level, " of the residuals")

    def _orders(self) -> list[Panel]:
        if self.process.scores is None:
            raise ModelError("The order was given, so no orders were compared. Leave it out to have it chosen.")
        return [drawing.orders_panel(self.process.scores)]

    def _roots(self) -> list[Panel]:
        draws = self.process.draws(min(500, max(10, 4000 // max(len(self.process.phi), 1))), self.seed)
        return [drawing.roots_panel(self.process.roots, characteristic_roots(draws.phi))]

    def _spectrum(self) -> list[Panel]:
        peaks = peak_table(self.process)
        frequencies = np.union1d(np.linspace(0, 0.5, 401), peaks["frequency"])
        table = spectrum_table(self.process, frequencies, self.level, SPECTRUM_DRAWS, self.seed)
        return [drawing.spectrum_panel(table, peaks, self.level)]

    def _turning_points(self) -> list[Panel]:
        table = forecast.turning_table(self.process, self.steps, self.future, self.window, forecast.DRAWS, self.seed)
        return [drawing.turning_panel(table)]
