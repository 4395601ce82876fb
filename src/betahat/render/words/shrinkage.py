"""The sentences of ridge and the lasso."""

from __future__ import annotations

import math

from betahat.errors import listing
from betahat.note import words
from betahat.shrinkage import notes
from betahat.spelling import either, option
from betahat.table import number


@words(notes.NoTests)
def _no_tests(note: notes.NoTests) -> str:
    text = "The coefficients are biased on purpose, to predict better, so they have no standard errors or p-values."
    dropped = " A term that is left out may still matter: of terms that overlap, the lasso often keeps only one."
    return text + dropped * (note.method == "lasso")


@words(notes.ErrorOfChoice)
def _error_of_choice(note: notes.ErrorOfChoice) -> str:
    score = either("score()", "'betahat score'")
    return f"The same folds chose the penalty, which can flatter its error a little; {score} on new rows does not."


@words(notes.PathEnd)
def _path_end(note: notes.PathEnd) -> str:
    if note.end == "largest":
        terms = "the penalised terms" if note.kept else "the terms"
        return f"The penalty is the largest on the path: cross-validation finds no clear gain from {terms}."
    if note.end == "level":
        return "The penalty is the smallest on the path, where the error has levelled off: a larger one is no better."
    return (
        "The penalty is the smallest on the path, and the error is still falling there. See whether the response is "
        "an exact function of some predictors."
    )


@words(notes.ConstantTerms)
def _constant_terms(note: notes.ConstantTerms) -> str:
    spanned = ", or a combination of the terms that are not penalised" * note.kept
    return f"Constant in the rows used{spanned}, and so given the coefficient 0: {listing(note.names)}."


@words(notes.TiedTerms)
def _tied_terms(note: notes.TiedTerms) -> str:
    return (
        f"Left out, but duplicated by terms that are in: {listing(note.names)}. The lasso cannot choose among "
        "duplicates, and takes the first; the fitted values are the same either way."
    )


@words(notes.DependentTerms)
def _undetermined(note: notes.DependentTerms) -> str:
    return (
        f"The columns of {listing(note.names)} are not independent in the rows used, as happens with an empty cell, so "
        "other coefficients would give the same fit. A new case whose prediction would depend on that gets none."
    )


@words(notes.NoIntervals)
def _no_intervals(note: notes.NoIntervals) -> str:
    text = "A penalised fit has no intervals, since its bias is not known."
    return text if math.isnan(note.rmse) else f"{text} By cross-validation, its RMSE is {number(note.rmse)}."


@words(notes.UndoneScale)
def _undone_scale(note: notes.UndoneScale) -> str:
    text = f"In the unit of {note.name}, undoing the response's scale gives the median."
    if note.has_mean:
        return f"{text} The mean is the one that normal errors of the cross-validated size imply."
    return f"{text} The mean depends on the size of the errors on new rows; for it, fit with {option('folds', 10)}."
