"""Methods of a fit: its summary, matrices, sums of squares and tests, and probabilities for new cases."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from betahat.inference.anova import anova_table, sums_of_squares_table
from betahat.inference.delta_method import derived_table
from betahat.inference.f_tests import FTest
from betahat.inference.hypotheses import linear_test
from betahat.inference.lack_of_fit import lack_of_fit_test
from betahat.inference.matrices import matrix_table
from betahat.posterior.probability import probability_table
from betahat.render.summary import PrintedPage
from betahat.table import Shown, Table

if TYPE_CHECKING:
    from betahat.api.fit import Fit


def sums_of_squares(fit: Fit) -> Table:
    """The regression, error and total sums of squares, with their degrees of freedom, mean squares and F.

    >>> table = bh.fit("price ~ area + age", bh.example("houses")).sums_of_squares()
    >>> table["term"].tolist(), table["df"].tolist()
    (['Regression', 'Error', 'Total'], [2, 2927, 2929])
    """
    return sums_of_squares_table(fit._model.estimate)


def anova(fit: Fit, type: int | str = 2) -> Table:
    """Each term's sum of squares, F test and share of the total variation, and last the residuals.

    Type 1 takes the terms in order. Type 2 takes each after all that do not contain it. Type 3 takes each after all
    others on sum-to-zero coding, so it is the same for any baseline.

    >>> table = bh.fit("body_mass_g ~ species * sex", bh.example("penguins")).anova(type=3)
    >>> table["term"].tolist(), table["f"].round(1)
    (['species', 'sex', 'species:sex', 'Residuals'], array([746.9, 311.8,   8.8,   nan]))
    """
    return anova_table(fit._model.estimate, type)


def test(fit: Fit, *hypotheses: str | Sequence[str], level: float = 0.95) -> FTest:
    """The F test that all the hypotheses hold at once.

    Each is a term or a coefficient, which is then 0; or a linear equation in the coefficients, named as they are
    printed. Each equation's left side less its right is also estimated, with an interval at `level`.

    >>> fit = bh.fit("body_mass_g ~ species * sex", bh.example("penguins"))
    >>> fit.test("species:sex").df
    2
    >>> round(fit.test("species[T.Gentoo] = 2 * sex[T.male]").p_value, 2)
    0.67
    """
    return linear_test(fit._model.estimate, hypotheses, level)


def lack_of_fit(fit: Fit) -> FTest:
    """The F test of the model against pure error: the scatter of replicates, which agree in every predictor.

    >>> test = bh.fit("log(price) ~ condition", bh.example("houses")).lack_of_fit()
    >>> test.df, test.df_resid
    (7, 2921)
    """
    return lack_of_fit_test(fit._model)


def derive(fit: Fit, *expressions: str | Sequence[str], level: float = 0.95) -> Table:
    """Functions of the coefficients, with standard errors and intervals by the delta method, under any covariance.

    >>> fit = bh.fit("price ~ area + basement", bh.example("houses"), cov="HC3")
    >>> fit.derive("basement / area").columns
    ('expression', 'estimate', 'std_error', 'lower', 'upper')
    """
    return derived_table(fit._model.estimate, expressions, level)


def design(fit: Fit, matrix: str = "X") -> Table:
    """The design matrix, with a column for each coefficient; or else "XtX", "Xty", "inverse" or "covariance".

    >>> fit = bh.fit("body_mass_g ~ species", bh.example("penguins"))
    >>> fit.design().columns
    ('Intercept', 'species[T.Chinstrap]', 'species[T.Gentoo]')
    >>> fit.design("XtX")["Intercept"]
    array([342.,  68., 123.])
    """
    return matrix_table(fit._model, matrix)


def summary(fit: Fit, level: float = 0.95) -> Shown:
    """What printing the fit shows, with intervals at `level`.

    >>> print(bh.fit("price ~ area", bh.example("houses")).summary(level=0.9))
    price ~ area
    ...
    Coefficients, with 90% intervals
    ...
    """
    return PrintedPage(fit.page(level))


def probability(fit: Fit, event: str, new: Any) -> Table:
    """For each new case, the probability of an event such as "price > 20000" or "10 < price < 20".

    It comes from the predictive t distribution, whether the model is for price or for log(price).

    >>> fit = bh.fit("log(price) ~ log(area) + age", bh.example("houses"))
    >>> fit.probability("price > 200000", {"area": 1500, "age": 20})["probability"].round(2)
    array([0.42])
    """
    return probability_table(fit._model, event, new)
