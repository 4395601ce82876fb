"""The report: its content, and the command that it ends with."""

import html
import json
import re
import runpy
import shlex
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from render.awkward import FITS, HOSTILE, table
from scipy import signal

import betahat as bh
from betahat.cli import main
from betahat.render.commands import shell_word

SECTIONS = [
    *("What was found", "What is wrong", "The model", "Analysis of variance"),
    *("Effects", "Diagnostics", "Prediction", "Extensions", "The data"),
]
REASONS = {
    "mean only": "The model has no predictors, and so no effects.",
    "aliased, with leverage 1": "The effect of twice cannot be estimated apart from the other terms, so it cannot be",
    "exact": "The fit is exact, so its residuals are all 0",
    "constant response": "The response is constant",
    "saturated": "as many coefficients as rows",
    "one row to spare": "Too few rows",
    "weighted, no intercept": "9 rows dropped: 9 with missing gaps",
    "clustered": 'cluster="k"',
    "lags and dates": 'time="day", cov="HAC"',
}


def prose(path):
    return html.unescape(re.sub(r"<(svg|style)\b.*?</\1>|<[^>]*>", "", path.read_text("utf-8"), flags=re.DOTALL))


def section(path, name):
    page = re.search(f'<section id="{name}">(.*?)(<section id=|<footer)', path.read_text("utf-8"), re.DOTALL)[1]
    return html.unescape(re.sub(r"<svg\b.*?</svg>|<[^>]*>", "", page, flags=re.DOTALL))


def headings(path):
    return re.findall("<h2>(.*)</h2>", path.read_text("utf-8"))


def listing(path):
    return html.unescape(re.search("<pre>(.*)</pre>", path.read_text("utf-8"), re.DOTALL)[1]).strip()


def run(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def houses(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "houses.html"
    run("report", "log(price) ~ age * type + log(area)", "example:houses", "-o", str(path))
    return path


def test_the_houses_report_has_its_parts_in_order(houses):
    assert headings(houses) == SECTIONS
    text = prose(houses)
    assert "explains 74.5% of the variation" in text  # R's summary(lm(...))$r.squared is 0.7446
    assert text.index("add neighborhood") < text.index("log(price) = 6.791")
    assert listing(houses) == 'betahat report "log(price) ~ age * type + log(area)" example:houses -o report.html'
    assert "://" not in houses.read_text("utf-8")


def test_advice_is_spelt_as_the_last_listing_is(houses, tmp_path):
    assert "use --cov HC3" in prose(houses) and "cov=" not in prose(houses)
    bh.fit("log(price) ~ age * type + log(area)", bh.example("houses")).report(path := tmp_path / "frame.html")
    assert 'use cov="HC3"' in prose(path) and "--cov" not in prose(path)


def test_an_autoregression_opens_with_what_was_found_and_what_is_wrong(tmp_path):
    y = 10 * np.sin(np.arange(200) * 2 * np.pi / 8) + np.random.default_rng(0).normal(size=200)
    y[100] += 30
    bh.ar("y", {"y": y}, order=8).report(path := tmp_path / "report.html")
    assert headings(path)[:2] == SECTIONS[:2]
    assert float(re.search(r"cycle takes (\S+) steps", prose(path))[1]) == pytest.approx(8, abs=0.1)
    assert "Row 101 lies" in prose(path) and "8 rows dropped: 8 with a missing lag" in prose(path)


def test_a_search_that_noise_could_match_is_not_told_as_a_finding(tmp_path):
    names = ["y", *(f"x{j}" for j in range(20))]
    noise = (dict(zip(names, np.random.default_rng(seed).normal(size=(21, 50)), strict=True)) for seed in range(200))
    searches = (bh.select("y ~ .", data, method="forward") for data in noise)
    lucky = next(one for one in searches if one.fit.f_p_value < 0.001 and one.noise_check().p_value > 0.1)
    lucky.report(path := tmp_path / "report.html")
    found = section(path, "what-was-found")
    assert "could be luck" in found and "than chance" not in found and "interval " not in found
    assert 'href="#check-luck-in-the-search"' in path.read_text("utf-8")
    lucky.fit.report(path)
    assert "than chance" not in section(path, "what-was-found")


def test_with_weights_the_typical_error_is_that_of_a_typical_row(tmp_path):
    data = table()
    sigma = bh.fit("log(y) ~ x", data).sigma
    bh.fit("log(y) ~ x", data | {"many": np.full(60, 250.0)}, weights="many").report(path := tmp_path / "r.html")
    assert f"{100 * np.expm1(sigma):.0f}% typical error" in prose(path)


def test_a_random_walk_is_not_said_to_return_to_a_mean(tmp_path):
    walk = bh.ar("y", {"y": np.random.default_rng(1).normal(size=200).cumsum()}, order=1)
    walk.report(path := tmp_path / "report.html")
    assert "In the long run" not in prose(path) and "Every shock" not in prose(path)
    assert "In doubt: stationarity" in prose(path)


@pytest.mark.parametrize("name", FITS)
def test_every_valid_fit_has_a_report_that_says_what_does_not_apply(name, tmp_path):
    FITS[name]().report(path := tmp_path / "report.html")
    assert headings(path) == SECTIONS
    assert REASONS.get(name, "") in prose(path)
    assert not re.search(r"\b(nan|None|inf)\b(?! lowers| of the checks)", prose(path))


def test_a_saved_model_has_a_report_without_its_rows(tmp_path):
    bh.fit("y ~ x", table()).save(tmp_path / "model.json")
    run("report", str(tmp_path / "model.json"), "-o", str(path := tmp_path / "report.html"))
    assert "needs the rows" in prose(path) and "Effect of x" in path.read_text("utf-8")


@pytest.mark.parametrize(
    "words",
    [
        ["report", "`it's $y` ~ x", "--weights", "w", "--cov", "HC1", "--level", "0.9", "--title", 'A "b"', "-o"],
        ["select", "`it's $y` ~ x + w", "--method", "forward", "--keep", "x", "--no-hierarchy", "--report"],
    ],
)
def test_the_last_command_makes_the_same_bytes_and_gives_no_folder_away(words, tmp_path, monkeypatch):
    folder, data = tmp_path / "secret project", table(20)
    folder.mkdir()
    frame = pl.DataFrame({"it's $y": [-999, *data["y"][1:]], "x": data["x"], "w": data["w"]}, strict=False)
    frame.write_csv(folder / "my data.csv", separator="\t")
    reading = ["--separator", "tab", "--missing", "-999.0"]
    run(*words[:2], str(folder / "my data.csv"), *reading, *words[2:], str(first := tmp_path / "first.html"))
    assert "secret" not in first.read_text("utf-8") and "1 row dropped" in prose(first)
    monkeypatch.chdir(folder)
    run(*shlex.split(listing(first))[1:])
    assert (folder / "report.html").read_bytes() == first.read_bytes()


@pytest.mark.parametrize("given", ["command", "path", "frame", "saved"])
def test_an_autoregression_is_rebuilt_with_its_future(given, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, future = table(), {"x": np.linspace(-1, 1, 5)}
    pl.DataFrame({name: data[name] for name in "yx"}).write_csv("past.csv")
    pl.DataFrame(future).write_csv("to come.csv")
    model = bh.ar("y ~ x", "past.csv", order=1)
    model.save("model.json")
    if given in ("command", "saved"):
        start = ["y ~ x", "past.csv", "--order", "1"] if given == "command" else ["model.json"]
        run("ar", *start, "--future", "to come.csv", "-o", "first.html")
    else:
        model.report("first.html", future=future if given == "frame" else "to come.csv")
    again = listing(tmp_path / "first.html")
    if given == "frame":
        (tmp_path / "again.py").write_text(again)
        runpy.run_path("again.py", {"future": future})
    else:
        assert "report.html" in run(*shlex.split(again)[1:])
    assert (tmp_path / "report.html").read_bytes() == (tmp_path / "first.html").read_bytes()


def test_the_code_for_a_frame_makes_the_same_bytes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bh.select("line ~ x + z", table(), criterion="bic").report("first.html", title="Lines")
    assert headings(tmp_path / "first.html") == [*SECTIONS[:2], "The search", "Against noise", *SECTIONS[2:]]
    (tmp_path / "again.py").write_text(listing(tmp_path / "first.html"))
    runpy.run_path("again.py", {"data": table()})
    assert (tmp_path / "report.html").read_bytes() == (tmp_path / "first.html").read_bytes()


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_a_shell_reads_back_every_word():
    words = [*HOSTILE, "", "a b", "`x`", "!$", "*.csv", "~", "y ~ x\n + 'z\\", "\u202e"]
    printed = subprocess.run(["bash", "-c", f"printf '%s\\0' {' '.join(map(shell_word, words))}"], capture_output=True)
    assert printed.stdout.decode().split("\0")[:-1] == words


def test_skipped_lines_are_not_quoted(tmp_path):
    rows = "".join(f"{y:.3f},{x:.3f}\n" for y, x in zip(table()["y"], table()["x"], strict=True))
    (data := tmp_path / "data.csv").write_text(f"Export for Jane Roe\n\ny,x\n{rows}\nNote: Jane Roe has angina\n")
    for number, result in enumerate((bh.fit("y ~ x", data), bh.select("y ~ x", data), bh.ar("y", data, order=1))):
        result.report(path := tmp_path / f"{number}.html")
        assert "line" in section(path, "the-data").lower() and "Jane" not in path.read_text("utf-8")


def test_a_bad_call_is_refused_before_anything_is_written(tmp_path):
    data = table()
    fit, kept = bh.fit("y ~ x", data), tmp_path / "data.csv"
    kept.write_text("precious")
    for path, options, message in [
        (kept, {}, "must end in .html"),
        (tmp_path / "r.html", {"level": 95}, "level"),
        (tmp_path / "r.html", {"title": 3}, "title"),
        (tmp_path / "r.html", {"coordinates": ("x", "g")}, "must hold numbers"),
    ]:
        with pytest.raises(bh.BetahatError, match=message):
            fit.report(path, **options)
    data["y"][:] = np.flip(data["y"])
    with pytest.raises(bh.DataError, match="changed"):
        fit.report(tmp_path / "r.html")
    assert list(tmp_path.iterdir()) == [kept] and kept.read_text() == "precious"


def test_the_plot_command(tmp_path):
    words = ["plot", "body_mass_g ~ bill_depth_mm + sex", "example:penguins", "-k", "effect", "--of", "bill_depth_mm"]
    words += ["--at", "sex=male", "--compare", "body_mass_g ~ poly(bill_depth_mm, 2)", "--json", "-o"]
    paths = [tmp_path / name for name in ("a.svg", "b.svg")]
    assert [json.loads(run(*words, str(path)))["path"] for path in paths] == list(map(str, paths))
    assert paths[0].read_bytes() == paths[1].read_bytes() and b"poly(bill_depth_mm, 2)" in paths[0].read_bytes()
    refused = CliRunner().invoke(main, [*words, str(tmp_path / "a.docx")])
    assert refused.exit_code == 2 and "must end in" in refused.output


def test_the_temperature_report_leads_with_its_known_faults(reference_data, tmp_path):
    fit = bh.fit("tmax ~ latitude + longitude + elevation", reference_data / "worked" / "us_march_temperature.csv")
    fit.report(tmp_path / "report.html")
    wrong = section(tmp_path / "report.html", "what-is-wrong")
    assert all(words in wrong for words in ("latitude:longitude", "I(longitude^2)", "Regional clustering"))


def test_the_vif_is_the_librarys(tmp_path):
    fit = bh.fit("price ~ area + age + neighborhood", bh.example("houses"))
    fit.report(path := tmp_path / "report.html")
    found = fit.collinearity().rows()[2]
    assert found["vif"] > 4 > 1.2 > found["vif_per_df"]
    assert re.search(rf"neighborhood27{found['vif']:.2f}\s*{found['vif_per_df']:.2f}", section(path, "diagnostics"))


def mended(path):
    """Each check's command."""
    cards = re.findall(r'id="check-([^"]+)">(.*?)</dd>', path.read_text("utf-8"), re.DOTALL)
    commands = {check: re.search('<code class="command">(.*?)</code>', card) for check, card in cards}
    return {check: html.unescape(found[1]) for check, found in commands.items() if found}


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
@pytest.mark.parametrize(
    ("words", "check"),
    [
        (["report", "bent ~ `HS Grad`", "--label", "name", "--exclude", "case 2", "-o"], "curvature"),
        (["report", "slip ~ `HS Grad`", "--label", "name", "--exclude", "case 2", "-o"], "outliers"),
        (["select", "fanned ~ `HS Grad` + z", "--criterion", "bic", "--report"], "unequal-variance"),
        (["ar", "waves", "--order", "1", "--report"], "autocorrelation"),
    ],
)
def test_a_mended_command_can_be_pasted_and_ends_its_alarm(words, check, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, z, e = np.random.default_rng(5).normal(size=(3, 200))
    columns = {"HS Grad": x, "z": z, "name": [f"case {row}" for row in range(1, 201)], "bent": x + x**2 + e}
    columns |= {"slip": x + e + 9 * (np.arange(200) == x.argsort()[100]), "fanned": 2 * x + e * (0.3 + np.abs(x))}
    pl.DataFrame(columns | {"waves": signal.lfilter([1], [1, -1.3, 0.8], e)}).write_csv("my data.csv")
    run(*words[:2], "my data.csv", *words[2:], "first.html")
    alarm, command = f'class="alarm" id="check-{check}"', mended(tmp_path / "first.html")[check]
    assert alarm in (tmp_path / "first.html").read_text("utf-8")
    printed = subprocess.run(["bash", "-c", f"printf '%s\\0' {command}"], capture_output=True, check=True)
    pasted = printed.stdout.decode().split("\0")[1:-1]
    run(*pasted)
    assert pasted[0] == words[0] and ("case 2" in pasted) == ("case 2" in words)
    assert alarm not in (tmp_path / "mended.html").read_text("utf-8")


def test_a_suggestion_follows_the_problems_and_is_not_counted(houses):
    page = houses.read_text("utf-8")
    assert page.rindex('<div class="alarm"') < page.index('id="check-left-out-columns"')
    assert "left-out" not in page[page.index("<header>") : page.index("</header>")]


def test_wandering_series_are_not_said_to_be_related_beyond_chance(tmp_path):
    y, x = np.random.default_rng(0).normal(size=(2, 200)).cumsum(axis=1)
    fit = bh.fit("y ~ x", {"y": y, "x": x, "t": np.arange(200)}, time="t")
    fit.report(path := tmp_path / "report.html")
    found = section(path, "what-was-found")
    assert fit.f_p_value < 0.001 and "spurious" in found and "than chance" not in found


def test_the_error_on_unseen_rows_is_that_of_the_whole_search(tmp_path):
    chosen = bh.select("body_mass_g ~ sex + island + bill_length_mm", bh.example("penguins"))
    chosen.report(tmp_path / "chosen.html", seed=3)
    honest = chosen.cross_validate(seed=3)
    assert f"{honest.r_squared:.1%} R² on unseen rows, with RMSE {honest.rmse:.0f}" in prose(tmp_path / "chosen.html")
    assert "search repeated in each fold" in section(tmp_path / "chosen.html", "prediction")
