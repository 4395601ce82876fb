import json

import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli import main
from betahat.table import plain

FORMULA = "log(price) ~ (age + I(age^2)) * central_air + area + C(garage)"


@pytest.fixture(scope="module")
def fit():
    return bh.fit(FORMULA, bh.example("houses"))


def run(command, *options):
    return CliRunner().invoke(main, [command, FORMULA, "example:houses", *options])


@pytest.mark.parametrize(
    ("command", "options", "method", "arguments"),
    [
        ("effects", "--slopes age --by central_air --at age=5,50", "slopes", ("age", "central_air", {"age": [5, 50]})),
        ("effects", "--vertex age --level 0.9", "vertex", ("age", None, None, 0.9)),
        ("effects", "--means garage --at garage=1 --at garage=2", "means", ("garage", None, {"garage": [1, 2]})),
        (
            "effects",
            "--pairwise central_air --slopes age",
            "pairwise",
            ("central_air", None, None, 0.95, "equal", "age"),
        ),
        (
            "effects",
            "--difference age=5,garage=2 age=50,garage=1",
            "difference",
            ({"age": 5, "garage": 2}, {"age": 50, "garage": 1}),
        ),
        ("effects", "--explain", "explain", ()),
        ("effects", "--standardized", "standardized", ()),
        ("importance", "--no-hierarchy", "importance", (False,)),
        ("extensions", "--unused --group lot*type --no-interactions", "extensions", (True, "lot*type", False)),
    ],
)
def test_commands_give_the_librarys_answers(command, options, method, arguments, fit):
    result, table = run(command, *options.split(), "--json"), getattr(fit, method)(*arguments)
    assert json.loads(result.stdout) == plain(table)
    assert len(result.stderr.splitlines()) == len(table.notes)


def test_sentences_equations_and_files(fit, tmp_path):
    assert json.loads(run("effects", "--json").stdout)["sentences"] == list(fit.effects().sentences)
    result = run("effects", "--equations", "--by", "central_air", "-o", str(tmp_path / "groups.csv"))
    assert "log(price) = " in result.stdout
    assert (tmp_path / "groups.csv").read_text().startswith("central_air,term,estimate")


@pytest.mark.parametrize(
    ("options", "message"),
    [("--by age", "needs a question"), ("--means garage --vertex age", "does not go with"), ("--slopes aeg", "'aeg'")],
)
def test_bad_options_exit_2(options, message):
    result = run("effects", *options.split())
    assert result.exit_code == 2
    assert message in result.stderr
