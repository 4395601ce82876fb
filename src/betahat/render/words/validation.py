"""The sentences of cross-validation, and of scores on new data."""

from __future__ import annotations

from betahat.errors import counted, listing
from betahat.note import words
from betahat.spelling import either
from betahat.table import number
from betahat.validation import notes


@words(notes.HowSplit)
def _how_split(note: notes.HowSplit) -> str:
    folds, column = f"{note.folds:,} folds", note.column
    rest = "and each was predicted by a fit to the others"
    if note.split == "rows":
        return f"The rows were dealt at random (seed {note.seed}) into {folds}, {rest}."
    if note.split == "clusters":
        return (
            f"The rows were dealt at random (seed {note.seed}) into {folds}, each {column} whole, {rest}. "
            f"So the errors are those for a new {column}."
        )
    if note.split == "column":
        return f"The values of {column} make {folds}, {rest}."
    return (
        f"The later half of the {f'values of {column}' if column else 'rows'} was cut into {folds}, and each was "
        "predicted by a fit to all that came before it."
    )


@words(notes.Unpredicted)
def _unpredicted(note: notes.Unpredicted) -> str:
    fitted = "the rows fitted for their fold" if note.in_folds else "the fitted rows"
    return (
        f"Left out of every figure: {note.rows:,} of the {counted(note.of, 'row')}, with a level or a combination of "
        f"values that {fitted} lack, and so with no prediction."
    )


@words(notes.Incomplete)
def _incomplete(note: notes.Incomplete) -> str:
    causes = listing(
        ["a missing value", *["a missing lag"] * note.lags, *["a weight of zero"] * note.weights], last="or"
    )
    lags = " To supply the first lags, include as many earlier rows as the longest lag."
    return f"Left out for {causes}: {counted(note.rows, 'row')}." + lags * note.lags


@words(notes.ErrorsInOwnUnit)
def _own_unit(note: notes.ErrorsInOwnUnit) -> str:
    text = f"The errors in {note.name} are those of its predicted {'mean' if note.by_mean else 'median'}."
    return text + f" They leave out {counted(note.undefined, 'row')} for which that is infinite or undefined." * bool(
        note.undefined
    )


@words(notes.SharedState)
def _shared_state(note: notes.SharedState) -> str:
    return (
        f"The knots or breaks of {listing(note.calls)} were placed once, on all rows, and are the same in every fold."
    )


@words(notes.OneFoldDominates)
def _one_fold_dominates(note: notes.OneFoldDominates) -> str:
    return (
        f"Fold {note.label} has {note.share:.0%} of the squared error; the others' RMSE is "
        f"{number(note.rmse_of_others)}. Look there for an outlier, or for rows far from all that were fitted."
    )


@words(notes.Caveat)
def _caveat(note: notes.Caveat) -> str:
    honest = either("the selection's own cross_validate()", "'betahat select --cross-validate'")
    return {
        "selected": f"These terms were chosen with the held-out rows in view, so the error is flattered. Use {honest}, "
        "which repeats the search in each fold.",
        "weighted": "Errors are averaged with the rows' weights.",
        "uncentred": "The model has no constant, so R² is about zero and not about the mean, as the fit's is.",
        "offset": "R² is that of the response less its offset, as the fit's is.",
        "no intervals": "This fit gives no interval for a single case, so there is no coverage to count.",
        "lags": "Each row was predicted from its observed lags, so these are not the errors of a longer forecast.",
        "forecasts": "Each fold was forecast from the end of the rows before it, so with more folds the horizon is "
        "shorter.",
        "stopped": "Some searches ran into the time limit, and their best model so far was used.",
    }[note.kind]


@words(notes.NeverChosen)
def _never_chosen(note: notes.NeverChosen) -> str:
    return f"Never chosen: {listing(note.terms)}."
