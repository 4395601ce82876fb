"""The kinds of fit, what each is held to, and where it refuses a question.

Each answer is held to that of a twin (the same model by other means: dummies, repeated rows, columns made by hand), or
to the formulas in textbook.py; or else it is refused, and `REFUSED` says where and why.
"""

from contextlib import nullcontext
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy import linalg

import betahat as bh

UNITS, TIMES = 12, 10
N = UNITS * TIMES
BASE = "x + z + I(z^2) + g"
FORMULA = f"y ~ {BASE}"


def made():
    rng = np.random.default_rng(36)  # for which two-way clusters need no repair of a negative eigenvalue
    unit, t = np.divmod(np.arange(N), TIMES)
    x, z, g = rng.integers(0, 3, N) + 1.0, rng.integers(-1, 3, N) + 0.0, rng.integers(0, 3, N)
    v, errors = rng.uniform(0, 9, N), linalg.toeplitz(0.6 ** np.arange(N), np.eye(N)[0]) @ rng.normal(size=N)
    y = 30 + 2 * x + z - z**2 + g + rng.normal(size=UNITS)[unit] + np.sin(v) + errors
    columns = {
        "y": y,
        "x": x,
        "z": z,
        "v": v,
        "g": np.array(list("abc"))[g],
        "unit": [f"u{u}" for u in unit],
        "t": t,
        "i": np.arange(N),
    }
    columns |= {"w": rng.integers(1, 4, N), "day": np.datetime64("2020-01-01") + np.arange(N), "all": ["all"] * N}
    return pl.DataFrame(columns).with_columns(
        fold=(pl.col("i") // 10 + pl.col("t")) % 3,
        sine=(2 * np.pi * pl.col("t") / 5).sin(),
        cosine=(2 * np.pi * pl.col("t") / 5).cos(),
        twice=2 * pl.col("x"),
        log_y=pl.col("y").log(),
        inverse=1 / pl.col("x"),
        before=pl.col("v").shift().over("unit"),
        band=pl.when(pl.col("v") <= 4).then(pl.lit("a")).otherwise(pl.lit("b")),
        month_name=pl.col("day").dt.month().cast(str).str.pad_start(2, "m"),
        side=pl.when(pl.col("t") < 5).then(pl.lit("p")).otherwise(pl.lit("q")),
        left=pl.format("l{}", pl.col("t") // 5 * 2 + pl.col("i") % 2),
        right=pl.format("r{}", pl.col("t") // 5 * 2 + pl.col("i") // 10 % 2),
        **{f"v{k}": pl.col("v") ** k for k in (2, 3)},
    )


DATA = made()
NEW = DATA[10:14]  # the start of a unit, so that its lags are those that were fitted

# name: what is added to the formula (or a whole formula), and the options
KINDS = {
    "plain": ("", {}),
    "precision": ("", {"weights": "w"}),
    "frequency": ("", {"weights": "w", "weighting": "frequency"}),
    "sampling": ("", {"weights": "w", "weighting": "sampling"}),
    "expression": ("", {"weights": "1/x"}),
    "robust": ("", {"cov": "HC3"}),
    "HAC": ("", {"time": "i", "cov": "HAC(3)"}),
    "clustered": ("", {"cluster": "unit"}),
    "two-way": ("", {"cluster": ["unit", "t"]}),
    "CR2": ("", {"cluster": "unit", "cov": "CR2"}),
    "DK": ("", {"unit": "unit", "time": "t", "cov": "DK(2)"}),
    "absorbed": ("| unit", {}),
    "absorbed robust": ("| unit + t", {"cov": "HC1", "weights": "w"}),
    "panel": ("+ lag(v)", {"unit": "unit", "time": "t"}),
    "spline": ("+ bs(v, df=3)", {}),
    "cut": ("+ cut(v, [0, 4, 9])", {}),
    "calendar": ("+ month(day)", {}),
    "fourier": ("+ fourier(t, 5, 1)", {}),
    "transformed": (f"log(y) ~ {BASE}", {}),
    "AR": ("", {"time": "i", "errors": "AR(1)"}),
    "excluded": ("", {"exclude": [5, 60]}),
    "aliased": ("+ twice", {}),
    "unidentified": ("+ left + right", {}),
    "selected": ("", {}),
    "loaded": ("", {}),
}
# The same model by other means: its formula, data and options.
TWINS = {
    "frequency": (FORMULA, DATA[np.repeat(np.arange(N), DATA["w"]).tolist()], {}),
    "sampling": (FORMULA, DATA, {"weights": "w", "cov": "HC1"}),
    "expression": (FORMULA, DATA, {"weights": "inverse"}),
    "absorbed": (f"{FORMULA} + unit", DATA, {}),
    "absorbed robust": (f"{FORMULA} + unit + C(t)", DATA, {"cov": "HC1", "weights": "w"}),
    "panel": (f"{FORMULA} + before", DATA, {}),
    "spline": (f"{FORMULA} + v + v2 + v3", DATA, {}),
    "cut": (f"{FORMULA} + band", DATA, {}),
    "calendar": (f"{FORMULA} + month_name", DATA, {}),
    "fourier": (f"{FORMULA} + sine + cosine", DATA, {}),
    "transformed": (f"log_y ~ {BASE}", DATA, {}),
    "excluded": (FORMULA, DATA.filter(~pl.col("i").is_in([4, 59])), {}),
    "aliased": (FORMULA, DATA, {}),
    "unidentified": (f"{FORMULA} + left + I(right == 'r1') + I(right == 'r3')", DATA, {}),
    "selected": (FORMULA, DATA, {}),
    "loaded": (FORMULA, DATA, {}),
}


ROBUST = ("robust", "HAC", "clustered", "two-way", "CR2", "DK")
ABSORBED = ("absorbed", "absorbed robust")
NOT_CLASSICAL = (*ROBUST, "sampling", "absorbed robust", "AR")
NEED_ROWS = "press predicted_r_squared fitted residuals innovations update without lack_of_fit design compare"

# The questions, the kinds that refuse them, and the reason that they give. The first line that applies counts.
REFUSED = [
    ("absorbed", set(KINDS) - set(ABSORBED), "absorbs no factor"),
    (f"{NEED_ROWS} extensions rows diagnose cross_validate", ["loaded"], "needs the fitted rows"),
    ("press predicted_r_squared importance extensions compare select", ["AR"], r"AR\(1\)|autoregress"),
    ("cross_validate", ["AR"], "only be held out forward in time"),
    ("calibrate", ABSORBED, "absorbs"),
    ("calibrate", set(NOT_CLASSICAL) - {"sampling"}, "one independent case"),
    ("calibrate", ["aliased"], "cannot be estimated"),
    ("probability posterior prior lack_of_fit", NOT_CLASSICAL, "independent"),
    ("lack_of_fit", ["panel", "spline", "cut", "calendar"], "needs replicates"),
    ("fit_many", [*ABSORBED, "CR2", "DK", "panel", "AR", "excluded"], "absorb|CR2|unit|errors|exclude"),
    ("average", NOT_CLASSICAL, "likelihood"),
    ("shrink", ABSORBED, "absorb"),
    ("shrink", ["aliased", "unidentified"], "no single answer"),  # without a penalty
]
# Where a kind and its twin are meant to differ.
DIFFERENT = [
    (
        "f f_p_value importance collinearity within_r_squared diagnose",
        ABSORBED,
        "they are of the terms, within the absorbed levels",
    ),
    ("predict", ["absorbed robust"], "the levels' effects have no robust covariance"),
    ("predict calibrate score", ["sampling"], "a new case's spread does not depend on a sampling weight"),
    ("calibrate", ["expression"], "the weight follows the x that is sought"),
    ("score", ["frequency"], "new rows have their repeats too"),
    ("without", ["frequency"], "a row goes with all its repeats"),
]


def entry(table, kind, question):
    return next((text for names, kinds, text in table if question in names.split() and kind in kinds), None)


def formula_of(kind):
    more = KINDS[kind][0]
    return more if "~" in more else f"{FORMULA} {more}".strip()


def reloaded(fit):
    fit.save("fit.json")
    return bh.load("fit.json")


@cache
def fitted(kind):
    if kind == "selected":
        return bh.select(f"{FORMULA} + w", DATA, criterion="bic").fit
    fit = bh.fit(formula_of(kind), DATA, **KINDS[kind][1])
    return reloaded(fit) if kind == "loaded" else fit


@cache
def twin(kind):
    formula, data, options = TWINS[kind]
    return bh.fit(formula, data, **options)


def agree(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-10)


def refusal(kind, question):
    """A context in which the call is refused with its reason, if the table says so."""
    reason = entry(REFUSED, kind, question)
    return pytest.raises(bh.BetahatError, match=reason) if reason else nullcontext()


FROM_DATA = [kind for kind in KINDS if kind not in ("selected", "loaded")]
