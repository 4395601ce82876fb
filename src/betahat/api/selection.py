"""`select` and `submodels`, and the `Selection` that a search returns."""

from __future__ import annotations

import time as clock
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from betahat.api import pictures
from betahat.api.fit import Fit
from betahat.arguments import seed_number, several, whole_number
from betahat.errors import LimitError, counted
from betahat.estimation.autoregressive.fitting import check_plan
from betahat.estimation.covariance import parse_covariance, with_covariance
from betahat.estimation.planning import open_plan
from betahat.estimation.refitting import fit_options
from betahat.linalg.threads import single_threaded_blas
from betahat.note import worded
from betahat.numerics import entry_point
from betahat.progress import Progress
from betahat.selection import noise, tables
from betahat.selection.cautions import headline, search_notes, shared_notes
from betahat.selection.criteria import Criterion
from betahat.selection.enumeration import MOST_MODELS, count_models, every_model
from betahat.selection.full_model import Candidates
from betahat.selection.noise import NoiseCheck
from betahat.selection.notes import Selected
from betahat.selection.options import criterion_name, seconds
from betahat.selection.search import Outcome, Search
from betahat.spelling import either, option
from betahat.table import Code, Page, Shown, Table, plain

if TYPE_CHECKING:
    from betahat.api.validation import CrossValidation, Score

_MOST_RUNS = 100_000


@entry_point
def select(
    formula: str,
    data: Any,
    method: str = "best",
    criterion: str = "aic",
    keep: str | Iterable[str] = (),
    *,
    max_size: int | None = None,
    hierarchy: bool = True,
    top: int = 5,
    each_size: bool = False,
    time_limit: float | None = 600,
    weights: Any = None,
    weighting: str = "precision",
    time: str | None = None,
    unit: str | None = None,
    cov: str = "classical",
    cluster: str | Sequence[str] | None = None,
    executor: Any = None,
    exclude: Any = None,
    label: str | None = None,
    errors: str | None = None,
) -> Selection:
    """Choose among the terms of a formula. The data is read once, and every model is scored on the same rows.

    Args:
        formula: The model with every candidate term. A factor is one term.
        data: As for `fit`; so are `weights`, `weighting`, `time`, `unit`, `executor`, `exclude` and `label`.
        method: "best" proves the optimum. "forward" adds terms, "backward" drops them, and "stepwise" goes forward
            but may drop at any step.
        criterion: "aic", "aicc", "bic", "cp" or "adj_r_squared".
        keep: Terms that every model has.
        max_size: The most terms in a model, kept ones included.
        hierarchy: Whether an interaction needs its main effects, and a power its lower powers.
        top: How many of the best models to list.
        each_size: Also find the best model of each number of terms.
        time_limit: Seconds, or None for no limit. At the limit or at Ctrl-C, the best model so far is returned.
        cov: The standard errors of the chosen fit, as for `fit`; so is `cluster`. They do not change the choice.
        errors: Refused, since each candidate would need an autoregression of its own.

    >>> chosen = bh.select("body_mass_g ~ species * sex + island + flipper_length_mm", bh.example("penguins"))
    >>> chosen.terms, chosen.exact
    (('species', 'sex', 'flipper_length_mm', 'species:sex'), True)
    """
    search, allowed = Search.checked(method, criterion, top, each_size), seconds(time_limit)
    parse_covariance(cov, len(several(cluster)))
    plan, source = open_plan(
        formula,
        data,
        weights,
        time,
        cluster,
        label=label,
        exclude=exclude,
        weighting=weighting,
        unit=unit,
        errors=errors,
    )
    check_plan(plan, searching=True)
    candidates = Candidates.read(plan, source, keep, _size(max_size), hierarchy, executor, search.method)
    ranking = search.criterion_for(candidates)
    with single_threaded_blas(), Progress("Searching") as progress:
        deadline = clock.monotonic() + allowed
        outcome = search.run(ranking, deadline, lambda count: progress.update(count, f"({count:,} models)"))
    best = ranking.ranked(candidates.rescored(outcome.best))
    chosen = Selection(candidates, search, replace(outcome, best=best), cov)
    if candidates.wide or plan.clusters or plan.formula.absorbed or plan.weighting == "sampling" or cov != "classical":
        _ = chosen.fit  # which needs the rows, and they may change
    return chosen


@entry_point
def submodels(
    formula: str,
    data: Any,
    criterion: str = "aic",
    keep: str | Iterable[str] = (),
    *,
    max_size: int | None = None,
    hierarchy: bool = True,
    weights: Any = None,
    weighting: str = "precision",
    time: str | None = None,
    unit: str | None = None,
    executor: Any = None,
    exclude: Any = None,
    label: str | None = None,
) -> Table:
    """Every submodel of a formula, the empty one too, best first: up to 65,536 of them. The options are `select`'s.

    >>> bh.submodels("price ~ area * age", bh.example("houses"))["terms"].tolist()
    ['area + age + area:age', 'area + age', 'area', 'age', '(none)']
    """
    name = criterion_name(criterion)
    plan, source = open_plan(formula, data, weights, time, label=label, exclude=exclude, weighting=weighting, unit=unit)
    candidates = Candidates.read(plan, source, keep, _size(max_size), hierarchy, executor)
    problem = candidates.problem
    ranking = Criterion.named(name, problem, candidates.variance)
    count = count_models(problem, MOST_MODELS)
    if count > MOST_MODELS:
        raise LimitError(
            f"The {len(problem.columns):,} terms have more than {MOST_MODELS:,} submodels, which is the most that can "
            f"be listed. {either('Use select, which', 'Without --all, select')} finds the best without trying them "
            f"all; or set {option('max_size')} or {option('keep')}."
        )
    scores = []
    with single_threaded_blas(), Progress("Scoring submodels", count) as progress:
        for score in every_model(problem):
            scores.append(score)
            progress.update(len(scores))
    title = f"{counted(count, 'submodel')}, by {ranking.label}"
    return tables.model_table(
        candidates, ranking, ranking.ranked(candidates.rescored(scores)), title, shared_notes(candidates)
    )


def _size(max_size: Any) -> int | None:
    return None if max_size is None else whole_number(max_size, "max_size", 0)


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Shown):
    """The result of `select`. Printing it shows the chosen model and how it was found.

    >>> chosen = bh.select("price ~ area + age + longitude", bh.example("houses"), method="forward")
    >>> chosen.path["term"].tolist()
    ['', 'area', 'age']
    >>> chosen.fit.formula
    'price ~ area + age'
    """

    _candidates: Candidates
    _search: Search
    _outcome: Outcome
    _cov: str

    @property
    def method(self) -> str:
        """The search that was run."""
        return self._search.method

    @property
    def criterion(self) -> str:
        """The criterion, which is also the name of its column in the tables."""
        return self._search.criterion

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that, with the data, make `select` run this search again."""
        candidates, plan = self._candidates, self._candidates.full.estimate.design.plan
        return {
            "formula": candidates.formula.text,
            **asdict(self._search),
            "keep": candidates.names(candidates.problem.kept),
            "max_size": candidates.max_size,
            "hierarchy": candidates.hierarchy,
            "weights": plan.weights,
            "time": plan.time,
            **({} if self._cov == "classical" else {"cov": self._cov}),
            **fit_options(candidates.full),
        }

    @property
    def terms(self) -> tuple[str, ...]:
        """The chosen terms, in the formula's order."""
        return self._candidates.names(self._outcome.best[0].model)

    @property
    def formula(self) -> str:
        """The chosen model's formula."""
        terms = self._candidates.terms(self._outcome.best[0].model)
        return self._candidates.formula.rewritten(term.code for term in terms)

    @cached_property
    def fit(self) -> Fit:
        """The chosen model, on the rows that the search used. Its notes say that it was selected."""
        model = with_covariance(self._candidates.fitted(self._outcome.best[0].model), self._cov)
        return Fit(replace(model, remarks=(Selected(headline(self._candidates, self._search, self._outcome)),)))

    @property
    def exact(self) -> bool:
        """Whether no better model exists. Only a "best" search that ran to its end proves that."""
        return self.method == "best" and self.finished and not self._candidates.beyond_precision

    @property
    def finished(self) -> bool:
        """Whether the search ran to its end, and not into the time limit or Ctrl-C."""
        return not self._outcome.stopped

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the search."""
        return self._outcome.stopped == "interrupted"

    @property
    def examined(self) -> int:
        """The number of models that were scored or, in the exact search, bounded."""
        return self._outcome.examined

    @cached_property
    def table(self) -> Table:
        """The chosen model and its runners-up; `delta` is how much worse each is by the criterion."""
        title = "The best models" if self.exact else "The best of the models examined"
        scores = tables.leading(self._outcome, self._search.top)
        return tables.model_table(self._candidates, self._outcome.criterion, scores, title)

    @cached_property
    def sizes(self) -> Table:
        """The best model of each number of terms. It has no rows unless `each_size` was asked for."""
        title = f"The best model {'' if self.exact else 'examined '}of each size"
        return tables.model_table(self._candidates, self._outcome.criterion, self._outcome.by_size, title)

    @cached_property
    def path(self) -> Table:
        """The start and each step taken, with the criterion after it. The exact search takes no steps."""
        return tables.path_table(self._candidates, self._outcome)

    @cached_property
    def trace(self) -> Table:
        """Every move that was tried at each step, best first, and which was `taken`."""
        return tables.trace_table(self._candidates, self._outcome)

    @property
    def notes(self) -> tuple[str, ...]:
        """What to know when reading the result."""
        return worded([*search_notes(self._candidates, self._search, self._outcome), *shared_notes(self._candidates)])

    def noise_check(
        self, added: Iterable[int] | None = None, runs: int = 99, seed: int = 0, time_limit: float | None = 60
    ) -> NoiseCheck:
        """Judge the chosen model against chance.

        First pure-noise predictors are `added` to it (1, 10, 50, 100 and 500, as far as the rows allow). Then the
        same search is run on `runs` responses of pure noise, or on as many as `time_limit` allows.

        >>> chosen = bh.select("price ~ area + age + lot", bh.example("houses"))
        >>> chosen.noise_check(added=[1, 50], runs=19).padding["noise_predictors"]
        array([ 0,  1, 50])
        """
        counts = None
        if added is not None:
            counts = [whole_number(count, "added", 0) for count in (added if isinstance(added, Iterable) else [added])]
        runs, seed = whole_number(runs, "runs", 1, _MOST_RUNS), seed_number(seed)
        df_resid = self._candidates.df_resid
        return noise.noise_check(self._search, self._outcome, df_resid, counts, runs, seed, seconds(time_limit))

    def cross_validate(
        self, folds: int | str = 10, seed: int = 0, split: str | None = None, time_limit: float | None = 600
    ) -> CrossValidation:
        """How well the search predicts rows that it has not seen: it is run anew on each fold's training rows.

        The options are those of `Fit.cross_validate`, and the searches share `time_limit`. The result's `chosen` is
        the share of the folds that chose each term.

        >>> chosen = bh.select("log(price) ~ log(area) + age + latitude", bh.example("houses"))
        >>> chosen.cross_validate().chosen["age"]
        1.0
        """
        from betahat.api.validation import CrossValidation
        from betahat.selection.cross_validation import cross_validate_search
        from betahat.validation.cross_validation import folds_of

        model = self.fit._model
        dealt = folds_of(self._candidates.full, folds, seed, split, model)
        result, shares = cross_validate_search(self._candidates, self._search, model, dealt, seconds(time_limit))
        return CrossValidation.of(result, model, shares)

    def score(self, new: Any, level: float = 0.95) -> Score:
        """How well the chosen model predicts new rows, as for `Fit.score`.

        >>> houses = bh.example("houses")
        >>> bh.select("price ~ area + age", houses).score(houses).n
        2930
        """
        return self.fit.score(new, level)

    plot = pictures.plot_selection
    report = pictures.report_selection

    def to_dict(self) -> dict[str, Any]:
        """The whole result as plain data, with None for what is undefined.

        >>> bh.select("price ~ area + longitude", bh.example("houses"), criterion="bic").to_dict()["exact"]
        True
        """
        facts = ("formula", "terms", "method", "criterion", "exact", "finished", "examined", "options")
        result: dict[str, Any] = plain(
            {name: getattr(self, name) for name in (*facts, "table", "sizes", "path", "trace", "notes")}
        )
        return result | {"fit": self.fit.to_dict()}

    def page(self, trace: bool = False) -> Page:
        """The result, before it is set as text or HTML."""
        shown = (self.trace if trace else self.path, self.table, self.sizes)
        title = str(headline(self._candidates, self._search, self._outcome))
        return Page(title, [Code(self.formula), *(table for table in shown if len(table)), *self.notes])
