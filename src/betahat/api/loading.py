"""`load`."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from betahat.api.fit import Fit
from betahat.api.series import Autoregression
from betahat.estimation import saved

if TYPE_CHECKING:
    from betahat.api.averaging import Average
    from betahat.api.many import ManyFits
    from betahat.api.shrinkage import Shrinkage


def _many_fits(content: Any) -> ManyFits:
    from betahat.api.many import ManyFits

    return ManyFits._decoded(content)


def _shrinkage(content: Any) -> Shrinkage:
    from betahat.api.shrinkage import Shrinkage

    return Shrinkage._decoded(content)


def _average(content: Any) -> Average:
    from betahat.api.averaging import Average

    return Average._decoded(content)


_DECODERS: dict[str, Callable[[Any], Fit | Autoregression | ManyFits | Shrinkage | Average]] = {
    "average": _average,
    "many": _many_fits,
    "shrinkage": _shrinkage,
    "fit": lambda content: Fit(saved.decode(content)),
    "ar": Autoregression.decoded,
}


def load(path: str | os.PathLike[str]) -> Fit | Autoregression | ManyFits | Shrinkage | Average:
    """Any model that was saved. It answers every question that does not need the fitted rows.

    >>> bh.fit("price ~ area", bh.example("houses")).save("model.json")
    >>> bh.load("model.json").predict({"area": 1500})["prediction"].round(-2)
    array([180800.])
    """
    return saved.read(path, _DECODERS)
