"""The autoregressive errors of a saved model. Its other fields are those of least squares, which these then correct."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.groups import Groups
from betahat.estimation import saved_matrices
from betahat.estimation.autoregressive.errors import ArErrors, Ends
from betahat.estimation.autoregressive.process import (
    largest_modulus,
)
from betahat.estimation.estimate import Estimate
from betahat.estimation.saved_matrices import packed, unpacked


def encode(errors: ArErrors) -> dict[str, Any]:
    ends = errors.ends
    return {
        "phi": errors.phi.tolist(),
        "vcov": None if np.isnan(errors.vcov).any() else errors.vcov.tolist(),
        "log_determinant": errors.log_determinant,
        "root": packed(errors.root),
        "missing": errors.missing,
        "searched": errors.searched,
        "units": None if ends.units is None else saved_matrices.encoded_key(ends.units.keys[0]),
        **{name: packed(getattr(ends, name)) for name in ("times", "states", "covariances")},
    }


def decode(content: Mapping[str, Any], ordinary: Estimate) -> Estimate:
    """Raises a ValueError if the fields do not agree."""

    def array(name: str, *shape: int) -> Floats:
        return np.asarray_chkfinite(unpacked(content[name], int(np.prod(shape))).reshape(shape))

    order, width = len(content["phi"]), ordinary.rank + 1
    phi, root = np.asarray_chkfinite(content["phi"], np.float64).reshape(order), array("root", width, width)
    vcov = np.full(order**2, np.nan) if content["vcov"] is None else np.array(content["vcov"], np.float64)
    units = Groups((saved_matrices.decoded_key(content["units"]),)) if ordinary.design.plan.unit else None
    count, p = 1 if units is None else len(units), max(order, 1)
    ends = Ends(units, array("times", count), array("states", count, p, width), array("covariances", count, p, p))
    if not count or root.diagonal().min() <= 0 or largest_modulus(phi) >= 1:
        raise ValueError("not stationary errors")
    searched = None if content["searched"] is None else int(content["searched"])
    determinant, missing = float(content["log_determinant"]), int(content["missing"])
    return ArErrors(phi, vcov.reshape(order, order), determinant, root, ordinary, ends, missing, searched).estimate()
