"""Brute force for the tests of model search: every submodel is fitted to the rows, with a column for every level."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

CRITERIA = ("aic", "aicc", "bic", "cp", "adj_r_squared")


@dataclass
class Case:
    """A term is a tuple of column names, with a name repeated for a power: ("x", "x") is I(x^2)."""

    data: dict
    terms: list
    intercept: bool = True
    hierarchy: bool = True
    keep: tuple = ()
    max_size: int | None = None
    criterion: str = "aic"

    @property
    def formula(self):
        return "y ~ " + " + ".join(["1" if self.intercept else "0", *map(name_of, self.terms)])

    @property
    def options(self):
        return {
            "criterion": self.criterion,
            "keep": [name_of(term) for term in self.keep],
            "max_size": self.max_size,
            "hierarchy": self.hierarchy,
            "weights": "w" if "w" in self.data else None,
        }

    def is_factor(self, name):
        return self.data[name].dtype.kind == "U"

    def needs(self, term):
        """The other terms that are a part of this one; without hierarchy, only those that lack nothing but factors."""
        parts = {part for size in range(1, len(term)) for part in combinations(term, size)}
        if not self.hierarchy:
            numeric = [name for name in term if not self.is_factor(name)]
            parts = {part for part in parts if [name for name in part if not self.is_factor(name)] == numeric}
        return parts & set(self.terms)

    def columns(self, term):
        block = np.ones((len(self.data["y"]), 1))
        for name in term:
            values = self.data[name]
            own = values[:, None] == np.unique(values) if self.is_factor(name) else values[:, None]
            block = (block[:, :, None] * own[:, None, :]).reshape(len(block), -1)
        return block

    def fit(self, terms):
        """SSE and rank."""
        y = self.data["y"]
        root = np.sqrt(self.data.get("w", np.ones(len(y))))
        x = np.hstack([np.ones((len(y), int(self.intercept))), *map(self.columns, terms)]) * root[:, None]
        u, singular, _ = np.linalg.svd(x / np.maximum(np.linalg.norm(x, axis=0), 1e-300), full_matrices=False)
        u = u[:, singular > 1e-11]
        residuals = y * root - u @ (u.T @ (y * root))
        return residuals @ residuals, u.shape[1]

    def models(self):
        """The loss, SSE and rank of every model that the hierarchy and `keep` allow, by its set of terms."""
        n, needs = len(self.data["y"]), {term: self.needs(term) for term in self.terms}
        (total, base), (least, rank) = self.fit([]), self.fit(self.terms)
        found = {}
        for size in range(len(self.terms) + 1):
            for terms in map(frozenset, combinations(self.terms, size)):
                if terms >= set(self.keep) and all(needs[term] <= terms for term in terms):
                    sse, k = self.fit([term for term in self.terms if term in terms])
                    aic = n * math.log(sse / n) + 2 * k
                    loss = {
                        "aic": aic,
                        "aicc": aic + 2 * (k + 1) * (k + 2) / (n - k - 2),
                        "bic": aic + k * (math.log(n) - 2),
                        "cp": sse / (least / (n - rank)) - n + 2 * k,
                        "adj_r_squared": sse / (n - k) / (total / (n - base)) - 1,
                    }
                    found[terms] = loss[self.criterion], sse, k
        return found

    def parse(self, text):
        """The set of terms in a table's cell."""
        by_name = {frozenset(name_of(term).split(":")): term for term in self.terms}
        return frozenset(by_name[frozenset(name.split(":"))] for name in text.split(" + ") if name != "(none)")


def name_of(term):
    return f"I({term[0]}^{len(term)})" if len(term) > 1 and len(set(term)) == 1 else ":".join(term)


def correlated(random, n, p, neighbours):
    """Columns of unit variance, each correlated with the one before it."""
    x = random.standard_normal((n, p))
    for j in range(1, p):
        x[:, j] = neighbours * x[:, j - 1] + math.sqrt(1 - neighbours**2) * x[:, j]
    return x


def weak_signal(seed, n, p, neighbours=0.0):
    """Data on which the search is hard: half of the coefficients are weak, and half are zero."""
    random = np.random.default_rng(seed)
    x = correlated(random, n, p, neighbours)
    y = x[:, random.permutation(p)[: p // 2]].sum(axis=1) * 2.5 / math.sqrt(n) + random.standard_normal(n)
    return {"y": y} | {f"x{j}": x[:, j] for j in range(p)}


def random_case(seed, most_terms=7):
    random = np.random.default_rng(seed)
    n = int(random.integers(60, 110))
    x = correlated(random, n, 5, random.choice([0, 0.8, 0.99]))
    data = {name: x[:, j] + random.choice([0, 3]) for j, name in enumerate("abcde")}
    data["g"] = random.choice(list("pqr"), n)
    data["h"] = random.choice(list("stuv"), n)
    data["f"] = random.choice(list("mn"), n)
    data["h"][(data["g"] == "p") & (data["h"] == "v") & (random.random() < 0.5)] = "s"  # an empty cell
    troubles = {
        "twin": 2 * data["a"],
        "total": data["a"] + data["b"],
        "near": data["a"] + random.choice([1e-3, 1e-5, 1e-7]) * random.standard_normal(n),
        "flat": np.full(n, 7.0),
        "isq": (data["g"] == "q") * 1.0,
        "coarse": np.where(data["h"] < "u", "lo", "hi"),
    }
    data |= troubles
    mains = [(name,) for name in "abgchdfe"[: random.integers(2, 9)]]
    products = [tuple(term) for term in ("ab", "aa", "aaa", "ag", "bg", "gh", "gf", "hf", "ah", "agf", "abc")]
    odd = [(name,) for name in troubles]
    pool = [*mains, *(term for term in products + odd if random.random() < 0.25)]
    terms = [pool[i] for i in random.permutation(len(pool))[:most_terms]]

    case = Case(data, terms, random.random() < 0.8, random.random() < 0.7, criterion=str(random.choice(CRITERIA)))
    data["y"] = random.standard_normal(n) + 1
    for term in terms:
        block = case.columns(term)
        effect = block @ random.standard_normal(block.shape[1])
        data["y"] += random.choice([0, 0.15, 0.4]) * effect / max(effect.std(), 0.1)
    if random.random() < 0.3:  # what only the difference of two near twins explains
        data["y"] += 0.5 * (data["near"] - data["a"]) / np.std(data["near"] - data["a"])
    if random.random() < 0.4:
        data["w"] = random.uniform(0.2, 3, n)
    if random.random() < 0.35:
        case.keep = (terms[random.integers(len(terms))],)
    if random.random() < 0.3:
        case.max_size = sum(1 + len(case.needs(term)) for term in case.keep) + int(random.integers(0, 5))
    return case
