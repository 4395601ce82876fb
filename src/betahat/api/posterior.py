"""`Fit.posterior`, and the `Posterior` that it returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from betahat.api.named import ByName
from betahat.arguments import entropy, whole_number
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.estimation.model import Model
from betahat.inference.lookup import flattened
from betahat.posterior.derived import condition_probability, derived_draws, predictive_draws
from betahat.posterior.draws import Draws, check_size
from betahat.posterior.mixture import SigmaMixture
from betahat.posterior.prior import read_prior
from betahat.posterior.region import Region, joint_region
from betahat.posterior.sampling import Sampler, require_posterior
from betahat.posterior.summary import correlation_table, marginal, marginal_table
from betahat.spelling import option
from betahat.table import Page, Shown, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from betahat.api.fit import Fit


def posterior(fit: Fit, draws: int = 10_000, seed: Any = None, *, prior: Any = None) -> Posterior:
    """The posterior, by default under the reference prior 1/sigma². What is not exact comes from independent `draws`.

    `prior` gives some coefficients independent normal priors: from each name to a mean and a standard deviation, in
    the coefficient's own units. The other coefficients and sigma keep the reference prior.

    >>> fit = bh.fit("price ~ area + age", bh.example("houses"))
    >>> fit.posterior(prior={"area": (100, 2)}).summary()["median"][1].round(1)
    np.float64(97.7)
    >>> posterior = fit.posterior(draws=4000, seed=1)
    >>> posterior.coef["area"].shape, round(float(posterior.coef["area"].mean()))
    ((4000,), 96)
    """
    estimate = fit._model.estimate
    require_posterior(estimate)
    count = whole_number(draws, "draws", 1)
    check_size(count, len(estimate.design.names) + 1, "Ask for fewer draws.")
    stated = read_prior(estimate, prior)
    sampler = Sampler(estimate, count, entropy(seed), SigmaMixture.of(estimate, stated) if stated else None)
    return Posterior(sampler, fit._model.without_rows())


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Shown):
    """The joint posterior of the coefficients and sigma. Printing it gives the exact marginals.

    Nothing is drawn until it is needed, and then draw i of every quantity belongs to the same joint draw.

    >>> print(bh.fit("price ~ area", bh.example("houses")).posterior())
    Posterior, with 95% intervals
    ...
    """

    _sampler: Sampler
    _model: Model

    @property
    def _estimate(self) -> Estimate:
        return self._sampler.estimate

    @property
    def draws(self) -> int:
        """The number of draws."""
        return self._sampler.draws

    @cached_property
    def coef(self) -> ByName[Draws]:
        """Each coefficient's draws, by name; NaN where aliased."""
        design = self._estimate.design
        pairs = zip(design.names[design.shown], self._sampler.joint[0][design.shown], strict=True)
        return ByName((name, Draws.of(row, [name], self._sampler.warnings)) for name, row in pairs)

    @cached_property
    def sigma(self) -> Draws:
        """The draws of sigma."""
        return Draws.of(self._sampler.joint[1], ["sigma"], self._sampler.warnings)

    def summary(self, level: float = 0.95) -> Table:
        """The exact median, standard deviation, interval and probability above 0 of each coefficient, and of sigma.

        >>> bh.fit("price ~ area", bh.example("houses")).posterior().summary(level=0.9)["term"].tolist()
        ['Intercept', 'area', 'sigma']
        """
        return marginal_table(self._sampler, level, self._model.remarks)

    def priors(self) -> Table:
        """Each normal prior beside the estimate from the data alone, and whether the two conflict.

        >>> fit = bh.fit("price ~ area + age", bh.example("houses"))
        >>> fit.posterior(prior={"area": (100, 10), "age": (0, 100)}).priors()["conflict"]
        array([False,  True])
        """
        if not self._sampler.conflict:
            raise ModelError(f"This posterior has only the reference prior. Give it others with {option('prior')}.")
        return self._sampler.conflict.table()

    def marginal(self, name: str) -> Any:
        """The exact distribution of a coefficient or of "sigma", as SciPy's: with pdf, cdf, sf, ppf and interval.

        >>> area = bh.fit("price ~ area", bh.example("houses")).posterior().marginal("area")
        >>> round(float(area.sf(110)), 2)
        0.79
        """
        return marginal(self._sampler, name)

    def correlations(self) -> Table:
        """The exact correlations of the coefficients, with a row and a column for each.

        >>> bh.fit("price ~ area", bh.example("houses")).posterior().correlations()["area"].round(2)
        array([-0.95,  1.  ])
        """
        return correlation_table(self._sampler)

    def region(self, *names: Any, level: float = 0.95) -> Region:
        """The joint region of highest density of some coefficients or terms; by default, all but the intercept.

        >>> posterior = bh.fit("price ~ area + age", bh.example("houses")).posterior()
        >>> len(posterior.region("area", "age", level=0.9).boundary(points=100))
        100
        """
        return joint_region(self._sampler, names, level)

    def contour_probability(self, *names: Any, at: Any = 0.0) -> float:
        """The probability outside the contour through `at`. Through zero and without a prior, the F test's p-value.

        >>> fit = bh.fit("body_mass_g ~ species * sex", bh.example("penguins"))
        >>> round(fit.posterior().contour_probability("species:sex"), 6), round(fit.test("species:sex").p_value, 6)
        (0.000197, 0.000197)
        """
        return self.region(*names).outside(at)

    def derive(self, expression: str) -> Draws:
        """The draws of any arithmetic on the coefficients, named as they are printed, and on sigma.

        >>> posterior = bh.fit("log(price) ~ age + log(area)", bh.example("houses")).posterior(seed=1)
        >>> [round(limit, 4) for limit in posterior.derive("1 - exp(age)").hpd(0.95)]
        [0.0058, 0.0063]
        """
        return derived_draws(self._sampler, expression)

    def probability(self, condition: str) -> float:
        """The probability of a condition such as "age < 0" or "0 < a < b": exact for one linear inequality.

        >>> posterior = bh.fit("price ~ area + age", bh.example("houses")).posterior()
        >>> round(posterior.probability("area > 95"), 1)
        0.7
        """
        return condition_probability(self._sampler, condition)

    def predict(self, new: Any, mean: bool = False, original: bool = False) -> Draws:
        """Draws of the response of new cases: a row for each draw, and a column for each case.

        With `mean`, they are of the cases' mean instead. With `original`, they are in the response's own unit.

        >>> posterior = bh.fit("log(price) ~ log(area) + age", bh.example("houses")).posterior(seed=1)
        >>> prices = posterior.predict({"area": [1500, 2000], "age": [20, 40]}, original=True)
        >>> prices.shape, round(float(np.mean(prices[:, 1] > prices[:, 0])), 1)
        ((10000, 2), 0.6)
        """
        return predictive_draws(self._sampler, self._model.cases(new), bool(mean), original)

    def to_table(self) -> Table:
        """The joint draws, a row for each, with a column for each coefficient and for sigma.

        >>> bh.fit("price ~ area", bh.example("houses")).posterior(draws=100).to_table().columns
        ('Intercept', 'area', 'sigma')
        """
        columns = {name: draws.draws for name, draws in self.coef.items()}
        return Table(columns | {"(sigma)" if "sigma" in columns else "sigma": self.sigma.draws}, "Posterior draws")

    def plot(self, *quantities: str, level: float = 0.95) -> Figure:
        """The posterior of some coefficients or expressions, with any prior and what the data alone say.

        >>> fit = bh.fit("price ~ area + age", bh.example("houses"))
        >>> fit.posterior(prior={"area": (100, 2)}).plot("area").savefig("area.png")
        """
        from betahat.api.picture_kinds import posterior_panels
        from betahat.render.figures.style import figure_of

        panels, note = posterior_panels(self, flattened(quantities), level)
        return figure_of(panels, note=note)

    def page(self, level: float = 0.95) -> Page:
        """The summary and any priors, before they are set as text or HTML."""
        summary = self.summary(level)
        if not self._sampler.conflict:
            return summary.page()
        priors = self._sampler.conflict.table(warned=True)
        return Page("", [summary.page(), priors.page()])
