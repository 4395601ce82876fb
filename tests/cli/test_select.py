import json

import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli import main
from betahat.progress import Progress

FORMULA = "body_mass_g ~ species * sex + island"


def run(*arguments):
    return CliRunner().invoke(main, ["select", FORMULA, "example:penguins", *arguments])


def test_json_is_the_result_of_the_library():
    printed = json.loads(run("--method", "stepwise", "--criterion", "BIC", "--keep", "island", "--json").stdout)
    assert printed == bh.select(FORMULA, bh.example("penguins"), "stepwise", "bic", "island").to_dict()


def test_all_lists_every_submodel():
    assert len(json.loads(run("--all", "--json").stdout)) == 10


def test_the_model_and_the_table_are_saved(tmp_path):
    result = run("--each-size", "--noise-check", "--save", tmp_path / "model.json", "-o", tmp_path / "sizes.csv")
    assert "Noise check" in result.stdout
    assert bh.load(tmp_path / "model.json").terms == ("species", "sex", "species:sex")
    assert len((tmp_path / "sizes.csv").read_text().splitlines()) == 1 + 5


@pytest.mark.parametrize("arguments", [["--all", "--trace"], ["--keep", "beak"], ["--method", "sideways"]])
def test_bad_input_exits_with_2(arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")


def test_ctrl_c_prints_the_best_so_far(monkeypatch):
    def update(self, done, detail=""):
        if "models" in detail:
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "update", update)
    result = run()
    assert result.exit_code == 130
    assert "cut short" in result.stdout
