"""The rows as pictures show them: all of them or, of large data, a random sample together with the extreme ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from betahat.arguments import entropy
from betahat.arrays import Floats, Indices
from betahat.design.evaluate import Evaluator, numbers_as_levels
from betahat.design.plan import holds
from betahat.design.transforms import LowerCase, lone_column, transform_of
from betahat.diagnostics.sample import sample_rows
from betahat.effects.grid import is_two_valued
from betahat.errors import DataError, ModelError
from betahat.estimation.autoregressive.rows import innovations_model
from betahat.estimation.exclusion import row_labels
from betahat.estimation.hat import project
from betahat.estimation.model import Model
from betahat.formula.syntax import Call, Name, names_in
from betahat.formula.terms import Variable
from betahat.inference.lookup import spellings
from betahat.plotting.smoothing import Smooth, group_means, smooth
from betahat.sources.base import Column, Levels, natural_order

DRAWN_ROWS = 10_000
ROW = "row"
"""Stands for the order of the rows, unless a column has that name."""


@dataclass(frozen=True, eq=False)
class Variate:
    """What an axis shows, for each row: NaN where it is missing, and for a factor the place among its `labels`."""

    name: str
    values: Floats
    labels: tuple[str, ...] = ()
    dates: bool = False

    def commonest(self, most: int) -> Variate:
        """A factor cut down to its largest levels, in their order; the others' rows become missing."""
        counts = np.bincount(self.values[~np.isnan(self.values)].astype(int), minlength=len(self.labels))
        kept = np.sort(np.argsort(-counts, kind="stable")[:most])
        places = np.full(len(counts) + 1, np.nan)
        places[kept] = np.arange(len(kept))
        values = places[np.nan_to_num(self.values, nan=-1).astype(int)]
        return Variate(self.name, values, tuple(self.labels[place] for place in kept))


class Scatters:
    """One pass over the rows. `columns` are those beyond the model's that will be asked for, as a user spells them.

    With autoregressive errors, `model`, `estimate` and `measures` are those of the whitened rows.
    """

    def __init__(self, model: Model, columns: Sequence[str] = (), seed: int = 0) -> None:
        model.source.check_unchanged()
        self._fit, self._design = model.estimate, model.estimate.design
        self.model = innovations_model(model)
        self.estimate = self.model.estimate
        self._variables = {variable.name: variable for variable in self._design.formula.variables}
        extra = [key for key in map(self._resolved, columns) if key in model.source.names]
        self.sample = sample_rows(self.model, extra, DRAWN_ROWS, entropy(seed))
        self.measures = self.sample.measures
        self.names = (*self._design.plan.columns, *self._variables, *extra)

    @property
    def thinned(self) -> bool:
        return len(self.sample) < self.estimate.n

    @property
    def note(self) -> str:
        """What a reader must know if not every row is drawn."""
        drawn = f"{np.count_nonzero(self.sample.random):,} of the {self.estimate.n:,} rows"
        return f"The points are a random {drawn}, together with the most extreme ones." * self.thinned

    @cached_property
    def root_weights(self) -> Floats:
        weights = self._design.plan.weights
        return np.sqrt(self.column(weights).values) if weights else np.ones(len(self.sample))

    @property
    def residuals(self) -> Variate:
        """Pearson's, which have equal variance if precision weights are right. No other weights speak of variance."""
        plan = self._design.plan
        if plan.weights and plan.weighting == "precision":
            return Variate("Weighted residual", self.measures.residual * self.root_weights)
        return Variate("Innovation" if self._fit.errors else "Residual", self.measures.residual)

    @property
    def standardized(self) -> Variate:
        name = "innovation" if self._fit.errors else "residual"
        return Variate(f"Standardized {name}", self.measures.standardized)

    @cached_property
    def errors(self) -> Floats:
        """y - x'b, as it is."""
        if not self._fit.errors:
            return self.measures.residual
        return np.concatenate([self._fit.residuals(block) for block in self._fit.ordinary.blocks(self.sample.batch)])

    @property
    def fitted(self) -> Variate:
        """What the `residuals` are measured from."""
        name = "One-step prediction of" if self._fit.errors else "Fitted"
        return Variate(f"{name} {self.response.name}", self._untied(self.measures.fitted))

    @property
    def regression(self) -> Variate:
        """x'b, with any absorbed effects. It differs from `fitted` only where the errors are autoregressive."""
        return (
            Variate(f"Fitted {self.response.name}", self.response.values - self.errors)
            if self._fit.errors
            else self.fitted
        )

    @property
    def response(self) -> Variate:
        return Variate(self._design.formula.response_name, self.measures.fitted + self.measures.residual)

    def _untied(self, fitted: Floats) -> Floats:
        """Rows with the same predictors get the same fitted value, where rounding had set them apart."""
        order = np.argsort(fitted, kind="stable")
        rounding = 1e-13 * np.abs(self.response.values).max()
        first = np.diff(fitted[order], prepend=-np.inf) > rounding
        result = np.empty_like(fitted)
        result[order] = fitted[order][first][np.cumsum(first) - 1]
        return result

    def _resolved(self, name: str) -> str:
        """A column of the source, one of the model's inputs or variables, or ROW."""
        source = self.model.source
        if not isinstance(name, str):
            raise DataError(f"A column is named by text, such as 'age', not by {name!r:.40}.")
        try:
            found = name if name in self._design.plan.columns else source.find(name)
        except DataError:
            known = (*self._design.plan.columns, *self._variables, ROW)
            if (place := spellings(tuple(dict.fromkeys(known))).find(name)) is None:
                raise
            return tuple(dict.fromkeys(known))[place]
        if source.kind(found) == "other":
            raise DataError(f"Column {found!r} holds {holds('other')}, and cannot be drawn.")
        return found

    def named(self, name: str) -> Variate:
        """A column, or one of the model's variables such as log(area)."""
        key = self._resolved(name)
        if key in self.sample.batch.columns:
            return self.column(key)
        return self._evaluated(self._variables[key]) if key in self._variables else self.order

    @property
    def order(self) -> Variate:
        """Time if the model has it, or else the row's number."""
        time = self._design.plan.time
        return self.column(time) if time else Variate("Row", self.measures.row.astype(float))

    def column(self, key: str) -> Variate:
        """A column of numbers that the model takes as a factor is one here too."""
        column, dates = self.sample.batch.columns[key], self.model.source.kind(key) == "date"
        declared: tuple[str, ...] = ()
        for variable, levels in self._design.factors.items():
            if (name := lone_column(variable.expression)) and name.key == key:
                declared = levels
        if declared and not isinstance(column, Levels):
            column = numbers_as_levels(column, dates)
        return _variate(key, column, declared, dates)

    def _evaluated(self, variable: Variable) -> Variate:
        design = self._design
        evaluator = Evaluator(self.sample.batch.columns.__getitem__, design.formula.text, design.state)
        if variable in design.factors:
            return _variate(variable.name, evaluator.levels(variable.expression), design.factors[variable])
        return _variate(variable.name, np.broadcast_to(evaluator.values(variable.expression)[0], len(self.sample)))

    def predictor(self, key: str) -> Variate:
        """A predictor's column, or its logarithm, root or month if the model uses nothing else of it.

        A number that takes only two values is a factor.
        """
        if key not in self.sample.batch.columns:
            return self._evaluated(self._variables[key])
        column = self.sample.batch.columns[key]
        if not isinstance(column, Levels) and is_two_valued(self.estimate, key):
            return _variate(key, numbers_as_levels(column, self.model.source.kind(key) == "date"))
        uses = [use for use in self._variables.values() if key in (name.key for name in names_in(use.expression))]
        node = uses[0].expression if len(uses) == 1 else None
        if isinstance(node, Call) and isinstance(node.arguments[0], Name):
            transform = transform_of(node)
            if (
                transform.rescales
                or isinstance(transform, LowerCase)
                or (transform.calendar and transform.gives_factor)
            ):
                return self._evaluated(uses[0])
        return self.column(key)

    def row_names(self, rows: Indices) -> list[str]:
        """Each row's label, or else its number."""
        return [self._labels.get(row) or str(row) for row in rows.tolist()]

    @cached_property
    def _labels(self) -> dict[int, str]:
        drawn = self.measures.row.tolist()
        return dict(zip(drawn, row_labels(self.model, drawn) or (), strict=False))

    def trend(self, x: Variate, y: Floats) -> Smooth | None:
        """From the random rows alone, since the extreme ones would bend it."""
        usable = self.sample.random & np.isfinite(x.values) & np.isfinite(y)
        if x.labels:
            return group_means(x.values[usable].astype(np.intp), y[usable], len(x.labels))
        return smooth(x.values[usable], y[usable])

    def correlation(self, x: Variate, y: Variate) -> float:
        usable = self.sample.random & ~np.isnan(x.values + y.values)
        if not usable.any():
            return np.nan
        weights = self.root_weights[usable]
        a, b = (
            (part - np.average(part, weights=weights**2)) * weights for part in (x.values[usable], y.values[usable])
        )
        varied = np.ptp(x.values[usable]) and np.ptp(y.values[usable])
        return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b)) if varied else np.nan

    @property
    def has_cooks_contours(self) -> bool:
        """Otherwise Cook's distance is no function of the leverage and the standardized residual alone."""
        return not self.estimate.absorbed and self._design.plan.weighting != "sampling"

    def cooks_contour(self, distance: float, leverage: Floats) -> Floats:
        """The standardized residual r that gives this Cook's distance: D = r² h / (k (1 - h))."""
        contour: Floats = np.sqrt(distance * self.estimate.rank * (1 - leverage) / leverage)
        return contour

    def added_variable(self, j: int) -> tuple[Floats, Floats]:
        """Column j and the response, each less its regression on the other columns; their slope is the coefficient.

        With V = (X'WX)⁻¹ the first is X V e_j / V_jj, and the second is that times b_j plus the residual.
        """
        estimate = self.estimate
        if estimate.aliased[j]:
            raise ModelError(f"{self._design.names[j]} is aliased: the other columns leave nothing of it to draw.")
        row = estimate.inverse_factor[j]
        parts = [project(estimate, block, row / (row @ row)) for block in estimate.blocks(self.sample.batch)]
        x = np.concatenate(parts) * self.root_weights
        return x, estimate.solution[j] * x + self.measures.residual * self.root_weights


def _variate(name: str, column: Column, levels: Sequence[str] = (), dates: bool = False) -> Variate:
    if not isinstance(column, Levels):
        values = column.astype(float)
        return Variate(name, np.where(np.isfinite(values), values, np.nan), dates=dates)
    if not levels:
        used = [column.labels[code] for code in np.unique(column.codes[column.codes >= 0])]
        levels = used if column.declared else natural_order(used)
    places = {label: place for place, label in enumerate(levels)}
    recoding = np.array([*(places.get(label, np.nan) for label in column.labels), np.nan])
    return Variate(name, recoding[column.codes], tuple(levels))
