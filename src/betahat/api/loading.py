"""`load`."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import betahat
from betahat.api.fit import Fit
from betahat.estimation import saved

if TYPE_CHECKING:
    from betahat.api.averaging import Average
    from betahat.api.many import ManyFits
    from betahat.api.series import Autoregression
    from betahat.api.shrinkage import Shrinkage

# The package imports a class only when it is asked for, so a file loads the code of its own kind alone.
_DECODERS: dict[str, Callable[[Any], Fit | Autoregression | ManyFits | Shrinkage | Average]] = {
    "fit": lambda content: Fit(saved.decode(content)),
    "ar": lambda content: betahat.Autoregression.decoded(content),
    "many": lambda content: betahat.ManyFits._decoded(content),
    "shrinkage": lambda content: betahat.Shrinkage._decoded(content),
    "average": lambda content: betahat.Average._decoded(content),
}


def load(path: str | os.PathLike[str]) -> Fit | Autoregression | ManyFits | Shrinkage | Average:
    """Any model that was saved. It answers every question that does not need the fitted rows.

    >>> bh.fit("price ~ area", bh.example("houses")).save("model.json")
    >>> bh.load("model.json").predict({"area": 1500})["prediction"].round(-2)
    array([180800.])
    """
    return saved.read(path, _DECODERS)
