"""Every public call and every command, on small, large and wide inputs with the usual untidiness of real data."""

from __future__ import annotations

import io
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.harness import Result, compare, extra_memory, whole_process

_BETAHAT = [sys.executable, "-m", "betahat"]
_BUDGET = 0.2  # seconds for each contender, since there are hundreds
_STATSMODELS_SCRIPT = """
import sys, pandas as pd, statsmodels.formula.api as smf
print(smf.ols(sys.argv[1], pd.read_csv(sys.argv[2])).fit().summary())
"""


@dataclass(frozen=True)
class Job:
    """Text factors, missing values, weights and an interaction; `further` plain predictors make it wide."""

    frame: pl.DataFrame
    formula: str
    folder: Path

    @classmethod
    def of(cls, n: int, further: int, folder: Path) -> Job:
        rng = np.random.default_rng(n + further)
        age, size = rng.integers(0, 60, n), rng.lognormal(7, 0.4, n).round()
        kind, place = np.arange(n) % 3, rng.integers(0, 40 if further else 12 if n > 100 else 2, n)
        others = {f"v{j}": rng.normal(10, 2, n).round(3) for j in range(further + 1)}
        weight = rng.uniform(0.5, 2, n).round(2)
        mean = 5 + 0.8 * np.log(size) - 0.004 * age * (1 + kind) + 0.02 * place + 0.01 * sum(list(others.values())[:4])
        price = np.exp(mean + rng.normal(0, 0.2, n) / np.sqrt(weight)).round()
        frame = pl.DataFrame({"price": price, "age": age, "size": size, "weight": weight, **others}).with_columns(
            kind=pl.Series(["flat", "house", "barn"]).gather(kind),
            place=pl.format("town {}", pl.Series(place)),
            size=pl.when(pl.Series(rng.random(n) > 0.03)).then("size"),
            t=pl.int_range(n),
            wave=pl.Series(np.convolve(rng.normal(size=n), 0.8 ** np.arange(20) * np.cos(np.arange(20)))[:n]),
        )
        return cls(frame, f"np.log(price) ~ age * kind + np.log(size) + place + {' + '.join(others)}", folder)


def _calls(job: Job) -> dict[str, tuple[Callable[[], Any], Callable[[], Any] | None]]:
    """Each call, with statsmodels' way to the same answer where it has one. Both start from a finished fit."""
    import statsmodels.formula.api as smf
    from scipy import stats
    from statsmodels.stats import diagnostic, outliers_influence
    from statsmodels.stats.anova import anova_lm
    from statsmodels.tsa import ar_model, stattools

    frame, formula, pandas = job.frame, job.formula, job.frame.to_pandas()
    fit = bh.fit(formula, frame, "weight")
    complete, smaller = pandas.dropna(), formula.replace("*", "+")
    small, curved = bh.fit(smaller, frame, "weight"), bh.fit(f"{smaller} + I(age^2)", frame, "weight")
    series, path, table = bh.ar("wave", frame, order=4, time="t"), job.folder / "model.json", fit.predict(frame)
    stated = bh.population("y ~ age + v0", coef=[1, 2, 3], sigma=1)
    fit.save(path)
    chosen = bh.select(formula, frame, "forward", weights="weight")
    few = "np.log(price) ~ age * kind + np.log(size) + place + v0"
    averaged = bh.average(few, frame, weights="weight")

    absorbed, line = f"{formula.replace(' + place', '')} | place", bh.fit("np.log(price) ~ age", frame)

    def wls(text: str = formula, **options: Any) -> Any:
        return smf.wls(text, complete, weights=complete["weight"]).fit(**options)

    fits: dict[str, Any] = {}

    def theirs(text: str = formula) -> Any:
        return fits.get(text) or fits.setdefault(text, wls(text))

    def their_checks() -> Any:
        residuals, matrix = theirs().wresid, theirs().model.exog
        return (
            diagnostic.het_breuschpagan(residuals, matrix),
            diagnostic.linear_reset(theirs(), use_f=True),
            diagnostic.acorr_breusch_godfrey(theirs(), 12),
            stats.shapiro(residuals[:5000]),
            outliers_influence.OLSInfluence(theirs()).cooks_distance,
        )

    def their_correlogram() -> Any:
        correlations, *tests = stattools.acf(pandas["wave"], nlags=20, qstat=True)
        return stattools.levinson_durbin(correlations, 20, isacov=True), tests

    def their_inflation() -> Any:
        matrix = theirs().model.exog
        return [outliers_influence.variance_inflation_factor(matrix, j) for j in range(1, matrix.shape[1])]

    def draw(figure: Any) -> None:
        figure.savefig(io.BytesIO(), format="png")

    return {
        "fit, polars": (lambda: bh.fit(formula, frame, "weight").p_values, lambda: wls().pvalues),
        "fit, pandas": (lambda: bh.fit(formula, pandas, "weight").p_values, lambda: wls().pvalues),
        "fit, HC3": (lambda: bh.fit(formula, frame, "weight", cov="HC3").se, lambda: wls(cov_type="HC3").bse),
        "fit, HAC": (
            lambda: bh.fit(formula, frame, "weight", cov="HAC(4)").se,
            lambda: wls(cov_type="HAC", cov_kwds={"maxlags": 4}).bse,
        ),
        "fit, clustered": (
            lambda: bh.fit(formula, frame, "weight", cluster="age").se,
            lambda: wls(cov_type="cluster", cov_kwds={"groups": complete["age"]}).bse,
        ),
        "fit, absorbed": (lambda: bh.fit(absorbed, frame, "weight").p_values, lambda: wls().pvalues),
        "fit, CR2": (lambda: bh.fit(absorbed, frame, "weight", cluster="age", cov="CR2").p_values, None),
        "fit, a spline": (lambda: bh.fit(formula.replace("np.log(size)", "ns(size, 4)"), frame, "weight").se, None),
        "fit, AR errors": (lambda: bh.fit("wave ~ age + v0", frame, time="t", errors="AR(2)").se, None),
        "fit_many": (lambda: bh.fit_many("np.log(price) ~ age + v0", frame, by="place").p_values, None),
        "derive, contrast": (lambda: (fit.derive("exp(age)"), fit.contrast("kind", {"flat": 1, "barn": -1})), None),
        "calibrate, lack_of_fit": (lambda: (line.calibrate(3e4), line.lack_of_fit()), None),
        "print": (lambda: str(fit), lambda: str(theirs().summary())),
        "predict": (lambda: fit.predict(frame), lambda: theirs().get_prediction(complete, weights=1).summary_frame()),
        "probability": (lambda: fit.probability("price > 50000", frame), None),
        "residuals": (lambda: fit.residuals, None),
        "save, load": (lambda: (fit.save(path), bh.load(path)), None),
        "sums_of_squares, anova": (lambda: (fit.sums_of_squares(), fit.anova()), lambda: anova_lm(theirs(), typ=2)),
        "anova, type 3": (lambda: fit.anova(3), lambda: anova_lm(theirs(), typ=3)),
        "test": (lambda: fit.test("age = v0").p_value, lambda: theirs().f_test("age = v0").pvalue),
        "compare": (lambda: bh.compare(small, fit).p_value, lambda: anova_lm(theirs(smaller), theirs())),
        "side_by_side": (lambda: bh.side_by_side(small, fit), None),
        "posterior, derive": (lambda: fit.posterior(seed=0).derive("1 - exp(age)").hpd(), None),
        "posterior, a prior": (lambda: str(fit.posterior(seed=0, prior={"age": (0, 0.01)})), None),
        "to_latex, Word": (lambda: (fit.to_latex(), bh.side_by_side(small, fit).save(job.folder / "t.docx")), None),
        "population, simulate": (lambda: stated.simulate(frame, seed=0), None),
        "slopes, equations": (lambda: (fit.slopes("age", by="kind"), fit.equations("kind")), None),
        "vertex, difference": (lambda: (curved.vertex("age"), fit.difference({"age": 5}, {"age": 9})), None),
        "means, pairwise": (lambda: (fit.means("place"), fit.pairwise("place")), None),
        "effects, explain, standardized": (lambda: (fit.effects(), fit.explain(), fit.standardized()), None),
        "importance": (fit.importance, None),
        "extensions": (fit.extensions, None),
        "select": (lambda: bh.select(few, frame, weights="weight").fit, None),
        "select, stepwise": (lambda: bh.select(formula, frame, "stepwise", weights="weight").fit, None),
        "submodels": (lambda: bh.submodels(few, frame, weights="weight"), None),
        "noise_check": (chosen.noise_check, None),
        "cross_validate": (fit.cross_validate, None),
        "cross_validate, a search": (chosen.cross_validate, None),
        "score": (lambda: fit.score(frame), None),
        "average": (lambda: bh.average(few, frame, weights="weight").table, None),
        "average, predict": (lambda: averaged.predict(frame), None),
        "shrink": (lambda: bh.shrink(formula, frame, weights="weight"), None),
        "shrink, ridge": (lambda: bh.shrink(formula, frame, "ridge", weights="weight"), None),
        "rows, press": (lambda: (fit.rows(), fit.press), None),
        "collinearity": (fit.collinearity, their_inflation),
        "diagnose (the peer does 5 of the checks)": (fit.diagnose, their_checks),
        "plot": (lambda: draw(fit.plot("diagnostics")), None),
        "report": (lambda: fit.report(job.folder / "report.html"), None),
        "Table.save": (lambda: table.save(job.folder / "table.csv"), None),
        "acf": (lambda: bh.acf("wave", frame, lags=20), their_correlogram),
        "ar": (
            lambda: bh.ar("wave", frame, max_order=8),
            lambda: ar_model.ar_select_order(pandas["wave"], 8).model.fit(),
        ),
        "forecast, turning_points": (lambda: (series.forecast(12), series.turning_points(12)), None),
        "backtest": (series.backtest, None),
        "cycles, spectrum": (lambda: (series.cycles(), series.spectrum()), None),
    }


def _commands(job: Job) -> dict[str, list[str]]:
    path, model, out = (str(job.folder / name) for name in (f"{job.frame.height}.csv", "saved.json", "out.csv"))
    job.frame.write_csv(path)
    bh.fit(job.formula, job.frame, "weight").save(model)
    fitted = [job.formula, path, "--weights", "weight"]
    return {
        "columns": [path],
        **dict.fromkeys(("fit", "anova", "effects", "importance", "posterior", "extensions"), fitted),
        "derive": [*fitted, "-e", "exp(age)"],
        "test": [*fitted, "-H", "age:kind"],
        "compare": [job.formula.replace("*", "+"), *fitted],
        "predict": [model, path, "-o", out],
        "probability": [model, "--event", "price > 50000", "--new", path, "-o", out],
        "population": ["y ~ age", path, "--coef", "1, 2", "--sigma", "1", "-o", out],
        "select": [*fitted, "--method", "stepwise"],
        **dict.fromkeys(("cross-validate", "shrink", "side-by-side"), fitted),
        "score": [model, path],
        "average": ["np.log(price) ~ age * kind + np.log(size) + place + v0", *fitted[1:]],
        **dict.fromkeys(("diagnose", "collinearity"), fitted),
        "rows": [*fitted, "-o", out],
        "plot": [*fitted, "-o", str(job.folder / "plot.png")],
        "report": [*fitted, "-o", str(job.folder / "report.html")],
        **dict.fromkeys(("ar", "acf"), ["wave", path, "--time", "t"]),  # noqa: RUF024 (never changed)
    }


def run(quick: bool) -> Iterator[Result]:
    large = 10_000 if quick else 200_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small_file = folder / "thirty.csv"
        Job.of(30, 0, folder).frame.select("price", "age", "v0").write_csv(small_file)
        ours = whole_process([*_BETAHAT, "fit", "price ~ age + v0", small_file], 7)
        theirs = whole_process([sys.executable, "-c", _STATSMODELS_SCRIPT, "price ~ age + v0", small_file], 7)
        yield Result("betahat fit, 30-row CSV, whole process", ours.seconds, {"statsmodels": theirs.seconds}, 3)

        for shape, n, further in (("small", 60, 0), ("large", large, 0), ("wide", large // 20, 15 if quick else 100)):
            job = Job.of(n, further, folder)
            grown = Job.of(10 * n, further, folder) if shape == "large" else None
            with warnings.catch_warnings(action="ignore"):  # statsmodels' notices of changes to come
                yield from _time_calls(shape, job, grown)
            yield from _time_commands(shape, job, grown)


def _time_calls(shape: str, job: Job, grown: Job | None) -> Iterator[Result]:
    larger = _calls(grown) if grown else {}
    for work, (call, peer) in _calls(job).items():
        result = compare(f"{shape}: {work}", call, {"statsmodels": peer} if peer else {}, _BUDGET, target=peer and 1)
        growth = _growth(compare("", larger[work][0], budget=_BUDGET).seconds, result.seconds) if grown else ""
        yield replace(result, memory=extra_memory(call), remark=growth)


def _time_commands(shape: str, job: Job, grown: Job | None) -> Iterator[Result]:
    larger = _commands(grown) if grown else {}
    for command, arguments in _commands(job).items():
        process, growth = whole_process([*_BETAHAT, command, *arguments], 1), ""
        if grown:
            other = whole_process([*_BETAHAT, command, *larger[command]], 1)
            growth = f"{_growth(other.seconds, process.seconds)} and {other.memory / 1e6:.0f} MB"
        yield Result(f"{shape}: betahat {command}", process.seconds, memory=process.memory, remark=growth)


def _growth(larger: float, seconds: float) -> str:
    return f"at 10x the rows, {larger / seconds:.1f}x the time"
