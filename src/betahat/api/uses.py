"""The methods of `Fit` that put it to use: predictions, the absorbed effects behind them, and saving."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from betahat.estimation import saved
from betahat.inference.absorbed import absorbed_table
from betahat.inference.prediction import prediction_table
from betahat.inference.response import with_smearing
from betahat.table import Table

if TYPE_CHECKING:
    from betahat.api.fit import Fit


def predict(fit: Fit, new: Any, level: float = 0.95, on_error: str = "raise") -> Table:
    """One row for each row of `new`: the prediction, the interval for the mean, and that for a single case.

    `new` is any kind of data, or one case as a dictionary. For a response such as log(y), sqrt(y) or 1/y, further
    columns give the median, the mean and the interval in the unit of y. With `on_error="nan"`, a row with an
    unseen level or an impossible value gets NaN, and does not stop the others.

    >>> fit = bh.fit("log(price) ~ log(area) + age", bh.example("houses"))
    >>> house = fit.predict({"area": 1500, "age": 20})
    >>> house["price_median"].round(-3), house["extrapolated"]
    (array([191000.]), array([False]))
    """
    return prediction_table(fit._model, new, level, on_error)


def absorbed(fit: Fit, factor: str | None = None) -> Table:
    """Each level of an absorbed factor, by default the first, with its effect and its number of rows.

    A row's fitted value is x'b plus its levels' effects. The table's note says how they are normalised.

    >>> fit = bh.fit("log(price) ~ log(area) | neighborhood + type", bh.example("houses"))
    >>> fit.absorbed("type").columns, fit.absorbed("type")["effect"][0]
    (('level', 'effect', 'n'), np.float64(0.0))
    """
    return absorbed_table(fit._model.estimate, factor)


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write the model as JSON, without its rows, for `load` and for `betahat predict`.

    >>> bh.fit("price ~ area", bh.example("houses")).save("model.json")
    """
    from betahat.effects.findings import with_averages

    saved.write(path, "fit", saved.encode(with_smearing(with_averages(with_smearing(fit._model)))))
