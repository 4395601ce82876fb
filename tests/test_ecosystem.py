"""The product in its surroundings: a notebook, the examples in its help, and an installation without the extras."""

import re
import shlex
import subprocess
import sys

import click
import nbclient
import nbformat
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli import main

CELLS = {
    "fit": "Coefficients",
    "fit.anova()": "sum_sq",
    "fit.rows()": "cooks_distance",
    "fit.test('age:type')": "F test",
    "fit.effects()": "95% interval",
    "fit.equations()": "duplex",
    "fit.diagnose()": "Advice",
    "fit.collinearity()": "vif",
    "fit.posterior(seed=1)": "above_zero",
    "fit.posterior(seed=1).derive('1 - exp(age)')": "hpd_lower",
    "fit.posterior(seed=1).region('age', 'log(area)')": "log(area)",
    "chosen": "proven optimum",
    "chosen.noise_check(runs=9)": "pure noise",
    "bh.population('y ~ x', [1, 2], 3)": "normal, with mean 0",
    "bh.acf('sunspots', sunspots)": "pacf",
    "model": "Autoregression of order 9",
    "bh.fit('y ~ g', {'y': [1, 2, 4, 3], 'g': ['<b>', '<b>', '<i>', '<i>']})": "g[T.&lt;i&gt;]",
}
FIGURES = ("fit.plot()", "chosen.plot('models')", "model.plot()")
SETUP = """
import betahat as bh
houses, sunspots = bh.example("houses"), bh.example("sunspots")
fit = bh.fit("log(price) ~ age * type + log(area)", houses)
chosen = bh.select("price ~ age + area + longitude", houses)
model = bh.ar("sunspots", sunspots, time="year")
"""


def executed_notebook():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in (SETUP, *CELLS, *FIGURES)])
    return nbclient.NotebookClient(notebook, timeout=300).execute()


def test_results_show_themselves_in_a_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    setup, *cells = executed_notebook().cells
    assert setup.outputs == []
    for cell in cells:
        (output,) = cell.outputs  # no warning beside it, and no figure twice
        if cell.source in FIGURES:
            assert output.data["image/png"].startswith("iVBOR"), cell.source
        else:
            assert CELLS[cell.source] in output.data["text/html"], cell.source
            assert len(output.data["text/html"]) < 50_000, cell.source
            assert "object at 0x" not in output.data["text/plain"]


@pytest.mark.parametrize("name", ["", *main.list_commands(click.Context(main))])
def test_the_examples_in_help_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bh.example("penguins").write_excel("sales.xlsx", worksheet="2024")
    (tmp_path / "survey.csv").write_text("score,day\n4,01/02/2024\n-999,02/02/2024\n")
    examples = re.findall(r"^ +betahat (.*)", CliRunner().invoke(main, [*name.split(), "--help"]).stdout, re.MULTILINE)
    assert any(example.startswith(name) for example in examples)
    for example in examples:
        result = CliRunner().invoke(main, shlex.split(example))
        assert result.exit_code == 0, (example, result.output, result.exception)


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("distributed", ["fit", "price ~ age", "example:houses", "--scheduler", "tcp://127.0.0.1:8786"], "dask"),
        ("pyreadstat", ["columns", "survey.sav"], "stats"),
    ],
)
def test_a_command_names_the_extra_that_it_lacks(module, arguments, extra, tmp_path, monkeypatch):
    import pyreadstat

    monkeypatch.chdir(tmp_path)
    pyreadstat.write_sav(bh.example("sunspots").to_pandas(), "survey.sav")
    monkeypatch.setitem(sys.modules, module, None)
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 2
    assert re.search(rf"pip install .*\[{extra}\]", result.stderr)


def test_the_estimators_name_the_extra_that_they_lack():
    script = "import sys; sys.modules['sklearn'] = None; import betahat.sklearn"
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert re.search(r"ImportError: .*pip install .*\[sklearn\]", error)
