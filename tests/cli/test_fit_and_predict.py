import json
import os
import subprocess
import sys
import time

import polars as pl
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli import main

FORMULA = "log(price) ~ age * type + log(area)"
COMMANDS = main.list_commands(None)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), prog_name="betahat")


def test_the_march_temperatures(reference_data):
    path = reference_data / "worked" / "us_march_temperature.csv"
    found = json.loads(run("fit", "tmax ~ latitude + longitude + elevation", path, "--json").stdout)
    estimates = [row["estimate"] for row in found["coefficients"]]
    assert estimates == pytest.approx([102.1579, -1.930336, -0.3307674, -0.00566694], rel=1e-6)
    assert (found["r_squared"], found["f"], found["df_resid"]) == pytest.approx((0.9022973, 3709.445, 1205), rel=1e-6)


def test_fit_save_and_predict(tmp_path):
    fit, model = bh.fit(FORMULA, bh.example("houses")), tmp_path / "model.json"
    assert run("fit", FORMULA, "example:houses", "--save", model).stdout == f"{fit}\n" == run("fit", model).stdout
    one = json.loads(run("predict", model, "--case", "age=3, type=townhouse end, area=900", "--json").stdout)
    assert one == fit.predict({"age": 3, "type": "townhouse end", "area": 900}).rows()
    assert run("predict", model, "example:houses", "-o", tmp_path / "all.csv", "--level", "0.8").stdout == ""
    expected = fit.predict(bh.example("houses"), level=0.8)["price_upper"]
    assert pl.read_csv(tmp_path / "all.csv")["price_upper"].to_numpy() == pytest.approx(expected)


def test_a_failed_prediction_leaves_the_old_output(tmp_path):
    run("fit", FORMULA, "example:houses", "--save", tmp_path / "model.json")
    (tmp_path / "new.csv").write_text("age,type,area\n1,duplex,900\n2,castle,900\n")
    (tmp_path / "out.csv").write_text("old")
    result = run("predict", tmp_path / "model.json", tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    assert (result.exit_code, (tmp_path / "out.csv").read_text()) == (2, "old")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.json", "new.csv", "out.csv"]


@pytest.mark.parametrize(
    "options",
    [
        ["fit", "y ~ x", "{}", "-o", "{}"],
        ["fit", "y ~ x", "{}", "--save", "{}"],
        ["rows", "y ~ x", "{}*", "-o", "{}"],
        ["population", "z ~ x", "{}", "--coef", "1, 2", "--sigma", "1", "-o", "{}"],
    ],
)
def test_an_output_never_replaces_an_input(tmp_path, options):
    (tmp_path / "data.csv").write_text(text := "x,y\n1,2\n2,1\n3,5\n")
    result = run(*(option.format(tmp_path / "data.csv") for option in options))
    assert (result.exit_code, (tmp_path / "data.csv").read_text()) == (2, text)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", "price ~ aera", "example:houses"], "Did you mean 'area'"),
        (["fit", "price ~ age", "nowhere.csv"], "nowhere.csv"),
        (["fit", "price ~ age"], "DATA"),
        (["fit", "price ~ age", "example:houses", "--level", "95"], "0.95 for 95%"),
        (["fit", "price ~ \x1b[31m", "example:houses"], r"\x1b"),
        (["predict", "nowhere.json", "example:houses"], "nowhere.json"),
        (["fitt"], "Did you mean 'fit'"),
    ],
)
def test_bad_input_exits_2_with_one_message(arguments, words):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
    assert "\x1b" not in result.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_examples(name):
    assert f"betahat {name} " in run(name, "--help").stdout.partition("Example")[2]


def test_version():
    assert run("--version").stdout == f"betahat {bh.__version__}\n"


def test_shell_completion():
    words = {"_BETAHAT_COMPLETE": "bash_complete", "COMP_WORDS": "betahat fit --wei", "COMP_CWORD": "2"}
    assert CliRunner().invoke(main, [], prog_name="betahat", env=words).stdout == "plain,--weights\nplain,--weighting\n"
    words |= {"COMP_WORDS": "betahat fit y~x sal", "COMP_CWORD": "3"}
    assert CliRunner().invoke(main, [], prog_name="betahat", env=words).stdout == "file,sal\n"


def test_a_closed_pipe_is_quiet(tmp_path):
    bh.fit(FORMULA, bh.example("houses")).save(tmp_path / "model.json")
    command = [sys.executable, "-m", "betahat", "predict", tmp_path / "model.json", "example:houses"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"Predicted")
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, coloured):
    reader, writer = os.openpty()
    command = [sys.executable, "-m", "betahat", "fit", "price ~ age", "example:houses"]
    subprocess.run(command, stdout=writer, env=os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}, check=True)
    assert (b"\x1b[" in os.read(reader, 10_000)) == coloured
    os.close(reader)
    os.close(writer)


def test_a_small_fit_imports_nothing_heavy():
    script = "import sys, betahat as bh; print(bh.fit('y ~ x', {'x': [1, 2, 4], 'y': [1, 3, 2]})); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True, encoding="utf-8").split())
    assert not loaded & {"polars", "pandas", "matplotlib", "numba", "jinja2", "dask", "scipy.stats", "scipy.optimize"}


@pytest.mark.skipif(os.name != "posix", reason="needs SIGTERM")
def test_a_terminated_command_leaves_no_file_behind(tmp_path):
    """It is stopped while it waits for its rows, with the output's temporary file already made."""
    bh.fit(FORMULA, bh.example("houses")).save(tmp_path / "model.json")
    command = [sys.executable, "-m", "betahat", "predict", "model.json", "-", "-o", "out.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        while len(os.listdir(tmp_path)) < 2 and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.2)
        process.terminate()
        assert process.wait() == 143
    assert os.listdir(tmp_path) == ["model.json"]
