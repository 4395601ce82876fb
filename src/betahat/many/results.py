"""The numbers of all the fits, in arrays with a place for each."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from betahat.arrays import Floats, Indices, Mask
from betahat.errors import LimitError
from betahat.note import Note
from betahat.spelling import option

NO_FIT, FLOAT64, DOUBLED, SINGLE = range(4)
"""The routes by which a fit is solved: in a stack, at one of two precisions, or by the single solver."""


@dataclass(eq=False)
class Results:
    route: NDArray[np.int8]
    coef: Floats
    se: Floats
    aliased: Mask
    """A coefficient that is NaN and not aliased is one that the fit lacks, for want of a level."""
    baselines: Indices
    """For each factor, the place of the fit's baseline among all the levels."""
    n: Indices
    rank: NDArray[np.int32]
    centred: Mask
    sse: Floats
    ssr: Floats
    df: Indices
    """Of tests under a robust covariance, as is `wald`, the F of the whole model. Otherwise both have no rows."""
    wald: Floats
    reasons: dict[int, Note | str] = field(default_factory=dict)

    @classmethod
    def empty(cls, fits: int, k: int, factors: int, robust: bool) -> Results:
        """Every number is set once its fit is solved or refused."""
        return cls(
            np.zeros(fits, np.int8),
            np.empty((k, fits)),
            np.empty((k, fits)),
            np.zeros((k, fits), bool),
            np.zeros((factors, fits), np.intp),
            np.zeros(fits, np.intp),
            np.zeros(fits, np.int32),
            np.zeros(fits, bool),
            np.empty(fits),
            np.empty(fits),
            np.zeros((robust + 0, fits), np.intp),
            np.empty((robust + 0, fits)),
        )

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return {part.name: getattr(self, part.name) for part in fields(self) if part.name != "reasons"}

    def refuse(self, reasons: dict[int, Note | str]) -> None:
        fits = np.fromiter(reasons, np.intp, len(reasons))
        self.reasons.update(reasons)
        for name, values in self.arrays.items():
            if name != "n":
                values[..., fits] = np.nan if values.dtype.kind == "f" else 0

    @property
    def df_resid(self) -> Indices:
        return np.where(self.route == NO_FIT, 0, self.n - self.rank)

    @property
    def df_of_tests(self) -> Indices:
        found: Indices = self.df[0] if len(self.df) else self.df_resid
        return found


def require_room(numbers: float, what: str) -> None:
    """Refuse at once an answer of so many float64 that it could not be held."""
    if numbers > 1e6 and 8 * numbers > (room := _memory()):
        raise LimitError(
            f"{what} would take about {8 * numbers / 1e9:,.1f} GB, and there is room for {room / 1e9:,.1f} GB. Ask for "
            f"fewer fits, as with a {option('step')} between windows, or for fewer coefficients."
        )


def _memory() -> float:
    """The least of the machine's memory, a container's, and this process's limit."""
    if sys.platform == "win32":
        return float(2**36)
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    container = Path("/sys/fs/cgroup/memory.max")
    if container.exists() and (text := container.read_text().strip()).isdigit():
        limits.append(int(text))
    return 0.8 * min(limit for limit in limits if limit > 0)
