"""What a `Fit` with autoregressive errors has beyond any other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arguments import seed_number
from betahat.arrays import Floats
from betahat.estimation.autoregressive.errors import ArErrors
from betahat.estimation.autoregressive.process import characteristic_roots
from betahat.estimation.estimate import Estimate
from betahat.render.errors import errors_page
from betahat.table import Page, Shown, Table, plain
from betahat.timeseries import errors as tables
from betahat.timeseries.roots import root_table


@dataclass(frozen=True, eq=False, repr=False)
class ErrorProcess(Shown):
    """A fit's errors: error(t) = phi1 error(t-1) + ... + phip error(t-p) + innovation(t).

    >>> errors = bh.fit("sunspots ~ year", bh.example("sunspots"), time="year", errors="AR(2)").errors
    >>> errors.order, errors.phi.round(2)
    (2, array([ 1.38, -0.7 ]))
    """

    _estimate: Estimate
    _errors: ArErrors

    @property
    def order(self) -> int:
        """p, as it was given or chosen."""
        return self._errors.order

    @property
    def phi(self) -> Floats:
        """The coefficients, from lag 1."""
        return self._errors.phi.copy()

    @property
    def se(self) -> Floats:
        """Their standard errors, from the curvature of the likelihood."""
        return np.sqrt(self._errors.vcov.diagonal())

    @property
    def sd(self) -> float:
        """The errors' standard deviation. The fit's `sigma` is that of the innovations."""
        return float(self._estimate.sigma * self._errors.variance_ratio**0.5)

    def coefficients(self, level: float = 0.95) -> Table:
        """Each lag's coefficient with its standard error, t test and interval.

        >>> bh.fit("sunspots ~ year", bh.example("sunspots"), errors="AR(2)").errors.coefficients().columns
        ('lag', 'estimate', 'std_error', 't', 'p_value', 'lower', 'upper')
        """
        return tables.phi_table(self._errors, level)

    def roots(self) -> Table:
        """The roots of z^p - phi1 z^(p-1) - ... - phip, the largest first.

        >>> bh.fit("sunspots ~ year", bh.example("sunspots"), errors="AR(2)").errors.roots()["modulus"].round(2)
        array([0.84, 0.84])
        """
        return root_table(characteristic_roots(self._errors.phi))

    def cycles(self, level: float = 0.95, seed: int | None = 0) -> Table:
        """Each cycle's period, modulus, frequency and half-life, with intervals, and its share of the errors' variance.

        >>> bh.fit("sunspots ~ year", bh.example("sunspots"), errors="AR(2)").errors.cycles()["period"].round(1)
        array([10.5])
        """
        return tables.cycle_table(self._errors, level, None if seed is None else seed_number(seed))

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """The order, the standard deviation, the coefficients and the cycles as plain data.

        >>> bh.fit("sunspots ~ year", bh.example("sunspots"), errors="AR(2)").errors.to_dict()["order"]
        2
        """
        found = {"coefficients": self.coefficients(level), "cycles": self.cycles(level)}
        result: dict[str, Any] = plain({"order": self.order, "sd": self.sd} | found)
        return result

    def page(self) -> Page:
        """The equation, the coefficients and the cycles, before they are set as text or HTML."""
        return errors_page(self._estimate)
