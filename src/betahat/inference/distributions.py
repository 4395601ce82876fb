"""Student's t and Fisher's F. Tail areas are computed directly, so a tiny one keeps its digits."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from betahat.arrays import Floats
from betahat.errors import BetahatError


def checked_level(level: Any) -> float:
    if not isinstance(level, numbers.Real) or not 0 < float(level) < 1:
        raise BetahatError(f"level must lie between 0 and 1, such as 0.95 for 95%, not {level!r}.")
    return float(level)


def t_quantile(level: float, df: Any) -> Any:
    """The half-width, in standard errors, of a central interval; an array for an array of `df`."""
    quantile = -stdtrit(df, (1 - checked_level(level)) / 2)
    return quantile if np.ndim(quantile) else float(quantile)


def t_p_value(t: Any, df: Any) -> Any:
    """Two-sided."""
    return 2 * stdtr(df, -np.abs(t))


def t_columns(values: Any, errors: Any, df: Any, level: float) -> dict[str, Any]:
    """The columns that follow an estimate in every table. There is one for `df` if each row has its own."""
    t, margin = ratio(values, errors), t_quantile(level, df) * errors
    limits = {"lower": values - margin, "upper": values + margin}
    return {"std_error": errors, "t": t, **({"df": df} if np.ndim(df) else {}), "p_value": t_p_value(t, df), **limits}


def f_p_value(f: Any, df: Any, df_resid: Any) -> Any:
    return fdtrc(df, df_resid, f)


def adjusted_p_values(p: Floats, method: str) -> Floats:
    """By "holm", "BH" or "bonferroni", as R's p.adjust: NaN is no test, and does not count."""
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    rising, count, result = p[order], len(order), np.full(len(p), np.nan)
    if method == "holm":
        result[order] = np.maximum.accumulate(rising * np.arange(count, 0, -1))
    elif method == "BH":
        result[order] = np.minimum.accumulate((rising * count / np.arange(1, count + 1))[::-1])[::-1]
    else:
        result[order] = rising * count
    return result.clip(max=1.0)


def ratio(top: Any, bottom: Any) -> Any:
    """top / bottom without a warning: NaN for 0/0, and infinite for anything else over 0."""
    with np.errstate(all="ignore"):
        return np.divide(top, bottom)


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def df_text(df: float) -> str:
    return f"{df:,.1f}".removesuffix(".0")
