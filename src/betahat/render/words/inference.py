"""The sentences for the notes of fits, tests and predictions."""

from __future__ import annotations

from betahat.errors import counted, listing, quoted
from betahat.inference import notes
from betahat.note import words
from betahat.spelling import either, option


@words(notes.Aliased)
def _(note: notes.Aliased) -> str:
    relation = "multiple" if len(note.others) == 1 else "combination"
    causes = {
        "constant": "it is constant, and so duplicates the Intercept",
        "absorbed": (
            f"within the levels of the absorbed factors it is a {relation} of {listing(note.others)}"
            if note.others
            else "the absorbed factors leave nothing of it, as when it is constant within their levels"
        ),
        "combination": f"it is a {relation} of {listing(note.others) if note.others else 'earlier columns'}",
        "empty cell": "no row has that combination of levels",
        "zero": "it is 0 in every row",
    }
    return f"{note.name} is aliased, and has no coefficient: {causes[note.cause]}."


@words(notes.AlsoAliased)
def _(note: notes.AlsoAliased) -> str:
    return f"Also aliased: {listing(note.names)}."


@words(notes.ExactFit)
def _(note: notes.ExactFit) -> str:
    return {
        "constant response": "The response is constant, so R², F and the tests of the slopes are 0/0, and undefined.",
        "saturated": "There are as many coefficients as rows, so the fit is exact, and sigma and every test are "
        "undefined.",
        "no residuals": "The fit is exact: the residuals are no more than the rounding of the data, so sigma is 0, "
        "and the test of a coefficient of 0 is undefined.",
    }[note.cause]


@words(notes.Uncentred)
def _(note: notes.Uncentred) -> str:
    consequences = {
        "fit": "R² and F are uncentred: they measure variation about 0, not about the mean, and cannot be compared "
        "with those of a model that has one",
        "total": "the total is uncentred: about 0, not about the mean",
        "shares": "shares are of the variation about 0",
        "shares and means": "shares are of the variation about 0, and a term that carries the constant is tested for "
        "means of 0, not for equal means",
    }
    return f"With no intercept, {consequences[note.what]}."


@words(notes.Singletons)
def _(note: notes.Singletons) -> str:
    levels = listing(f"{counted(count, 'level')} of {name}" for name, count in note.levels)
    return f"Singletons, with only one row: {levels}. Such a row is fitted exactly, and says nothing of the terms."


@words(notes.Disconnected)
def _(note: notes.Disconnected) -> str:
    return (
        f"{listing(note.factors)} fall into {note.pieces:,} pieces that share no row. The degrees of freedom allow for "
        "that, and their effects can be compared only within a piece."
    )


@words(notes.ConservativeDf)
def _(note: notes.ConservativeDf) -> str:
    return (
        "The absorbed factors' degrees of freedom are counted pair by pair. That is conservative: if three of them "
        "share a further dependence, the residual df are slightly more than shown."
    )


@words(notes.LevelsNormalised)
def _(note: notes.LevelsNormalised) -> str:
    first, *others = note.factors
    if not note.which:
        rest = f", at the first level of {listing(others)}" if others else ""
        meaning = f"Each effect is that level's own intercept{rest}."
    elif note.pieces == 1:
        meaning = f"Each effect is a difference from {note.first_level}. Those of {first} carry the constant."
    else:
        meaning = f"Each effect is a difference from the first level of its piece. No {first} joins two pieces."
    unsettled = " The data do not settle all these effects: other values fit as well." * (not note.identified)
    return f"{meaning}{unsettled}{' They include the effects of the aliased terms.' * note.aliased}"


@words(notes.LevelsInPrediction)
def _(note: notes.LevelsInPrediction) -> str:
    if note.cause == "robust":
        return "There are no intervals: they need the errors of the levels' own effects, which have no robust estimate."
    return "There are no intervals: the absorbed factors have too many levels for their effects' errors to be found."


@words(notes.LagOrder)
def _(note: notes.LagOrder) -> str:
    within = f" within each {note.unit}" if note.unit else ""
    if note.time:
        return f"Lags follow {note.time}{within}, in steps of {note.step}."
    return f"Lags follow the order of the rows{within}. Name a time column to follow that instead."


@words(notes.RobustErrors)
def _(note: notes.RobustErrors) -> str:
    return f"Standard errors are {note.name}, which allows for unequal variance."


@words(notes.LeverageOne)
def _(note: notes.LeverageOne) -> str:
    return (
        f"With leverage 1 in {counted(note.rows, 'row')} (such as the only row of a level), {note.covariance} is 0/0, "
        "and undefined, for whatever depends on such a row. Merge rare levels, or leave those rows out."
    )


@words(notes.UndefinedErrors)
def _(note: notes.UndefinedErrors) -> str:
    return (
        f"The {note.covariance} standard error is undefined for {counted(note.coefficients, 'coefficient')}: "
        "the residuals that it rests on cancel exactly, and so say nothing of the variance."
    )


@words(notes.ExactF)
def _(note: notes.ExactF) -> str:
    if note.saturated:
        return "There are as many coefficients as rows, so nothing is left to estimate sigma, and F is undefined."
    return "The fit is exact, so F is infinite, or 0/0 and undefined where the sum of squares is also 0."


@words(notes.WaldF)
def _(note: notes.WaldF) -> str:
    df = "Hotelling's correction and its own" if note.df is None else f"{note.df:,}"
    return (
        f"F is Wald's test on the {note.covariance} covariance, with {df} denominator df. "
        "It is a ratio of mean squares only in the classical model."
    )


@words(notes.SingularCovariance)
def _(note: notes.SingularCovariance) -> str:
    return "F is undefined where that covariance is singular: too few clusters, or rows of leverage 1."


@words(notes.LargerModelsCovariance)
def _(note: notes.LargerModelsCovariance) -> str:
    return "The test uses the larger model's covariance, which is classical."


@words(notes.RedundantEquations)
def _(note: notes.RedundantEquations) -> str:
    return "Some of the equations follow from the rest of the hypothesis, and add no degree of freedom."


@words(notes.AliasedInTest)
def _(note: notes.AliasedInTest) -> str:
    return f"Only {note.df:,} of the {note.columns:,} df of {listing(note.terms)} can be tested: the rest are aliased."


@words(notes.InteractionsKept)
def _(note: notes.InteractionsKept) -> str:
    return (
        f"The model keeps {listing(note.terms)}, so this tests an effect only where the other variables there are 0, "
        f"or at their baseline. For no effect anywhere, add {quoted(note.terms)} to the hypothesis."
    )


@words(notes.LessOffsets)
def _(note: notes.LessOffsets) -> str:
    return f"The sums of squares are of the response less {listing(note.offsets)}."


@words(notes.FilteredRows)
def _(note: notes.FilteredRows) -> str:
    return "The sums of squares are of the rows once the errors' autocorrelation is filtered out of them."


@words(notes.Untested)
def _(note: notes.Untested) -> str:
    way_out = {
        1: "Put it earlier in the formula.",
        2: "If one factor is nested in another, write outer/inner.",
        3: "Type 2 needs no empty cell's mean; a nested factor needs its levels numbered alike within each group.",
    }[note.anova_type]
    others = "the terms above it" if note.anova_type == 1 else "the other terms"
    others += " and the absorbed factors" * note.absorbed
    return (
        f"No test is possible of {listing(note.terms)}: with empty cells, nesting or aliased columns, "
        f"{others} span all that such a term could add." + f" {way_out}" * (note.main_effect and not note.absorbed)
    )


@words(notes.AbsorbedRow)
def _(note: notes.AbsorbedRow) -> str:
    meaning = {
        "in regression": f"The regression includes what is absorbed, {note.name}.",
        "tested": f"The first row is all that is absorbed, {note.name}, as one term.",
        "first": f"The first row is what the absorbed factors, {note.name}, explain ahead of every term, as in type 1.",
    }[note.how]
    return meaning + " It has no F, since the levels' effects have no robust covariance." * note.robust


@words(notes.PartlyTested)
def _(note: notes.PartlyTested) -> str:
    terms = listing(f"{name} ({df:,} of {nominal:,} df)" for name, df, nominal in note.terms)
    return (
        f"Tested only in part: {terms}. The rest cannot be estimated, for empty cells or aliased columns."
        + " Levels whose marginal mean needs an empty cell are not compared." * (note.anova_type == 3)
    )


@words(notes.TestedAtZero)
def _(note: notes.TestedAtZero) -> str:
    return (
        f"A term that interacts with {listing(note.variables, last='or')} is tested where that is 0. "
        "If 0 is not a value of interest, use center() or type 2."
    )


@words(notes.SharesOverlap)
def _(note: notes.SharesOverlap) -> str:
    return "The shares do not add to 1, since the terms overlap. Those of type 1 do."


@words(notes.StepsTested)
def _(note: notes.StepsTested) -> str:
    against = "on its own covariance" if note.robust else "with the sigma of the largest"
    return f"Each row tests its model against the one above, {against}."


@words(notes.PureError)
def _(note: notes.PureError) -> str:
    return (
        f"Pure error is the scatter of replicates about their own means, at the {note.settings:,} settings. "
        "A small p-value says that the model misses those means by more than such scatter explains."
    )


@words(notes.DeltaMethod)
def _(note: notes.DeltaMethod) -> str:
    return (
        f"Standard errors are by the delta method, on the {note.covariance or 'classical'} covariance. "
        "It takes each function as straight over the range of its interval."
    )


@words(notes.UncertainDivisor)
def _(note: notes.UncertainDivisor) -> str:
    return (
        f"The divisor {note.divisor} cannot be told from 0, so the ratio could be of any size, and its interval is far "
        f"too short. To try a value for a/b, such as 2, use {either('test()', repr('betahat test'))} on a = 2*b."
    )


@words(notes.MatrixOfFit)
def _(note: notes.MatrixOfFit) -> str:
    return {
        "dropped": "Rows that the fit left out are left out here.",
        "weights": "The rows are not multiplied by their weights." if note.of_rows else "W has the rows' weights.",
        "absorbed": "The absorbed factors have no columns here."
        if note.of_rows
        else "The absorbed factors are first swept out of each column, so this is the variation within their levels.",
        "autoregressive": "Each column is first filtered as the autoregressive errors require.",
        "offsets": "y is the response less its offsets.",
        "aliased": "Aliased columns are left out, since with them there is no inverse.",
    }[note.cause]


@words(notes.CarriedForward)
def _(note: notes.CarriedForward) -> str:
    later = (
        f"For {counted(note.later, 'case')} after the fitted rows, the prediction includes what is left by then of the "
        "last residuals, and the intervals are given those."
    )
    alone = f"For {counted(note.others, 'case')} the prediction is the regression alone, with the errors' whole spread"
    if note.time is None:
        why = f". To carry the last residuals forward, fit with {option('time')}."
    else:
        unit = f" of its {note.unit}" if note.unit else ""
        why = f": residuals are carried only to a {note.time} that is a whole number of steps after the last{unit}."
    return " ".join([later] * bool(note.later) + [alone + why] * bool(note.others))


@words(notes.PredictionIntervals)
def _(note: notes.PredictionIntervals) -> str:
    if note.covariance is None:
        return "mean_lower and mean_upper bound the mean of all such cases; lower and upper bound a single new case."
    if note.for_a_case:
        return (
            f"mean_lower and mean_upper use {note.covariance} standard errors. lower and upper bound a single new "
            "case, if all cases vary alike about their means."
        )
    return (
        f"mean_lower and mean_upper use {note.covariance} standard errors. The interval for a single case "
        "holds only for the classical model, with errors of equal variance, and is left out."
    )


@words(notes.ScaleUndone)
def _(note: notes.ScaleUndone) -> str:
    if note.mean == "median":
        return f"The response is {note.name} in another unit, so the mean of {note.name} is its median."
    undoing = "logarithm" if note.mean == "lognormal" else "response's scale"
    mean = {
        "lognormal": "The mean differs, by the factor exp(s²/2) that normal errors imply.",
        "normal": "The mean is the one that normal errors on that scale imply.",
        "smearing": "The mean is Duan's smearing estimate: it averages over the residuals, which need not be normal, "
        "and is an approximation where their spread changes with the predictors.",
        "none": f"There is no mean: errors on that scale give a huge {note.name} so often that its mean is infinite.",
    }[note.mean]
    return f"In the unit of {note.name}, undoing the {undoing} gives the median. {mean}"


@words(notes.PastEndOfScale)
def _(note: notes.PastEndOfScale) -> str:
    return (
        f"In {counted(note.rows, 'row')} the prediction or its interval reaches values that no {note.name} can give, "
        f"so the model is doubtful there. Such a limit is the end of the range of {note.name}, which may be infinite."
    )


@words(notes.CaseWeights)
def _(note: notes.CaseWeights) -> str:
    if note.given:
        return f"Each new case has its own weight, {note.weights}."
    if note.weighting == "precision":
        return "Each new case is given the mean weight of the fitted rows."
    return f"A new case's spread does not depend on a {note.weighting} weight."


@words(notes.Unanswered)
def _(note: notes.Unanswered) -> str:
    causes = {
        "missing": "with a missing value",
        "refused": "with a level that the model was not fitted on, or an impossible value",
        "not estimable": "not estimable from the fitted rows, which had no such combination of predictors",
        "either": "with a missing value, or not estimable",
    }
    rows = counted(note.rows, "case" if note.answer == "draws" else "row")
    return f"No {note.answer} for {rows} {causes[note.cause]}."


@words(notes.ExtrapolatedRows)
def _(note: notes.ExtrapolatedRows) -> str:
    causes = {
        "range": "with a predictor outside its fitted range",
        "knots": "past the boundary knots of a spline, where the curve only carries on as it ended",
        "combination": "whose combination of predictors lies farther out than that of any fitted row",
        "either": "beyond the fitted rows",
    }
    return f"Extrapolated: {counted(note.rows, 'row')} {causes[note.cause]}."


@words(notes.OnlyRangesChecked)
def _(note: notes.OnlyRangesChecked) -> str:
    return "The fitted rows are no longer at hand, so only each predictor's range was checked for extrapolation."


@words(notes.Incomparable)
def _(note: notes.Incomparable) -> str:
    """A clause, which follows "cannot be compared:"."""
    names = [repr(name) if name and note.what == "weights" else name or "none" for name in note.names]
    if note.what == "rows":
        why = f" (rows were dropped for {listing(names)})" if names else ""
        return f"they were fitted on different rows, {note.rows[0]:,} and {note.rows[1]:,}{why}"
    if note.what == "values":
        return f"they have {note.rows[0]:,} rows each, but the values of {quoted(names)} differ"
    return f"their {note.what} differ, {listing(names)}"
