"""Whether the data contradict the priors: Box's check, of the estimates against their prior predictive distribution."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc

from betahat.arrays import Floats
from betahat.note import Note
from betahat.posterior.mixture import SigmaMixture
from betahat.posterior.notes import JointConflict, PriorConflict, PriorsAgree, SeveralPeaks
from betahat.posterior.sigma import LogVariance
from betahat.table import Table

FALSE_ALARMS = 0.05
"""Where the truth is drawn from the priors, a conflict is reported at most this often, however many they are."""


@dataclass(frozen=True, eq=False)
class Conflict:
    """The chance, under the priors, of each estimate lying so far from its prior's mean; and of all together."""

    mixture: SigmaMixture
    each: Floats
    joint: float

    @classmethod
    def of(cls, mixture: SigmaMixture) -> Conflict:
        """Given sigma, b - m is normal with the prior's covariance plus b's, so its quadratic form is chi-squared.

        That tail is averaged over sigma's reference posterior, which no conflict inflates. For tight priors it is
        then the F test of their means.
        """
        estimate, prior, rotated = mixture.estimate, mixture.prior, mixture.log_variance
        x, weights = LogVariance(estimate.df_resid, np.zeros(0), np.zeros(0), depth=700).nodes
        variances = prior.sds**2 + np.outer(np.exp(x), estimate.std_errors[prior.columns] ** 2)
        each = weights @ chdtrc(1, (estimate.solution[prior.columns] - prior.means) ** 2 / variances)
        joint = weights @ chdtrc(len(each), rotated.data_shares(x) @ rotated.distances**2)
        return cls(mixture, np.minimum(each, 1.0), min(float(joint), 1.0))

    @property
    def _limits(self) -> tuple[float, float]:
        """For each prior, and for all together. Several share the false alarms: half for each kind of check."""
        joint = FALSE_ALARMS / min(len(self.each), 2)
        return joint / len(self.each), joint

    @cached_property
    def notes(self) -> list[Note]:
        """None, if there is no conflict."""
        estimate, prior, (each, joint) = self.mixture.estimate, self.mixture.prior, self._limits
        places = np.flatnonzero(self.each < each)
        if not len(places) and self.joint >= joint:
            return []
        names = [estimate.design.names[j] for j in prior.columns]
        notes: list[Note] = [JointConflict(tuple(names), self.joint)]
        if len(places):
            worst, *others = places[np.argsort(self.each[places], kind="stable")]
            column, more = prior.columns[worst], tuple(names[place] for place in others)
            numbers = estimate.solution[column], estimate.std_errors[column], prior.means[worst], prior.sds[worst]
            notes = [PriorConflict(names[worst], *numbers, self.each[worst], more)]
        split = tuple(name for name, j in zip(names, prior.columns, strict=True) if self._has_several_peaks(j))
        return [*notes, SeveralPeaks(split)] if split else notes

    def _has_several_peaks(self, column: int) -> bool:
        """Whether a coefficient's density, between its 1% and 99% points, falls and then rises again."""
        normals = self.mixture.normals(self.mixture.coefficients.take([column]))
        low, high = normals.ppf(np.array([0.01, 0.99]))
        density = normals.pdf(np.linspace(low, high, 200)[:, None])[:, 0]
        walls = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
        return bool((walls > 1.01 * density).any())

    def table(self, warned: bool = False) -> Table:
        """If the reader has been `warned`, a conflict is not put into words again."""
        estimate, prior = self.mixture.estimate, self.mixture.prior
        columns: dict[str, Any] = {
            "term": [estimate.design.names[j] for j in prior.columns],
            "prior_mean": prior.means,
            "prior_sd": prior.sds,
            "estimate": estimate.solution[prior.columns],
            "std_error": estimate.std_errors[prior.columns],
            "p_value": self.each,
            "conflict": self.each < self._limits[0],
        }
        notes = self.notes * (not warned) if self.notes else [PriorsAgree(len(self.each), self.joint)]
        return Table(columns, "The normal priors, beside the data alone", notes)
