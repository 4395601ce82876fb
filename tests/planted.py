"""Well-specified models, and models with one planted fault, for simulating `diagnose`.

Run this file for the rates: python tests/planted.py ROWS RUNS_WITH_NO_FAULT RUNS_OF_EACH_FAULT
"""

import sys
from collections import Counter

import numpy as np

import betahat as bh

FORMULA = "y ~ a + b + g"
FAULTS = {
    "square": "curvature",
    "cube": "curvature",
    "product": "interactions",
    "slope by group": "interactions",
    "omitted": "left-out columns",
    "log": "response scale",
    "fan": "unequal variance",
    "skew": "normality",
    "heavy tails": "normality",
    "outlier": "outliers",
    "lever": "influence",
    "ar": "autocorrelation",
    "regions": "regional clustering",
}


def planted(fault, n, seed, **options):
    """A fit on which every check can run. With no fault, odd seeds have a skewed predictor, and some have weights."""
    rng = np.random.default_rng([seed, n])
    a, other, spare, e = rng.normal(size=(4, n))
    b, g = 0.5 * a + other, rng.permutation(n) % 3
    longitude, latitude = rng.uniform(0, 10, (2, n))
    w = np.ones(n)
    if fault is None and seed % 2:
        a = np.exp(a)
    if fault is None and seed % 3 == 0:
        w, options = rng.uniform(0.2, 5, n), {"weights": "w", **options}
    mean = 30 + 2 * a + b + g
    match fault:
        case "square":
            mean += 1.5 * a**2
        case "cube":
            mean += a**3
        case "product":
            mean += 1.5 * a * other + 0.75 * a * a
        case "slope by group":
            mean += 3 * a * (g == 1)
        case "omitted":
            mean += 1.5 * spare
        case "fan":
            e *= np.exp(0.8 * a)
        case "skew":
            e = rng.exponential(size=n) - 1
        case "heavy tails":
            e = rng.standard_t(3, n)
        case "outlier":
            e[np.argmin(np.abs(a))] = 9
        case "lever":
            a[0] = 2 * n**0.5
        case "ar":
            for t in range(1, n):
                e[t] += 0.8 * e[t - 1]
        case "regions":
            mean += 3 * np.sin(longitude) * np.cos(latitude)
    y = np.exp(0.3 * (mean - 30 + e)) if fault == "log" else mean + e / np.sqrt(w)
    data = {"y": y, "a": a, "b": b, "g": np.array(["p", "q", "r"])[g], "spare": spare, "t": np.arange(n), "w": w}
    return bh.fit(FORMULA, data | {"longitude": longitude, "latitude": latitude}, time="t", **options)


def alarms(fit):
    found = fit.diagnose()
    return set(found["check"][found["alarm"]])


def named(fit):
    """The alarms, and a suggested column."""
    found = fit.diagnose()
    return set(found["check"][found["advice"] != ""])


if __name__ == "__main__":
    n, clean_runs, runs = map(int, sys.argv[1:])
    raised = [alarms(planted(None, n, seed)) for seed in range(clean_runs)]
    print(f"no fault: {sum(map(bool, raised))} of {clean_runs}", Counter(one for own in raised for one in own))
    for fault, check in FAULTS.items():
        raised = [named(planted(fault, n, seed)) for seed in range(runs)]
        others = Counter(one for own in raised for one in own - {check})
        print(f"{fault}: named in {sum(check in own for own in raised)} of {runs}; also", dict(others), flush=True)
