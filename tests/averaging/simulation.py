"""How often 95% intervals cover, after averaging and after selecting. Run it for the figures in docs/averaging.md."""

import numpy as np

import betahat as bh

ROWS, CASES, PREDICTORS = 50, 20, 15
NAMES = [f"x{j}" for j in range(PREDICTORS)]
SLOPES = np.append([1, 0.5, -0.5, 0.25, -0.25, 0.25], np.zeros(PREDICTORS - 6))


def fixed(x, random):
    return SLOPES


def from_prior(x, random):
    slopes, chosen = np.zeros(PREDICTORS), random.permutation(PREDICTORS)[: random.integers(PREDICTORS + 1)]
    centred = x[:, chosen] - x[:, chosen].mean(axis=0)
    slopes[chosen] = np.linalg.lstsq(centred, random.normal(size=ROWS) * ROWS**0.5)[0]
    return slopes


def coverage(truth, runs, criteria=("aic", "bic")):
    """By method: the shares covered of the slopes that are not 0, of new cases' means, and of the cases themselves;
    and the mean width of the means' intervals. A selected model's interval for a term that it lacks is 0 alone."""
    random, found = np.random.default_rng(2024), {}
    for _ in range(runs):
        x = (random.normal(size=(ROWS + CASES, PREDICTORS)) + random.normal(size=(ROWS + CASES, 1))) / 2**0.5
        slopes = truth(x[:ROWS], random)
        mean = x @ slopes
        y = mean + random.normal(size=len(x))
        data, new = dict(zip(NAMES, x[:ROWS].T, strict=True), y=y[:ROWS]), dict(zip(NAMES, x[ROWS:].T, strict=True))
        models = {name: bh.select("y ~ .", data, criterion=name).fit for name in criteria}
        for name, model in (models | {"average": bh.average("y ~ .", data), "full": bh.fit("y ~ .", data)}).items():
            table, at = model.coefficients(), model.predict(new)
            limits = dict(zip(table["term"], zip(table["lower"], table["upper"], strict=True), strict=True))
            lower, upper = np.transpose([limits.get(term, (0, 0)) for term in NAMES])
            parts = (
                ((lower <= slopes) & (slopes <= upper))[slopes != 0],
                (at["mean_lower"] <= mean[ROWS:]) & (mean[ROWS:] <= at["mean_upper"]),
                (at["lower"] <= y[ROWS:]) & (y[ROWS:] <= at["upper"]),
                at["mean_upper"] - at["mean_lower"],
            )
            found.setdefault(name, []).append(parts)
    return {name: [np.concatenate(part).mean() for part in zip(*parts, strict=True)] for name, parts in found.items()}


if __name__ == "__main__":
    for truth in (fixed, from_prior):
        for name, figures in coverage(truth, 500).items():
            print(truth.__name__, name, *(f"{figure:.3f}" for figure in figures))
