"""The sentences for the notes of posteriors, probabilities and stated models."""

from __future__ import annotations

from betahat.errors import listing
from betahat.note import words
from betahat.posterior import notes
from betahat.table import number, p_value


@words(notes.ReferencePrior)
def _(note: notes.ReferencePrior) -> str:
    return (
        f"Exact under the reference prior 1/sigma²: each coefficient is Student's t on {note.df:,} df, so its interval "
        "is both equal-tailed and of highest density. Sigma's is equal-tailed."
    )


@words(notes.NormalPriors)
def _(note: notes.NormalPriors) -> str:
    priors = "a normal prior" if len(note.names) == 1 else "independent normal priors"
    return (
        f"Exact under {priors} on {listing(note.names)}, and the reference prior 1/sigma² on the rest. "
        "The intervals are equal-tailed."
    )


@words(notes.PriorsAgree)
def _(note: notes.PriorsAgree) -> str:
    together = f"; for all together it is {p_value(note.p_value)}" * (note.count > 1)
    return (
        "No sign of conflict between prior and data. The p-value is the chance, under the prior, of an estimate so "
        f"far from its mean{together}."
    )


_UNDER_CONFLICT = "Check the prior's units and the model before you rely on this posterior."


@words(notes.PriorConflict)
def _(note: notes.PriorConflict) -> str:
    digits = next((n for n in range(4, 16) if number(note.estimate, n - 1) != number(note.mean, n - 1)), 16)
    others = f" They also conflict for {listing(note.others)}." * bool(note.others)
    return (
        f"The prior and the data conflict. The data alone put {note.name} at {number(note.estimate, digits)} (standard "
        f"error {number(note.std_error, 3)}); under its prior of {number(note.mean, digits)} (sd {number(note.sd)}), "
        f"the chance of an estimate so far off is {p_value(note.p_value)}.{others} {_UNDER_CONFLICT}"
    )


@words(notes.JointConflict)
def _(note: notes.JointConflict) -> str:
    return (
        f"The priors and the data conflict, though no one prior stands out: under those on {listing(note.names)} "
        f"together, the chance of estimates so far off is {p_value(note.p_value)}. {_UNDER_CONFLICT}"
    )


@words(notes.SeveralPeaks)
def _(note: notes.SeveralPeaks) -> str:
    return (
        f"The posterior of {listing(note.names)} has more than one peak: either the data are right, or the prior is "
        "and sigma is larger. A median and an interval hide that."
    )


@words(notes.WithoutAliased)
def _(note: notes.WithoutAliased) -> str:
    return f"This is the posterior of the model without its aliased columns: {listing(note.names)}."


@words(notes.NoMean)
def _(note: notes.NoMean) -> str:
    lacks = "may have no mean" if note.informed else "of a t variable has no mean"
    return f"Trust the median and the intervals first: a ratio or an exponential {lacks}."


@words(notes.PredictiveT)
def _(note: notes.PredictiveT) -> str:
    return (
        f"From the predictive t distribution on {note.df:,} df, which allows for the uncertainty of the "
        "coefficients and of sigma. Far in a tail it leans wholly on the errors being normal."
    )


@words(notes.AssumedBaseline)
def _(note: notes.AssumedBaseline) -> str:
    return f"The baseline of {note.factor} is taken to be {note.level!r}, which has no coefficient."
