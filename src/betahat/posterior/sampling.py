"""The posterior under the reference prior 1/sigma², and its draws.

Given the data, SSE/sigma² is chi-squared on n - k df, and given sigma the coefficients are normal about their estimate
with covariance sigma² (X'WX)⁻¹. So they are multivariate t with scale s² (X'WX)⁻¹. With normal priors on some
coefficients, the draws come from a `SigmaMixture` instead.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import blake2b

import numpy as np

from betahat.arrays import Floats
from betahat.errors import ModelError
from betahat.estimation.estimate import Estimate
from betahat.linalg.threads import in_threads
from betahat.note import Note
from betahat.posterior.conflict import Conflict
from betahat.posterior.draws import check_size
from betahat.posterior.mixture import Linear, SigmaMixture

_TASK_NUMBERS = 1 << 16


def require_posterior(estimate: Estimate) -> None:
    estimate.require_classical("The posterior")
    if not estimate.df_resid or estimate.exact:
        cause = "The fit is exact" if estimate.df_resid else "There are as many coefficients as rows"
        raise ModelError(f"{cause}, so the data say nothing of sigma's size, and the posterior is improper.")


@dataclass(frozen=True, eq=False)
class Sampler:
    """The same draws of sigma and the coefficients however often it is asked, so it need keep only its seed."""

    estimate: Estimate
    draws: int
    entropy: int
    mixture: SigmaMixture | None = None

    @cached_property
    def conflict(self) -> Conflict | None:
        return Conflict.of(self.mixture) if self.mixture else None

    @property
    def warnings(self) -> list[Note]:
        """What goes with every answer where the prior and the data conflict."""
        return self.conflict.notes if self.conflict else []

    @cached_property
    def joint(self) -> tuple[Floats, Floats]:
        """The draws of the coefficients, a row for each, and of sigma."""
        if self.mixture:
            return self.of_mixture(self.mixture.coefficients)
        return self.combinations(self.estimate.coef, self.estimate.inverse_factor)

    def generator(self, *stream: int) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(np.random.SeedSequence(self.entropy, spawn_key=stream)))

    def errors(self, cases: Floats) -> Iterator[Floats]:
        """Standard normal draws for each row. Different rows get independent ones, even when asked for separately."""
        seen: Counter[bytes] = Counter()
        for case in cases:
            leading = (case.view(np.uint64) + (1 << 19)) >> 20  # the last bits of a logarithm differ by machine
            key = blake2b(leading.tobytes(), digest_size=16).digest()
            seen[key] += 1
            yield self.generator(1, seen[key], int.from_bytes(key)).standard_normal(self.draws)

    def combinations(self, values: Floats, whitened: Floats) -> tuple[Floats, Floats]:
        """Draws of the combinations with these estimates and whitened rows, a row for each; and those of sigma."""
        estimate = self.estimate
        if self.mixture:
            return self.of_mixture(self.mixture.of_whitened(values, whitened))

        def draw(generator: np.random.Generator, out: Floats) -> Floats:  # values + sigma W z
            sigma: Floats = np.sqrt(estimate.sse / generator.chisquare(estimate.df_resid, out.shape[1]))
            if len(values):
                normals = generator.standard_normal((estimate.rank, len(sigma)))
                normals *= sigma
                np.add(whitened @ normals, values[:, None], out=out)
            return sigma

        return self._in_runs(len(values), draw)

    def of_mixture(self, linear: Linear) -> tuple[Floats, Floats]:
        assert self.mixture is not None
        return self._in_runs(len(linear.centres), partial(self.mixture.draw, linear))

    def _in_runs(self, rows: int, draw: Callable[[np.random.Generator, Floats], Floats]) -> tuple[Floats, Floats]:
        """`draw` fills in a run of draws, and returns their sigmas."""
        check_size(self.draws, rows + 1, "Ask for fewer draws, or fewer quantities at a time.")
        step = max(_TASK_NUMBERS // max(self.estimate.rank, 1), 256)
        result, sigma = np.empty((rows, self.draws)), np.empty(self.draws)

        def task(start: int) -> None:  # each run of draws has its own stream, so threads change nothing
            sigma[start : start + step] = draw(self.generator(0, start), result[:, start : start + step])

        starts = range(0, self.draws, step)
        list(in_threads(task, starts) if len(starts) > 8 else map(task, starts))
        return result, sigma
