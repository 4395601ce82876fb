"""The notes under tables of effects."""

from __future__ import annotations

from betahat.effects import notes
from betahat.errors import counted, listing
from betahat.note import words
from betahat.spelling import option
from betahat.table import number

_COLUMNS = {
    "percent_change": "The percent change is the change in {response} for {per}.",
    "retained": "The share of {response} that is retained, and its depreciation, are for {per}.",
    "median": "The median undoes the scale, and is in the unit of {response}.",
    "falling median": "The median undoes the scale. It is of {response} itself, and so is the kind.",
    "median_difference": "The median difference is between the two medians of {response}, by the delta method.",
    "median_estimate": "The median estimate is the same sum of the medians of {response}, by the delta method.",
    "median_slope": "The median slope is that of {response} itself at the average fitted value, by the delta method.",
    "height": "The height is the mean of {response} at the vertex.",
}


@words(notes.OthersAlike)
def _others_alike(note: notes.OthersAlike) -> str:
    return "Each figure compares cases that are alike in the other predictors. It does not by itself show a cause."


@words(notes.ToldAsMedians)
def _told_as_medians(note: notes.ToldAsMedians) -> str:
    return (
        f"The model is of {note.response}, so a change in {note.name} depends on where it starts. Changes are in its "
        f"median, between two groups or from a stated start; averages and tests are on the scale of {note.response}."
    )


@words(notes.UnitsUntold)
def _units_untold(note: notes.UnitsUntold) -> str:
    return f"Each level of {listing(note.predictors)} has its own dummy, so comparisons are within those levels."


@words(notes.Untold)
def _untold(note: notes.Untold) -> str:
    count = counted(len(note.predictors), "more predictor")
    return f"Not told here, as the weakest: {count}, {listing(note.predictors, 6)}."


@words(notes.ReadAs)
def _read_as(note: notes.ReadAs) -> str:
    made = listing(f"{name} is {a} {'squared' if a == b else f'times {b}'}" for name, (a, b) in note.products)
    if note.applied:
        return f"In these rows {made}, so they are told as changing together."
    terms = listing(f"I({a}^2)" if a == b else f"{a}:{b}" for _, (a, b) in note.products)
    return f"In these rows {made}, but this slope takes them to change apart. Write {terms} in the formula instead."


@words(notes.OthersHeld)
def _held(note: notes.OthersHeld) -> str:
    fixed, averaged = listing((f"{key} = {value}" for key, value in note.fixed), 12), listing(note.averaged, 12)
    if note.average == "rows":
        return f"Averaged over the values of {averaged} in the rows used."
    typical = "mean or commonest level" if note.average == "commonest" else "mean"
    weights = "equal weights" if note.average == "equal" else "weights in proportion to their rows"
    sentences = [
        "This is no average over the rows, which the model no longer has: for that, fit it again." * note.rows_gone,
        f"Held at the {typical}: {fixed}." * bool(fixed),
        f"Averaged over the levels of {averaged}, with {weights}." * bool(averaged),
    ]
    return " ".join(filter(None, sentences))


@words(notes.Extrapolated)
def _extrapolated(note: notes.Extrapolated) -> str:
    ranges = listing(f"{key} from {low} to {high}" for key, low, high in note.ranges)
    return f"Some of this is extrapolation: the data have {ranges}."


@words(notes.Nested)
def _nested(note: notes.Nested) -> str:
    nested = listing(f"{inner} is nested in {outer}" for inner, outer in note.pairs)
    return f"Only the combinations that exist are averaged, since {nested}."


@words(notes.NotEstimable)
def _not_estimable(note: notes.NotEstimable) -> str:
    count, points = counted(note.count, note.what), listing((f"({point})" for point in note.points), 4)
    return (
        f"Not estimable from these data, in {count}: {points}."
        if points
        else f"Not estimable from these data: {count}."
    )


@words(notes.DependsOn)
def _depends_on(note: notes.DependsOn) -> str:
    how = f"see how with {option('by')} or {option('at')}"
    return f"The model lets the {note.what} change with {listing(note.predictors)}: {how}."


@words(notes.ColumnMeaning)
def _column_meaning(note: notes.ColumnMeaning) -> str:
    return _COLUMNS[note.column].format(response=note.response, per=note.per)


@words(notes.RateAtPoint)
def _rate_at_point(note: notes.RateAtPoint) -> str:
    return "The slope changes along the curve, so that rate holds for a small step, and only roughly for a whole one."


@words(notes.Adjusted)
def _adjusted(note: notes.Adjusted) -> str:
    what = "pair" if note.family == "pair" else "contrast" if note.family == "contrast" else "comparison"
    every = f"all {what}s{' with the control' * (note.family == 'control')}{' within a group' * note.within_groups}"
    method = (
        "Holm's method for p and Bonferroni's for intervals"
        if note.method == "holm"
        else f"{note.method.title()}'s method"
    )
    family = f"one {what} at a time" if note.method == "none" else f"{every} at once, by {method}"
    order = "Each difference is the first less the second. " * (note.family != "contrast")
    return f"{order}The p-values and intervals hold for {family}."


@words(notes.NotAContrast)
def _not_a_contrast(note: notes.NotAContrast) -> str:
    return "The weights do not add up to 0, so this is no comparison: it includes the general level."


@words(notes.LevelsAveraged)
def _levels_averaged(note: notes.LevelsAveraged) -> str:
    weights = "equal weights" if note.average == "equal" else "weights in proportion to their rows"
    unknown = " That average has no robust standard error, though differences and slopes have theirs."
    return f"The absorbed levels of {listing(note.factors)} are averaged with {weights}.{unknown * note.error_unknown}"


@words(notes.TwoCases)
def _two_cases(note: notes.TwoCases) -> str:
    alike = f" The two cases are alike in {listing(note.alike, 12)}." * bool(note.alike)
    bounds = "The interval bounds the difference between the means of such cases; two single cases differ more widely."
    return bounds + alike


@words(notes.DataRange)
def _data_range(note: notes.DataRange) -> str:
    dates = f" The table counts days since 1970-01-01. As a date: {listing(note.dates)}." * bool(note.dates)
    return f"The data have {note.predictor} from {note.low} to {note.high}.{dates}"


@words(notes.Unbounded)
def _unbounded(note: notes.Unbounded) -> str:
    where = f" for {note.point}" * bool(note.point)
    gap = f", and rules out only {' to '.join(note.ruled_out)}" * bool(note.ruled_out)
    return f"The curvature{where} is not clearly different from 0, so the interval is unbounded{gap}."


@words(notes.NoVertex)
def _no_vertex(note: notes.NoVertex) -> str:
    return f"The curve has no vertex where it would turn only at a negative {note.scale}."


@words(notes.Standardized)
def _standardized(note: notes.Standardized) -> str:
    products = (
        " Predictors are standardised before they are multiplied, so a lower term is the effect at the others' means."
    )
    return (
        f"Each is in standard deviations of {note.response}{' less its offset' * note.offset}: for one standard "
        f"deviation of a numeric predictor, or for a level against its baseline.{products * note.products} "
        "The intervals take the standard deviations as known."
    )


@words(notes.GroupTooSmall)
def _group_too_small(note: notes.GroupTooSmall) -> str:
    return "A blank is not estimable: the group has too few rows, or one of its columns duplicates another."


@words(notes.TurnIntervals)
def _turn_intervals(note: notes.TurnIntervals) -> str:
    intervals = (
        "Each interval is the stretch in which the slope is not clearly different from 0, and is unbounded if that "
        "runs to the end of the data. A turn is clear if the slope has opposite signs on either side of that stretch."
    )
    none = "A blank row is a curve that does not turn within the data."
    return " ".join([intervals] * bool(note.count) + [none] * note.some_without)


@words(notes.Stationary)
def _stationary(note: notes.Stationary) -> str:
    surface = f"the surface{f' for {note.point}' * bool(note.point)}"
    if note.ridge:
        direction = ", ".join(f"{name} {number(round(step, 2))}" for name, step in note.ridge)
        return (
            f"As fitted, {surface} is nearest a {note.fitted_kind}. But it does not clearly curve in the direction "
            f"({direction}), in shares of each range, so the data do not fix the point along that ridge."
        )
    if not note.bounded:
        return f"In some direction {surface} does not clearly curve, so the data do not fix the saddle's place."
    return f"The intervals for {surface} are by the delta method, and hold for one predictor at a time."


@words(notes.Calibrated)
def _calibrated(note: notes.Calibrated) -> str:
    if not note.replicates:
        return "The interval is where the band for the mean holds the value, which is taken to have no error."
    many = note.replicates != (1,)
    reading = f"the mean of {listing(map(str, note.replicates), 4, 'or')} measurements" if many else "one measurement"
    weight = {
        "given": " Each measurement has the weight that was given.",
        "computed": f" Each measurement has the weight {note.weights}, worked out as for the standards.",
        "mean": f" Each measurement has the mean weight; give its own {note.weights} with {option('at')}.",
    }
    return (
        f"The interval is where the prediction band holds the reading, which is {reading}"
        f"{f', averaged as {note.scale}' * bool(many and note.scale)}.{weight[note.weight] * bool(note.weights)}"
    )


@words(notes.ReadingTrouble)
def _reading_trouble(note: notes.ReadingTrouble) -> str:
    which = "this reading" if note.total == 1 else f"{note.count:,} of the {note.total:,} readings"
    standards = f"the standards, which have {note.predictor} from {note.low} to {note.high}"
    if note.trouble == "outside":
        return f"For {which} the estimate is outside {standards}, so it rests on extending the curve."
    if note.trouble == "unreached":
        return f"For {which} there is no estimate: the curve through {standards}, turns or ends before it gets there."
    return f"For {which} the interval is unbounded: beside its error, the curve is too flat to set a limit."
