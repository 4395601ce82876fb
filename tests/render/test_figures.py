"""Pictures show the right numbers. What is drawn is read back from the figure."""

import io
import json
import subprocess
import sys
import warnings
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from render.awkward import HOSTILE, hostile_fit, table
from rich.cells import cell_len
from scipy import stats

import betahat as bh
from betahat.api.picture_kinds import KINDS
from betahat.plotting.quantiles import envelope
from betahat.plotting.smoothing import loess_weights, smooth
from betahat.render.figures.labels import shortened

REFERENCE = Path(__file__).parent.parent / "reference"
R = {name: np.array(values) for name, values in json.loads((REFERENCE / "pictures.json").read_text()).items()}


def points(axes):
    clouds = [line.get_xydata() for line in axes.lines if line.get_marker() == "o" and line.get_alpha()]
    return np.vstack(clouds).T


def curves(axes):
    return [line.get_xydata().T for line in axes.lines if line.get_zorder() == 3]


@pytest.fixture(scope="module")
def weighted():
    return bh.fit("y ~ x + z + g", REFERENCE / "mixed.csv", weights="w")


@pytest.mark.parametrize(
    ("call", "x", "y"),
    [
        (("residuals",), "fitted", "pearson"),
        (("residuals", "x"), "x", "pearson"),
        (("fitted",), "fitted", "y"),
        (("qq",), "qq_x", "qq_y"),
        (("added-variable", "x"), "added_x", "added_y"),
    ],
)
def test_points_are_those_of_r(weighted, call, x, y):
    (axes,) = weighted.plot(*call).axes
    np.testing.assert_allclose(points(axes), [R[x], R[y]], rtol=1e-8, atol=1e-9)


def test_influence_and_scale_location_are_those_of_r(weighted):
    _, _, spread, influence = weighted.plot().axes
    np.testing.assert_allclose(points(influence)[0], R["leverage"], rtol=1e-8)
    np.testing.assert_allclose(np.sort(points(spread)[1]), np.sort(np.abs(R["qq_y"]) ** 0.5), rtol=1e-8)


def test_the_smooth_is_rs_loess():
    np.testing.assert_allclose(loess_weights(R["x"], R["grid"], 0.6) @ R["y"], R["loess"], rtol=1e-9)


def test_the_smooth_of_a_line_is_that_line_however_x_is_tied_or_offset():
    x = 1.7e9 + np.concatenate([np.zeros(500), np.arange(1.0, 9)])
    found = smooth(x, 3 * (x - 1.7e9))
    np.testing.assert_allclose(found.centre, 3 * (found.x - 1.7e9), atol=1e-6)


@pytest.mark.parametrize("n", [8, 30, 1000])
def test_the_envelope_holds_whole_samples_19_times_in_20(n):
    random = np.random.default_rng(n)
    q = np.linalg.qr(np.column_stack([np.ones(n), random.normal(size=(n, 2))]))[0]
    scores, lower, upper = envelope(n)
    a = 3 / 8 if n <= 10 else 0.5
    every = stats.norm.ppf((np.arange(1, n + 1) - a) / (n + 1 - 2 * a))

    def share_inside(errors):
        e = errors - errors @ q @ q.T
        r = np.sort(e / np.sqrt((e**2).sum(1, keepdims=True) / (n - 3) * (1 - (q**2).sum(1))))
        return np.mean(((r >= np.interp(every, scores, lower)) & (r <= np.interp(every, scores, upper))).all(1))

    assert share_inside(random.normal(size=(1000, n))) >= 0.95
    assert n < 1000 or share_inside(random.standard_t(5, size=(200, n))) < 0.1


def test_large_data_is_thinned_but_keeps_its_extremes_and_their_ranks():
    n, random = 60_000, np.random.default_rng(3)
    x, far, e = random.normal(size=(3, n))
    e[123], far[456] = 40, -99
    fit = bh.fit("y ~ x", {"y": x + e, "x": x, "far": far})
    along, residuals = points(fit.plot("residuals", "far").axes[0])
    assert len(along) < 11_000
    assert (along.min(), residuals.max(), residuals.min()) == (-99, fit.residuals.max(), fit.residuals.min())
    expected, observed = points(fit.plot("qq").axes[0])
    ranks = np.searchsorted(np.sort(fit.rows()["standardized"]), observed - 1e-12) + 1
    np.testing.assert_allclose(expected, stats.norm.ppf((ranks - 0.5) / n), atol=1e-3)


def test_an_effect_is_the_prediction_and_its_points_are_the_data():
    data = table()
    fit = bh.fit("log(y) ~ x * g", data)
    (axes,) = fit.plot("effect", "x", by="g", level=0.8).axes
    for level, (x, y), band in zip("abc", curves(axes), axes.collections, strict=True):
        predicted = fit.predict({"x": x, "g": [level] * len(x)}, level=0.8)
        assert (x[0], x[-1]) == (data["x"][data["g"] == level].min(), data["x"][data["g"] == level].max())
        np.testing.assert_allclose(y, predicted["y_median"])
        assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(np.exp(predicted["mean_upper"].max()), 1e-3)
    np.testing.assert_allclose(np.sort(points(axes)[1]), np.sort(data["y"]))


def test_a_split_draws_each_half_at_its_own_median():
    data = table()
    fit = bh.fit("y ~ x * z + w", data)
    halves = np.split(np.sort(data["z"]), 2)
    for half, (x, y) in zip(halves, curves(fit.plot("effect", "x", by="z", at={"w": 1}).axes[0]), strict=True):
        cases = {"x": x, "z": np.full(len(x), np.median(half)), "w": np.ones(len(x))}
        np.testing.assert_allclose(y, fit.predict(cases)["prediction"])


def test_two_models_are_overlaid():
    line, parabola = (bh.fit(formula, table()) for formula in ("y ~ x", "y ~ x + I(x^2)"))
    for fit, (x, y) in zip((line, parabola), curves(line.plot("effect", compare=parabola).axes[0]), strict=True):
        np.testing.assert_allclose(y, fit.predict({"x": x})["prediction"])


def test_coefficients_follow_the_covariance_and_scale_by_the_sd():
    data = table()
    fit = bh.fit("y ~ x + g", data, cov="HC3")
    expected = fit.coefficients(0.9).take(slice(1, None))
    (axes,) = fit.plot("coefficients", level=0.9, scaled=True).axes
    drawn = sorted((line for lines in axes.collections for line in lines.get_segments()), key=lambda line: line[0, 1])
    steps = np.array([data["x"].std(ddof=1), 1, 1])
    np.testing.assert_allclose(np.array(drawn)[:, :, 0].T, [expected["lower"] * steps, expected["upper"] * steps])


def test_long_coefficients_are_named_by_their_levels():
    fit = bh.fit("log(price) ~ neighborhood * type", bh.example("houses"))
    labels = [label.get_text() for label in fit.plot("coefficients").axes[0].get_yticklabels()]
    assert len(set(labels)) == 40
    assert {"Crawford:townhouse end", "North Ames:duplex", "neighborhood[T.Edwards]"} <= set(labels)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.text("ab東 ", min_size=30, max_size=60), min_size=1, max_size=12, unique=True), st.integers(12, 40))
def test_labels_fit_their_room_and_stay_apart(texts, room):
    labels = shortened(texts, room)
    assert len(set(labels)) == len(texts) and max(map(cell_len, labels)) <= room


@pytest.mark.parametrize(("origin", "unit"), [(0, 1e9), (1.7e9, 1), (0, 1e-9), (0, 1e20), (1990, 1), (5e7, 1e6)])
def test_each_tick_reads_as_its_own_value(origin, unit):
    data = table()
    figure = bh.fit("y ~ x", {"y": origin + unit * data["y"], "x": data["x"]}).plot("fitted")
    figure.savefig(io.BytesIO(), format="svg")
    for axis in (figure.axes[0].xaxis, figure.axes[0].yaxis):
        signs = str.maketrans({",": "", "−": "-", "M": "e6", "B": "e9", "T": "e12"})
        read = [float(label.get_text().translate(signs)) for label in axis.get_ticklabels()]
        np.testing.assert_allclose(read, axis.get_majorticklocs(), rtol=0, atol=unit * 1e-6)
        assert not axis.get_offset_text().get_text()


def test_far_points_are_named_by_their_labels():
    data = table() | {"name": [f"case {row}" for row in range(1, 61)]}
    data["y"][5] += 20
    (axes,) = bh.fit("y ~ x", data, label="name").plot("influence").axes
    assert "case 6" in [text.get_text() for text in axes.texts]


def test_the_posteriors_pictures_agree_with_the_exact_distributions():
    fit = bh.fit("y ~ x + z", table())
    outer = fit.plot("hpd").axes[0].patches[0].get_xy() - [fit.coef["x"], fit.coef["z"]]
    f = (outer @ np.linalg.inv(fit.covariance[1:, 1:]) * outer).sum(1) / 2
    np.testing.assert_allclose(stats.f.cdf(f, 2, fit.df_resid), 0.95)
    case = {"x": 1, "z": 2}
    rows = fit.coefficients().rows()[1], fit.predict(case).rows()[0]
    for figure, row in zip((fit.plot("posterior", "x"), fit.plot("predictive", new=case)), rows, strict=True):
        edges = figure.axes[0].patches[1].get_data().edges
        assert edges[[0, -1]] == pytest.approx([row["lower"], row["upper"]], abs=0.04 * (row["upper"] - row["lower"]))


def test_the_map_and_the_scatter_matrix():
    data = table()
    fit = bh.fit("y ~ x + z + g", data)
    (dots,) = fit.plot("map", "w", "t").axes[0].collections
    np.testing.assert_allclose(dots.get_array(), fit.residuals[dots.get_offsets()[:, 1].astype(int)])
    (correlation,) = fit.plot("pairs", "y", "x").axes[0].texts
    assert correlation.get_text() == f"{np.corrcoef(data['y'], data['x'])[0, 1]:.2f}"


def test_the_selection_path():
    chosen = bh.select("y ~ x + z + w + g", table(), method="backward")
    np.testing.assert_allclose(chosen.plot("path").axes[0].lines[0].get_xdata(), chosen.path["aic"])
    best = bh.select("y ~ x + z + w + g", table(), each_size=True)
    np.testing.assert_allclose(best.plot().axes[0].lines[0].get_ydata(), best.sizes["aic"])
    in_chosen = best.plot("models").axes[0].lines[1].get_ydata()
    assert [("x", "z", "w", "g")[place] for place in in_chosen] == list(best.terms)


def test_names_stay_text_whatever_the_users_settings_are():
    with mpl.rc_context({"text.usetex": True}), warnings.catch_warnings():
        warnings.simplefilter("error")
        before = dict(mpl.rcParams.items())
        fit, image = hostile_fit(), io.BytesIO()
        figure = fit.plot("effect", "$x_$ <i>", by="g&\"'</svg>")
        figure.savefig(image, format="svg")
        assert fit.plot("predictors")._repr_png_()[0].startswith(b"\x89PNG")
        assert dict(mpl.rcParams.items()) == before
    texts = set(ElementTree.fromstring(image.getvalue()).itertext())
    assert {*HOSTILE[:-1], "y<b>$", "$x_$ <i>"} <= texts


@pytest.mark.parametrize(
    ("formula", "call", "options", "message"),
    [
        ("y ~ x", ("resid",), {}, "Did you mean 'residuals'"),
        ("y ~ x", ("path",), {}, "a selection"),
        ("y ~ x", ("qq", "x"), {}, "takes no names"),
        ("y ~ x", ("qq",), {"by": "g"}, "not 'by'"),
        ("y ~ x", ("qq",), {"seed": "a"}, "seed"),
        ("y ~ x", ("residuals", "dya"), {}, "no column 'dya'"),
        ("y ~ x", ("residuals", 3), {}, "named by text"),
        ("y ~ x", ("residuals", "empty"), {}, "no value"),
        ("y ~ x", ("map",), {}, "Name two columns"),
        ("y ~ x", ("pairs", "x", "g"), {}, "columns of numbers"),
        ("y ~ x", ("effect", "z"), {}, "no predictor 'z'"),
        ("y ~ x", ("effect", "x"), {"by": "x"}, "must all be different"),
        ("y ~ x", ("effect", "x"), {"compare": "y ~ 1"}, "another fit"),
        ("y ~ x", ("effect", "x"), {"level": 95}, "level"),
        ("y ~ x", ("predictive",), {}, "Give the cases"),
        ("y ~ x", ("predictive",), {"new": table()}, "at most 24"),
        ("y ~ x", ("hpd",), {}, "just two"),
        ("y ~ 1", ("effect",), {}, "no predictors"),
        ("y ~ x + twice", ("effect", "x"), {}, "cannot be estimated"),
        ("y ~ x + twice", ("added-variable", "twice"), {}, "aliased"),
        ("line ~ x", ("residuals",), {}, "exact"),
    ],
)
def test_a_picture_that_cannot_be_drawn_says_why(formula, call, options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.fit(formula, table()).plot(*call, **options)


def test_a_saved_model_draws_what_needs_no_rows(tmp_path):
    fit = bh.fit("y ~ x * z", table())
    fit.save(tmp_path / "model.json")
    loaded = bh.load(tmp_path / "model.json")
    assert len(curves(loaded.plot("effect", "x", by="z").axes[0])) == 3
    with pytest.raises(bh.ModelError):
        loaded.plot("qq")


def test_every_kind_is_in_the_help_and_the_manual():
    from betahat.cli.plot import command

    manual = (Path(__file__).parents[2] / "docs" / "pictures.md").read_text("utf-8")
    for kind in KINDS:
        assert f'"{kind}"' in bh.Fit.plot.__doc__ and kind in command.help and f"`{kind}`" in manual


def test_matplotlib_is_imported_only_to_draw_and_pyplot_never():
    script = (
        "import sys, betahat as bh; fit = bh.fit('y ~ x', {'y': [1, 3, 2, 5], 'x': [1, 2, 3, 4]});"
        "assert 'matplotlib' not in sys.modules; fit.plot('fitted'); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
