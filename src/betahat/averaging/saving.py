"""An average as plain data. It holds the candidates' cross-products as a triangular factor, and no rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from betahat.averaging.averaged import Averaged, Estimates, Inclusion, Leader
from betahat.averaging.mixture import ModelMixture
from betahat.averaging.space import Space
from betahat.estimation.saved import array, require
from betahat.estimation.saved_matrices import packed, unpacked
from betahat.inference.new_rows import NewRows
from betahat.selection.problem import Problem, members, set_of
from betahat.table import plain

_NUMBERS = ("total_weight", "g", "tolerance", "condition")


def encode(result: Averaged) -> dict[str, Any]:
    mixture, space = result.mixture, result.mixture.space
    factor = np.asarray(np.linalg.qr(space.problem.vectors.T, mode="r"))
    content: dict[str, Any] = plain(
        {name: getattr(space, name) for name in (*_NUMBERS, "lengths", "means")}
        | {name: getattr(result, name) for name in ("log_count", "draws", "notes", "greatest_reach")}
        | {"estimates": result.estimates._asdict(), "inclusion": result.inclusion._asdict()}
        | {"n": space.problem.n, "absorbed_df": space.problem.absorbed_df, "noise": space.problem.noise}
        | {"factor": {"rows": len(factor), "values": packed(factor)}, "weights": mixture.weights}
        | {"leading": [(members(model), *rest) for model, *rest in result.leading]}
    )
    return content | {"models": [f"{int(model):x}" for model in mixture.models], "fit": result.reader.encoded()}


def decode(content: Mapping[str, Any]) -> Averaged:
    reader = NewRows.decoded(content["fit"])
    design = reader.design
    intercept, terms, k = design.formula.intercept, len(design.terms), len(design.names)
    size, (n, absorbed_df, rows, draws) = k + 1 - intercept, _counts(content)
    vectors = array(unpacked(content["factor"]["values"], rows * size).reshape(rows, size), rows, size).T.copy()
    columns = tuple(tuple(range(span.start - intercept, span.stop - intercept)) for span in design.layout.slices)
    noise, lengths, means = (array(content[name], size) for name in ("noise", "lengths", "means"))
    problem = Problem(vectors, noise, columns, (0,) * terms, 0, n, intercept, terms, n, absorbed_df=absorbed_df)
    space = Space(problem, lengths, means, *(float(array(content[name])) for name in _NUMBERS))
    models = np.array([int(model, 16) for model in content["models"]], object)
    weights = array(content["weights"], len(models))
    leading = tuple(
        Leader(set_of(term for term in range(terms) if term in model), *array(numbers, 2, finite=False).tolist())
        for model, *numbers in content["leading"]
    )
    require(space.df > 2 and min(lengths.min(), weights.min(), space.g, space.total_weight) > 0 and leading)
    require(0 <= models.min() <= models.max() <= problem.everything)
    reach = content["greatest_reach"]
    return Averaged(
        reader,
        ModelMixture(space, models, weights),
        Estimates(*(array(content["estimates"][name], k) for name in Estimates._fields)),
        Inclusion(*(array(content["inclusion"][name], terms) for name in Inclusion._fields)),
        leading,
        float(array(content["log_count"])),
        draws,
        tuple(map(str, content["notes"])),
        None if reach is None else float(array(reach)),
    )


def _counts(content: Mapping[str, Any]) -> tuple[int, ...]:
    counts = content["n"], content["absorbed_df"], content["factor"]["rows"], content["draws"]
    require(all(type(count) is int and 0 <= count < 2**62 for count in counts))
    return counts
