"""A model as versioned JSON, which holds no rows. docs/saved-format.md describes each field."""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np

from betahat import atomic
from betahat.arrays import Floats
from betahat.design.calendar import Clock
from betahat.design.design import Design
from betahat.design.plan import Plan, Weighting, make_plan
from betahat.errors import BetahatError, DataError
from betahat.estimation import migration, saved_matrices
from betahat.estimation.covariance.sandwich import Clusters, Robust
from betahat.estimation.covariance.satterthwaite import Satterthwaite
from betahat.estimation.estimate import Estimate, Sample
from betahat.estimation.model import Absent, Model
from betahat.estimation.state import state_sizes
from betahat.formula.syntax import Name
from betahat.note import Note
from betahat.sources.base import Kind
from betahat.sources.notes import MidnightsRefused, PercentAsWritten, ZonedTimes
from betahat.spelling import either
from betahat.table import plain
from betahat.table.shown import DOCUMENTS
from betahat.version import __version__

FORMAT = "betahat model"
VERSION = 2

Loaded = TypeVar("Loaded")


def write(path: str | os.PathLike[str], kind: str, content: Mapping[str, Any]) -> None:
    if (suffix := atomic.output_path(path).suffix.lower()) in DOCUMENTS:
        way = either("save one of its tables, such as coefficients()", "give that name to -o")
        raise BetahatError(f"A model is saved as JSON, not as {suffix}. For a document, {way}.")
    head = {"format": FORMAT, "version": VERSION, "written_by": __version__, "kind": kind}
    document = {**head, "checksum": _checksum(content), "content": content}
    atomic.write_text(path, json.dumps(document, allow_nan=False) + "\n")


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def read(path: str | os.PathLike[str], decoders: Mapping[str, Callable[[Any], Loaded]]) -> Loaded:
    """The file's content, through the decoder for its kind. Whatever a decoder trips over is reported as damage."""
    try:
        name = repr(os.fspath(path))
        file = Path(path).expanduser()
        document = json.loads(file.read_bytes())
        atomic.note_input(file)
    except OSError as error:
        raise DataError(f"Cannot read the model {name}. {error.strerror}.") from None
    except TypeError:
        raise DataError(f"A saved model is named by its path, not by a {type(path).__name__}.") from None
    except (ValueError, RecursionError):
        raise DataError(
            f"{name} is damaged, or is not a saved model: it is not whole JSON. Save the fit again."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(
            f"{name} is not a saved model. Write one with fit.save(path), or 'betahat fit ... --save PATH'."
        )
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise DataError(
            f"{name} was saved by a newer betahat, in format version {version}; this one reads up to {VERSION}. "
            "Upgrade betahat."
        )
    try:
        require(type(version) is int and version >= 1, "its version is unknown")
        require(document["checksum"] == _checksum(document["content"]), "its checksum does not match its content")
        content = document["content"]
        fit = content if document["kind"] == "fit" else content["fit"]
        if version == 1:
            fit |= migration.fit_of_format_1(fit, _plan(fit))
        fit["saved_at"] = os.fspath(path)
        return decoders[document["kind"]](content)
    except (BetahatError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = str(error) if isinstance(error, _Damage) else "a field is missing or malformed"
        raise DataError(f"The saved model {name} is damaged: {cause}. Save the fit again.") from None


class _Damage(ValueError):
    pass


def require(holds: object, otherwise: str = "its fields do not agree") -> None:
    if not holds:
        raise _Damage(otherwise)


def array(values: Any, *shape: int, finite: bool = True) -> Floats:
    """Numbers from JSON, of this shape; -1 allows any length."""
    result = np.array(values, np.float64)
    result = result.reshape([max(size, 0) for size in shape]) if not result.size else result
    require(
        result.ndim == len(shape) and all(size in (-1, found) for size, found in zip(shape, result.shape, strict=True))
    )
    require(not finite or np.isfinite(result).all())
    return result


def texts(values: Any) -> tuple[str, ...]:
    require(isinstance(values, list) and all(isinstance(value, str) for value in values))
    return tuple(values)


def count(value: Any) -> int:
    require(type(value) is int and 0 <= value < 2**62)
    return int(value)


def encode_design(design: Design, source: str, conventions: Sequence[Note]) -> dict[str, Any]:
    """All that it takes to turn new cases into rows of the design. `source` is the label of the fitted data."""
    plan = design.plan
    content: dict[str, Any] = plain(
        {
            "formula": plan.formula.text,
            "source": source,
            "columns": plan.formula.columns,
            "kinds": plan.kinds,
            "weights": plan.weights,
            "weighting": plan.weighting,
            "time": plan.time,
            "unit": plan.unit,
            "cluster": plan.roles["cluster"],
            "errors": plan.errors,
            "also": [(name.name, name.lag) for name in plan.also],
            "levels": design.levels,
            "state": design.state,
            "clock": design.clock and asdict(design.clock),
            "names": design.names,
            "zones": {
                one.column: {"zone": one.zone, "local": one.local} for one in conventions if isinstance(one, ZonedTimes)
            },
            "midnights_refused": [one.column for one in conventions if isinstance(one, MidnightsRefused)],
            "percent_as_written": [one.column for one in conventions if isinstance(one, PercentAsWritten)],
        }
    )
    return content


def encode(model: Model) -> dict[str, Any]:
    estimate = model.estimate.ordinary
    plan, sample, solved = estimate.design.plan, estimate.sample, estimate._solved
    content = encode_design(estimate.design, model.source.label, model.conventions)
    content |= plain(
        {
            "n": sample.n,
            "dropped": list(sample.dropped.items()),
            "lows": sample.lows,
            "highs": sample.highs,
            "moments": sample.moments[:, : 1 + len(plan.numeric)],
            "counts": sample.counts,
            "log_weights": sample.log_weights,
            "shifts": estimate._shifts,
            "aliased": solved.aliased,
            "aliases_last": estimate.aliases_last,
            "noise": solved.noise,
            "constant": estimate.constant,
            "df_resid": estimate.df_resid,
            "robust": estimate.robust and _encoded_robust(estimate.robust),
            "greatest_reach": model.greatest_reach,
            "remarks": model.remarks,
            "reading": [
                migration.without_quoted_lines(note) if isinstance(note, str) else note for note in model.reading
            ],
            "averages": {name: list(map(repr, map(float, means))) for name, means in model.averages.items()},
        }
    )
    if estimate.absorbed:
        from betahat.estimation.absorbed import saved

        content["absorbed"] = saved.encode(estimate.absorbed)
    if model.estimate.errors:
        from betahat.estimation.autoregressive import saved as autoregressive

        content["autoregressive"] = autoregressive.encode(model.estimate.errors)
    return content | saved_matrices.encode(solved)


def _encoded_robust(robust: Robust) -> dict[str, Any]:
    middle: Any = robust.middle
    if len(middle) > saved_matrices.LARGEST_LISTED:
        middle = {"columns": middle.shape[1], "values": saved_matrices.packed(middle)}
    arrays = vars(robust.satterthwaite).items() if robust.satterthwaite else ()
    return {
        "name": robust.name,
        "middle": middle,
        "df": robust.df,
        "undefined": robust.undefined,
        "clusters": robust.clusters and robust.clusters._asdict(),
        "satterthwaite": {name: {"shape": one.shape, "values": saved_matrices.packed(one)} for name, one in arrays},
    }


def _plan(content: Mapping[str, Any]) -> Plan:
    require(all(kind in get_args(Kind) for kind in content["kinds"].values()))
    columns = texts(content["columns"])  # only the columns that the formula reached are there for "." to find
    weights, time, cluster = (content[role] for role in ("weights", "time", "cluster"))
    also = tuple(Name(texts([name])[0], lag) for name, lag in content["also"])
    require(all(type(name.lag) is int for name in also))  # a lead is a negative lag
    source, weighting = Absent(columns, content["kinds"], ""), content.get("weighting", "precision")
    require(weighting in get_args(Weighting))
    others = {"weighting": weighting, "unit": content.get("unit"), "errors": content.get("errors")}
    return make_plan(content["formula"], source, weights, time, cluster, also, columns, **others)


def _conventions(content: Mapping[str, Any]) -> Iterator[Note]:
    for column, zoned in content["zones"].items():
        yield ZonedTimes(column, texts([zoned["zone"]])[0], bool(zoned["local"]))
    yield from map(MidnightsRefused, texts(content["midnights_refused"]))
    yield from map(PercentAsWritten, texts(content["percent_as_written"]))


def decode_design(content: Mapping[str, Any]) -> tuple[Design, Absent]:
    plan = _plan(content)
    source = Absent(content["columns"], content["kinds"], texts([content["source"]])[0], [*_conventions(content)])
    source.saved_at = content.get("saved_at")
    levels = tuple(map(texts, content["levels"]))
    require(all(len(set(labels)) == len(labels) > 1 for labels in levels))
    state = {key: tuple(array(content["state"][key], size).tolist()) for key, size in state_sizes(plan).items()}
    clock = None if content["clock"] is None else Clock.decoded(content["clock"])
    design = Design(plan, levels, state, clock)
    require(design.names == texts(content["names"]), "its coefficients are not those of its formula")
    return design, source


def decode(content: Mapping[str, Any]) -> Model:
    design, source = decode_design(content)
    plan, levels = design.plan, design.levels
    size, inputs = len(design.names) + 1, len(plan.numeric)
    solved = saved_matrices.decode(content, array(content["aliased"], size) != 0, array(content["noise"], size))
    sample = Sample(
        count(content["n"]),
        {texts([cause])[0]: count(rows) for cause, rows in content["dropped"]},
        array(content["lows"], inputs),
        array(content["highs"], inputs),
        array(content["moments"], 2, inputs + 1, finite=False),
        tuple(tuple(map(count, counts)) for counts in content["counts"]),
        float(array(content["log_weights"])),
    )
    rank = size - 1 - int(solved.aliased[:-1].sum())
    require(list(map(len, sample.counts)) == list(map(len, levels)) and sample.n >= max(rank, 1))
    require(solved.basis[-1, -1] and solved.working[-1, -1] and sample.moments[0, 0] > 0)
    constant = None if content["constant"] is None else array(content["constant"], rank)
    robust = content["robust"] and _robust(content["robust"], rank, design)
    df_resid = sample.n - rank if content["df_resid"] is None else count(content["df_resid"])
    shifts = array(content["shifts"], len(design.layout.shifted))
    absorbed = None
    if plan.formula.absorbed:
        from betahat.estimation.absorbed import saved

        absorbed = saved.decode(content["absorbed"], design)
    others: dict[str, Any] = {"df_resid": df_resid, "absorbed": absorbed, "aliases_last": bool(content["aliases_last"])}
    estimate = Estimate(design, sample, shifts, solved, constant, robust or None, **others)
    if plan.errors:
        from betahat.estimation.autoregressive import saved as autoregressive

        estimate = autoregressive.decode(content["autoregressive"], estimate)
    reach = None if content["greatest_reach"] is None else float(array(content["greatest_reach"]))
    averages = {name: tuple(map(float, means)) for name, means in content["averages"].items()}
    return Model(estimate, source, None, texts(content["remarks"]), texts(content["reading"]), None, reach, averages)


def _robust(content: Mapping[str, Any], rank: int, design: Design) -> Robust:
    undefined = None if content["undefined"] is None else array(content["undefined"], rank, -1)
    middle = content["middle"]
    if isinstance(middle, dict):
        middle = saved_matrices.unpacked(middle["values"], rank * count(middle["columns"])).reshape(rank, -1)
    middle = array(middle, rank, -1, finite=False)
    clusters = None
    if found := content["clusters"]:
        counts, own = (tuple(map(count, found[name])) for name in ("counts", "own"))
        require(len(counts) == max(len(design.plan.clusters), 1) and max(own, default=-1) < len(design.names))
        clusters = Clusters(counts, own, count(found["singletons"]), bool(found["repaired"]))
    rule = _satterthwaite(content["satterthwaite"], rank) if content["satterthwaite"] else None
    return Robust(texts([content["name"]])[0], middle, count(content["df"]), undefined, clusters, rule)


def _satterthwaite(content: Mapping[str, Any], rank: int) -> Satterthwaite:
    arrays, k = {}, count(content["mean"]["shape"][0])
    shapes = {"basis": (k, rank), "mean": (k, k), "within": (-1, k, k), "across": (-1, -1, k), "diagonal": (-1, k, k)}
    for name, wanted in shapes.items():
        shape = list(map(count, content[name]["shape"]))
        arrays[name] = array(saved_matrices.unpacked(content[name]["values"], math.prod(shape)).reshape(shape), *wanted)
    return Satterthwaite(**arrays)
