"""Valid fits at the edges of what a model can be."""

import numpy as np

import betahat as bh

HOSTILE = ["<script>alert(1)</script>", "a&b \"q\" 'r'", "$x^$ \\frac{", "_東京 мир", "{{ 7*7 }}\x1b[31m"]
"""Markup of HTML, mathtext, matplotlib's legends, Jinja and terminals."""


def table(n=60, seed=0):
    random = np.random.default_rng(seed)
    x, z, e = random.normal(size=(3, n))
    g = np.resize(["a", "b", "c"], n)
    return {
        "y": 5 + x - z + (g == "b") + 0.5 * e,
        "x": x,
        "z": z,
        "twice": 2 * x,
        "line": 1 + 2 * x,
        "one": np.ones(n),
        "flag": (np.arange(n) % 2).astype(float),
        "g": g,
        "h": np.where(g == "c", "u", random.choice(["u", "v"], n)),
        "lone": np.where(np.arange(n) == 0, "only", "rest"),
        "truth": random.random(n) < 0.5,
        "w": random.uniform(0.5, 2, n),
        "t": np.arange(n),
        "k": np.arange(n) // 3,
        "day": np.datetime64("2020-01-01") + 7 * np.arange(n),
        "epoch": 1.7e9 + np.arange(n),
        "gaps": np.where(np.arange(n) % 7 == 3, np.nan, e),
        "empty": np.full(n, np.nan),
    }


def hostile_fit():
    random = np.random.default_rng(1)
    x, e, z = random.normal(size=(3, 80))
    data = {"y<b>$": 3 + x + e + 2 * z, "$x_$ <i>": x, "g&\"'</svg>": np.resize(HOSTILE, 80), "<img src=x>": z}
    return bh.fit("`y<b>$` ~ `$x_$ <i>` * `g&\"'</svg>`", data)


def wide_fit(terms=200):
    values = np.random.default_rng(2).normal(size=(terms + 1, 3 * terms))
    return bh.fit("y ~ .", {"y": values[0] + values[1]} | {f"x{j}": own for j, own in enumerate(values[1:])})


FITS = {
    "mean only": lambda: bh.fit("y ~ 1", table()),
    "offset only": lambda: bh.fit("y ~ offset(x)", table()),
    "factors with an empty cell": lambda: bh.fit("y ~ g * h", table()),
    "aliased, with leverage 1": lambda: bh.fit("y ~ x + twice + one + lone", table()),
    "exact": lambda: bh.fit("line ~ x + g", table()),
    "constant response": lambda: bh.fit("one ~ x", table()),
    "saturated": lambda: bh.fit("y ~ x + z", table(3)),
    "one row to spare": lambda: bh.fit("y ~ x", table(3)),
    "weighted, no intercept": lambda: bh.fit("log(y) ~ 0 + truth + gaps", table(), weights="w"),
    "clustered": lambda: bh.fit("y ~ x * z", table(), cluster="k"),
    "lags and dates": lambda: bh.fit("y ~ lag(y, 1) + day", table(), time="day", cov="HAC"),
    "functions": lambda: bh.fit('y ~ poly(epoch, 2) + I(g == "b") * flag + I(z > 0)', table()),
}
