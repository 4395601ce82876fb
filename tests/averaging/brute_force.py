"""Model averaging the long way: every subset is fitted to the rows by itself."""

import itertools
from collections import Counter

import numpy as np
from scipy import optimize, stats


class BruteForce:
    """`blocks` has each term's columns. `allowed` says whether a set of the terms' names is a model."""

    def __init__(self, blocks, y, allowed=lambda terms: True, weights=None, g=None, intercept=True):
        self.names, n = list(blocks), len(y)
        parts = [np.reshape(block, (n, -1)) for block in blocks.values()]
        x, owner = np.hstack(parts), np.repeat(self.names, [part.shape[1] for part in parts])
        w = np.ones(n) if weights is None else weights
        self.df, g, self.total, self.intercept = n - intercept, g or n, w.sum(), intercept
        self.shrinkage, self.mean_weight = g / (1 + g), w.mean()
        self.x_mean, self.y_mean = np.average(x, 0, w) * intercept, np.average(y, 0, w) * intercept
        x, y = (x - self.x_mean) * np.sqrt(w)[:, None], (y - self.y_mean) * np.sqrt(w)
        subsets = (set(one) for size in range(len(parts) + 1) for one in itertools.combinations(self.names, size))
        self.models = list(filter(allowed, subsets))
        sizes = Counter(map(len, self.models))
        self.prior = np.array([1 / sizes[len(model)] / len(sizes) for model in self.models])
        self.slopes, self.roots, self.noise, logs = [], [], [], []
        for model in self.models:
            has = np.isin(owner, list(model))
            root = np.zeros((x.shape[1], n))
            root[has] = np.linalg.pinv(x[:, has], 1e-11)
            sse, rank = np.square(y - x @ (root @ y)).sum(), round(np.trace(root @ x))
            logs.append((self.df - rank) / 2 * np.log1p(g) - self.df / 2 * np.log1p(g * sse / (y @ y)))
            self.slopes.append(self.shrinkage * root @ y)
            self.roots.append(root)
            self.noise.append((sse + (y @ y - sse) / (1 + g)) / self.df)
        self.posterior = self.prior * np.exp(logs - np.max(logs))
        self.posterior /= self.posterior.sum()
        self.slopes, self.roots, self.noise = map(np.array, (self.slopes, self.roots, self.noise))

    def inclusion(self, probabilities):
        return {name: probabilities @ [name in model for model in self.models] for name in self.names}

    def summary(self, row, known=0.0, own=0.0, level=0.95):
        """The mean, sd and limits of row'b + known + an error of variance own sigma²."""
        centres = self.slopes @ row + known
        scales = np.sqrt(self.noise * (self.shrinkage * np.square(row @ self.roots).sum(axis=1) + own))
        mean = self.posterior @ centres
        sd = np.sqrt(self.posterior @ (scales**2 * self.df / (self.df - 2) + (centres - mean) ** 2))

        def quantile(probability):
            def excess(at):
                return self.posterior @ stats.t.cdf((at - centres) / (scales + 1e-200), self.df) - probability

            reach = np.abs(centres - mean).max() + 50 * scales.max()
            return optimize.brentq(excess, mean - reach, mean + reach, xtol=1e-9 * sd, maxiter=500)

        return mean, sd, quantile((1 - level) / 2), quantile((1 + level) / 2)

    def coefficients(self, level=0.95):
        first = [self.summary(-self.x_mean, self.y_mean, 1 / self.total, level)] if self.intercept else []
        return np.array(first + [self.summary(row, level=level) for row in np.eye(len(self.x_mean))])

    def prediction(self, row, weight=None, level=0.95):
        """The mean, the limits for the mean, and those for a case."""
        row, own = np.asarray(row) - self.x_mean, self.intercept / self.total
        mean, _, *limits = self.summary(row, self.y_mean, own, level)
        return mean, *limits, *self.summary(row, self.y_mean, own + 1 / (weight or self.mean_weight), level)[2:]
