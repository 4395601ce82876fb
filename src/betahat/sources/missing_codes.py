"""Numbers that stand for a missing value, such as -9999, and how they are told from true ones."""

from __future__ import annotations

import numpy as np

from betahat.sources.sums import Numbers

_NINES = [float("9" * whole + "." + "9" * decimals) for whole in range(2, 10) for decimals in range(4)]
_KIN = (77, 88, 97, 98, 777, 888, 997, 998, 7777, 8888, 9997, 9998, 777.7, 888.8)
_FILLS = (9.96921e36, 9.969209968386869e36, 3.4028235e38, 3.4028234663852886e38)
"""What netCDF files and rasters hold for no value."""
_EXACT = [sign * code for code in (*_NINES, *_KIN, *_FILLS) for sign in (1, -1)]
_EXACT += [-9, -9.99, -9.999, -999.25, -32767, -32768]
CODES = frozenset([*_EXACT, *(float(single) for code in _EXACT if float(str(single := np.float32(code))) == code)])


def uncoded(column: Numbers) -> Numbers:
    return column[~np.isin(column, list(CODES)) & ~np.isnan(column)].astype(np.float64)


@np.errstate(all="ignore")
def are_far(values: Numbers, others: Numbers) -> Numbers:
    """Which are codes far from the others. 99 is also a percentage, so a positive code must stand further off."""
    low, high = 2 * others.min(initial=0), 4 * np.abs(others).max(initial=0)
    is_far: Numbers = (values < low) | (values > high)
    is_far[is_far] = np.isin(values[is_far], list(CODES))
    return is_far


@np.errstate(all="ignore")
def _are_prices(others: Numbers, codes: Numbers) -> bool:
    """Whether they only end as the others do: 99.99 beside 4.99 and 19.99, or 999 beside 49 and 149."""
    distinct = np.unique(others)
    in_cents, whole = np.mean(np.round(others % 1, 2) == 0.99), np.sum(distinct % 10 == 9)
    return bool(0 < codes[0] <= codes[-1] < 1e9 and (in_cents >= 0.25 or whole > max(len(distinct) / 2, 1)))


def are_codes(found: Numbers, others: Numbers) -> bool:
    """Whether the distinct far values of a column stand for missing, given its other values."""
    if found.tolist() == [-9]:  # so small a number stands out only among many that are never negative
        return len(others) >= 12 and bool(others.min() >= 0)
    # 77, 88, 97 and 98 count only in the company of other codes.
    return len(others) > 2 and not np.isin(np.abs(found), _KIN[:4]).all() and not _are_prices(others, found)
