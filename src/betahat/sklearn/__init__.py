"""betahat's fit, shrinkage and subset search as scikit-learn estimators on plain arrays. Needs the `sklearn` extra."""

from __future__ import annotations

from collections.abc import Container, Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from betahat.api.fit import Fit
from betahat.api.selection import select
from betahat.api.shrinkage import Shrinkage
from betahat.arrays import Floats
from betahat.design.plan import make_plan
from betahat.errors import missing_extra
from betahat.estimation.refitting import fit_model
from betahat.numerics import entry_point
from betahat.shrinkage.fitting import Request, fit_penalised
from betahat.sources.frames import Frame, open_frame

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.model_selection import check_cv
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError(str(missing_extra("betahat.sklearn", "sklearn"))) from None

__all__ = ["Regressor", "ShrinkageRegressor", "SubsetSelector"]


def _names(estimator: Any) -> list[str]:
    return list(getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(estimator.n_features_in_)]))


def _unused(name: str, columns: Container[str]) -> str:
    while name in columns:
        name += "_"
    return name


def _model(estimator: Any, x: ArrayLike, y: ArrayLike, least_rows: int = 1) -> tuple[str, dict[str, Any]]:
    """The formula and the columns, after scikit-learn's values checks of the arrays."""
    matrix, values = validate_data(
        estimator, x, y, dtype=[np.float64, np.float32], y_numeric=True, ensure_min_samples=least_rows
    )
    columns = dict(zip(_names(estimator), matrix.T, strict=True))
    response = _unused("y", columns)
    return f"{response} ~ {'' if estimator.fit_intercept else '0 + '}.", columns | {response: values.astype(float)}


def _frame(columns: dict[str, Any]) -> Frame:
    """The arrays as they are: a pipeline could not answer questions about totals or codes for missing values."""
    frame = open_frame(columns)
    assert frame is not None
    return frame


def _add_weights(columns: dict[str, Any], weights: ArrayLike | None) -> str | None:
    """Returns the name of their column."""
    if weights is None:
        return None
    name, rows = _unused("weight", columns), len(columns["y"])
    values = columns[name] = np.asarray(weights, np.float64)
    if values.shape != (rows,) or not np.isfinite(values).all() or (values < 0).any() or not values.any():
        raise ValueError("sample_weight needs one weight for each sample: none negative, and not all zero.")
    return name


class _Linear(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def _set_coefficients(self, solution: Floats) -> None:
        self.intercept_ = float(solution[0]) if self.fit_intercept else 0.0
        self.coef_ = solution[-self.n_features_in_ :]

    @entry_point
    def predict(self, X: ArrayLike) -> Floats:
        """The predicted mean of each row.

        >>> Regressor().fit([[0], [1], [2]], [1, 3, 5]).predict([[10]]).round(6)
        array([21.])
        """
        check_is_fitted(self)
        predictions: Floats = validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_ + self.intercept_
        return predictions


class Regressor(_Linear):
    """Least squares, like scikit-learn's LinearRegression. `result_` is the whole `betahat.Fit`.

    An aliased feature gets the coefficient 0, where LinearRegression spreads the effect over its duplicates.

    >>> houses = bh.example("houses")
    >>> model = Regressor().fit(houses["area", "age"], houses["price"])
    >>> model.coef_.round(1), round(model.result_.se["age"], 1)
    (array([   95.9, -1086. ]), 29.3)
    """

    def __init__(self, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    @entry_point
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on a matrix of features, with precision weights if they are given.

        >>> Regressor().fit([[0], [0], [1]], [0, 4, 5], sample_weight=[3, 1, 1]).coef_.round(6)
        array([4.])
        """
        formula, columns = _model(self, X, y)
        weights = _add_weights(columns, sample_weight)
        source = _frame(columns)
        plan = make_plan(formula, source, weights)  # where "." is every feature, even one that is constant
        # The rows are left behind, so that pickling a pipeline does not copy its training data.
        self.result_ = Fit(fit_model(plan, source, saturated=True).without_rows())
        self._set_coefficients(self.result_._model.estimate.solution)
        return self


class ShrinkageRegressor(_Linear):
    """Ridge or the lasso, with the options of `betahat.shrink`. `result_` is the whole `betahat.Shrinkage`.

    It standardises the features itself. `cv` is a number of random folds, or a splitter that holds each row out once.
    It is used only to choose the penalty, if none is given.

    >>> houses = bh.example("houses")
    >>> model = ShrinkageRegressor(penalty=5000).fit(houses["area", "age", "longitude"], houses["price"])
    >>> model.coef_.round(), model.result_.terms
    (array([  88., -953.,    0.]), ('area', 'age'))
    """

    def __init__(
        self,
        method: str = "lasso",
        penalty: float | None = None,
        rule: str = "min",
        cv: Any = 10,
        seed: int = 0,
        fit_intercept: bool = True,
    ) -> None:
        self.method = method
        self.penalty = penalty
        self.rule = rule
        self.cv = cv
        self.seed = seed
        self.fit_intercept = fit_intercept

    @entry_point
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on a matrix of features. `penalty_` is then the penalty that was used.

        >>> ShrinkageRegressor("ridge", penalty=1).fit([[0], [2]], [0, 4]).coef_.round(6)
        array([1.])
        """
        formula, columns = _model(self, X, y, least_rows=2)
        weights, folds = _add_weights(columns, sample_weight), self.cv if self.penalty is None else None
        features = tuple(columns)[: self.n_features_in_ + 1]  # and the response
        if self.penalty is None and not isinstance(folds, Integral):
            folds = _unused("fold", columns)
            columns[folds] = _fold_numbers(check_cv(self.cv).split(X, y), len(columns["y"]))
        request = Request.checked(self.method, self.penalty, (), self.rule, folds, self.seed, None)
        source = _frame(columns)
        self.result_ = Shrinkage(fit_penalised(make_plan(formula, source, weights, columns=features), source, request))
        self.penalty_ = self.result_.penalty
        self._set_coefficients(np.array(list(self.result_.coef.values())))
        return self


def _fold_numbers(splits: Iterable[tuple[Any, Any]], rows: int) -> Floats:
    numbers, times = np.zeros((2, rows))
    for number, (training, test) in enumerate(splits):
        numbers[test] = number
        times[test] += 1 if len(training) + len(test) == rows else np.nan
    if (times != 1).any():
        raise ValueError("cv must hold each row out once, and train on all the others, as KFold does.")
    return numbers


class SubsetSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the features of the best linear model. The options are those of `betahat.select`.

    >>> houses = bh.example("houses")
    >>> selector = SubsetSelector(criterion="bic").fit(houses["area", "age", "longitude"], houses["price"])
    >>> selector.get_feature_names_out().tolist(), selector.exact_
    (['area', 'age'], True)
    """

    def __init__(
        self,
        method: str = "best",
        criterion: str = "aic",
        max_size: int | None = None,
        fit_intercept: bool = True,
        time_limit: float | None = 600,
    ) -> None:
        self.method = method
        self.criterion = criterion
        self.max_size = max_size
        self.fit_intercept = fit_intercept
        self.time_limit = time_limit

    @entry_point
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search. `table_` then lists the best models, and `exact_` says whether the first is proven so.

        >>> houses = bh.example("houses")
        >>> SubsetSelector(max_size=1).fit(houses["area", "age"], houses["price"]).table_["terms"][0]
        'area'
        """
        formula, columns = _model(self, X, y, least_rows=2)
        options = {name: getattr(self, name) for name in ("method", "criterion", "max_size", "time_limit")}
        chosen = select(formula, _frame(columns), **options)
        if chosen.interrupted:
            raise KeyboardInterrupt  # or Ctrl-C would only move a grid search on to its next fit
        self.support_ = np.isin(_names(self), chosen.terms)
        self.table_, self.exact_ = chosen.table, chosen.exact
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
