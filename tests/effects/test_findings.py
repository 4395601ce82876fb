"""The sentences on effects, with numbers worked by hand."""

import numpy as np

import betahat as bh


def test_an_effect_whose_interval_spans_zero_could_be_chance():
    # The difference of the means is 1, with standard error sqrt(2/3) on 4 df: a margin of 2.267.
    fit = bh.fit("y ~ g", {"y": [1, 2, 3, 2, 3, 4], "g": list("aaabbb")})
    assert fit.effects().sentences == (
        "On average, y is 1.0 higher (95% interval 1.3 lower to 3.3 higher) where g is b than where it is a, "
        "which could be chance.",
    )


def test_slopes_are_told_by_their_extremes_for_few_groups_and_by_their_average_for_many():
    def told(groups):
        g, x = np.repeat(np.arange(groups), 3), np.tile([-1.0, 0, 1], groups)
        return bh.fit("y ~ x * C(g)", {"y": (1 + g) * x, "x": x, "g": g}).effects().sentences

    assert "For each further unit of x, y is 1 higher where g is 0, and 3 higher where g is 2." in told(3)
    assert "For each further unit of x, y is 5 higher. That is an average, and varies with g." in told(9)
