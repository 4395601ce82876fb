import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import betahat as bh
from betahat.sources.dask_frames import DaskFrame

RNG = np.random.default_rng(5)
FRAME = pd.DataFrame(
    {"y": RNG.normal(size=90), "x": RNG.normal(size=90), "g": [None] * 30 + list("cb" * 15 + "ab" * 15)}
)


@pytest.mark.parametrize("dtype", ["object", "category"])
def test_a_fit_brings_no_rows_to_the_client(dtype, monkeypatch):
    frame = dd.from_pandas(FRAME, npartitions=3).astype({"g": dtype})
    with monkeypatch.context() as patch:
        patch.setattr(DaskFrame, "batches", lambda *_: pytest.fail("rows came to the client"))
        fit = bh.fit("y ~ x + g", frame)
    whole = bh.fit("y ~ x + g", FRAME)
    assert dict(fit.coef) == pytest.approx(dict(whole.coef), rel=1e-12)
    assert fit.residuals == pytest.approx(whole.residuals, nan_ok=True)


def test_empty_partitions_come_first():
    frame = dd.from_pandas(FRAME.assign(row=range(90)), npartitions=3)
    assert bh.fit("y ~ x", frame[frame.row >= 60]).sigma == pytest.approx(bh.fit("y ~ x", FRAME[60:]).sigma)
