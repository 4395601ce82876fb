"""An average as tables: its terms, its coefficients and its leading models."""

from __future__ import annotations

from typing import Any

import numpy as np

from betahat.averaging.averaged import Averaged
from betahat.averaging.notes import Remark
from betahat.inference.distributions import percent
from betahat.selection.problem import members
from betahat.selection.tables import NO_TERMS
from betahat.table import Table


def term_table(result: Averaged) -> Table:
    prior, posterior, error = result.inclusion
    columns: dict[str, Any] = {"term": [term.name for term in result.design.terms]}
    columns |= {"prior_inclusion": prior, "inclusion": posterior} | ({"inclusion_error": error} if result.draws else {})
    table = Table(columns, "Each term's probability of being in the model")
    return table.take(np.argsort(-posterior.round(12), kind="stable"))


def coefficient_table(result: Averaged, level: float) -> Table:
    mean, sd, error = np.where(result.undetermined, np.nan, result.estimates)
    lower, upper = result.intervals(level)
    columns: dict[str, Any] = {"term": result.design.names, "inclusion": result.column_inclusion}
    columns |= {"estimate": mean, "sd": sd, "lower": lower, "upper": upper}
    columns |= {"estimate_error": error} if result.draws else {}
    shown = {name: values[result.design.shown] for name, values in columns.items()}
    return Table(shown, f"Averaged coefficients, with {percent(level)} intervals", [Remark("intervals")])


def model_table(result: Averaged) -> Table:
    names = [term.name for term in result.design.terms]
    models, r_squared, probabilities = zip(*result.leading, strict=True)
    columns = {
        "terms": [" + ".join(names[term] for term in members(model)) or NO_TERMS for model in models],
        "size": [model.bit_count() for model in models],
        "within_r_squared" if result.design.formula.absorbed else "r_squared": r_squared,
        "probability": probabilities,
    }
    return Table(columns, "The most probable models" + " of those visited" * bool(result.draws))
