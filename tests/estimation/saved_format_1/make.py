"""Wrote the models beside it, and answers.json. Run it with release 0.1.0, in this folder."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd

import betahat as bh


def main():
    rng = np.random.default_rng(1)
    d = pd.DataFrame({"x": rng.normal(5, 2, 48).round(2), "w": rng.integers(1, 5, 48), "g": list("abc") * 16})
    d = d.assign(y=(d.x + rng.normal(size=48)).round(2), z=rng.normal(size=48).round(2), twice=2 * d.x, k=d.index % 8)
    d = d.assign(
        hour=pd.date_range("2024-01-01", periods=48, freq="h", tz="Asia/Tokyo"),
        day=pd.date_range("2024-03-10", periods=48, tz="Europe/Berlin"),
        utc=pd.date_range("2024-01-01", periods=48, freq="h", tz="UTC"),
        rate=[f"{rate}%" for rate in rng.integers(5, 30, 48)],
    )
    text = d[["y", "x", "rate"]].to_csv(index=False)
    models = {
        "plain": bh.fit("y ~ x + g", d),
        "weighted": bh.fit("log(y + 5) ~ x", d, weights="w"),
        "robust": bh.fit("y ~ x", d, cov="HC3"),
        "clustered": bh.fit("y ~ x", d, cluster="k"),
        "learnt": bh.fit("y ~ poly(x, 2) + scale(z) + center(w)", d),
        "aliased": bh.fit("y ~ x + twice + g", d),
        "lags": bh.fit("y ~ lag(y) + x", d, time="day"),
        "selected": bh.select("y ~ x + z + g", d).fit,
        "percent": bh.fit("y ~ x + rate", io.StringIO(text)),
        "hours": bh.fit("y ~ hour", d),
        "days": bh.fit("y ~ day", d),
        "utc": bh.fit("y ~ utc", d),
        "notes": bh.fit("y ~ x", bh.read(io.StringIO(f"Private's title\n\n{text}Jane Roe,1,2\n"), footer=1)),
        "autoregression": bh.ar("y", d[["day"]].assign(y=d.y.cumsum() % 9 + d.index), max_order=2),
    }
    new = d[1:5].assign(utc=d.utc.dt.tz_convert("Asia/Tokyo")).to_csv(index=False)
    answers = {"new": new, "models": {}}
    for name, model in models.items():
        model.save(f"{name}.json")
        fit = bh.load(f"{name}.json")
        answer = answers["models"][name] = {}
        if name == "autoregression":
            answer["phi"], answer["forecast"], fit = list(fit.phi), fit.forecast(3, seed=0).rows()[0], fit.fit
        table = fit.predict(io.StringIO(new))
        answer |= {"coef": dict(fit.coef), "se": dict(fit.se), "notes": [*fit.remarks, *fit.reading]}
        answer |= {column: table[column].tolist() for column in ("prediction", "mean_upper")}
    Path("answers.json").write_text(json.dumps(answers, default=str) + "\n")


if __name__ == "__main__":
    main()
