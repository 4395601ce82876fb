"""Groups against Python's own dictionaries."""

import numpy as np
import pytest

from betahat.design.groups import Groups
from betahat.sources.base import Levels

RNG = np.random.default_rng(0)
COLUMNS = {
    "small": RNG.integers(-100, 100, 500).astype("i1"),
    "far": RNG.integers(0, 40, 500).astype("u8") + np.uint64(2**63),
    "scattered": RNG.choice(RNG.integers(0, 2**62, 50), 500),
    "runs": np.repeat(RNG.integers(0, 10**9, 50), 10),
    "halves": RNG.integers(0, 9, 500) / 2,
    "whole": RNG.integers(1990, 2020, 500).astype("f4"),
    "text": Levels(RNG.integers(1, 6, 500).astype("i1"), tuple("uvwxyzq")),
}


def rows(columns):
    lists = ([c.labels[code] for code in c.codes] if isinstance(c, Levels) else c.tolist() for c in columns)
    return list(zip(*lists, strict=True))


@pytest.mark.parametrize("names", [*([name] for name in COLUMNS), ["text", "runs"], ["whole", "far", "text"]])
def test_rows_find_the_group_of_their_values(names):
    columns = [COLUMNS[name] for name in names]
    (early, codes), (late, _) = (Groups.of([column[part] for column in columns]) for part in np.s_[:30, 30:])
    keys = rows(early.keys)
    assert [keys[code] for code in codes] == rows(columns)[:30] and len(set(keys)) == len(keys)
    assert early.find(columns).tolist() == [keys.index(row) if row in keys else -1 for row in rows(columns)]
    whole, (first, second) = Groups.union([early, late])
    assert sorted(rows(whole.keys)) == sorted(set(rows(columns)))
    assert [rows(whole.keys)[place] for place in (*first, *second)] == keys + rows(late.keys)


def test_a_missing_value_is_in_no_group():
    groups, _ = Groups.of([np.array([1, 2]), Levels(np.array([0, 1]), ("a", "b"))])
    assert groups.find([np.array([1, np.nan, 2]), Levels(np.array([1, 1, -1]), ("b", "a"))]).tolist() == [0, -1, -1]
