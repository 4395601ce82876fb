"""The methods of a fit that tell its effects in plain terms, and say which terms would improve it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from betahat.arguments import several
from betahat.effects.grid import Average, ReferenceGrid
from betahat.effects.groups import group_coefficients
from betahat.effects.means import difference_table, grid_for, mean_table
from betahat.effects.slopes import SlopeScale, slope_table
from betahat.effects.standardized import standardized_table
from betahat.errors import choose
from betahat.render.equations import Equations
from betahat.table import Table

if TYPE_CHECKING:
    from betahat.api.fit import Fit
    from betahat.effects.findings import Findings

Names = str | Sequence[str]
Values = Mapping[str, Any]


def _average(average: str) -> Average:
    return cast("Average", choose(average, ("rows", "equal", "proportional"), "average"))


def grid_of(fit: Fit, average: str, factors: Any = None, by: Any = None, at: Any = None) -> ReferenceGrid:
    return grid_for(fit._model, _average(average), factors, by=by, at=at)


def effects(fit: Fit, level: float = 0.95) -> Findings:
    """The strongest effects in plain words, each told as suits the way that its predictor enters the model.

    >>> print(bh.fit("log(price) ~ log(area) + age", bh.example("houses")).effects().sentences[0])
    With 10% more area, price is ...% higher (95% interval ...% to ...%).
    """
    from betahat.effects.findings import findings

    return findings(fit._model, level)


def explain(fit: Fit, level: float = 0.95) -> Table:
    """One sentence on what each coefficient means, with the conditions under which it does; one for a whole spline.

    >>> bh.fit("price ~ age * central_air", bh.example("houses")).explain()["meaning"][1]
    'For each further unit of age, price is 168 higher (95% interval ...), when central_air is no.'
    """
    from betahat.effects.findings import meaning_table

    return meaning_table(fit._model, level)


def slopes(
    fit: Fit,
    predictor: str,
    by: Names | None = None,
    at: Values | None = None,
    level: float = 0.95,
    average: str = "rows",
) -> Table:
    """The exact derivative of the mean in one predictor, through every term that it enters, averaged over the rows.

    For a log response, further columns give the percent change and, where the response declines, the share retained
    and the depreciation rate.

    Args:
        predictor: A numeric column, or a function of it in the formula: "log(area)" gives an elasticity.
        by: Predictors to give a row for each level of; for a number, its mean and one standard deviation each way.
        at: A value, or a list of values, by predictor.
        level: The coverage of the intervals.
        average: "rows" leaves the other predictors as they are in the rows used. "equal" and "proportional" hold
            numbers at their means, and weight a factor's levels equally or by their counts.

    >>> fit = bh.fit("log(price) ~ age * type + log(area)", bh.example("houses"))
    >>> len(fit.slopes("age", by="type"))
    5
    """
    from betahat.effects.hand_made import HandMade

    grid = grid_of(fit, average, None, by, at)
    scale = SlopeScale.named(grid, predictor)
    return slope_table(scale, grid.points(by, at), level, HandMade(grid.row_means).notes(False, scale.name.key))


def equations(fit: Fit, by: Names | None = None, level: float = 0.95, at: Values | None = None) -> Equations:
    """Each group's own intercept and slopes, and its equation. By default the groups are those of all the factors.

    `at` states values of some predictors, and gives the equation in the others at each.

    >>> fit = bh.fit("body_mass_g ~ flipper_length_mm * species", bh.example("penguins"))
    >>> fit.equations().equations["species = Gentoo"]
    'body_mass_g = -6787 + 54.62 flipper_length_mm'
    """
    return Equations.of(fit._model.estimate, group_coefficients(grid_of(fit, "rows", at=at), by, at, level))


def vertex(
    fit: Fit,
    predictor: Names,
    by: Names | None = None,
    at: Values | None = None,
    level: float = 0.95,
    average: str = "rows",
) -> Table:
    """Where a quadratic turns, with Fieller's interval, which is unbounded unless the curvature is clear.

    The quadratic may be written with I(x^2), poly or center, or be in log(x). A spline or another curve has a row
    for each turning point. Several predictors give the stationary point of a response surface, with its kind.
    `by` and `at` are as for `slopes`.

    >>> turn = bh.fit("log(price) ~ poly(age, 2) + log(area)", bh.example("houses")).vertex("age")
    >>> turn["kind"][0], bool(turn["bounded"][0])
    ('minimum', True)
    """
    from betahat.effects.surface import stationary_table
    from betahat.effects.vertex import vertex_table

    grid = grid_of(fit, average, None, by, at)
    keys = list(dict.fromkeys(SlopeScale.named(grid, name).name.key for name in several(predictor) or [predictor]))
    return vertex_table(grid, keys[0], by, at, level) if len(keys) == 1 else stationary_table(grid, keys, by, at, level)


def difference(fit: Fit, first: Any, second: Any, level: float = 0.95, average: str = "rows") -> Table:
    """The mean for one case less the mean for another. Each is a dictionary, or data with one row.

    A predictor that both dictionaries leave out is the same in both, and is averaged over the rows used.

    >>> fit = bh.fit("price ~ area + age", bh.example("houses"))
    >>> fit.difference({"area": 2000}, {"area": 1000})["difference"].round(-2)
    array([95900.])
    """
    return difference_table(fit._model, _average(average), first, second, level)


def means(
    fit: Fit,
    factor: Names,
    by: Names | None = None,
    at: Values | None = None,
    level: float = 0.95,
    average: str = "equal",
) -> Table:
    """The marginal mean at each level of a factor, or of several. `pairwise` gives their differences.

    The levels of other factors count equally, and other numbers are held at their means. The options are as for
    `slopes`.

    >>> bh.fit("body_mass_g ~ species + sex", bh.example("penguins")).means("species")["mean"].round()
    array([3706., 3733., 5084.])
    """
    return mean_table(grid_of(fit, average, factor, by, at), factor, by, at, level)


def pairwise(
    fit: Fit,
    factor: Names,
    by: Names | None = None,
    at: Values | None = None,
    level: float = 0.95,
    average: str = "equal",
    slope: str | None = None,
    adjust: str | None = None,
    control: Any = None,
) -> Table:
    """The difference between each pair of marginal means, or with `slope`, between each pair of slopes in that.

    With `control`, each other level is compared with that one only. The p-values and intervals hold for all the
    comparisons at once, within each group of `by`. `adjust` is "tukey" (the default), "dunnett" (the default with a
    control), "holm", "bonferroni" or "none".

    >>> bh.fit("body_mass_g ~ species + sex", bh.example("penguins")).pairwise("species")["p_value"].round(2)
    array([0.83, 0.  , 0.  ])
    """
    from betahat.effects.comparisons import Comparisons

    return Comparisons(grid_of(fit, average, factor, by, at), factor, by, at, slope, level).pairs(control, adjust)


def standardized(fit: Fit, level: float = 0.95) -> Table:
    """The coefficients that the model would have if the response and each numeric predictor were standardised first.

    >>> bh.fit("price ~ area + age", bh.example("houses")).standardized()["estimate"].round(2)
    array([ 0.61, -0.41])
    """
    return standardized_table(fit._model.estimate, level)


def importance(fit: Fit, hierarchy: bool = True, seed: int = 0) -> Table:
    """Each term's part of R²: alone, last, and averaged over all orders of entry (lmg), the greatest first.

    The average is exact up to 22 terms, and beyond that is sampled, with its standard error. With `hierarchy`, an
    interaction enters only after its main effects, and a power after its lower powers.

    >>> fit = bh.fit("price ~ area + age + garage", bh.example("houses"))
    >>> bool(abs(fit.importance()["lmg"].sum() - fit.r_squared) < 1e-12)
    True
    """
    from betahat.selection.importance import importance_table

    fit._model.estimate.require_independent("A term's part of R²")
    return importance_table(fit._model.estimate, hierarchy, seed)


def extensions(
    fit: Fit,
    unused: bool = False,
    groups: Names | Mapping[str, Names] | None = None,
    interactions: bool = True,
    squares: bool = True,
) -> Table:
    """Add each two-way interaction and each square, one at a time, and rank them by AIC. This reads the data again.

    Args:
        unused: Also try each column of the data that the model does not use.
        groups: Also try these, each as a whole: "a + a:b", a list of such, or a dictionary of them by name.
        interactions: False leaves out the interactions.
        squares: False leaves out the squares.

    >>> bh.fit("log(price) ~ area + age", bh.example("houses")).extensions()["terms"][0]
    'I(area^2)'
    """
    from betahat.selection.extensions import extension_table

    fit._model.estimate.require_independent("Ranking further terms")
    return extension_table(fit._model, interactions, squares, unused, groups)
