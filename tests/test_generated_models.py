"""Whatever has happened to a saved model of any kind, it is refused with a BetahatError, or answers."""

import json

import numpy as np
import pytest
from generating import DATA, ask, generated, questions
from hypothesis import given, settings
from hypothesis import strategies as st

import betahat as bh
from betahat.estimation import saved

WIDE = {name: np.resize(DATA[name], 330) for name in "yz"} | {"id": np.arange(330) % 110}
MODELS = {
    "fit": lambda: [
        bh.fit("log(y) ~ poly(x, 2) + C(k) + lag(y) + one", DATA, time="day"),
        bh.fit("y ~ 0 + on + scale(x)", DATA, "1/z", cov="HC3"),
        bh.fit("y ~ ns(x, 3) + bs(t, 4) + cut(z, 2) + quarter(day) + fourier(t, 12, 1)", DATA),
        bh.fit("y ~ x + g", DATA, cluster="wave", cov="CR2"),
        bh.fit("y ~ x + lag(z) | g + wave", DATA, unit="g", time="wave", cluster=["g", "wave"]),
        bh.fit("y ~ x | g + k", DATA, "k", weighting="frequency"),
        bh.fit("y ~ x", DATA, unit="g", time="wave", errors="AR(2)"),
        bh.fit("y ~ z + C(id)", WIDE, cov="HC1"),  # whose matrices are packed
        bh.select("y ~ x + z + on", DATA, keep="x").fit,
    ],
    "ar": lambda: [bh.ar("log(y)", DATA, 2), bh.ar("diff(y) ~ trend + quarter(day)", DATA, max_order=2)],
    "many": lambda: [
        bh.fit_many("y ~ x + C(k)", DATA, by="on", cov="HC1"),
        bh.fit_many("log(y) ~ x", DATA, window=40, time="day"),
        bh.fit_many("cbind(y, z) ~ ns(x, 2)", DATA, weights="k"),
    ],
    "average": lambda: [
        bh.average("log(y) ~ x * on + C(k) + ns(z, 2)", DATA, weights="z"),
        bh.average("y ~ x + z + t | g", DATA, keep="x", method="sample", draws=400),
    ],
    "shrinkage": lambda: [
        bh.shrink("log(y) ~ x * on + C(k) + ns(z, 2)", DATA, keep="x", weights="z"),
        bh.shrink("y ~ x + lag(z)", DATA, "ridge", 0.1, time="day", folds=None),
    ],
}
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3) | st.sampled_from([*"gx", *MODELS]),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.text(max_size=2), parts, max_size=2),
    max_leaves=4,
)
fewer = settings(generated, max_examples=generated.max_examples // 2)


@pytest.fixture(scope="module", params=MODELS)
def documents(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.json"
    return [(model.save(path), path.read_text())[1] for model in MODELS[request.param]()]


def places(holder, path=()):
    """The path to every field, and to the first and last item of every list."""
    for key in holder if isinstance(holder, dict) else sorted({0, len(holder) - 1}) * bool(holder):
        yield (*path, key)
        if isinstance(holder[key], dict | list):
            yield from places(holder[key], (*path, key))


def near(value):
    """Values of the right type, which get past the first checks."""
    if isinstance(value, list | str):
        return st.sampled_from([value[:0], value[1:], value[:-1], value[::-1], value * 2])
    if isinstance(value, bool) or not isinstance(value, int | float):
        return st.sampled_from([not value, {}])
    return st.sampled_from([0 * value, -value, value + 1, value - 1, value * 10**12, value / 2])


@fewer
@given(st.data())
def test_a_forged_field(documents, tmp_path, data):
    """One field is changed or lost, and the checksum made to match, so that the checks behind it are reached."""
    document = json.loads(documents[data.draw(st.integers(0, len(documents) - 1))])
    *path, key = data.draw(st.sampled_from([("kind",), ("version",), *places(document["content"], ("content",))]))
    holder = document
    for step in path:
        holder = holder[step]
    holder[key] = data.draw(near(holder[key]) | VALUES)
    if data.draw(st.integers(0, 9)) == 9:
        del holder[key]
    document["checksum"] = saved._checksum(document["content"])
    (tmp_path / "model.json").write_text(json.dumps(document))
    try:
        model = bh.load(tmp_path / "model.json")
    except bh.BetahatError:
        return
    with np.errstate(all="ignore"):  # a forged number may well overflow
        ask(
            model,
            ["page", "to_dict", "predict" if hasattr(model, "predict") else "forecast", *data.draw(questions(model))],
        )


@fewer
@given(st.data())
def test_damaged_bytes_never_change_an_answer(documents, tmp_path, data):
    path, text = tmp_path / "model.json", documents[data.draw(st.integers(0, len(documents) - 1))].encode()
    start, lost = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from([0, 1, 1, 20, len(text)]))
    path.write_bytes(
        text[:start] + data.draw(st.binary(max_size=1) | st.sampled_from([b"1", b"-"])) + text[start + lost :]
    )
    try:
        damaged = str(bh.load(path))
    except bh.DataError:
        return
    path.write_bytes(text)
    assert damaged == str(bh.load(path))
