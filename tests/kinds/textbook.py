"""The answers for the kinds that have no twin, from dense matrices and the textbook's formulas."""

from functools import cache

import numpy as np
import polars as pl
from kinds.questions import PRIOR, answer, core
from kinds.table import DATA, FORMULA, KINDS, NEW, ROBUST, TIMES, TWINS, UNITS, N, fitted, twin
from scipy import linalg, optimize, stats

import betahat as bh


def design(data):
    x, z, g = (data[name].to_numpy() for name in "xzg")
    return np.c_[np.ones(len(data)), x, z, z**2, g == "b", g == "c"]


X, Y, ROW = design(DATA), DATA["y"].to_numpy(), np.arange(N)
_, OF_X, OF_Z, OF_SQUARE, OF_B, OF_C = np.eye(6)


class Textbook:
    """Generalised least squares on some rows of X, with the kind's covariance. `phi` is that of AR(1) errors."""

    def __init__(self, kind, X=X, rows=ROW, phi=0.0):
        (n, k), y, data = X[rows].shape, Y[rows], DATA[rows]
        self.kind, self.n, self.k, self.phi = kind, n, k, phi
        self.w = data["w"].to_numpy() if kind == "precision" else np.ones(n)
        self.errors = phi ** abs(rows[:, None] - rows) / (1 - phi**2) / self.w
        self.root = np.linalg.cholesky(self.errors)
        self.X, self.y = np.linalg.solve(self.root, X[rows]), np.linalg.solve(self.root, y)
        self.bread = np.linalg.inv(self.X.T @ self.X)
        self.b, self.rest = self.bread @ self.X.T @ self.y, np.eye(n) - self.X @ self.bread @ self.X.T
        self.e = e = self.rest @ self.y
        self.sse, self.s2 = e @ e, e @ e / (n - k)
        unit, t, small = data["unit"].to_numpy(), data["t"].to_numpy(), (n - 1) / (n - k)
        self.same_unit = same_unit = unit[:, None] == unit
        if kind == "CR2":
            self.adjustment = linalg.fractional_matrix_power(self.rest * same_unit, -0.5).real
            e = self.adjustment @ e
        related, self.df = {
            "robust": (np.diag(np.diag(self.rest) ** -2), n - k),
            "HAC": (np.maximum(1 - linalg.toeplitz(np.arange(n)) / 4, 0), n - k),
            "clustered": (same_unit * small * UNITS / (UNITS - 1), UNITS - 1),
            "two-way": ((same_unit | (t[:, None] == t)) * small * TIMES / (TIMES - 1), TIMES - 1),
            "CR2": (same_unit, None),
            "DK": (np.maximum(1 - abs(t[:, None] - t) / 3, 0) * small * TIMES / (TIMES - 1), TIMES - 1),
        }.get(kind, (None, n - k))
        meat = self.s2 * np.eye(n) if related is None else np.outer(e, e) * related
        self.V = self.bread @ self.X.T @ meat @ self.X @ self.bread

    def _by_unit(self, C):
        """For CR2: for each row of C and each unit, the weights on the errors that make that unit's score."""
        scores = C @ self.bread @ self.X.T @ self.adjustment
        return (scores[:, None, :] * np.unique(self.same_unit, axis=0)) @ self.rest

    def wald(self, C, values=0.0):
        """F, its first degrees of freedom, and its p-value; under CR2, Pustejovsky and Tipton's."""
        C = np.atleast_2d(C)
        q, gap = len(C), C @ self.b - values
        f, df = gap @ np.linalg.solve(C @ self.V @ C.T, gap) / q, self.df_of(C)
        f *= df / (df + q - 1) if self.kind == "CR2" else 1
        return [f, q, stats.f.sf(f, q, df)]

    def df_of(self, C):
        if self.kind != "CR2":
            return self.df
        C = np.atleast_2d(C)
        q, P = len(C), self._by_unit(linalg.fractional_matrix_power(C @ self.bread @ C.T, -0.5).real @ C)
        G = np.einsum("sin,tjn->stij", P, P)
        return q * (q + 1) / (np.einsum("stij,tsij", G, G) + np.einsum("ssij,ttij", G, G)) - q + 1

    def t(self, c):
        """The estimate of c'b, its standard error, p-value and lower limit."""
        value, error, df = c @ self.b, (c @ self.V @ c) ** 0.5, self.df_of(c)
        return [value, error, 2 * stats.t.sf(abs(value / error), df), value - stats.t.ppf(0.975, df) * error]

    def pair(self, c):
        """The same, with Tukey's allowance for three levels."""
        (value, error, *_), span = self.t(c), stats.studentized_range(3, self.df_of(c))
        return [value, error, span.sf(2**0.5 * abs(value / error)), value - span.ppf(0.95) / 2**0.5 * error]

    def fieller(self, c, slope, target=0.0, noise=0.0):
        """The x at which (c + x slope)'b is the target, and the limits between which a t test allows it."""
        best = (target - c @ self.b) / (slope @ self.b)
        limit = stats.t.ppf(0.975, self.df_of(c + best * slope))

        def excess(x):
            row = c + x * slope
            return (row @ self.b - target) ** 2 - limit**2 * (row @ self.V @ row + noise)

        return [best, optimize.brentq(excess, best - 50, best), optimize.brentq(excess, best, best + 50)]

    def sse_of(self, columns):
        return np.linalg.lstsq(columns, self.y)[1][0]


def under_the_prior(book):
    """With a prior on z alone, its posterior is that prior times its reference posterior, which is t."""
    z, (value, error, *_) = np.linspace(-1, 2, 300_001), book.t(OF_Z)
    mass = stats.t.pdf(z, book.df, value, error) * stats.norm.pdf(z, *PRIOR["z"])
    below = (mass.cumsum() - mass / 2) / mass.sum()
    return [np.interp(0.5, below, z), np.cov(z, aweights=mass, ddof=0) ** 0.5, 1 - np.interp(0.5, z, below), error]


def held_out(kind):
    errors, fold = np.zeros(N), DATA["fold"].to_numpy()
    for one in range(3):
        b = Textbook("precision" if kind == "precision" else "plain", rows=ROW[fold != one]).b
        errors[fold == one] = (Y - X @ b)[fold == one]
    return errors


@cache
def expected(kind):
    """By question. Where this kind refuses one, the entry means nothing."""
    fit = fitted(kind)

    def refitted(other, *design):
        return Textbook(kind, *design, phi=other.errors.phi[0] if kind == "AR" else 0.0)

    book, with_product = refitted(fit), np.c_[X, X[:, 1] * X[:, 2]]
    larger, fewer = refitted(fit, with_product), refitted(fit.without([2]), X, np.delete(ROW, 1))
    w, b, e, sse, s2, h = book.w, book.b, book.e, book.sse, book.s2, 1 - np.diag(book.rest)
    sst, z, levels = book.sse_of(book.X[:, :1]), book.t(OF_Z), book.wald([OF_B, OF_C])
    shown, core, press = [z[0], z[1], z[3]], z[:3], np.sum((e / (1 - h)) ** 2)
    log_determinant, k = np.linalg.slogdet(book.errors)[1], 6 + (kind == "AR")
    deviance = N * np.log(sse / N) + log_determinant * (kind == "AR")
    standardized = e / np.sqrt(s2 * (1 - h))
    studentized, cook = standardized * np.sqrt((N - 7) / (N - 6 - standardized**2)), standardized**2 * h / (1 - h) / 6

    new, new_w = design(NEW), NEW["w"].to_numpy() if kind == "precision" else np.ones(4)
    centre, mean_error, _, mean_lower = np.transpose([book.t(row) for row in new])
    spread = np.sqrt(mean_error**2 + s2 / new_w / (1 - book.phi**2)) * (np.nan if kind in ROBUST else 1)
    case, misses = stats.t(N - 6, centre, spread), NEW["y"].to_numpy() - centre
    covered = np.mean(abs(case.cdf(NEW["y"]) - 0.5) < 0.25) + 0 * spread[0]

    mean = np.average(X, axis=0, weights=w)
    sd_z, sd_y = (np.cov(values, aweights=w, ddof=0) ** 0.5 for values in (X[:, 2], Y))
    means = [book.t(np.r_[mean[:4], level])[:2] for level in ([0, 0], [1, 0], [0, 1])]
    cells = np.unique(X, axis=0, return_inverse=True)[1].ravel()
    pure, df_pure = book.sse_of(np.linalg.solve(book.root, np.eye(cells.max() + 1)[cells])), N - cells.max() - 1
    lack = (sse - pure) / (N - 6 - df_pure) / (pure / df_pure)
    centred = book.X[:, 1:] - np.outer(book.X[:, 0], np.linalg.lstsq(book.X[:, :1], book.X[:, 1:])[0])
    gram, missed = centred.T @ centred, held_out(kind)
    gvif = np.linalg.det(gram[:3, :3]) * np.linalg.det(gram[3:, 3:]) / np.linalg.det(gram)
    return {
        "n": N,
        "df_resid": N - 6,
        "sigma": s2**0.5,
        "sse": sse,
        "ssr": sst - sse,
        "sst": sst,
        "r_squared": 1 - sse / sst,
        "adj_r_squared": 1 - s2 / (sst / (N - 1)),
        "within_r_squared": np.nan,
        **dict(zip(("f", "f_p_value"), book.wald(np.eye(6)[1:])[::2], strict=True)),
        "aic": deviance + 2 * k,
        "bic": deviance + k * np.log(N),
        "press": press,
        "fitted": X @ b,
        "residuals": Y - X @ b,
        "innovations": e / w**0.5,
        "predicted_r_squared": 1 - press / sst,
        "coef": z[0],
        "se": z[1],
        "covariance": z[1],
        "to_dict": z[1],
        "p_values": z[2],
        "plot": z[3],
        **dict.fromkeys(("summary", "page", "to_latex", "to_markdown", "to_html", "report"), shown),
        "coefficients": z,
        "slopes": z,
        "side_by_side": z[:2],
        "equations": z[:2],
        "pickle": core,
        "log_likelihood": -(N * np.log(2 * np.pi * np.e * sse / N) + log_determinant) / 2,
        "effects": b[5],
        "explain": book.t(OF_C)[::3],
        "save": core + z,
        "update": refitted(fit.update(". ~ . - g"), X[:, :4]).t(OF_Z[:4])[:3],
        "without": fewer.t(OF_Z)[:3],
        "predict": [centre, mean_lower, case.ppf(0.025)],
        "score": [np.average(misses**2, weights=new_w) ** 0.5, np.average(misses, weights=new_w), covered],
        "cross_validate": [np.average(missed**2, weights=w) ** 0.5, 1 - w @ missed**2 / sst],
        "calibrate": book.fieller(new[1] * (1 - OF_X), OF_X, 33, s2 / w.mean())[:2],
        "probability": case.sf(33),
        "posterior": [z[0], z[1] * ((N - 6) / (N - 8)) ** 0.5, z[2]],
        "prior": None if kind == "CR2" else under_the_prior(book),
        "sums_of_squares": [sse, sst],
        "anova": levels[::2] * 2,
        "compare": levels,
        "test": book.wald(OF_Z, 1),
        "lack_of_fit": [lack, N - 6 - df_pure, stats.f.sf(lack, N - 6 - df_pure, df_pure)],
        "derive": 2 * np.array(shown),
        "design": X[:, 3].sum(),
        "matrix": z[1] ** 2,
        "vertex": book.fieller(OF_Z, 2 * OF_SQUARE),
        "difference": book.t(OF_Z + OF_SQUARE),
        "means": np.transpose(means),
        "pairwise": np.transpose([book.pair(c) for c in (-OF_B, -OF_C, OF_B - OF_C)]),
        "contrast": book.t(OF_B - 2 * OF_C),
        "standardized": book.t((OF_Z + 2 * mean[2] * OF_SQUARE) * sd_z / sd_y)[:2],
        "importance": (book.sse_of(book.X[:, :4]) - sse) / sst,
        "extensions": [1 - larger.sse / sst, *([np.nan] * 2 if kind in ROBUST else larger.wald(np.eye(7)[6])[::2])],
        "collinearity": gvif**0.25,
        "rows": [e / w**0.5, studentized, h, cook],
        "diagnose": cook.max(),
    }


@cache
def unlike_its_twin(kind):
    """The answers that `DIFFERENT` lists."""
    fit, other, w = fitted(kind), twin(kind), DATA["w"].to_numpy()
    if kind == "frequency":
        repeated = bh.fit(FORMULA, TWINS[kind][1].filter(pl.col("i") != 1))
        found = other.score(NEW[np.repeat(np.arange(4), NEW["w"]).tolist()], level=0.5)
        return {"without": core(repeated), "score": [found.rmse, found.mean_error, found.coverage]}
    case = design(NEW)[1] * (1 - OF_X)
    if kind == "expression":
        return {"calibrate": weighted_by_x(other, case)}
    if kind == "sampling":
        book, (centre, mean_lower, _) = Textbook("precision"), answer(other, "predict").reshape(3, -1)
        book.V, noise, limit = other.covariance, book.s2 / w.mean(), stats.t.ppf(0.975, N - 6)
        spread = np.sqrt(((centre - mean_lower) / limit) ** 2 + noise)
        covered = abs(NEW["y"].to_numpy() - centre) < stats.t.ppf(0.75, N - 6) * spread
        return {
            "predict": [centre, mean_lower, centre - limit * spread],
            "calibrate": book.fieller(case, OF_X, 33, noise)[:2],
            "score": [*answer(other, "score")[:2], np.average(covered, weights=NEW["w"])],
        }
    levels = other.update(". ~ . - x - z - I(z^2) - g")
    test, columns = other.test("x", "z", "I(z^2)", "g"), DATA.with_columns(b=X[:, 4], c=X[:, 5], square=X[:, 3])
    swept = np.transpose(
        [
            bh.fit(levels.formula.replace("y", name, 1), columns, weights=KINDS[kind][1].get("weights")).residuals
            for name in ("x", "z", "square", "b", "c")
        ]
    )
    w = w if kind == "absorbed robust" else 1
    gram, rows = swept.T * w @ swept, other.rows()
    moves = np.linalg.solve(
        gram, swept.T * w * rows["residual"] / (1 - rows["leverage"])
    )  # the slopes, without each row
    return {
        "diagnose": np.sum(moves * (gram @ moves), axis=0).max() / (5 * other.sigma**2),
        "f": test.f,
        "f_p_value": test.p_value,
        "within_r_squared": 1 - fit.sse / levels.sse,
        "importance": answer(other, "importance") * other.sst / levels.sse,
        "collinearity": (np.linalg.det(gram[:3, :3]) * np.linalg.det(gram[3:, 3:]) / np.linalg.det(gram)) ** 0.25,
        "predict": [other.predict(NEW)["prediction"], [np.nan] * 4, [np.nan] * 4],
    }


def weighted_by_x(fit, case):
    """The x that gives y = 33, and its lower limit, where a reading's variance is sigma² x."""
    b = np.array(list(fit.coef.values()))
    best = (33 - case @ b) / b[1]

    def excess(x):
        row = case + x * OF_X
        return (row @ b - 33) ** 2 - stats.t.ppf(0.975, N - 6) ** 2 * (row @ fit.covariance @ row + fit.sigma**2 * x)

    return [best, optimize.brentq(excess, 1e-9, best)]
