"""Each group's own equation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.effects.groups import GroupCoefficients
from betahat.effects.quantities import response_name
from betahat.estimation.estimate import Estimate
from betahat.render.summary import equation_digits, linear_text
from betahat.table import Facts, Page, Shown, Table, plain


@dataclass(frozen=True, eq=False, repr=False)
class Equations(Shown):
    """The model within each group.

    >>> found = bh.fit("price ~ age * central_air", bh.example("houses")).equations()
    >>> found.table.columns[:3]
    ('central_air', 'term', 'estimate')
    """

    equations: Mapping[str, str]
    """By group, such as "type = detached"."""
    table: Table
    """Each group's intercept and slopes, with their intervals."""

    @classmethod
    def of(cls, estimate: Estimate, found: GroupCoefficients) -> Equations:
        """Write out the groups' coefficients."""
        offsets = "".join(f" + {name}" for name in found.offsets)
        rows, digits = found.table["estimate"].reshape(len(found.groups), -1), equation_digits(estimate)
        equations = {
            group: "not estimable"
            if np.isnan(row).any()
            else f"{response_name(estimate)} = {linear_text(found.names, row.tolist(), digits)}{offsets}"
            for group, row in zip(found.groups, rows, strict=True)
        }
        return cls(equations, found.table)

    def page(self) -> Page:
        """The equations, then the table."""
        return Page("Each group's equation", [Facts(self.equations), self.table])

    def to_dict(self) -> dict[str, Any]:
        """The same as plain data.

        >>> len(bh.fit("price ~ area * central_air", bh.example("houses")).equations().to_dict()["equations"])
        2
        """
        result: dict[str, Any] = plain({"equations": self.equations, "table": self.table, "notes": self.table.notes})
        return result
