"""`fit_many`, and the `ManyFits` that it returns."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.api.fit import Fit
from betahat.api.named import ByName
from betahat.arguments import several
from betahat.arrays import Floats
from betahat.errors import ModelError
from betahat.estimation import saved
from betahat.inference.distributions import checked_level
from betahat.inference.f_tests import FTest
from betahat.many import differences, fitting, prediction, saving, tables
from betahat.many.fits import Fits
from betahat.many.keys import UnknownKeyError
from betahat.many.request import Window
from betahat.numerics import entry_point
from betahat.render import many as summary
from betahat.spelling import option
from betahat.table import Page, Shown, Table, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOT_FOR_MANY = {
    "unit": "Lags already stay within each group of {by}.",
    "errors": "Each fit would need a search of its own. Use {hac} for errors that allow for autocorrelation.",
    "exclude": "Leave those rows out of the data, or make their response missing.",
    "label": "Their rows are not listed.",
}


@entry_point
def fit_many(
    formula: str,
    data: Any,
    by: Any = None,
    window: Any = None,
    time: str | None = None,
    *,
    step: int | None = None,
    weights: Any = None,
    weighting: str = "precision",
    cov: str = "classical",
    cluster: Any = None,
    executor: Any = None,
    **others: Any,
) -> ManyFits:
    """Fit one model many times: to each group, on each moving window, to each of several responses, or all three.

    Each fit is the one that `fit` gives on its rows alone. One that cannot be made is NaN, with its reason.

    Args:
        formula: As for `fit`. "cbind(y1, log(y2)) ~ x" gives a fit for each response, on its own usable rows.
        data: As for `fit`.
        by: A column, or several, whose values make the groups.
        window: The last so many rows; a span of time, such as "90d" or "5y"; or "all", for all rows so far.
        time: The column that puts the rows in order, for windows, lags and HAC errors. A span needs dates.
        step: Keep only every so-manyth window.
        weights: As for `fit`, and so are `weighting`, `cov`, `cluster` and `executor`.

    >>> many = bh.fit_many("body_mass_g ~ flipper_length_mm", bh.example("penguins"), by="species")
    >>> many.keys, many.coef["flipper_length_mm"].round(1)
    (('Adelie', 'Chinstrap', 'Gentoo'), array([32.8, 34.6, 54.6]))
    """
    for name, value in others.items():
        if name not in _NOT_FOR_MANY:
            raise TypeError(f"fit_many() got an unexpected keyword argument {name!r}")
        if several(value):
            why = _NOT_FOR_MANY[name].format(by=option("by"), hac=option("cov", "HAC"))
            raise ModelError(f"Many fits take no {option(name)}. {why}")
    roles = {"weights": weights, "weighting": weighting, "time": time, "cluster": cluster}
    return ManyFits(fitting.fit_many(formula, data, by, Window.of(window, step), cov, executor, **roles))


@dataclass(frozen=True, eq=False, repr=False)
class ManyFits(Shown):
    """The fits of `fit_many`. `many[key]` is one of them, as an ordinary `Fit`, and a loop gives the keys.

    >>> many = bh.fit_many("sunspots ~ lag(sunspots, 1)", bh.example("sunspots"), window=50, time="year")
    >>> len(many), many.keys[0], many[1900].n
    (260, 1749, 50)
    """

    _fits: Fits

    @classmethod
    def _decoded(cls, content: Any) -> ManyFits:
        return cls(saving.decode(content))

    def __len__(self) -> int:
        return len(self._fits.keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys)

    def __contains__(self, key: Any) -> bool:
        try:
            self._fits.keys.find(key)
        except UnknownKeyError:
            return False
        return True

    @entry_point
    def __getitem__(self, key: Any) -> Fit:
        return Fit(self._fits.model(self._fits.keys.find(key)))

    def _by_name(self, values: Floats) -> ByName[Floats]:
        values = values.view()
        values.setflags(write=False)
        return ByName(zip(self._fits.names, values, strict=True))

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self._fits.formula

    @cached_property
    def keys(self) -> tuple[Any, ...]:
        """Each fit's response, group, and the time or row (from 1) that ends its window; a tuple if more than one."""
        return tuple(self._fits.keys.values(np.arange(len(self))))

    @property
    def coef(self) -> ByName[Floats]:
        """By name, an array with each fit's coefficient, in the order of `keys`; NaN where a fit has none."""
        return self._by_name(self._fits.results.coef)

    @property
    def se(self) -> ByName[Floats]:
        """The standard errors, as `coef`."""
        return self._by_name(self._fits.results.se)

    @property
    def p_values(self) -> ByName[Floats]:
        """The two-sided p-values of the t tests, as `coef`. `coefficients` can adjust them."""
        return self._by_name(self._fits.p_values)

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the numbers: fits that are missing or differ, and how the data was read."""
        return summary.all_notes(self._fits)

    def coefficients(self, level: float = 0.95, adjust: str | None = None) -> Table:
        """A row for each fit and coefficient, with its standard error, t test and interval.

        `adjust` is "holm", "BH" (Benjamini and Hochberg) or "bonferroni". It adds `adjusted_p_value`, which allows for
        testing that coefficient in every fit.

        >>> many = bh.fit_many("cbind(body_mass_g, bill_length_mm) ~ sex", bh.example("penguins"))
        >>> many.coefficients(adjust="holm").columns
        ('response', 'term', 'estimate', 'std_error', 't', 'p_value', 'lower', 'upper', 'adjusted_p_value')
        """
        return tables.coefficient_table(self._fits, checked_level(level), adjust)

    def statistics(self, adjust: str | None = None) -> Table:
        """A row for each fit: its rows, sigma, R² and F test, and a note if it is missing or differs from the others.

        >>> bh.fit_many("price ~ area", bh.example("houses"), by="type").statistics().columns
        ('type', 'n', 'df_resid', 'sigma', 'r_squared', 'adj_r_squared', 'f', 'p_value', 'note')
        """
        return tables.statistics_table(self._fits, adjust)

    def predict(self, new: Any, level: float = 0.95) -> Table:
        """As `Fit.predict`, with each row going to its group's fit, or to the latest window that had ended by its time.

        >>> many = bh.fit_many("body_mass_g ~ flipper_length_mm", bh.example("penguins"), by="species")
        >>> many.predict({"species": ["Adelie", "Gentoo"], "flipper_length_mm": 205})["prediction"].round()
        array([4195., 4410.])
        """
        return prediction.prediction_table(self._fits, new, level)

    def test(self) -> FTest:
        """Chow's test that all groups have the same coefficients, with `heterogeneity` as its table.

        >>> test = bh.fit_many("body_mass_g ~ flipper_length_mm", bh.example("penguins"), by="species").test()
        >>> test.df, test.df_resid, test.p_value < 0.001
        (4, 336, True)
        """
        return differences.chow(self._fits)

    def heterogeneity(self) -> Table:
        """For each coefficient, a test that it is the same in all groups. Their sigmas and covariances may be any.

        >>> bh.fit_many("price ~ area", bh.example("houses"), by="type", cov="HC3").heterogeneity().columns
        ('term', 'groups', 'chi_squared', 'df', 'p_value')
        """
        return differences.heterogeneity(self._fits)

    def plot(self, *names: str, level: float = 0.95) -> Figure:
        """A forest plot of the fits or, for windows, the path with its band: of the coefficients named, or all slopes.

        >>> bh.fit_many("log(price) ~ log(area)", bh.example("houses"), by="neighborhood").plot().savefig("area.png")
        """
        from betahat.render.figures.many import figure

        fits = self._fits
        places = ByName((name, j) for j, name in enumerate(fits.names))
        slopes = range(fits.design.formula.intercept and len(places) > 1, len(places))
        return figure(fits, [places[name] for name in names] or slopes, checked_level(level))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fits as JSON, without their rows, for `load` and for `betahat predict`.

        >>> bh.fit_many("price ~ area", bh.example("houses"), by="type").save("types.json")
        """
        saved.write(path, "many", saving.encode(self._fits))

    def to_dict(self, level: float = 0.95, adjust: str | None = None) -> dict[str, Any]:
        """Both tables and the notes as plain data, with None for what is undefined.

        >>> bh.fit_many("price ~ area", bh.example("houses"), by="type").to_dict()["statistics"][0]["n"]
        2425
        """
        parts = {"coefficients": self.coefficients(level, adjust), "statistics": self.statistics(adjust)}
        result: dict[str, Any] = plain({"formula": self.formula, **parts, "notes": self.notes})
        return result

    def page(self, level: float = 0.95) -> Page:
        """The summary, before it is set as text or HTML."""
        return summary.summary_page(self._fits, checked_level(level))
