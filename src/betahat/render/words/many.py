"""The notes on many fits."""

from __future__ import annotations

from betahat.errors import counted, listing
from betahat.many import notes
from betahat.note import words
from betahat.spelling import either
from betahat.table import number
from betahat.table.cells import p_clause

_ADJUSTMENTS = {
    "holm": "by Holm's method: the chance of any false finding under 0.05 is at most 5%",
    "bonferroni": "by Bonferroni's method: the chance of any false finding under 0.05 is at most 5%",
    "BH": "by Benjamini and Hochberg's method: of the findings under 0.05, at most 5% are expected to be false",
}


@words(notes.TooFewRows)
def _too_few(note: notes.TooFewRows) -> str:
    if not note.rows:
        return "No row can be used."
    return f"Too few rows: {note.rows:,} for {counted(note.coefficients, 'coefficient')}."


@words(notes.OneLevel)
def _one_level(note: notes.OneLevel) -> str:
    return f"{note.factor} has only one level, {note.level!r}, so there is nothing to compare."


@words(notes.NoBaseline)
def _no_baseline(note: notes.NoBaseline) -> str:
    return f"No row has the baseline {note.level!r} of {note.factor}."


@words(notes.Refused)
def _refused(note: notes.Refused) -> str:
    return note.message


@words(notes.Caveats)
def _caveats(note: notes.Caveats) -> str:
    parts = [f"The baseline of {factor} is {level!r}." for factor, level in note.baselines]
    parts += [f"Has no {listing(note.lacking, 3, 'or')}."] * bool(note.lacking)
    parts += [f"Aliased: {listing(note.aliased, 3)}."] * bool(note.aliased)
    return " ".join(parts + ["An exact fit."] * note.exact)


@words(notes.Some)
def _some(note: notes.Some) -> str:
    one, more = note.count == 1, note.count - len(note.keys)
    which = f"{counted(note.count, 'fit')} ({'; '.join(note.keys)}{f'; and {more:,} more' * bool(more)})"
    has, is_ = ("has", "is") if one else ("have", "are")
    match note.trait:
        case "missing":
            where = either("statistics()", "--statistics FILE")
            reason = f"{note.reason}" if one else f"For the first: {note.reason} {where} gives every reason."
            return f"{which} could not be made. {reason}"
        case "baseline":
            return (
                f"{which} {has} no rows at a factor's usual baseline, and so {'takes' if one else 'take'} the next "
                "level for it. The intercept and that factor's coefficients there cannot be compared with the others'."
            )
        case "lacking":
            return f"{which} {has} no rows at some level, and so no coefficient for it."
        case "aliased":
            return (
                f"{which} {has} a column that is constant or duplicates others. It has no coefficient there, and the "
                "others' take up its effect."
            )
    return f"{which} {is_} exact: no residual is left to estimate an error from."


@words(notes.RowsWithoutKey)
def _without_key(note: notes.RowsWithoutKey) -> str:
    return f"{counted(note.rows, 'row')} with no value in {listing(note.columns, last='or')} went into no fit."


@words(notes.OwnConstants)
def _own_constants(note: notes.OwnConstants) -> str:
    return (
        f"Each fit takes the constants of {listing(note.calls)} from its own rows, so the coefficients are not on one "
        "scale."
    )


@words(notes.LagsWithin)
def _lags(note: notes.LagsWithin) -> str:
    within = f", within each {listing(note.by)}" if note.by else ""
    reach = " Those of a window's first rows reach back before it." * note.windows
    return f"Lags follow {note.time or 'the order of the rows'}{within}.{reach}"


@words(notes.OwnErrors)
def _own_errors(note: notes.OwnErrors) -> str:
    rule = ", with a lag of 4 (n/100)^(2/9) rounded down" * (note.covariance == "HAC")
    return f"Each fit has its own {note.covariance} standard errors{rule}."


@words(notes.Overlapping)
def _overlapping(note: notes.Overlapping) -> str:
    return (
        "Windows share rows, so a coefficient's path wanders smoothly even if its true value never changes, and each "
        "interval holds for its own window alone."
    )


@words(notes.AdjustedAcrossFits)
def _adjusted(note: notes.AdjustedAcrossFits) -> str:
    return f"adjusted_p_value allows for making each test in every fit, {_ADJUSTMENTS[note.method]}."


@words(notes.Unrouted)
def _unrouted(note: notes.Unrouted) -> str:
    causes = [f"the {listing(note.by)} has no fit"] * bool(note.by)
    causes += ["no window had ended by then, or the latest has no fit"] * note.windows
    return f"No prediction for {counted(note.rows, 'row')}: {listing(causes, last='or') or 'there is no fit'}."


@words(notes.OutsideOwnRange)
def _outside(note: notes.OutsideOwnRange) -> str:
    return f"In {counted(note.rows, 'row')}, marked as extrapolated, a predictor is outside its fit's range."


@words(notes.LatestWindow)
def _latest(note: notes.LatestWindow) -> str:
    if note.time is None:
        return "Each row is predicted by the last window."
    return (
        f"Each row is predicted by the latest window that ends at or before its {note.time}, so a fitted row is in its "
        f"own window. New data with no column {note.time} is predicted by the last window."
    )


@words(notes.UnequalSigmas)
def _unequal(note: notes.UnequalSigmas) -> str:
    p, low, high = p_clause(note.p_value), number(note.low), number(note.high)
    return (
        f"F assumes one sigma for all groups, but theirs run from {low} to {high} (Bartlett's "
        f"{p}). Go by the tests of each coefficient, which do not assume it."
    )


@words(notes.Compared)
def _compared(note: notes.Compared) -> str:
    left_out = f" Left out of some: {counted(note.left_out, 'group')} with another baseline or an aliased column."
    return (
        "Each coefficient is compared by the groups' own standard errors (Alexander and Govern's test), with the other "
        f"coefficients free to differ.{left_out * bool(note.left_out)}"
    )


@words(notes.LeftOutOfTest)
def _left_out(note: notes.LeftOutOfTest) -> str:
    return f"Left out: {counted(note.groups, 'group')} with no fit."
