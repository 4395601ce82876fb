"""`Fit.posterior`, and the `Posterior` that it returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtr

from betahat.api.named import ByName
from betahat.arguments import entropy, whole_number
from betahat.arrays import Floats
from betahat.design.cases import Cases
from betahat.design.evaluate import Evaluator, is_test
from betahat.errors import DataError, FormulaError, ModelError, counted
from betahat.estimation.estimate import Estimate
from betahat.formula.syntax import Call, Expression, names_in
from betahat.inference.expressions import (
    ConditionParser,
    NotLinear,
    coefficient_finder,
    coefficients_in,
    estimated,
    linear_form,
)
from betahat.inference.lookup import find_coefficient
from betahat.inference.prediction import log_response, predictive
from betahat.inference.working import working_rows
from betahat.posterior.draws import Draws, check_size
from betahat.posterior.sampling import (
    Region,
    Sampler,
    correlation_table,
    joint_region,
    marginal_table,
    require_posterior,
)
from betahat.table import Page, Shown, Table

if TYPE_CHECKING:
    from betahat.api.fit import Fit


def posterior(fit: Fit, draws: int = 10_000, seed: Any = None) -> Posterior:
    """The posterior under the reference prior 1/sigma². What is not exact comes from `draws` independent draws.

    >>> posterior = bh.fit("price ~ area + age", bh.example("houses")).posterior(draws=4000, seed=1)
    >>> posterior.coef["area"].shape, round(float(posterior.coef["area"].mean()))
    ((4000,), 96)
    """
    require_posterior(fit._model.estimate)
    count = whole_number(draws, "draws", 1)
    check_size(count, len(fit._model.estimate.design.names) + 1, "Ask for fewer draws.")
    return Posterior(Sampler(fit._model.estimate, count, entropy(seed)), fit._model.remarks, fit._model.reading)


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Shown):
    """The joint posterior of the coefficients and sigma. Printing it gives the exact marginals.

    Nothing is drawn until it is needed, and then draw i of every quantity belongs to the same joint draw.

    >>> print(bh.fit("price ~ area", bh.example("houses")).posterior())
    Posterior, with 95% intervals
    ...
    """

    _sampler: Sampler
    _remarks: tuple[str, ...] = ()
    _reading: tuple[str, ...] = ()

    @property
    def _estimate(self) -> Estimate:
        return self._sampler.estimate

    @property
    def draws(self) -> int:
        """The number of draws."""
        return self._sampler.draws

    @cached_property
    def _joint(self) -> tuple[Floats, Floats]:
        return self._sampler.combinations(self._estimate.coef, self._estimate.root)

    @cached_property
    def coef(self) -> ByName[Draws]:
        """Each coefficient's draws, by name; NaN where aliased."""
        pairs = zip(self._estimate.design.names, self._joint[0], strict=True)
        return ByName((name, Draws.of(row, [name])) for name, row in pairs)

    @cached_property
    def sigma(self) -> Draws:
        """The draws of sigma."""
        return Draws.of(self._joint[1], ["sigma"])

    def summary(self, level: float = 0.95) -> Table:
        """The exact median, standard deviation, interval and probability above 0 of each coefficient, and of sigma.

        >>> bh.fit("price ~ area", bh.example("houses")).posterior().summary(level=0.9)["term"].tolist()
        ['Intercept', 'area', 'sigma']
        """
        table = marginal_table(self._estimate, level)
        return Table({name: table[name] for name in table}, table.title, (*table.notes, *self._remarks))

    def marginal(self, name: str) -> Any:
        """The exact distribution of a coefficient or of "sigma", as SciPy's: with pdf, cdf, sf, ppf and interval.

        >>> area = bh.fit("price ~ area", bh.example("houses")).posterior().marginal("area")
        >>> round(float(area.sf(110)), 2)
        0.79
        """
        from scipy import stats

        estimate = self._estimate
        if name == "sigma" and name not in estimate.design.names:
            return stats.gengamma(estimate.df_resid / 2, -2, scale=(estimate.sse / 2) ** 0.5)
        place = find_coefficient(estimate.design, name)
        self._require_estimable({name: place})
        return stats.t(estimate.df_resid, estimate.solution[place], estimate.std_errors[place])

    def correlations(self) -> Table:
        """The exact correlations of the coefficients, with a row and a column for each.

        >>> bh.fit("price ~ area", bh.example("houses")).posterior().correlations()["area"].round(2)
        array([-0.95,  1.  ])
        """
        return correlation_table(self._estimate)

    def region(self, *names: Any, level: float = 0.95) -> Region:
        """The exact joint region of highest density of some coefficients or terms; by default, all but the intercept.

        >>> posterior = bh.fit("price ~ area + age", bh.example("houses")).posterior()
        >>> len(posterior.region("area", "age", level=0.9).boundary(points=100))
        100
        """
        return joint_region(self._estimate, names, level)

    def contour_probability(self, *names: Any, at: Any = 0.0) -> float:
        """The exact probability outside the contour through `at`. Through zero, it is the subset F test's p-value.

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
        node, places = self._read(expression)
        name = " ".join(expression.split())
        if (form := self._linear(node, expression)) is not None:
            found = estimated(self._estimate, form[None, :-1], [name])
            return Draws.of(self._sampler.combinations(found.values + form[-1], found.whitened)[0][0], [name])
        self._require_estimable(places)
        coef, sigma = self._joint
        try:
            evaluator = Evaluator(lambda key: coef[places[key]] if key in places else sigma, expression, {})
            values = evaluator.values(node)[0]
        except DataError as error:
            where = str(error).partition(". ")[0].replace(" in row ", " in draw ")
            raise ModelError(f"{where}. The expression must be defined wherever the posterior reaches.") from None
        notes = ["Trust the median and the intervals first: a ratio or an exponential of a t variable has no mean."]
        return Draws.of(values, [name], notes if places and not is_test(node) else ())

    def probability(self, condition: str) -> float:
        """The probability of a condition such as "age < 0" or "0 < a < b": exact for one linear inequality.

        >>> posterior = bh.fit("price ~ area + age", bh.example("houses")).posterior()
        >>> round(posterior.probability("area > 95"), 1)
        0.7
        """
        node, _ = self._read(condition)
        if not isinstance(node, Call) or not is_test(node) or node.function in ("==", "!="):
            raise FormulaError("A condition is an inequality, such as 'age < 0'.", condition, node.start, node.stop)
        left, right = (self._linear(side, condition) for side in node.arguments)
        if left is None or right is None or node.function in ("&", "|") or not (left - right)[:-1].any():
            return float(self.derive(condition).mean())
        margin = left - right if node.function[0] == ">" else right - left
        found = estimated(self._estimate, margin[None, :-1], [condition])
        t = (found.values[0] + margin[-1]) / np.linalg.norm(self._estimate.scatter(found.whitened))
        return float(stdtr(self._estimate.df_resid, t))

    def _read(self, text: str) -> tuple[Expression, dict[str, int]]:
        node = ConditionParser(text, coefficient_finder(self._estimate.design)).whole()
        if not names_in(node):
            raise FormulaError("This uses no coefficient.", text, node.start, node.stop)
        return node, coefficients_in(self._estimate.design, node, text, others=["sigma"])

    def _linear(self, node: Expression, text: str) -> Floats | None:
        design = self._estimate.design
        if len(coefficients_in(design, node, text, others=["sigma"])) < len(names_in(node)):
            return None
        try:
            return linear_form(design, node, text)
        except NotLinear:
            return None

    def _require_estimable(self, places: dict[str, int]) -> None:
        rows = np.zeros((len(places), len(self._estimate.design.names)))
        rows[np.arange(len(places)), list(places.values())] = 1.0
        estimated(self._estimate, rows, list(places))

    def predict(self, new: Any, mean: bool = False, original: bool = False) -> Draws:
        """Draws of the response of new cases: a row for each draw, and a column for each case.

        With `mean`, they are of the cases' mean instead. With `original`, the logarithm of a log response is undone.

        >>> posterior = bh.fit("log(price) ~ log(area) + age", bh.example("houses")).posterior(seed=1)
        >>> prices = posterior.predict({"area": [1500, 2000], "age": [20, 40]}, original=True)
        >>> prices.shape, round(float(np.mean(prices[:, 1] > prices[:, 0])), 1)
        ((10000, 2), 0.6)
        """
        estimate, design = self._estimate, self._estimate.design
        cases, logged = Cases(design, new, self._reading), log_response(design)
        response = design.formula.response.name if design.formula.response else ""
        if original and not logged:
            raise ModelError(f"original=True undoes a logarithm, but the response is {response}.")
        centres, spreads, rows = [np.zeros(0)], [np.zeros(0)], [np.zeros((0, len(design.names) + 1))]
        for part, batch in zip(predictive(estimate, cases), cases.batches(), strict=True):
            centres.append(part.centre)
            spreads.append(np.sqrt(part.noise) / estimate.sigma)
            check_size(max(self.draws, estimate.rank), sum(map(len, centres)), "Ask for fewer draws, or fewer cases.")
            rows.append(working_rows(design, batch, estimate.shifts))
        working, relative = np.vstack(rows), np.concatenate(spreads)
        values, sigma = self._sampler.combinations(np.concatenate(centres), working[:, :-1] @ estimate.working_root)
        errors = self._sampler.errors(np.column_stack([working, relative]))
        for row, spread in zip(values, relative, strict=True):
            if not mean:
                row += spread * sigma * next(errors)
            elif logged and original:  # the mean of a lognormal
                row += (spread * sigma) ** 2 * logged.log_of_base / 2
        if logged and original:
            values, response = logged.undo(values), logged.name
        names = [f"{'mean ' * bool(mean)}{response}, case {place + 1}" for place in range(len(values))]
        lacking = int(np.isnan(values[:, 0]).sum())
        notes = [f"No draws for {counted(lacking, 'case')} with a missing value, or not estimable."] if lacking else []
        return Draws.of(values.T, names, notes)

    def to_table(self) -> Table:
        """The joint draws, a row for each, with a column for each coefficient and for sigma.

        >>> bh.fit("price ~ area", bh.example("houses")).posterior(draws=100).to_table().columns
        ('Intercept', 'area', 'sigma')
        """
        columns = {name: draws.draws for name, draws in self.coef.items()}
        return Table(columns | {"(sigma)" if "sigma" in columns else "sigma": self.sigma.draws}, "Posterior draws")

    def page(self) -> Page:
        """The summary, before it is set as text or HTML."""
        return self.summary().page()
