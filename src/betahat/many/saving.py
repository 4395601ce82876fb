"""Many fits as the content of a saved model: each fit's summary, and no rows."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from betahat.design.calendar import Clock
from betahat.design.plan import Plan, make_plan
from betahat.estimation import saved
from betahat.estimation.model import Absent, Model
from betahat.estimation.saved_matrices import decoded_key, encoded_key, packed, unpacked
from betahat.linalg.doubled import Doubled
from betahat.many.family import Family
from betahat.many.fits import Fits
from betahat.many.keys import Keys
from betahat.many.request import Responses, Window
from betahat.many.results import DOUBLED, FLOAT64, NO_FIT, SINGLE, Results
from betahat.many.robust import meat_rows
from betahat.many.summaries import Summaries
from betahat.many.sums import Sums
from betahat.many.survey import shared_design
from betahat.sources.base import Kind
from betahat.sources.notes import ZonedTimes


def _packed(values: Any) -> Any:
    return [packed(values.high), packed(values.low)] if isinstance(values, Doubled) else packed(values)


def _unpacked(text: Any, shape: tuple[int, ...], kind: Any = np.float64) -> Any:
    if isinstance(text, list):
        return Doubled(*(_unpacked(part, shape) for part in text))
    values: NDArray[Any] = unpacked(text, math.prod(shape)).reshape(shape)
    saved.require(kind == np.float64 or ((values >= 0) & (values < 2**53)).all())
    return values.astype(kind)


def encode(fits: Fits) -> dict[str, Any]:
    fits = fits.without_rows()
    keys, plan, source = fits.keys, fits.design.plan, fits.families[0].source
    shared, described = fits.families[0].responses, zip(keys.names, keys.kinds, keys.columns, strict=True)
    common = {
        "formula": fits.formula,
        "source": source.label,
        "kinds": {name: source.kind(name) for name in source.names},
        "columns": list(dict.fromkeys(name for one in fits.families for name in one.design.formula.columns)),
        "roles": plan.roles,
        "cov": fits.families[0].cov,
        "zones": {one.column: [one.zone, one.local] for one in fits.conventions if isinstance(one, ZonedTimes)},
        "remarks": list(map(str, fits.remarks)),
    }
    return {
        "fit": common,
        "by": list(fits.by),
        "window": fits.window and asdict(fits.window),
        "responses": list(keys.responses),
        "shared": shared and {"responses": list(shared.responses), "right": shared.right},
        "keys": [{"name": name, "kind": kind} | encoded_key(column) for name, kind, column in described],
        "families": list(map(_encoded_family, fits.families)),
    }


def _encoded_family(family: Family) -> dict[str, Any]:
    results, clocks = family.results, {clock: place for place, clock in enumerate(dict.fromkeys(family.clocks))}
    return {
        "formula": family.design.formula.text,
        "levels": list(map(list, family.design.levels)),
        "clocks": [clock and asdict(clock) for clock in clocks],
        "clock_of": [clocks[clock] for clock in family.clocks],
        "results": {name: packed(values) for name, values in results.arrays.items()},
        "reasons": {str(fit): str(reason) for fit, reason in results.reasons.items()},
        "summaries": {
            str(route): {part.name: _packed(getattr(kept.sums, part.name)) for part in fields(Sums)[2:]}
            | {"meat": packed(kept.meat)}
            for route, kept in family.kept.items()
        },
        "singles": {str(fit): saved.encode(Model(one, family.source)) for fit, one in family.singles.items()},
    }


def decode(content: Mapping[str, Any]) -> Fits:
    common = content["fit"]
    saved.require(all(kind in get_args(Kind) for kind in common["kinds"].values()))
    zones = [ZonedTimes(column, str(zone), bool(local)) for column, (zone, local) in common["zones"].items()]
    source = Absent(list(common["kinds"]), common["kinds"], str(common["source"]), zones)
    # A column that the formula only takes away, as in ". - id", was never read, and so has no kind.
    named = Absent(
        list(dict.fromkeys([*source.names, *saved.texts(common.get("columns", []))])), common["kinds"], "", zones
    )
    described = content["keys"]
    names, kinds = saved.texts([key["name"] for key in described]), tuple(key["kind"] for key in described)
    saved.require(set(kinds) <= set(get_args(Kind)))
    columns = tuple(decoded_key({"declared": False} | key) for key in described)
    keys = Keys(tuple(map(str, content["responses"])), names, kinds, columns)
    window = None if content["window"] is None else Window(**content["window"])
    if window:
        saved.require(
            saved.texts([window.unit, window.written]) and saved.count(window.size) + saved.count(window.step)
        )
    saved.require(len(keys) and all(len(column) == keys.per_response for column in keys.columns))
    saved.require(
        len(content["families"]) in (1, len(keys.responses) or 1)
        and tuple(content["by"]) == names[: -1 if window else None]
    )
    families = []
    for one in content["families"]:
        plan = make_plan(one["formula"], named, **common["roles"])
        saved.require(plan.formula.response)
        family = _decoded_family(one, plan, common["cov"], source, len(keys) // len(content["families"]))
        if shared := content["shared"]:
            family.responses = Responses(tuple(shared["responses"]), keys.responses, shared["right"], plan)
        families.append(family)
    return Fits(str(common["formula"]), tuple(content["by"]), window, keys, tuple(families), tuple(common["remarks"]))


def _decoded_family(content: Mapping[str, Any], plan: Plan, cov: str, source: Absent, size: int) -> Family:
    levels = tuple(tuple(map(str, labels)) for labels in content["levels"])
    design = shared_design(plan, levels)
    clocks = [None if clock is None else Clock.decoded(clock) for clock in content["clocks"]]
    k, robust = len(design.names), cov.strip().lower() != "classical" or bool(plan.clusters)
    results = Results.empty(size, k, len(levels), robust)
    for name, values in results.arrays.items():
        values[:] = _unpacked(content["results"][name], values.shape, values.dtype)
    results.reasons = {int(fit): str(reason) for fit, reason in content["reasons"].items()}
    family = Family(design, cov, results, source, None, clocks=[clocks[place] for place in content["clock_of"]])
    family.singles = {int(fit): saved.decode(one).estimate for fit, one in content["singles"].items()}
    saved.require(all(single.design.plan.weights == plan.weights for single in family.singles.values()))
    fits = [np.flatnonzero(results.route == route) for route in range(SINGLE + 1)]
    saved.require(sum(map(len, fits)) == size and len(family.clocks) == size * bool(plan.lags))
    saved.require(fits[NO_FIT].tolist() == sorted(results.reasons) and fits[SINGLE].tolist() == sorted(family.singles))
    for route in (FLOAT64, DOUBLED):
        if count := len(fits[route]):
            columns, stored = family.columns, content["summaries"][str(route)]
            rows = len(columns.rows)
            floats = {"shifts": rows, "gram": columns.pairs, "lows": rows, "highs": rows, "log_weights": 1}
            counts = {"counts": int(columns.first_level[-1]), "dropped": len(columns.causes)}
            sums = Sums(
                fits[route],
                results.n[fits[route]],
                **{name: _unpacked(stored[name], (height, count)) for name, height in floats.items()},
                **{name: _unpacked(stored[name], (height, count), np.intp) for name, height in counts.items()},
            )
            family.kept[route] = Summaries(sums, _unpacked(stored["meat"], (meat_rows(family.covariance[0], k), count)))
    return family
