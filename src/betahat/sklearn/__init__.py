"""betahat's fit and its subset search as scikit-learn estimators on plain arrays. Needs the `sklearn` extra."""

from __future__ import annotations

from collections.abc import Container
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from betahat.api.fit import Fit
from betahat.api.selection import select
from betahat.arrays import Floats
from betahat.design.plan import make_plan
from betahat.errors import missing_extra
from betahat.estimation.refitting import fit_model
from betahat.numerics import entry_point
from betahat.sources.frames import Frame, open_frame

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError:
    raise ImportError(str(missing_extra("betahat.sklearn", "sklearn"))) from None

__all__ = ["Regressor", "SubsetSelector"]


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


def _checked_weights(weights: ArrayLike, rows: int) -> Floats:
    values = np.asarray(weights, np.float64)
    if values.shape != (rows,) or not np.isfinite(values).all() or (values < 0).any() or not values.any():
        raise ValueError("sample_weight needs one weight for each sample: none negative, and not all zero.")
    return values


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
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
        weights = None
        if sample_weight is not None:
            weights = _unused("weight", columns)
            columns[weights] = _checked_weights(sample_weight, len(columns["y"]))
        source = _frame(columns)
        plan = make_plan(formula, source, weights)  # where "." is every feature, even one that is constant
        # The rows are left behind, so that pickling a pipeline does not copy its training data.
        self.result_ = Fit(fit_model(plan, source, saturated=True).without_rows())
        solution = self.result_._model.estimate.solution
        self.intercept_ = float(solution[0]) if self.fit_intercept else 0.0
        self.coef_ = solution[-self.n_features_in_ :]
        return self

    @entry_point
    def predict(self, X: ArrayLike) -> Floats:
        """The predicted mean of each row. `result_.predict` gives intervals too.

        >>> Regressor().fit([[0], [1], [2]], [1, 3, 5]).predict([[10]]).round(6)
        array([21.])
        """
        check_is_fitted(self)
        predictions: Floats = validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_ + self.intercept_
        return predictions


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
