"""Whether the groups' coefficients differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtrc, ndtri_exp, stdtr

from betahat.arrays import Floats, Indices
from betahat.design.groups import Groups
from betahat.errors import ModelError
from betahat.estimation.fitting import least_squares
from betahat.inference.distributions import f_p_value, ratio
from betahat.inference.f_tests import FTest
from betahat.many import notes
from betahat.many.fits import Fits
from betahat.many.readers import HeldRows, StreamedRows
from betahat.many.results import NO_FIT
from betahat.many.subsets import InMemory, Matching
from betahat.note import Note, worded
from betahat.sources.base import Source
from betahat.spelling import either, option
from betahat.table import Table, notes_of


def alexander_govern(estimates: Floats, errors: Floats, df: Indices) -> float:
    """Chi-squared for independent estimates being equal, on one degree of freedom less than their number.

    Each one's t against the precision-weighted mean is turned into the normal deviate with the same tail area, so the
    test holds for small groups with unequal variances, where Cochran's Q rejects too often.
    """
    weights = np.square(errors.min() / errors)
    common = float(weights @ estimates / weights.sum())
    t = np.abs(estimates - common) / errors
    tails = stdtr(df, -t)
    far = np.sqrt((df - 0.5) * np.log1p(t**2 / df))  # Hill's first term, for a tail too small for float64
    deviates = np.where(tails > 1e-300, ndtri_exp(np.log(np.maximum(tails, 1e-300))), far)
    return float(np.square(deviates).sum())


def bartlett(sse: Floats, df: Indices) -> float:
    """The p-value of Bartlett's test that the variances are equal."""
    total = df.sum()
    statistic = total * np.log(sse.sum() / total) - df @ np.log(sse / df)
    return float(chdtrc(len(df) - 1, statistic / (1 + ((1 / df).sum() - 1 / total) / (3 * (len(df) - 1)))))


def _require_groups(fits: Fits) -> None:
    if fits.window or not fits.by:
        shared = "Windows overlap" if fits.window else "Responses share their rows"
        raise ModelError(
            f"{shared}, so their fits are not independent. This compares the groups of {option('by')} alone."
        )
    if fits.own_constants:
        raise ModelError(
            f"Each group has its own constants for {fits.own_constants[0]}, so its coefficients are on a scale "
            "of their own, and cannot be compared. Use plain columns, poly() with raw=True, or knots of your own."
        )


def heterogeneity(fits: Fits) -> Table:
    _require_groups(fits)
    results, responses = fits.results, fits.keys.responses
    # Beside an aliased column, a coefficient may have taken over some of that column's effect.
    incomparable = fits.rebased | (results.aliased.any(0) & ~np.isnan(results.coef))
    usable, rows = (results.se > 0) & np.isfinite(results.se) & ~incomparable, []
    for of_response in np.arange(len(fits.keys)).reshape(-1, fits.keys.per_response):
        for j, name in enumerate(fits.names):
            some = of_response[usable[j, of_response]]
            estimates = results.coef[j, some], results.se[j, some], results.df_of_tests[some]
            rows.append((name, len(some), alexander_govern(*estimates) if len(some) > 1 else np.nan))
    terms, groups, chi_squared = zip(*rows, strict=True)
    df = np.maximum(np.array(groups) - 1, 0)
    columns = {"response": np.repeat(np.array(responses, object), len(fits.names))} if responses else {}
    found = {"term": terms, "groups": groups, "chi_squared": chi_squared, "df": df, "p_value": chdtrc(df, chi_squared)}
    note = notes.Compared(int(np.count_nonzero(incomparable.any(0))))
    return Table(columns | found, "Whether each coefficient differs between the groups", [note])


def chow(fits: Fits) -> FTest:
    """F = ((pooled SSE - Σ SSE)/df) / (Σ SSE/Σ df_resid), as anova(lm(y ~ x), lm(y ~ g * x)) gives in R."""
    _require_groups(fits)
    instead = either("heterogeneity() compares each coefficient", "The summary compares each coefficient")
    if fits.robust:
        raise ModelError(f"Chow's F holds only for classical errors. {instead} by its {fits.robust} standard errors.")
    if len(fits.families) > 1:
        raise ModelError(f"Chow's F is for one response. {instead} for each of them.")
    (family,), results = fits.families, fits.results
    fitted = np.flatnonzero(results.route != NO_FIT)
    if len(fitted) < 2:
        raise ModelError("Fewer than two groups have a fit, so there is nothing to compare.")
    if family.reader is None:
        raise ModelError(f"Chow's F needs the fitted rows, and a loaded model holds none. {instead}.")
    pooled = least_squares(family.design.plan, _rows_of_all(fits, fitted))[0]
    sse, df_resid = results.sse[fitted], results.df_resid[fitted]
    if pooled.n != results.n[fitted].sum() or pooled.sse < sse.sum() * (1 - 1e-9):
        raise family.changed()
    df, extra = pooled.df_resid - int(df_resid.sum()), max(pooled.sse - float(sse.sum()), 0.0)
    f = float(ratio(ratio(extra, df), ratio(sse.sum(), df_resid.sum())))
    table = heterogeneity(fits)
    remarks = worded([*_sigma_notes(sse, df_resid, len(fits.keys) - len(fitted)), *notes_of(table)])
    hypothesis = (f"the same coefficients for every {' and '.join(fits.by)}",)
    p = float(f_p_value(f, df, df_resid.sum()))
    return FTest(hypothesis, f, df, int(df_resid.sum()), p, extra, Table(dict(table.items()), table.title), remarks)


def _rows_of_all(fits: Fits, fitted: Indices) -> Source:
    family = fits.families[0]
    if isinstance(family.reader, StreamedRows):
        family.source.check_unchanged()
        return Matching(family.source, fits.by, Groups(tuple(key[fitted] for key in family.reader.groups.keys)))
    assert isinstance(family.reader, HeldRows)
    spans = family.reader.of(fitted)
    return InMemory(family.source, spans.batch[spans.covered()[0]])


def _sigma_notes(sse: Floats, df: Indices, unfitted: int) -> Iterator[Note]:
    if unfitted:
        yield notes.LeftOutOfTest(unfitted)
    sse, df = sse[sse > 0], df[sse > 0]
    if len(df) > 1 and (p := bartlett(sse, df)) < 0.05:
        sigmas: Sequence[float] = np.sqrt(sse / df).tolist()
        yield notes.UnequalSigmas(min(sigmas), max(sigmas), p)
