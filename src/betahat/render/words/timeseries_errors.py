"""The sentences on a regression's autoregressive errors."""

from __future__ import annotations

from betahat.note import words
from betahat.render.summary import proportion
from betahat.spelling import option
from betahat.table import number
from betahat.timeseries import errors as notes


@words(notes.Drifting)
def _drifting(note: notes.Drifting) -> str:
    return (
        f"The errors are slow to return to 0: their coefficients add up to {proportion(note.total)}, which "
        f"{note.rows:,} rows can hardly tell from 1. The standard errors of the intercept, a trend and any slowly "
        "changing term may be much too small. Compare a model of the changes, with diff()."
    )


@words(notes.Undamped)
def _undamped(note: notes.Undamped) -> str:
    return (
        f"The errors swing with a period of {number(note.period, 3)} steps, and hardly die down. If that is a season "
        "which the formula lacks, add its terms, such as month() or fourier()."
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
    return "The rows do not determine the errors' coefficients, which so have no standard errors. Lower the order."


@words(notes.ErrorCycles)
def _cycles(note: notes.ErrorCycles) -> str:
    posterior = (
        " Probability is that of the roots being complex, and so a cycle at all. It and the intervals take the "
        "posterior of the errors' coefficients as normal."
    )
    return (
        f"Period and half-life are in {note.step}; each step shrinks a swing to the fraction modulus. Share is the "
        f"part of the fitted errors' variance at periods near that one.{posterior * note.with_intervals}"
    )
