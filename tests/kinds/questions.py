"""Every public question, as a function from a fit to the numbers of its answer."""

import html
import json
import pickle
import re
from functools import cache
from pathlib import Path

import numpy as np
from kinds.table import NEW, reloaded

import betahat as bh

PRIOR = {"z": (0.2, 0.15)}


def ask(fit, method, *arguments, **options):
    """A method's result, which must print, and must not show an absorbed fit's hidden intercept."""
    result = getattr(fit, method)
    result = result(*arguments, **options) if callable(result) and method != "errors" else result
    text = str(result).replace("with the Intercept and one term", "")  # a legend
    assert "Intercept" not in text or "|" not in fit.formula or method == "equations"  # which says that it averages
    return result


def cells(table, names, term=None):
    rows = slice(None) if term is None else list(table[table.columns[0]]).index(term)
    return [table[name][rows] for name in names.split()]


def table_of(method, *arguments, columns, term=None, **options):
    return lambda fit: cells(ask(fit, method, *arguments, **options), columns, term)


def shows(text, *values):
    """The values, each of which the text must have, as it rounds to two digits or more."""
    printed = [one for one in re.findall(r"\d+\.\d+", text) if len(one.replace(".", "").lstrip("0")) > 1]
    for value in values:
        assert any(f"{abs(value):.{len(one.partition('.')[2])}f}" == one for one in printed), (value, text)
    return values


def of_z(method):
    """For a summary in any form: the estimate, standard error and lower limit in its row for z."""

    def question(fit):
        answer = ask(fit, method)
        text = bh.table.to_text(answer) if method == "page" else str(answer)
        return shows(text, *cells(fit.coefficients(), "estimate std_error lower", "z"))

    return question


def in_words(method):
    """For sentences: the effect of g's last level, with its lower limit."""

    def question(fit):
        text, values = str(ask(fit, method)), cells(fit.coefficients(), "estimate lower", "g[T.c]")
        if method == "effects":  # which allows for its choice of the pair
            values = values[:1]
        if fit.formula.startswith("log("):
            shows(text, *100 * np.expm1(values))
            return values
        return shows(text, *values) if "log_y" not in fit.formula else values

    return question


def f_test(test):
    return test.f, test.df, test.p_value


def core(fit):
    return fit.coef["z"], fit.se["z"], fit.p_values["z"]


def others_of_x(fit):
    case = NEW.row(1, named=True) | {"day": "2020-01-12", "lag(v)": NEW["v"][0]}
    used = re.findall(r"lag\(v\)|\w+", fit.formula.split("~")[1].split("|")[0])
    return {name: case[name] for name in used if name in case and name != "x"}


def calibrate(fit):
    reading = np.log(33) if "log_y" in fit.formula else 33
    return cells(ask(fit, "calibrate", reading, at=others_of_x(fit)), "estimate lower")


def probability(fit):
    event = f"log_y > {np.log(33)}" if "log_y" in fit.formula else "y > 33"
    return cells(ask(fit, "probability", event, NEW), "probability")


def posterior(fit):
    found = ask(fit, "posterior", draws=200, seed=0)
    assert ("Intercept" in found.to_table().columns) == ("Intercept" in fit.coef)
    return *cells(found.summary(), "median sd", "z"), found.contour_probability("z")


def prior(fit):
    found = ask(fit, "posterior", prior=PRIOR)
    return *cells(found.summary(), "median sd", "z"), found.probability("z > 0.5"), *found.priors()["std_error"]


def side_by_side(fit):
    assert ("Intercept" in bh.side_by_side(fit)["term"]) == ("|" not in fit.formula)
    table = bh.side_by_side(fit, keep=["z", "g"], drop="g", labels={"z": "Zed"}, stars={"!": 1e-4}, digits=9)
    estimate, error = cells(table, "(1)", "Zed")[0].split()
    assert ("!" in error) == (fit.p_values["z"] < 1e-4)
    assert not [term for term in table["term"] if term in ("x", "Intercept") or "[T." in term]
    return float(estimate), float(error.strip("()!"))


def covariance(fit):
    place = list(fit.coef).index("z")
    return fit.covariance[place, place] ** 0.5


def to_dict(fit):
    whole = json.loads(json.dumps(ask(fit, "to_dict"), allow_nan=False))
    return [row["std_error"] for row in whole["coefficients"] if row["term"] == "z"]


def reported(fit):
    """What fit.html says of z."""
    page = html.unescape(Path("fit.html").read_text("utf-8"))
    assert f"{fit.n} used" in page
    assert ">Intercept<" not in page or "|" not in fit.formula
    row = "".join(row for row in re.findall(r"<tr.*?</tr>", page, re.DOTALL) if ">z<" in row)
    return shows(row, *cells(fit.coefficients(), "estimate std_error lower", "z"))


def plot(fit):
    axes = ask(fit, "plot", "coefficients", "z").axes[0]
    return np.min([bars.get_segments()[0][:, 0] for bars in axes.collections if bars.get_segments()])


def score(fit):
    found = ask(fit, "score", NEW, level=0.5)
    return found.rmse, found.mean_error, found.coverage


def cross_validate(fit):
    found = ask(fit, "cross_validate", "fold")
    return found.rmse, found.r_squared


ERRORS = "std_error p_value lower"
NUMBERS = """n df_resid sigma sse ssr sst r_squared adj_r_squared within_r_squared f f_p_value aic bic log_likelihood
    press predicted_r_squared fitted residuals innovations"""
QUESTIONS = {
    **{name: lambda fit, name=name: ask(fit, name) for name in NUMBERS.split()},
    **{name: lambda fit, name=name: ask(fit, name)["z"] for name in ("coef", "se", "p_values")},
    **{name: of_z(name) for name in ("summary", "page", "to_latex", "to_markdown", "to_html")},
    **{name: in_words(name) for name in ("effects", "explain")},
    **{one.__name__: one for one in (calibrate, probability, posterior, prior, side_by_side, covariance, to_dict)},
    **{one.__name__: one for one in (plot, score, cross_validate)},
    "report": lambda fit: fit.report("fit.html") or reported(fit),
    "diagnose": table_of("diagnose", columns="statistic", term="influence"),
    "coefficients": table_of("coefficients", columns=f"estimate {ERRORS}", term="z"),
    "predict": table_of("predict", NEW, columns="prediction mean_lower lower"),
    "update": lambda fit: core(fit.update(". ~ . - g")),
    "without": lambda fit: core(fit.without([2])),
    "save": lambda fit: (*core(reloaded(fit)), *cells(reloaded(fit).slopes("z", at={"z": 0}), f"slope {ERRORS}")),
    "pickle": lambda fit: core(pickle.loads(pickle.dumps(fit))),  # noqa: S301
    "sums_of_squares": lambda fit: ask(fit, "sums_of_squares")["sum_sq"][-2:],
    "anova": lambda fit: [cells(ask(fit, "anova", type), "f p_value", "g") for type in (2, 3)],
    "test": lambda fit: f_test(ask(fit, "test", "z = 1")),
    "lack_of_fit": lambda fit: f_test(ask(fit, "lack_of_fit")),
    "derive": table_of("derive", "2 * z", columns="estimate std_error lower"),
    "design": lambda fit: np.sum(ask(fit, "design")["I(z^2)"]),
    "matrix": table_of("design", "covariance", columns="z", term="z"),
    "compare": lambda fit: f_test(bh.compare(fit.update(". ~ . - g"), fit)),
    "slopes": table_of("slopes", "z", at={"z": 0}, columns=f"slope {ERRORS}"),
    "equations": lambda fit: cells(ask(fit, "equations", "g").table.take([2]), "estimate std_error"),
    "vertex": table_of("vertex", "z", columns="vertex lower upper"),
    "difference": table_of("difference", {"z": 1}, {"z": 0}, columns=f"difference {ERRORS}"),
    "means": table_of("means", "g", average="rows", columns="mean std_error"),
    "pairwise": table_of("pairwise", "g", columns=f"difference {ERRORS}"),
    "contrast": table_of("contrast", "g", [1, 1, -2], columns=f"estimate {ERRORS}"),
    "standardized": table_of("standardized", columns="estimate std_error", term="z"),
    "importance": table_of("importance", columns="last", term="g"),
    "extensions": table_of("extensions", columns="r_squared f p_value", term="x:z"),
    "collinearity": table_of("collinearity", columns="se_factor", term="g"),
    "rows": table_of("rows", columns="residual studentized leverage cooks_distance"),
}


@cache
def answer(fit, question):
    found = QUESTIONS[question](fit)
    parts = found if isinstance(found, list | tuple) else [found]
    return np.concatenate([[], *(np.ravel(part) for part in parts)])
