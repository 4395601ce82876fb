"""The sentences on a regression's autoregressive errors."""

from __future__ import annotations

from betahat.note import words
from betahat.render.summary import proportion
from betahat.spelling import option
from betahat.table import number
from betahat.timeseries import errors as notes


@words(notes.Persistent)
def _persistent(note: notes.Persistent) -> str:
    root = f"their largest root has modulus {proportion(note.modulus)}"
    if note.swings:
        return (
            f"The errors swing almost without dying down: {root}. If that is a season, give the formula its terms, "
            "such as month() or fourier()."
        )
    return (
        f"The errors are slow to return to 0: {root}, which {note.rows:,} rows can hardly tell from 1. The standard "
        "errors of the intercept, a trend and any slowly changing term are then too small. Compare a model of the "
        "changes, with diff()."
    )


@words(notes.ShortUnits)
def _short_units(note: notes.ShortUnits) -> str:
    return (
        f"Each {note.unit} has its own coefficients and, on average, {number(note.rows, 3)} rows. Fitting those makes "
        f"the errors' correlation look smaller than it is. Standard errors by {option('cluster', note.unit)}, in "
        f"place of {option('errors')}, do not depend on it."
    )


@words(notes.FlatLikelihood)
def _flat(note: notes.FlatLikelihood) -> str:
    return "The rows do not determine all of the errors' coefficients, which so have no standard errors. Lower the order."


@words(notes.NormalDraws)
def _normal_draws(note: notes.NormalDraws) -> str:
    return "The posterior of the errors' coefficients is taken as normal, with their estimates and standard errors."
