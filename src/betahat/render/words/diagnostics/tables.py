"""The notes under the tables of rows and of collinearity."""

from __future__ import annotations

from betahat.diagnostics import notes
from betahat.errors import counted, listing
from betahat.note import words
from betahat.spelling import either
from betahat.table import number


@words(notes.PressFigures)
def _(note: notes.PressFigures) -> str:
    return f"PRESS is {number(note.press)}, and predicted R² {note.r_squared:.4f}."


@words(notes.RowsOfLeverageOne)
def _(note: notes.RowsOfLeverageOne) -> str:
    return (
        f"Leverage is 1 in row{'s' * (len(note.rows) > 1)} {listing(note.rows)}: the fit passes through such a row "
        "whatever its response, so its scaled residuals and Cook's distance are 0/0, and undefined. Nor can other rows "
        f"predict it, so PRESS, {number(note.press)}, is the sum over the other {counted(note.others, 'row')}."
    )


@words(notes.ScaledMeasures)
def _(note: notes.ScaledMeasures) -> str:
    return {
        "exact": "The fit is exact, so scaled residuals and Cook's distances are 0/0, and undefined.",
        "one df": "Without one of its rows the fit is exact, so studentized residuals are undefined.",
        "robust": "Scaled measures use the classical s, not the fit's robust covariance.",
        "no leverage": "Beside the largest, the absorbed factors have too many levels, so leverage and "
        "the measures that need it are not found.",
        "rough leverage": "The absorbed levels are too many for exact leverage, so scaled residuals are rough.",
        "innovations": "With autoregressive errors, a fitted value is the prediction from the rows before, and a "
        "residual is its innovation. Leverage and influence are those of the whitened rows.",
        "checked innovations": "The checks of rows, variance, normality and autocorrelation are on the innovations.",
    }[note.caveat]


@words(notes.CentringEases)
def _(note: notes.CentringEases) -> str:
    return (
        f"{listing(note.terms)} overlap because they are powers or products of values far from 0. Centring eases "
        f"that, and leaves the fitted values as they are: {note.formula}"
    )


@words(notes.Inflated)
def _(note: notes.Inflated) -> str:
    if not note.terms:
        return "No term's variance is inflated enough to matter."
    return (
        f"The data can hardly tell the effect of {listing(note.terms)} from those of other terms. Predictions within "
        "the data are unharmed, but single coefficients are unsteady: test overlapping terms together, combine them, "
        f"or leave one out. For prediction, {either('shrink()', 'betahat shrink')} steadies them by ridge or the lasso."
    )


@words(notes.InflationCaveat)
def _(note: notes.InflationCaveat) -> str:
    return {
        "wide terms": "A term's VIF multiplies over its columns, so compare terms by the VIF per df, or by its root, "
        "the SE factor: the widening of intervals.",
        "uncentred": "With no intercept, correlations and inflation are measured about 0, not about the means.",
        "within": "Correlations and inflation are measured within the absorbed factors' levels.",
        "whitened": "Inflation is that of the rows as the autoregressive errors whiten them.",
        "robust": "Inflation describes the classical variances, not the robust ones. Posterior correlations hold only "
        "for the classical model, and are left out.",
    }[note.caveat]
