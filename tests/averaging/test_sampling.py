"""The sampler against the exact average."""

import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.averaging import fitting


def correlated(seed, n, p):
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, p)) + random.normal(size=(n, 1))
    d = pd.DataFrame(x, columns=[f"x{j}" for j in range(p)])
    return d.assign(y=x[:, 0] + 0.4 * x[:, 1] * x[:, 2] + 0.3 * x[:, 3] + random.normal(size=n))


@pytest.mark.parametrize("options", [{}, {"keep": "x5", "max_size": 4}], ids=str)
def test_it_agrees_with_enumeration_within_its_stated_error(options):
    d = correlated(0, 80, 6).assign(twin=lambda d: d.x0, g=np.resize(list("abc"), 80))
    formula = "y ~ x0 + twin + (x1 + x2 + g)^2 + x3 + x4 + x5"
    exact, sampled = bh.average(formula, d, **options), bh.average(formula, d, method="sample", **options)
    assert (sampled.exact, sampled.mixed) == (False, True)
    gaps = [sampled.inclusion[term] - exact.inclusion[term] for term in sampled.terms["term"]]
    assert (np.abs(gaps) <= 5 * sampled.terms["inclusion_error"] + 1e-4).all()
    gaps, errors = sampled.table["estimate"] - exact.table["estimate"], sampled.table["estimate_error"]
    assert not (np.abs(gaps) > 5 * errors + 0.05 * exact.table["sd"]).any()
    assert sampled.models["probability"] == pytest.approx(exact.models["probability"], abs=0.01)
    assert sampled.predict(d[:3])["upper"] == pytest.approx(exact.predict(d[:3])["upper"], abs=0.03)


def test_the_seed_decides_the_result():
    d = correlated(1, 60, 27)
    first, again, other = (bh.average("y ~ .", d, draws=400, seed=seed) for seed in (1, 1, 2))
    assert not first.exact
    assert first.to_dict() == again.to_dict() != other.to_dict()


def test_chains_that_stay_in_different_modes_are_reported():
    """Either pair fits well, and no single term helps."""
    random = np.random.default_rng(2)
    y, a, c, *noise = random.normal(size=(5, 3000))
    d = {
        "y": y,
        "a": 300 * a,
        "b": 300 * a + y + noise[0] / 9,
        "c": 300 * c,
        "d": 300 * c + y + noise[0] / 9 + noise[1] / 1e4,
    }
    result = bh.average("y ~ .", d, method="sample", draws=400, max_size=2)
    assert not result.mixed
    assert "have not mixed" in result.notes[0]


def test_far_more_terms_than_rows(tmp_path):
    d = correlated(3, 45, 210).assign(y=lambda d: 1000 + d.y + 2 * d.x0 - 3 * d.x9, x0=lambda d: d.x0 + 50)
    result = bh.average("y ~ .", d[:40], draws=800)
    assert set(result.terms["term"][:2]) == {"x0", "x9"}
    fit = bh.fit("y ~ x0 + x9", d[:40]).predict(d[40:])
    result.save(tmp_path / "wide.json")
    found = bh.load(tmp_path / "wide.json").predict(d[40:])
    assert ((fit["mean_lower"] < found["prediction"]) & (found["prediction"] < fit["mean_upper"])).all()
    assert found["upper"] == pytest.approx(result.predict(d[40:])["upper"])


def test_too_much_work_turns_to_sampling_unless_exactness_is_asked_for(monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_WORK", 10)
    d = correlated(4, 40, 5)
    assert not bh.average("y ~ .", d, draws=400).exact
    assert bh.average("y ~ .", d, method="exact").exact
