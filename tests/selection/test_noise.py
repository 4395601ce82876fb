"""The noise check draws in the coordinates of the factor; it must match noise that is really put into the rows."""

import numpy as np
import pytest
from scipy.stats import ks_2samp
from subsets import weak_signal

import betahat as bh


def test_padding_matches_real_columns_of_noise():
    data, random = weak_signal(0, 60, 3), np.random.default_rng(1)
    padding = bh.select("y ~ .", data, keep="x0 + x1 + x2").noise_check(added=[25, 5], runs=1).padding
    x = np.column_stack([np.ones(60), data["x0"], data["x1"], data["x2"]])
    for row in padding.rows():
        added = row["noise_predictors"]
        sse = np.array(
            [np.linalg.lstsq(np.c_[x, random.normal(size=(60, added))], data["y"])[1][0] for _ in range(400)]
        )
        assert row["r_squared"] == pytest.approx(np.mean(1 - sse / (60 * data["y"].var())), abs=0.015)
        assert row["aic"] == pytest.approx(np.mean(60 * np.log(sse / 60) + 2 * (4 + added)), abs=1.5)
    assert (np.diff(padding["r_squared"]) > 0).all()
    assert (np.diff(padding["aic"]) > 0).all()


@pytest.mark.parametrize(("rows", "keep"), [(30, ()), (30, "x0"), (8, ())])
def test_searches_in_noise_match_searches_on_real_noise(rows, keep):
    data, random = weak_signal(0, rows, 8, 0.8), np.random.default_rng(1)
    runs = bh.select("y ~ .", data, "forward", keep=keep).noise_check(runs=300).runs
    paths = [bh.select("y ~ .", data | {"y": random.normal(size=rows)}, "forward", keep=keep).path for _ in range(100)]
    assert ks_2samp(runs["gain"], [-path["change"].sum() for path in paths], method="asymp").pvalue > 0.01


@pytest.mark.parametrize("criterion", ["aic", "cp", "adj_r_squared"])
def test_signal_is_told_from_luck_and_the_seed_fixes_the_result(criterion):
    data = weak_signal(0, 80, 6)
    real = bh.select("y ~ .", data | {"y": data["y"] + data["x0"]}, criterion=criterion)
    luck = bh.select("y ~ .", data | {"y": np.random.default_rng(5).normal(size=80)}, criterion=criterion)
    assert real.noise_check(runs=19).p_value == 0.05 < luck.noise_check(runs=19).p_value
    first, again, other = (luck.noise_check(runs=5, seed=seed).to_dict() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("options", "words"),
    [({"added": 40}, "at most"), ({"added": "ten"}, "added must"), ({"runs": 0}, "runs must"), ({"seed": -1}, "seed")],
)
def test_bad_input_is_named(options, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.select("y ~ .", weak_signal(0, 40, 3)).noise_check(**options)
