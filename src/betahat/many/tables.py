"""The tidy tables of many fits, and p-values adjusted across them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.errors import choose
from betahat.inference.distributions import adjusted_p_values, f_p_value, percent, ratio, t_quantile
from betahat.many import notes
from betahat.many.fits import Fits
from betahat.many.results import NO_FIT, require_room
from betahat.table import Table

_ADJUSTMENTS = {"holm": "holm", "BH": "BH", "fdr": "BH", "benjamini-hochberg": "BH", "bonferroni": "bonferroni"}


def adjustment(name: str) -> str:
    return _ADJUSTMENTS[choose(name, list(_ADJUSTMENTS), "adjust")]


def t_multiples(level: float, df: Indices) -> Floats:
    """The half-widths of intervals, in standard errors."""
    distinct, places = np.unique(df, return_inverse=True)
    return np.asarray(t_quantile(level, distinct)[places])


def intervals(fits: Fits, column: int, level: float) -> Floats:
    """One coefficient's estimates, lower limits and upper limits; NaN where a fit has another baseline."""
    estimates = np.where(fits.rebased[column], np.nan, fits.results.coef[column])
    margins = fits.results.se[column] * t_multiples(level, fits.results.df_of_tests)
    return np.array([estimates, estimates - margins, estimates + margins])


def keyed(headings: Iterable[str], keys: Iterable[Any], columns: Mapping[str, Any]) -> dict[str, Any]:
    """Key columns before the others. A key that is named as another column is, such as t, becomes t_key."""
    result: dict[str, Any] = {}
    for name, values in zip(headings, keys, strict=True):
        while name in columns or name in result:
            name += "_key"
        result[name] = values
    return result | dict(columns)


def coefficient_table(fits: Fits, level: float, adjust: str | None) -> Table:
    results, k, size = fits.results, len(fits.names), len(fits.keys)
    require_room(k * size * (10 + len(fits.keys.headings)), "The table of coefficients")
    margins = results.se * t_multiples(level, results.df_of_tests)
    numbers = {"estimate": results.coef, "std_error": results.se, "t": ratio(results.coef, results.se)}
    numbers |= {"p_value": fits.p_values, "lower": results.coef - margins, "upper": results.coef + margins}
    remarks = list(fits.notes())
    if adjust is not None:
        method = adjustment(adjust)
        numbers["adjusted_p_value"] = np.array([adjusted_p_values(row, method) for row in fits.p_values]).reshape(
            k, size
        )
        remarks.insert(0, notes.AdjustedAcrossFits(method))
    columns = {"term": np.tile(np.array(fits.names, object), size)}
    columns |= {name: values.T.ravel() for name, values in numbers.items()}
    keys = fits.keys.arrays(np.repeat(np.arange(size), k))
    return Table(keyed(fits.keys.headings, keys, columns), f"Coefficients, with {percent(level)} intervals", remarks)


def statistics(fits: Fits) -> dict[str, Any]:
    """The formulas are those of `inference.statistics`, on arrays."""
    results = fits.results
    df_resid, df_model, sst = results.df_resid, results.rank - results.centred, results.ssr + results.sse
    variance = ratio(results.sse, df_resid)
    f = results.wald[0] if len(results.wald) else ratio(ratio(results.ssr, df_model), variance)
    f = np.where(df_model > 0, f, np.nan)
    return {
        "n": results.n,
        "df_resid": df_resid,
        "sigma": np.sqrt(variance),
        "r_squared": ratio(results.ssr, sst),
        "adj_r_squared": 1 - ratio(results.sse * (results.n - results.centred), sst * df_resid),
        "f": f,
        "p_value": f_p_value(f, df_model, results.df_of_tests),
    }


def statistics_table(fits: Fits, adjust: str | None) -> Table:
    columns, remarks = statistics(fits), list(fits.notes())
    if adjust is not None:
        columns["adjusted_p_value"] = adjusted_p_values(columns["p_value"], adjustment(adjust))
        remarks.insert(0, notes.AdjustedAcrossFits(adjustment(adjust)))
    columns["note"] = np.full(len(fits.keys), "", object)
    for fit in np.flatnonzero(np.any([fits.results.route == NO_FIT, *fits.traits.values()], 0)).tolist():
        columns["note"][fit] = str(fits.note_of(fit))
    keys = fits.keys.arrays(np.arange(len(fits.keys)))
    return Table(keyed(fits.keys.headings, keys, columns), "Statistics of each fit", remarks)


def spread_table(fits: Fits) -> Table:
    """For each coefficient, how its estimates are spread over the fits in which it means the same."""
    size = fits.keys.per_response if fits.keys.columns else len(fits.keys)
    shape = len(fits.names), len(fits.keys) // size, size
    estimates = np.where(fits.rebased, np.nan, fits.results.coef).reshape(shape).swapaxes(0, 1)
    rows = [values[~np.isnan(values)] for values in estimates.reshape(-1, size)]
    quartiles = np.array([np.quantile(row, np.linspace(0, 1, 5)) if len(row) else [np.nan] * 5 for row in rows])
    columns: dict[str, Any] = {"term": fits.names * len(estimates), "fits": list(map(len, rows))}
    columns |= dict(zip(("min", "q25", "median", "q75", "max"), quartiles.reshape(-1, 5).T, strict=True))
    keys = [np.repeat(np.array(fits.keys.responses, object), len(fits.names))] if len(estimates) > 1 else []
    return Table(keyed(["response"][: len(keys)], keys, columns), "The estimates, across the fits")
