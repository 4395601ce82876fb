"""The sentences on searches, extensions and importance."""

from __future__ import annotations

from typing import Any

from betahat.errors import counted, listing
from betahat.note import words
from betahat.selection import notes
from betahat.spelling import either, option
from betahat.table import p_value

_STOPPED = {"time limit": "reached its time limit", "interrupted": "was interrupted"}


def _flattered(whose: str, honest: str, check: str) -> str:
    return (
        f"{whose} p-values, intervals and R² take no account of the search, so they flatter the model; "
        f"{honest} gives the honest error and R², and {check} shows what the search finds by luck."
    )


def _r_squared(centred: bool) -> str:
    return "R²" if centred else "uncentred R²"


@words(notes.Headline)
def _headline(note: notes.Headline) -> str:
    method = "Best subset" if note.method == "best" else f"{note.method.capitalize()} search"
    cut = ", cut short" if note.stopped else ""
    return f"{method} by {note.criterion}{cut}: {note.chosen:,} of {counted(note.candidates, 'term')}"


@words(notes.Selected)
def _selected(note: notes.Selected) -> str:
    search = note.search
    method = "best-subset" if search.method == "best" else search.method
    cut = f" that {_STOPPED[search.stopped]}" if search.stopped else ""
    return (
        f"This model was selected by {search.criterion} from {counted(search.candidates, 'candidate term')}, in a "
        f"{method} search{cut}. {_flattered('Its', 'cross-validating the search', 'a noise check')}"
    )


@words(notes.Extent)
def _extent(note: notes.Extent) -> str:
    examined = counted(note.examined, "model")
    if note.stopped:
        return (
            f"The search {_STOPPED[note.stopped]} after {examined}. This is the best so far, and a better one may "
            "exist."
        )
    if note.method == "best":
        return "This is the proven optimum: every other model was either scored or ruled out by a bound."
    exact = f"; {option('method', 'best')} cannot" if note.can_be_exact else ""
    return f"Examined {examined}. A {note.method} search can miss the best one{exact}."


def _same_rows(n: int, dropped: tuple[tuple[str, int], ...]) -> str:
    causes = listing(f"{count:,} with {cause}" for cause, count in dropped)
    return f"Every model was scored on the same {counted(n, 'row')}{f' (dropped: {causes})' if causes else ''}."


_CAUTIONS: dict[str, Any] = {
    "slowed by aliasing": lambda: (
        "Each aliased candidate multiplies the work. Write a set of 0/1 columns as one factor, or drop one."
    ),
    "kept": lambda *terms: f"In every model: {listing(terms)}.",
    "max size": lambda size: f"Only models of at most {counted(size, 'term')} could be chosen.",
    "saturated": lambda n, k: (
        f"The candidates can fit the {n:,} rows exactly, which proves nothing, so the search was held to "
        f"{counted(k, 'coefficient')}; {option('max_size')} sets another limit. With so many candidates, every "
        "criterion admits some by luck."
    ),
    "few rows": lambda: (
        f"With so few rows for each coefficient AIC favours large models; {option('criterion', 'aicc')} corrects for "
        "that."
    ),
    "exact": lambda: (
        "The chosen model fits exactly. Among exact fits, the one with the fewest coefficients ranks first."
    ),
    "flattered": lambda: _flattered(
        "The chosen model's", either("cross_validate()", "--cross-validate"), either("noise_check()", "--noise-check")
    ),
    "same rows": _same_rows,
    "aliased": lambda *terms: (
        f"Other candidates duplicate all or part of {listing(terms)}. k counts only the coefficients that can be "
        "estimated, and of equivalent models the one with the earlier terms ranks first."
    ),
    "uncentred": lambda: (
        "With no intercept, R² and F are uncentred here for every model, so that they can be compared."
    ),
    "rough": lambda: (
        "Some candidates are so nearly collinear that the search's own scores are only rough, and it may have missed "
        "a better model. The models listed have exact fits of their own. Centre a variable before raising it to a "
        "power, or leave out one of two near twins."
    ),
    "gain": "Gain is how far the search improved {}, from the model with no candidate in it.".format,
    "cut short": "The check was cut short after {:,} of its {:,} runs.".format,
    "padding": "Means of {:,} draws. The last column is the share of them in which the noise improved AIC.".format,
    "as it stands": lambda centred, r_squared, aic: (
        f"The model as it stands has {_r_squared(centred)} {r_squared:.4f} and AIC {aic:,.1f}. Gain is the rise in R²."
    ),
    "no offers": lambda: (
        f"The model has no interaction or square to offer. Try {option('unused', True)}, or name terms in "
        f"{either('groups=', '--group')}."
    ),
    "fewer rows": (
        "Where n is under {:,}, the candidate has missing values, and the model was fitted to the same n rows with "
        "and without it. Compare such a row with the others by aic_change, not by aic.".format
    ),
    "robust": lambda name: (
        f"F tests assume the classical model and this fit uses {name} standard errors, so they are left out. Add a "
        f"term, and use {either('test()', 'betahat test')} on it."
    ),
    "many tests": "The p-values do not allow for the search: {:,} candidates were tried.".format,
    "importance": lambda centred, r_squared, within: (
        "Alone and last are the rise in R² when a term enters first and last. LMG is its mean over the orders of "
        f"entry, and adds up to the model's {'within ' * within}{_r_squared(centred)}, {r_squared:.4f}; "
        "share is its part of that."
    ),
    "precedence": lambda: (
        "No term enters before those that it is built on, so that neither origin nor baseline matters."
    ),
    "sampled": "LMG is estimated from {:,} random orders, and the error beside it is that of the sampling.".format,
}


@words(notes.Caution)
def _caution(note: notes.Caution) -> str:
    return str(_CAUTIONS[note.topic](*note.details))


@words(notes.NoiseVerdict)
def _noise_verdict(note: notes.NoiseVerdict) -> str:
    in_noise = (
        f"In noise, the search selected something in {note.fooled:.0%} of the runs, and in {note.significant:.0%} of "
        "the runs the usual F test called that significant at 5%."
    )
    if not note.chose_any:
        return f"{in_noise} On the data it selected nothing."
    count = f"It gained as much as on the data in {note.as_good:,} of {counted(note.runs, 'run')}"
    meaning = (
        "so the candidates do tell something of the response, though not every selected term need be real"
        if note.p_value <= 0.05
        else "so its gain on the data could be luck"
        if note.as_good
        else "but it takes 19 runs or more to tell its gain from luck"
    )
    return f"{in_noise} {count} (p = {p_value(note.p_value)}), {meaning}."


@words(notes.Unscorable)
def _unscorable(note: notes.Unscorable) -> str:
    if note.cause == "unusable":
        kinds = {"identifier": "an identifier", "no values": "neither numbers nor text"}
        return f"it is {kinds.get(str(note.detail), note.detail)}"
    return {
        "exact": "the model already fits exactly",
        "few rows": "too few rows would be left to test it",
        "identifier": "with so many levels, it is an identifier",
        "duplicate": "it duplicates what the model has",
        "wide": "it would take more than {:,} columns",
        "missing": "it is missing in every row used",
        "error": "it cannot be fitted; add it to the formula to see why",
    }[note.cause].format(note.detail)


@words(notes.NotScored)
def _not_scored(note: notes.NotScored) -> str:
    return f"Not scored: {listing(note.terms)} ({note.reason})."
