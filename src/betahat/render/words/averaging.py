"""The sentences on averages over models."""

from __future__ import annotations

import math
from typing import Any

from betahat.averaging import notes
from betahat.errors import counted, listing
from betahat.note import words
from betahat.spelling import option
from betahat.table.cells import number


@words(notes.AverageHeadline)
def _headline(note: notes.AverageHeadline) -> str:
    digits = note.log_count / math.log(10)
    models = counted(round(10**digits), "model") if digits < 10 else f"about 10^{digits:.0f} models"
    return f"{'Sampled' if note.draws else 'Exact'} average over {models} of {counted(note.terms, 'term')}"


@words(notes.Priors)
def _priors(note: notes.Priors) -> str:
    least, most = note.sizes
    g = "n" if note.unit_information else number(note.g)
    sizes = f"every size from {least:,} to {counted(most, 'term')} is equally likely" if least < most else "one model"
    hierarchy = (
        " A term comes only with those that it is built on, so their prior probabilities differ: judge each term's "
        "inclusion against its own prior."
    )
    return f"Priors: Zellner's, with g = {g}, on the coefficients; {sizes}.{hierarchy * note.counted}"


@words(notes.SimulationError)
def _simulation_error(note: notes.SimulationError) -> str:
    errors = (
        f"From {note.draws:,} draws in {note.chains} chains. The error columns are the standard errors of that "
        f"simulation: up to {note.largest:.2g} in a probability of inclusion."
    )
    if not note.unmixed:
        return errors
    return (
        f"The chains have not mixed: they disagree on {listing(note.unmixed)}, so these results are rough. Try "
        f"{option('draws', min(5 * note.draws, 10_000_000))}, or fewer terms. {errors}"
    )


@words(notes.TightPrior)
def _tight_prior(note: notes.TightPrior) -> str:
    g = float(f"{note.g:.2g}")
    width = (
        f"{note.factor:,.1f} times the usual width" if math.isfinite(note.factor) else "all the width that they have"
    )
    return (
        f"The leading model fits far more closely than this prior expects. The prior pulls "
        f"its coefficients towards 0, can hide small terms, and gives its intervals {width}. "
        f"{option('g', round(g) if g < 1e9 else g)} suits so close a fit."
    )


@words(notes.Undetermined)
def _undetermined(note: notes.Undetermined) -> str:
    return (
        f"No estimate for {listing(note.coefficients)}: these never vary, or other columns duplicate them in models "
        "that carry weight. Duplicates share their evidence in the probabilities of inclusion. Leave out a term that "
        "the others fix, write a set of 0/1 columns as one factor, or merge levels to fill an empty cell."
    )


_REMARKS: dict[str, Any] = {
    "intervals": lambda: (
        "A coefficient is 0 in the models that lack its term, and the estimate, sd and interval count those too. So an "
        "interval can end at exactly 0."
    ),
    "predictions": lambda: "Both intervals include the doubt about the model.",
    "saturated": (
        "The terms together can fit the {:,} rows exactly, so the result rests on the priors more than usual, and "
        "only each predictor's own range is checked for extrapolation.".format
    ),
    "constant": lambda terms, absorbed: (
        f"Left out of every model, for never varying{' within the absorbed levels' * absorbed}: {listing(terms)}."
    ),
    "absorbed": lambda: "The absorbed factors are in every model, with a flat prior on their effects.",
}


@words(notes.Remark)
def _remark(note: notes.Remark) -> str:
    return str(_REMARKS[note.topic](*note.details))
