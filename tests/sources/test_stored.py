"""A row is the same row on every pass, and a value means the same in every container."""

import datetime
import gzip
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat
import pytest
from pyarrow import feather, parquet

import betahat as bh
from betahat.sources.base import collect
from betahat.sources.lazy import Lazy
from betahat.sources.opening import open_source

RNG = np.random.default_rng(0)
LINE = pd.DataFrame({"x": RNG.normal(size=12), "t": range(12)}).eval("y = 3 * x + sin(t)")
SLOPE = np.polyfit(LINE.x, LINE.y, 1)[0]
QUERY = pl.from_pandas(LINE).lazy()


@pytest.mark.parametrize(
    "query",
    [
        pl.concat([QUERY] * 4).group_by("t").mean(),
        QUERY.drop("x").join(QUERY.drop("y"), on="t"),
        pl.concat([QUERY] * 2).unique(),
        QUERY.sort(pl.col("t").shuffle()),
        QUERY.filter(pl.col("t").shuffle() >= 0),
        QUERY.map_batches(lambda frame: frame.sample(fraction=1, shuffle=True)),
    ],
)
def test_a_query_whose_order_can_change_is_run_once(query):
    assert not isinstance(open_source(query), Lazy)
    fit = bh.fit("y ~ lag(y) + x", query, time="t")
    columns = np.column_stack([np.ones(11), LINE.y[:-1], LINE.x[1:]])
    assert list(fit.coef.values()) == pytest.approx(np.linalg.lstsq(columns, LINE.y[1:])[0])


@pytest.mark.parametrize("form", ["parquet", "csv", "ipc", "ndjson"])
def test_a_plain_scan_streams(form, tmp_path):
    getattr(QUERY.with_columns(s=pl.lit("sort(a)")).collect(), f"write_{form}")(tmp_path / "unique(1)")
    scan = getattr(pl, f"scan_{form}")(tmp_path / "unique(1)")
    changed = scan.filter(pl.col("s").str.contains("sort") & (pl.col("t") >= 0)).drop_nulls().rename({"t": "u"})
    changed = changed.with_columns(z=pl.col("u").cast(pl.Float32).log1p()).with_row_index().head(50)
    for query in (scan, changed, pl.concat([scan, scan])):
        assert isinstance(open_source(query), Lazy)
        assert bh.fit("y ~ x", query).coef["x"] == pytest.approx(SLOPE)


def test_a_dask_shuffle_is_run_once():
    def mixed(frame):
        return frame.sample(frac=1)

    source = open_source(dd.from_pandas(LINE, 3).map_partitions(mixed).shuffle("t", npartitions=2))
    assert collect(source, ["t"]).columns["t"].tolist() == collect(source, ["t"]).columns["t"].tolist()


class TestPandasIndex:
    def test_series_are_aligned(self):
        assert bh.fit("y ~ x", {"y": LINE.y, "x": LINE.x.sort_values()}).coef["x"] == pytest.approx(SLOPE)

    @pytest.mark.parametrize(
        "others", [{"x": LINE.x.set_axis(range(1, 13))}, {"x": LINE.x.sort_values(), "t": LINE.t.to_numpy()}]
    )
    def test_series_that_cannot_be_aligned(self, others):
        with pytest.raises(bh.DataError, match="different indexes"):
            bh.fit("y ~ x", {"y": LINE.y, **others})

    @pytest.mark.parametrize("to_frame", [bh.Table.to_pandas, pd.DataFrame])
    def test_answers_can_be_assigned_back(self, to_frame):
        data = LINE.sample(frac=1, random_state=0)
        fit = bh.fit("y ~ x", data)
        expected = np.polyval(np.polyfit(data.x, data.y, 1), data.x)
        assert data.assign(p=to_frame(fit.predict(data))["prediction"]).p.tolist() == pytest.approx(expected)
        assert data.assign(p=to_frame(fit.rows())["fitted"]).p.tolist() == pytest.approx(expected)

    def test_one_row_is_one_case(self):
        data = LINE.assign(g=list("ab") * 6, day=pd.date_range("2024-01-01", periods=12, tz="Asia/Tokyo"))
        fit = bh.fit("y ~ x + g + day", data)
        answer = fit.predict(data.iloc[3]).to_pandas()
        assert answer["prediction"].to_dict() == pytest.approx({3: fit.fitted[3]})
        assert fit.predict([data.iloc[3], data.iloc[1]])["prediction"] == pytest.approx(fit.fitted[[3, 1]])
        assert len(bh.fit("y ~ x", data).predict(data.x)) == 12


ODD = {
    "offset": pa.array(range(12), pa.timestamp("s", "+05:30")),
    "interval": pa.array([(0, day, 0) for day in range(12)], pa.month_day_nano_interval()),
    "decimal256": pa.array(list(map(Decimal, range(12))), pa.decimal256(50, 2)),
    "short decimal256": pa.array(list(map(Decimal, range(12))), pa.decimal256(20, 2)),
    "runs": pc.run_end_encode(pa.array(range(12))),
    "lists": pa.array([[1]] * 12, pa.list_view(pa.int8())),
    "bytes": pa.array([b"\xff"] * 12),
}


@pytest.fixture(params=["table", "reader", "pandas", "feather", "stream", "parquet"])
def stored(request, tmp_path):
    def store(table):
        if request.param == "feather":
            feather.write_feather(table, tmp_path / "data")
        elif request.param == "stream":
            with pa.ipc.new_stream(tmp_path / "data", table.schema) as writer:
                writer.write(table)
        elif request.param == "parquet":
            try:
                parquet.write_table(table, tmp_path / "data")
            except pa.ArrowNotImplementedError:
                return table
        elif request.param == "pandas":
            return table.to_pandas(types_mapper=pd.ArrowDtype)
        else:
            return table if request.param == "table" else table.to_reader()
        return tmp_path / "data"

    store.name = request.param
    return store


@pytest.mark.parametrize("name", ODD)
def test_a_rare_type_stops_no_fit(name, stored, capfd, values):
    table = pa.table(LINE).append_column("odd", ODD[name])
    assert bh.fit("y ~ x", stored(table)).coef["x"] == pytest.approx(SLOPE)
    assert len(bh.columns(stored(table))) == 4
    if name not in ("lists", "bytes"):
        unit = 86_400 if name == "offset" else 1
        assert values(stored(table), "odd")["odd"] == pytest.approx(np.arange(12) / unit)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("levels", [["lo", "mid", "hi"], [2, 1, 0.5], [30, 10, 20]])
def test_stored_categories(levels, stored):
    data = LINE.assign(g=pd.Categorical(levels[::-1] * 4, levels))
    if stored.name == "parquet" and levels[0] != "lo":  # Parquet keeps the order only of text
        levels = sorted(levels)
    assert list(bh.fit("y ~ g", stored(pa.table(data))).coef)[1:] == [f"g[T.{level}]" for level in levels[1:]]


def test_periods_in_an_arrow_table(values):
    months = pd.DataFrame({"t": pd.period_range("1970-01", periods=2, freq="M")})
    assert values(pa.table(months)) == {"t": [0, 31]}


def test_an_enum_of_duckdb():
    duckdb = pytest.importorskip("duckdb")
    relation = duckdb.sql("select i % 5 as y, ['hi', 'lo'][1 + i % 2]::enum('lo', 'hi') as g from range(9) t(i)")
    assert list(bh.fit("y ~ g", relation).coef) == ["Intercept", "g[T.hi]"]


def test_half_precision_keeps_its_rounding(stored):
    dose = np.array([0, 0.1, 0.2] * 4, np.float16)
    table = pa.table(LINE).append_column("dose", pa.array(dose))
    assert list(bh.fit("y ~ C(dose)", stored(table)).coef)[1:] == ["C(dose)[T.0.1]", "C(dose)[T.0.2]"]
    parts = LINE.assign(total=LINE.x + LINE.t).astype({"x": "f2", "total": "f2"})
    assert bh.fit("y ~ x + t + total", stored(pa.table(parts))).aliased == ("total",)


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        *((form, "1960-04-10") for form in ("%td", "%tdDD/NN/CCYY", "%-td", "%dM_d,_CY")),
        ("%tcDDmonCCYY_HH:MM", "1960-01-01T00:00:00.100"),
        ("%tw", "1961-12-03"),
        ("%tmMon_CCYY", "1968-05-01"),
        ("%tq", "1985-01-01"),
        ("%th", "2010-01-01"),
    ],
)
def test_dates_of_stata(form, expected, tmp_path, values):
    pyreadstat.write_dta(pd.DataFrame({"t": [100, np.nan]}), tmp_path / "data", variable_format={"t": form})
    days = (np.datetime64(expected) - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    assert values(tmp_path / "data") == {"t": [pytest.approx(days, abs=1e-9, rel=0), None]}
    assert bh.columns(tmp_path / "data")["type"][0] == "date"


@pytest.mark.parametrize(
    ("writer", "form", "count"),
    [
        ("xport", "MONYY7", 3654),
        ("xport", "DDMMYYS10", 3654),
        ("xport", "DATETIME16", 3654 * 86_400),
        ("sav", "MOYR8", 141_429 * 86_400),
    ],
)
def test_dates_of_sas_and_spss(writer, form, count, tmp_path, values):
    frame = pd.DataFrame({"t": [float(count)]})
    getattr(pyreadstat, f"write_{writer}")(frame, tmp_path / "data", variable_format={"t": form})
    assert values(tmp_path / "data") == {"t": [1]}


def test_labels_that_repeat_their_numbers(tmp_path):
    labels = {"t": {float(t): f"{t:02}" if t % 2 else f"{t}.0" for t in range(12)}}
    pyreadstat.write_sav(LINE, tmp_path / "data", variable_value_labels=labels)
    fit = bh.fit("y ~ t", tmp_path / "data")
    assert (list(fit.coef), fit.notes) == (["Intercept", "t"], ())


def test_a_packed_file_is_known_by_its_content(tmp_path):
    LINE.to_stata(tmp_path / "data", version=114)
    (tmp_path / "packed").write_bytes(gzip.compress((tmp_path / "data").read_bytes()))
    assert bh.fit("y ~ x", tmp_path / "packed").coef["x"] == pytest.approx(SLOPE)
    (tmp_path / "packed").write_bytes(gzip.compress(bytes(12) + b"\xc2\xea\x81\x60" + bytes(99)))
    with pytest.raises(bh.DataError, match="as a sas file"):
        bh.fit("y ~ x", tmp_path / "packed")


NEW_TIMES = {
    "pandas": lambda times, path: pd.DataFrame({"t": times}),
    "objects": lambda times, path: {"t": list(times.to_pydatetime())},
    "text": lambda times, path: {"t": [time.isoformat() for time in times]},
    "lazy": lambda times, path: pl.from_pandas(pd.DataFrame({"t": times})).lazy(),
    "dask": lambda times, path: dd.from_pandas(pd.DataFrame({"t": times}), chunksize=1),
    "csv": lambda times, path: pd.DataFrame({"t": times}).to_csv(path, index=False) or path,
    "in UTC": lambda times, path: pd.DataFrame({"t": times.tz_convert("UTC")}),
}


@pytest.mark.parametrize("container", NEW_TIMES)
@pytest.mark.parametrize(("step", "zone"), [("D", "Asia/Tokyo"), ("12h", "Asia/Tokyo"), ("12h", "UTC")])
def test_a_zoned_case_does_not_depend_on_its_neighbours(step, zone, container, tmp_path):
    times = pd.date_range("2024-01-01", periods=12, freq=step, tz="Asia/Tokyo")
    fit = bh.fit("y ~ t", LINE.assign(t=times.tz_convert(zone)))
    fit.save(tmp_path / "model.json")
    new = pd.DatetimeIndex([times[4], times[4] + datetime.timedelta(hours=5)])
    for model in (fit, bh.load(tmp_path / "model.json")):
        for cases in (new[:1], new):
            predicted = model.predict(NEW_TIMES[container](cases, tmp_path / "new"))["prediction"]
            assert predicted[0] == pytest.approx(fit.fitted[4])


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas, lambda data: pl.from_pandas(data).lazy()])
def test_totals_and_codes_are_refused_in_frames(container):
    shops = (LINE[["x", "y"]] + 20).round(2).assign(shop=list("abcdefghijkl"))
    with_total = container(pd.concat([shops, pd.DataFrame([{**shops[["x", "y"]].sum(), "shop": "Total"}])]))
    with pytest.raises(bh.DataError, match="totals row"):
        bh.fit("y ~ x", with_total)
    fit = bh.fit("y ~ x", bh.read(with_total, footer=0))
    assert fit.n == len(fit.predict(with_total)) == 13
    coded = container(shops.assign(x=shops.x.mask(shops.index == 3, -9999)))
    with pytest.raises(bh.DataError, match="missing=-9999"):
        bh.fit("y ~ x", coded)
    assert bh.fit("y ~ x", bh.read(coded, missing=-9999)).n == 11


def test_periods_in_parquet_are_dates(tmp_path):
    months = pd.PeriodIndex(["2020-01", "2020-02", None, "2020-04", "2020-07"], freq="M")
    pd.DataFrame({"y": [0, 31, 5, 91, 182], "month": months}).to_parquet(tmp_path / "data.parquet")
    fit = bh.fit("y ~ month", tmp_path / "data.parquet")
    assert (fit.n, fit.coef["month"]) == (4, pytest.approx(1))


def test_a_damaged_arrow_file_prints_no_panic(tmp_path, capfd):
    rng = np.random.default_rng(0)
    whole = pl.DataFrame({"x": rng.normal(size=300), "y": rng.normal(size=300), "g": ["a", "bb", "c"] * 100})
    content, refused = np.frombuffer(whole.write_ipc(None).getvalue(), np.uint8), 0
    for _ in range(40):
        damaged = content.copy()
        damaged[rng.integers(-400, -10, 3)] = rng.integers(0, 256, 3)
        (tmp_path / "data.arrow").write_bytes(damaged.tobytes())
        try:
            bh.fit("y ~ x + g", tmp_path / "data.arrow")
        except bh.BetahatError:
            refused += 1
    assert refused
    assert "panicked" not in capfd.readouterr().err
