"""What the checks found, in English."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from betahat.diagnostics import notes
from betahat.errors import counted, listing
from betahat.note import words
from betahat.table import number, p_value
from betahat.table.cells import p_clause

if TYPE_CHECKING:
    from betahat.diagnostics.finding import Finding


def sentence(finding: Finding) -> str:
    """What a check found."""
    text = str(finding.note)
    if finding.restated:
        return f"Once {_MENDED[finding.cause]}, {text[0].lower()}{text[1:]}"
    if not finding.cause:
        return text
    if finding.cause == "unit root":
        return f"{text} That cannot be judged while there is a unit root."
    if finding.cause == "normality":
        return f"{text} That may be no more than the errors' non-normality."
    outcome = "ends" if finding.check != "unequal variance" or finding.cause not in _ROBUST else "no longer matters"
    if finding.verdict == "doubtful":
        return f"{text} Once {_MENDED[finding.cause]}, only a doubt remains."
    return f"{text} That {outcome} once {_MENDED[finding.cause]}."


_ROBUST = ("kind of response", "repeated units")
_MENDED = {
    "kind of response": "the standard errors are robust",
    "response scale": "the scales are changed",
    "trend and season": "the trend and the season are in the model",
    "curvature": "the curve is in the model",
    "lack of fit": "the values are fitted as levels",
    "interactions": "the interaction is in the model",
    "outliers": "the outliers are left out",
    "influence": "the influential rows are left out",
    "repeated units": "the units are allowed for",
    "unequal variance": "the unequal variance is allowed for",
    "others": "the other problems are mended",
    "autocorrelation": "the autocorrelation is allowed for",
}


def row_names(rows: Sequence[notes.Row]) -> str:
    names = (f"{row.number} ({row.label})" if row.label else row.number for row in rows)
    return f"row{'s' * (len(rows) > 1)} {listing(names, 12)}"


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def coefficient_moves(moves: Sequence[notes.Move]) -> str:
    def one(move: notes.Move) -> str:
        if math.isnan(move.after):
            return f"the coefficient of {move.name}, now {number(move.before, 3)}, cannot be estimated"
        digits = next((d for d in range(3, 7) if number(move.before, d) != number(move.after, d)), 3)
        text = f"the coefficient of {move.name} goes from {number(move.before, digits)} to {number(move.after, digits)}"
        crosses = min(move.p_before, move.p_after) < 0.05 <= max(move.p_before, move.p_after)
        return text + f" (its p from {p_value(move.p_before)} to {p_value(move.p_after)})" * crosses

    return ", and ".join(map(one, moves)).replace(", and the coefficient of", ", and that of")


_OBSTACLES: dict[notes.Obstacle, str] = {
    "no clusters": "The errors are not clustered.",
    "no time": "No column was named as the time, or looks like one that rises with the rows.",
    "no season": "No trend or season is left to try.",
    "repeated times": "Times repeat, so the rows are several series. Name the column of units.",
    "short units": "No unit has enough rows in a row to show it.",
    "same places": "A row's nearest neighbours are the other rows of its own unit.",
    "frequencies": "Rows that stand for several cases each have no order, and no neighbours.",
    "panel": "The rows are several series, and this check is for one.",
    "exact": "The fit is exact.",
    "few rows": "Too few rows are left over to check this with.",
    "two values": "This does not apply to a response of two values.",
    "no curve": "No numeric predictor has a curve left to try.",
    "no repeats": "No numeric predictor has a few values that repeat.",
    "no pair": "No pair of predictors is left to try.",
    "no column": "The data has no other column that could be a predictor.",
    "no unit": "No other column looks like the name of a person, a firm or another unit with several rows.",
    "compound response": "The response is not a power or the log of one column.",
    "tied scale": "With an offset, or with no intercept, the model is tied to the response's scale.",
    "negative": "Some values of {} are negative, which no log or root allows.",
    "few values": "The values of {} are too few, or too extreme, to compare scales.",
    "no predictor": "The model has no predictor to check this along.",
    "one predictor": "The predictors use fewer than two columns, and a column's own powers and lags are not checked.",
    "sorted": "The rows are sorted by the response, so their order says nothing. Name a time column.",
    "no coordinates": "No columns of latitude and longitude were found. Name two as the coordinates.",
    "few places": "There are too few places.",
}


@words(notes.NotChecked)
def _(note: notes.NotChecked) -> str:
    return _OBSTACLES[note.obstacle].format(note.name)


def _weak_term(thing: str, strength: notes.Strength) -> str:
    """Of a further term, named with its p-value, that is no more than a best guess."""
    if strength == "small":
        return f"Adding {thing} would remove under 1% of the residual variance: too little to matter."
    return f"The best of the terms tried is {thing}, and chance often gives as much among so many."


@words(notes.FurtherTerm)
def _(note: notes.FurtherTerm) -> str:
    subjects, p = listing(note.subjects, 5), p_clause(note.p_value)
    if note.kind == "pure error":
        return f"The model misses the means of replicates ({p}), though no one predictor accounts for that."
    thing, absence = {
        "curve": (f"a curve in {subjects}", f"curvature in {counted(note.tried, 'predictor')}"),
        "lack of fit": (f"a mean for each value of {subjects}", f"lack of fit in {counted(note.tried, 'predictor')}"),
        "pair": (f"the interaction {subjects}", f"an interaction in {counted(note.tried, 'pair')}"),
    }[note.kind]
    match note.strength:
        case "none":
            return f"No sign of {absence}."
        case "chance" | "small":
            return _weak_term(f"{thing} ({p})", note.strength)
        case "doubtful":
            return f"The model may need {thing} ({p})."
    p += f" for {note.subjects[0]}" * (len(note.subjects) > 1)
    return {
        "curve": f"The effect is curved for {subjects} ({p}).",
        "lack of fit": f"The model misses the means at the repeated values of {subjects} ({p}).",
        "pair": f"The model lacks the interaction{'s' * (len(note.subjects) > 1)} {subjects} ({p}).",
    }[note.kind]


@words(notes.LeftOut)
def _(note: notes.LeftOut) -> str:
    (first, *others), p = note.columns, p_clause(note.p_value)
    if note.strength == "none":
        return f"No sign of a pattern in {counted(note.tried, 'other column')}."
    if note.strength == "small":
        return _weak_term(f"{first} ({p})", "small")
    if note.strength != "clear":
        return f"No other column clearly adds to the model; the best of {note.tried:,} is {first} ({p})."
    text = f"The residuals show a pattern by {first} ({p}){f', and also by {listing(others, 3)}' * bool(others)}."
    if note.rows_lost:
        text += f" Adding {first} would lose {counted(note.rows_lost, 'row')}, where it is missing."
    if note.moves and note.moves[0].distance < 0.5:
        return f"{text} With {first}, no present coefficient moves by half a standard error."
    return text + (f" With {first}, {coefficient_moves(note.moves)}." if note.moves else "")


@words(notes.ScaleOfResponse)
def _(note: notes.ScaleOfResponse) -> str:
    power = "" if math.isnan(note.power) else f"the best power is {note.power:z.2f}, where 0 is the log"
    if abs(note.power) == 2:
        power = f"the best power is {note.power:g} or beyond"
    beside = f", with {listing(note.predictors)} among the predictors" * bool(note.predictors)
    if note.strength in ("clear", "doubtful"):
        suits = "suits" if note.strength == "clear" else "may suit"
        evidence = "; ".join(filter(None, [p_clause(note.p_value), power]))
        return f"The model {suits} {note.better} better than {note.current}{beside} ({evidence})."
    return f"No other simple scale is clearly better than {note.current}{beside}{f' ({power})' * bool(power)}."


@words(notes.KindOfResponse)
def _(note: notes.KindOfResponse) -> str:
    values = listing(map(number, note.values))
    match note.kind:
        case "measurement":
            return "The response has neither a handful of values, nor a pile of rows at a floor or a ceiling."
        case "pile":
            return (
                f"{note.name} is {values} in {note.share:.0%} of the rows, at one end of its range. The fit can "
                "describe its mean, but intervals for single cases will be wrong."
            )
        case "few values":
            return f"{note.name} takes only the values {values}, so intervals for single cases will be rough."
    text = f"{note.name} takes only the values {values}, so the fit is a linear model of a probability."
    return text + (f" The {note.covariance} standard errors allow for its unequal variance." if note.covariance else "")


@words(notes.RepeatedUnits)
def _(note: notes.RepeatedUnits) -> str:
    size = f"correlation {note.correlation:z.2f}, {p_clause(note.p_value)}"
    if note.strength == "none":
        return f"No sign that rows with the same {note.column} have like residuals."
    if note.strength in ("small", "chance"):
        return f"Rows with the same {note.column} agree too little to matter ({size})."
    units = f"{counted(note.units, 'unit')}, " if note.units else ""
    text = f"Rows with the same {note.column} {'may ' * (note.strength != 'clear')}have like residuals ({units}{size})"
    if note.handled:
        return f"{text}. The clustered standard errors allow for that."
    if note.clustered_by:
        return f"{text}. Clustering by {listing(note.clustered_by)} does not allow for that."
    return (
        f"{text}, so they are not independent, as the standard errors assume."
        if note.strength == "clear"
        else f"{text}."
    )


@words(notes.ClusterSizes)
def _(note: notes.ClusterSizes) -> str:
    uneven = note.effective < 0.8 * note.count
    text = f"There are {note.count:,} clusters by {note.column}"
    text += f", so uneven that they count for about {note.effective:.0f}" * uneven
    if not note.few:
        return f"{text}: enough for the usual clustered errors."
    if note.corrected:
        return f"{text}. CR2 allows for that."
    text += ". With so few," if note.effective < 30 else f", but {note.term} rests on few of them. So"
    wider = f": with CR2, that of {note.term} is {number(note.widening, 2)} times as wide" * (note.widening >= 1.05)
    return f"{text} the usual intervals tend to be too narrow{wider}."


@words(notes.TrendAndSeason)
def _(note: notes.TrendAndSeason) -> str:
    thing = f"a {note.kind} in {note.time} ({p_clause(note.p_value)})"
    return {
        "clear": f"The model lacks {thing}.",
        "doubtful": f"The model may lack {thing}.",
        "none": f"No sign that the model lacks a steady trend or a season in {note.time}.",
    }.get(note.strength, _weak_term(thing, note.strength))


@words(notes.ShortPanel)
def _(note: notes.ShortPanel) -> str:
    return (
        f"With the response's own past among the predictors, and an effect for each {note.unit} from about "
        f"{note.periods:.0f} rows, the lag's coefficient is biased downwards (Nickell's bias), and no test of "
        "autocorrelation holds."
    )


@words(notes.UnequalSpread)
def _(note: notes.UnequalSpread) -> str:
    p = p_clause(note.p_value)
    if note.strength == "none":
        return "No sign that the residuals' spread changes."
    if note.strength in ("small", "chance"):
        return f"The residuals' spread changes too little to matter ({p})."
    changes = "changes" if note.strength == "clear" else "may change"
    text = f"The residuals' spread {changes} with {note.driver}, by a factor of about {number(note.factor, 2)} ({p})."
    return text + (f" The {note.covariance} standard errors allow for that." if note.covariance else "")


@words(notes.Shape)
def _(note: notes.Shape) -> str:
    p = p_clause(note.p_value)
    if note.strength == "none":
        return "No sign that the residuals are not normal."
    if note.strength in ("small", "chance"):
        return f"The residuals are not quite normal ({p}), but too close to matter."
    if abs(note.skewness) >= max(0.5, note.kurtosis / 5):
        shape = f"are skewed to the {'right' if note.skewness > 0 else 'left'} (skewness {note.skewness:.1f}"
    else:
        shape = f"have {'heavy' if note.kurtosis > 0 else 'short'} tails (excess kurtosis {note.kurtosis:.1f}"
    return f"The residuals {'are not' if note.strength == 'clear' else 'may not be'} normal: they {shape}, {p})."


@words(notes.Outliers)
def _(note: notes.Outliers) -> str:
    p = f"{p_clause(note.p_value)} allowing for the number of rows"
    rows = _capital(row_names(sorted(note.rows) if note.masked else note.rows[:1]))
    if note.masked:
        return f"{rows} lie far from the fit of the others, and some mask the rest ({p})."
    side = "above" if note.residual > 0 else "below"
    if math.isinf(note.studentized):
        return f"{rows} lies {side} an exact fit of all the others."
    text = f"{rows} lies {number(abs(note.residual), 3)} {side} the fit"
    size = f"studentized residual {number(note.studentized, 2 + (abs(note.studentized) >= 10))}"
    if note.strength == "none":
        return f"{text} ({size}): the furthest, and within what chance allows."
    if note.strength == "doubtful":
        return f"{text}, further than is usual ({size}, {p})."
    others = f" So {'does' if note.count == 2 else 'do'} {counted(note.count - 1, 'other row')}." * (note.count > 1)
    others += " No gap parts them from the rest: they are the end of a long tail." * (note.count > 5 and not note.apart)
    return f"{text}, further than chance allows ({size}, {p}).{others}"


def _cooks(note: notes.InfluentialRows | notes.NoInfluence) -> str:
    return f"Cook's distance {number(note.cooks_distance, 2)}{' for the slopes' * note.of_slopes}"


@words(notes.InfluentialRows)
def _(note: notes.InfluentialRows) -> str:
    one, rows = len(note.rows) == 1, row_names(note.rows)
    them = "it" if one else "them"
    if math.isnan(note.cooks_distance):
        text = f"{_capital(rows)} alone {'sets' if one else 'set'} a slope (leverage 1), which no other row can check."
    else:
        size = f"{_cooks(note)}{' together' * (not one)}"
        text = f"The fit leans on {rows}{', which the other rows contradict' * note.contradicted} ({size})."
    return text + (f" Without {them}, {coefficient_moves(note.moves)}." if note.moves else "")


@words(notes.NoInfluence)
def _(note: notes.NoInfluence) -> str:
    size = f"{_cooks(note)}, in {row_names([note.row])}"
    if not note.alone:
        return f"No row moves a coefficient by much (the most is {size})."
    return (
        f"Leverage is 1 in {counted(note.alone, 'row')}, such as the only row of a level: the fit follows such a row "
        f"exactly, and cannot check it. No other row moves a coefficient by much (the most is {size})."
    )


@words(notes.Overlap)
def _(note: notes.Overlap) -> str:
    text, vif = "", number(note.vif, 2)
    if note.inflated:
        text = (
            f"{listing(note.terms, 6)} carry much the same information: the overlap makes the interval for "
            f"{note.terms[0]} {number(note.vif**0.5, 2)} times as wide (VIF {vif}). Single coefficients are unsteady, "
            "though predictions within the data are not."
        )
    elif not note.aliased:
        text = f"Overlap among the predictors is {'slight' if note.vif < 5 else 'moderate'}: the greatest VIF is {vif}."
    if note.aliased:
        text += f" The rest of the model fixes {listing(note.aliased, 4)} exactly, so no separate effect can be had."
    return text.strip()


def _order(time: str | None) -> str:
    return f"the order of {time or 'the rows'}"


@words(notes.Autocorrelation)
def _(note: notes.Autocorrelation) -> str:
    size = f"correlation {note.correlation:z.2f} at lag {note.lag}"
    size += f", Durbin-Watson {note.durbin_watson:.2f}" * (not math.isnan(note.durbin_watson))
    order = _order(note.time) + f" within each {note.unit}" * bool(note.unit)
    if note.strength == "none":
        return f"No sign of autocorrelation in {order} ({size})."
    size += f", {p_clause(note.p_value)}"
    if note.strength in ("small", "chance"):
        return f"Too little autocorrelation to matter in {order} ({size})."
    subject = "The innovations" if note.consequence == "innovations" else "Residuals"
    text = f"{subject} {'may ' * (note.strength != 'clear')}depend on those before them, in {order} ({size})."
    return text + {
        "bias": " With the response's own past among the predictors, that would bias the coefficients.",
        "handled": f" The {note.covariance} standard errors allow for that.",
        "long memory": f" The memory may be too long for {note.covariance} standard errors.",
        "errors": " That may only show how the file was sorted." * (note.time is None),
    }.get(note.consequence, "")


@words(notes.UnitRoot)
def _(note: notes.UnitRoot) -> str:
    size = f"correlation {note.correlation:z.2f} at lag 1"
    if not math.isnan(note.statistic):
        size += f"; Engle-Granger t {note.statistic:.1f}, with the 5% limit at {note.critical:.1f}"
    if note.strength == "none":
        return f"In {_order(note.time)}, the residuals keep returning to 0 ({size})."
    if note.strength == "doubtful":
        return f"In {_order(note.time)}, the residuals are slow to return to 0, and may be wandering ({size})."
    return (
        f"In {_order(note.time)}, the residuals wander, and cannot be shown to return to 0 ({size}). Unrelated series "
        "that wander often seem related, and no robust standard errors mend that."
    )


@words(notes.Regional)
def _(note: notes.Regional) -> str:
    places, size = listing(note.coordinates), f"Moran's I {note.morans_i:z.2f}"
    if note.strength == "none":
        return f"No sign of clustering by {places} ({size})."
    size += f", {p_clause(note.p_value)}"
    if note.strength in ("small", "chance"):
        return f"Too little clustering to matter by {places} ({size})."
    text = f"Rows near each other in {places} {'may ' * (note.strength != 'clear')}have similar residuals ({size})."
    return text + " The clustered standard errors allow for that." * note.handled


@words(notes.NotTried)
def _(note: notes.NotTried) -> str:
    reason = {
        "constant": "constant or empty",
        "identifier": "identifiers, units or free text",
        "disguise": "they seem to be made from the response, or it from them",
        "unread": "unreadable, or past the first 200",
    }[note.reason]
    return f"Not tried as predictors ({reason}): {listing(note.columns)}."


@words(notes.Sampled)
def _(note: notes.Sampled) -> str:
    if note.rows == note.n:
        return "Shapiro-Wilk uses a random 5,000 of the rows."
    return (
        "The choice of scales, the tests of units and regions, some tests of variance, the sifting of further terms "
        f"and the trial of remedies use a random {note.rows:,} of the {note.n:,} rows. Shapiro-Wilk uses 5,000."
    )


@words(notes.TestedUnder)
def _(note: notes.TestedUnder) -> str:
    return f"Further terms are tested under the fit's own covariance ({note.covariance})."
