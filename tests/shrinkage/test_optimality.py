"""Solutions against closed forms, optimality conditions and refits, all worked out here from the rows."""

import numpy as np
import pandas as pd
import pytest

import betahat as bh


def numbers(n, p, seed=0, overlap=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + overlap * rng.normal(size=(n, 1))
    y = x[:, :5].sum(axis=1) + rng.normal(size=n)
    x = x * rng.uniform(0.1, 10, p) + rng.normal(0, 5, p)
    return x, y, pd.DataFrame(x).add_prefix("x").assign(y=y)


def mixed(n=150, seed=1):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.normal(3, 1, n), "z": rng.uniform(0, 9, n), "u": rng.normal(size=n)})
    d["a"], d["b"] = rng.choice(list("pqrs"), n, p=[0.1, 0.2, 0.3, 0.4]), rng.choice(list("klm"), n)
    d["w"], d["fold"] = rng.integers(1, 4, n), np.arange(n) % 3
    return d.assign(y=d.x * (1 + (d.a == "q")) + np.sin(d.z) + (d.a == "r") * (d.b == "k") + rng.normal(size=n))


def coefficients(fit):
    return np.array(list(fit.coef.values()))


@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
@pytest.mark.parametrize("penalty", [1e-4, 0.3, 1e7])
def test_ridge_has_its_closed_form(shape, penalty):
    x, y, data = numbers(*shape)
    w = np.arange(len(y)) % 3 + 1.0
    w /= w.sum()
    centred = x - w @ x
    gram = centred.T @ (w[:, None] * centred)
    b = np.linalg.solve(gram + penalty * np.diag(gram.diagonal()), centred.T @ (w * y))
    fit = bh.shrink("y ~ .", data, "ridge", penalty, weights=7 * w, folds=None)
    assert coefficients(fit) == pytest.approx([w @ (y - x @ b), *b], rel=1e-7)


@pytest.mark.parametrize("method", ["lasso", "ridge"])
def test_no_penalty_is_least_squares(method):
    formula, data = "y ~ a * x + poly(z, 2)", mixed()
    assert bh.shrink(formula, data, method, 0, folds=None).coef == pytest.approx(bh.fit(formula, data).coef)


def spectra(n, p):
    rng = np.random.default_rng(5)
    peaks = np.exp(-((np.linspace(0, 1, p) - rng.uniform(size=(8, 1))) ** 2) * 30)
    amounts = rng.uniform(size=(n, 8))
    x, y = amounts @ peaks + rng.normal(0, 1e-4, (n, p)), amounts[:, 0] + rng.normal(0, 1e-3, n)
    return x, y, pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("case", [numbers(60, 900), numbers(40, 500, overlap=3), numbers(500, 30), spectra(30, 80)])
def test_the_whole_lasso_path_is_optimal(case):
    x, y, data = case
    fit = bh.shrink("y ~ .", data, folds=3)
    b, penalties = np.array(list(fit.coef_path.values())), fit.path["penalty"]
    residuals = y[:, None] - b[0] - x @ b[1:]
    pulls = (x - x.mean(axis=0)).T @ residuals / len(y) / x.std(axis=0)[:, None] / penalties
    assert residuals.mean(axis=0) == pytest.approx(0, abs=1e-10)
    assert np.abs(pulls).max() < 1 + 1e-5
    assert pulls[b[1:] != 0] == pytest.approx(np.sign(b[1:][b[1:] != 0]), abs=1e-5)


def test_the_path_goes_on_while_the_error_falls():
    x, small, noise = np.random.default_rng(2).normal(size=(3, 100))
    fit = bh.shrink("y ~ x + twin", {"x": x, "twin": x + 3e-4 * small, "y": x + small + noise / 10})
    assert fit.penalty < fit.path["penalty"][99] and fit.cv_rmse < 0.12
    assert fit.coef["twin"] == pytest.approx(1 / 3e-4, rel=0.05)


@pytest.mark.parametrize("method", ["lasso", "ridge"])
@pytest.mark.parametrize("n", [150, 14])
def test_groups_meet_their_optimality_conditions(method, n):
    formula, data = "y ~ a + b + bs(z, df=5) + x + u + poly(x * u, 3)", mixed(n)
    fit = bh.shrink(formula, data, method, 0.1, folds=None)
    a, b = (pd.get_dummies(data[name], drop_first=True).to_numpy(float) for name in "ab")
    spline, cubic = (bh.fit(f"y ~ {term}", data).design().to_pandas() for term in ("bs(z, df=5)", "poly(x * u, 3)"))
    blocks = [a, b, spline.to_numpy()[:, 1:], data[["x"]].to_numpy(), data[["u"]].to_numpy(), cubic.to_numpy()[:, 1:]]
    edges, states = np.cumsum([1, *(block.shape[1] for block in blocks)]), set()
    for penalty, coef in list(zip(fit.path["penalty"], np.transpose(list(fit.coef_path.values())), strict=True))[:70]:
        residuals = data.y.to_numpy() - coef[0] - np.hstack(blocks) @ coef[1:]
        for block, own in zip(blocks, np.split(coef, edges)[1:], strict=False):
            centred = block - block.mean(axis=0)
            effect, pull = centred @ own, centred @ np.linalg.lstsq(centred, residuals)[0]
            bound = penalty * np.sqrt(block.shape[1])
            states.add(np.count_nonzero(own) / len(own))
            if method == "ridge":
                assert pull == pytest.approx(penalty * effect, abs=1e-8)
            elif own.any():
                assert pull == pytest.approx(bound * effect / effect.std(), abs=1e-8)
            else:
                assert pull.std() <= bound * (1 + 1e-8)
    assert states == ({0, 1} if method == "lasso" else {1})


@pytest.mark.parametrize("method", ["lasso", "ridge"])
@pytest.mark.parametrize(
    ("one", "other", "keep"),
    [
        ("a * x + a * b", "C(a, baseline='r') * I(x + 2000) + C(a, baseline='r') * C(b, baseline='m')", ()),
        ("a + poly(z, 3) + x", "0 + a + poly(z, 3, raw=True) + I(x / 1e9)", ()),
        ("a:b + a:u", "C(b, baseline='l'):C(a, baseline='s') + C(a, baseline='s'):u", ()),
        ("x + a:x + b + z", "x + C(a, baseline='q'):x + C(b, baseline='l') + z", "z"),
    ],
)
def test_baselines_bases_origins_and_units_do_not_matter(method, one, other, keep):
    data = mixed()
    if "a:b" not in one and "a * b" not in one:
        data.loc[0, "a"] = "a level that one fold alone has"
    if ":x" in one:
        data.loc[3, "a"] = data.a[0]
    first, second = (bh.shrink(f"y ~ {text}", data, method, keep=keep, folds="fold") for text in (one, other))
    assert first.path["rmse"] == pytest.approx(second.path["rmse"], rel=1e-4)
    assert first.penalty == pytest.approx(second.penalty)
    assert first.predict(data)["prediction"] == pytest.approx(second.predict(data)["prediction"], abs=1e-6)


@pytest.mark.parametrize("method", ["lasso", "ridge"])
@pytest.mark.parametrize("options", [{"folds": "fold"}, {"folds": 3, "time": "t"}])
def test_cross_validation_repeats_the_whole_fit_in_each_fold(method, options):
    data, formula = mixed().assign(t=np.arange(150)), "y ~ a * x + b + z + u"
    shared = {"method": method, "penalty": 0.05, "weights": "w", "keep": "b"}
    tests = [data.fold == k for k in range(3)] if len(options) == 1 else [data.t // 25 == k for k in (3, 4, 5)]
    errors = []
    for test in tests:
        training = data[~test] if len(options) == 1 else data[data.t < data.t[test].min()]
        errors.append(
            data.y[test] - bh.shrink(formula, training, folds=None, **shared).predict(data[test])["prediction"]
        )
    errors = pd.concat(errors)
    y, w = data.y[errors.index], data.w[errors.index]
    fit = bh.shrink(formula, data, **shared, **options)
    assert fit.cv_rmse == pytest.approx(np.average(errors**2, weights=w) ** 0.5, rel=1e-5)
    assert fit.cv_r_squared == pytest.approx(1 - w @ errors**2 / (w @ (y - np.average(y, weights=w)) ** 2), rel=1e-5)


@pytest.mark.parametrize("formula", ["y ~ x + z + u", "y ~ a * x + z", "y ~ 0 + b + x + z"])
def test_a_large_mean_costs_no_digits(formula):
    data = mixed().assign(x=lambda d: (d.x * 64).round() / 64)
    far = data.assign(x=data.x + 2.0**30, y=data.y + 1e6, z=data.z * 1e-90)
    near, moved = (bh.shrink(formula, d, penalty=0.02, folds=3) for d in (data, far))
    assert moved.cv_rmse == pytest.approx(near.cv_rmse, rel=1e-5)
    assert moved.predict(far)["prediction"] - 1e6 == pytest.approx(near.predict(data)["prediction"], abs=1e-4)


def test_frequency_weights_are_repeated_rows():
    data = mixed()
    repeated = bh.shrink("y ~ x + z + u", data.loc[data.index.repeat(data.w)])
    fit = bh.shrink("y ~ x + z + u", data, weights="w", weighting="frequency")
    assert (fit.n, fit.cv_rmse) == (data.w.sum(), pytest.approx(repeated.cv_rmse))
    assert fit.coef == pytest.approx(repeated.coef)


def test_kept_terms_are_least_squares_when_the_others_are_out():
    data = mixed()
    fit = bh.shrink("y ~ a * x + z + u", data, penalty=100, keep="a:x", folds=None)
    assert fit.terms == ("a", "x", "a:x")
    assert fit.coef == pytest.approx(bh.fit("y ~ a * x", data).coef | {"z": 0, "u": 0})
