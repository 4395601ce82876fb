"""The sentences for the notes of posteriors, probabilities and stated models."""

from __future__ import annotations

from betahat.errors import listing
from betahat.note import words
from betahat.posterior import notes


@words(notes.ReferencePrior)
def _(note: notes.ReferencePrior) -> str:
    return (
        f"Exact under the reference prior 1/sigma²: each coefficient is Student's t on {note.df:,} df, so its interval "
        "is both equal-tailed and of highest density. Sigma's is equal-tailed."
    )


@words(notes.WithoutAliased)
def _(note: notes.WithoutAliased) -> str:
    return f"This is the posterior of the model without its aliased columns: {listing(note.names)}."


@words(notes.NoMean)
def _(note: notes.NoMean) -> str:
    return "Trust the median and the intervals first: a ratio or an exponential of a t variable has no mean."


@words(notes.PredictiveT)
def _(note: notes.PredictiveT) -> str:
    return (
        f"From the predictive t distribution on {note.df:,} df, which allows for the uncertainty of the "
        "coefficients and of sigma. Far in a tail it leans wholly on the errors being normal."
    )


@words(notes.AssumedBaseline)
def _(note: notes.AssumedBaseline) -> str:
    return f"The baseline of {note.factor} is taken to be {note.level!r}, which has no coefficient."
