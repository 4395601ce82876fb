"""`acf`, and the table that it returns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from betahat.errors import FormulaError, choose
from betahat.numerics import entry_point
from betahat.spelling import either
from betahat.table import Table, notes_of
from betahat.timeseries.correlation import correlogram
from betahat.timeseries.series import Series, TimeColumn, open_series

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@entry_point
def acf(
    series: str,
    data: Any,
    lags: int | None = None,
    time: TimeColumn = None,
    *,
    level: float = 0.95,
    correlation: bool = False,
) -> Correlogram:
    """The autocorrelation and partial autocorrelation at lags 0 to `lags`, with their bands and Ljung-Box tests.

    Args:
        series: A column, or an expression such as "log(y)" or "diff(y)".
        data: Any kind of data that `fit` takes.
        lags: The longest lag; by default 10 log10(n).
        time: The column of times. By default it is the date column, if there is exactly one; otherwise, and with
            False, the order of the rows is time.
        level: The coverage of the bands.
        correlation: Add the plain correlation of y(t) with y(t - j).

    >>> bh.acf("sunspots", bh.example("sunspots"), lags=3)["acf"].round(2)
    array([1.  , 0.82, 0.45, 0.04])
    """
    opened = open_series(series, data, time)
    if opened.plan.formula.terms or opened.plan.formula.offsets:
        raise FormulaError(
            "acf takes one series, and no predictors. For the autocorrelation that is left by some, use "
            + either("ar(formula, data, order=0).residual_acf().", "'betahat ar' with --order 0 --plot residuals FILE.")
        )
    return Correlogram(correlogram(opened, lags, level, correlation), opened, level)


class Correlogram(Table):
    """The table that `acf` returns, which can also draw its series.

    >>> bh.acf("sunspots", bh.example("sunspots")).columns
    ('lag', 'acf', 'pacf', 'band', 'bartlett_band', 'ljung_box', 'p_value')
    """

    __slots__ = ("_level", "_series")

    def __init__(self, table: Table, series: Series, level: float) -> None:
        super().__init__({name: table[name] for name in table}, table.title, notes_of(table))
        self._series, self._level = series, level

    def __reduce__(self) -> tuple[Any, ...]:
        return Correlogram, (self.take(slice(None)), self._series, self._level)

    def plot(self, kind: str = "acf", lags: int | None = None) -> Figure:
        """Draw "acf" (the correlogram), "series", or "lags" (y(t) against y(t - j), for 12 lags unless told).

        >>> len(bh.acf("sunspots", bh.example("sunspots")).plot("lags", lags=6).axes)
        6
        """
        from betahat.render.figures.autoregression import figure, series_panels
        from betahat.render.figures.series import correlogram_panels

        kind = choose(kind, ("acf", "series", "lags"), "kind")
        if kind == "acf" and lags is None:
            return figure(correlogram_panels(self, self._level), self._series.name)
        return figure(series_panels(self._series, kind, lags, self._level), self._series.name)
