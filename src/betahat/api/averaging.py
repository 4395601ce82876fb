"""`average`, and the `Average` that it returns."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from betahat.api.named import ByName
from betahat.arguments import several, whole_number
from betahat.averaging import fitting, tables
from betahat.averaging.averaged import Averaged
from betahat.averaging.notes import AverageHeadline
from betahat.estimation.covariance import parse_covariance
from betahat.estimation.planning import open_plan
from betahat.inference.distributions import checked_level
from betahat.inference.prediction import whole_table
from betahat.linalg.threads import single_threaded_blas
from betahat.note import worded
from betahat.numerics import entry_point
from betahat.selection.full_model import Candidates
from betahat.table import Code, Page, Shown, Table, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from betahat.api.validation import Score
    from betahat.averaging.prediction import AveragePredictor


@entry_point
def average(
    formula: str,
    data: Any,
    keep: str | Iterable[str] = (),
    *,
    max_size: int | None = None,
    hierarchy: bool = True,
    g: float | None = None,
    top: int = 5,
    method: str | None = None,
    draws: int | None = None,
    seed: int = 0,
    weights: Any = None,
    weighting: str = "precision",
    time: str | None = None,
    unit: str | None = None,
    executor: Any = None,
    exclude: Any = None,
    label: str | None = None,
    cov: str = "classical",
    cluster: str | Sequence[str] | None = None,
    errors: str | None = None,
) -> Average:
    """Weigh every submodel of a formula by its posterior probability, so that intervals include the doubt about it.

    Args:
        formula: The model with every candidate term. A factor is one term.
        data: As for `fit`; so are `weights`, `weighting`, `time`, `unit`, `executor`, `exclude` and `label`.
        keep: Terms that every model has.
        max_size: The most terms in a model, kept ones included. Each size up to it is equally likely beforehand.
        hierarchy: Whether an interaction needs its main effects, and a power its lower powers.
        g: Of Zellner's prior on the coefficients; by default the number of rows. A larger g shrinks them less.
        top: How many of the most probable models to list.
        method: "exact" or "sample". By default it is exact up to 2^25 models, which 25 terms allow.
        draws: The steps of all chains together, if it samples. By default it goes on until every probability of
            inclusion has a standard error of 0.01, within a limit on the work.
        seed: For the sampling.
        cov: Robust errors are refused, since a likelihood weighs the models; so are `cluster` and `errors`.

    >>> result = bh.average("body_mass_g ~ species * sex + island + flipper_length_mm", bh.example("penguins"))
    >>> round(result.inclusion["species:sex"], 2), round(result.inclusion["island"], 2)
    (0.99, 0.01)
    """
    settings = fitting.AverageSettings.checked(g, method, draws, top, seed)
    most = None if max_size is None else whole_number(max_size, "max_size", 0)
    parse_covariance(cov, len(several(cluster)))
    roles = {"label": label, "exclude": exclude, "weighting": weighting, "unit": unit, "errors": errors}
    plan, source = open_plan(formula, data, weights, time, cluster, **roles)
    fitting.check_plan(plan, cov)
    candidates = Candidates.read(plan, source, keep, most, hierarchy, executor)
    with single_threaded_blas():
        return Average(fitting.averaged(candidates, settings))


@dataclass(frozen=True, eq=False, repr=False)
class Average(Shown):
    """The result of `average`. Printing it shows the terms, the coefficients and the leading models.

    >>> result = bh.average("price ~ area + age + longitude", bh.example("houses"))
    >>> result.models["terms"][0], result.exact
    ('area + age', True)
    """

    _result: Averaged

    @property
    def formula(self) -> str:
        """The formula with every candidate term, as it was given."""
        return self._result.design.formula.text

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self._result.mixture.space.problem.rows

    @property
    def g(self) -> float:
        """Zellner's g."""
        return self._result.mixture.space.g

    @property
    def exact(self) -> bool:
        """Whether every model was weighed, and none sampled."""
        return not self._result.draws

    @property
    def mixed(self) -> bool:
        """Whether the chains agree, to a standard error of 0.025 in every inclusion. An exact result always does."""
        return bool(self._result.inclusion.error.max() <= fitting.UNMIXED)

    def _by_term(self, values: Any) -> ByName[float]:
        return ByName(zip((term.name for term in self._result.design.terms), values.tolist(), strict=True))

    @cached_property
    def inclusion(self) -> ByName[float]:
        """Each term's posterior probability of being in the model."""
        return self._by_term(self._result.inclusion.posterior)

    @cached_property
    def prior_inclusion(self) -> ByName[float]:
        """The same before the data: a half, unless the hierarchy, `keep` or `max_size` changes it."""
        return self._by_term(self._result.inclusion.prior)

    @cached_property
    def coef(self) -> ByName[float]:
        """The coefficients' posterior means, each counted as 0 in the models that lack it; NaN where aliased."""
        result, shown = self._result, self._result.design.shown
        means = np.where(result.undetermined, np.nan, result.estimates.mean)
        return ByName(zip(result.design.names[shown], means[shown].tolist(), strict=True))

    @cached_property
    def terms(self) -> Table:
        """Each term's prior and posterior probability of inclusion, the most probable first."""
        return tables.term_table(self._result)

    @cached_property
    def table(self) -> Table:
        """The `coefficients`, with 95% intervals."""
        return self.coefficients()

    def coefficients(self, level: float = 0.95) -> Table:
        """Each coefficient's posterior mean and standard deviation, and the quantiles of its mixture over the models.

        >>> bh.average("price ~ area + longitude", bh.example("houses")).coefficients(0.9).columns
        ('term', 'inclusion', 'estimate', 'sd', 'lower', 'upper')
        """
        return tables.coefficient_table(self._result, checked_level(level))

    @cached_property
    def models(self) -> Table:
        """The most probable models, with their probabilities."""
        return tables.model_table(self._result)

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the result."""
        return worded(self._result.notes)

    def predict(self, new: Any, level: float = 0.95, on_error: str = "raise") -> Table:
        """As `Fit.predict`, from the mixture of all the models' predictions.

        >>> result = bh.average("log(price) ~ log(area) + age + longitude", bh.example("houses"))
        >>> result.predict({"area": 1500, "age": 20, "longitude": -93.6})["price_median"].round(-3)
        array([191000.])
        """
        predictor, cases = self._predictor, self._result.reader.cases(new)
        return whole_table(self._result.design, cases, predictor.tables(cases, level, on_error))

    def _prediction_tables(self, new: Any, level: float = 0.95, on_error: str = "raise") -> Iterator[Table]:
        return (table for _, table in self._predictor.tables(self._result.reader.cases(new), level, on_error))

    @cached_property
    def _predictor(self) -> AveragePredictor:
        from betahat.averaging.prediction import AveragePredictor

        return AveragePredictor(self._result)

    def score(self, new: Any, level: float = 0.95) -> Score:
        """The error, R² and the intervals' coverage on new rows that have the response.

        >>> houses = bh.example("houses")
        >>> print(round(bh.average("log(price) ~ log(area) + age", houses).score(houses).coverage, 2))
        0.95
        """
        from betahat.api.validation import Score

        predictor, cases, level = self._predictor, self._result.reader.cases(new, observed=True), checked_level(level)
        return Score.of(predictor.scorer(cases.weights, level), cases, level)

    def plot(self, kind: str = "inclusion") -> Figure:
        """A picture of each term's prior and posterior "inclusion", or of the terms of the leading "models".

        >>> bh.average("price ~ area + age + longitude", bh.example("houses")).plot().savefig("inclusion.png")
        """
        from betahat.render.figures.averaging import average_figure

        return average_figure(self._result, kind)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON, without its rows, for `load` and for `betahat predict`.

        >>> bh.average("price ~ area + age", bh.example("houses")).save("average.json")
        """
        from betahat.averaging.saving import encode
        from betahat.estimation import saved

        saved.write(path, "average", encode(self._result))

    @classmethod
    def _decoded(cls, content: Mapping[str, Any]) -> Average:
        from betahat.averaging.saving import decode

        return cls(decode(content))

    def summary(self, level: float = 0.95) -> Shown:
        """What printing the result shows, with intervals at `level`. It can be saved as a document.

        >>> bh.average("price ~ area + age", bh.example("houses")).summary(0.9).save("average.md")
        """
        from betahat.render.summary import PrintedPage

        return PrintedPage(self.page(level))

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """The whole result as plain data, with None for what is undefined.

        >>> bh.average("price ~ area + age", bh.example("houses")).to_dict()["exact"]
        True
        """
        names = ("formula", "n", "g", "exact", "mixed", "terms", "models", "notes")
        result: dict[str, Any] = plain({name: getattr(self, name) for name in names})
        return result | {"coefficients": plain(self.coefficients(level))}

    def page(self, level: float = 0.95) -> Page:
        """The result, before it is set as text or HTML."""
        result = self._result
        title = str(AverageHeadline(result.log_count, len(result.design.terms), result.draws))
        return Page(title, [Code(self.formula), self.terms, self.coefficients(level), self.models, *self.notes])
