"""Every command that takes a fit, on every kind: it prints its method's numbers, or refuses as that does."""

import json
import re
import shlex
import sys
from pathlib import Path

import click
import numpy as np
import pytest
from kinds.questions import answer, others_of_x, reported
from kinds.table import ABSORBED, FROM_DATA, KINDS, REFUSED, agree, entry, fitted, formula_of

from betahat.cli import main

# A command with its arguments, and the question whose numbers it must print.
COMMANDS = {
    "fit": "coefficients",
    "predict new.parquet": "predict",
    "score new.parquet --level 0.5": "score",
    "anova": "anova",
    "anova --overall": "sums_of_squares",
    "anova --lack-of-fit": "lack_of_fit",
    "test -H 'z = 1'": "test",
    "derive -e '2 * z'": "derive",
    "compare": "compare",
    "side-by-side --keep z --labels z=Zed --stars 0.0001 --digits 9": "side_by_side",
    "design --matrix covariance": "matrix",
    "effects --pairwise g": "pairwise",
    "effects --slopes z --at z=0": "slopes",
    "effects --vertex z": "vertex",
    "effects --means g --average rows": "means",
    "effects --contrast g 'a=1, b=1, c=-2'": "contrast",
    "effects --difference z=1 z=0": "difference",
    "effects --standardized": "standardized",
    "calibrate --y 33": "calibrate",
    "importance": "importance",
    "posterior --region z": "posterior",
    "posterior --prior 'z=0.2, 0.15' --probability 'z > 0.5'": "prior",
    "probability --event 'y > 33' --new new.parquet": "probability",
    "cross-validate --folds fold": "cross_validate",
    "extensions": "extensions",
    "diagnose": "diagnose",
    "rows": "rows",
    "collinearity": "collinearity",
    "plot -k coefficients -o fit.svg": "plot",
    "report -o fit.html": "report",
}
# These search or shrink, and so need the data. With every term kept, and no penalty, they give the fit's coefficients.
FROM_FORMULA = {"select": "", "average": "--g 1e12", "shrink": "--penalty 0"}


def test_every_command_is_asked():
    asked = {line.split()[0] for line in (*COMMANDS, *FROM_FORMULA)}
    assert set(main.list_commands(click.Context(main))) - asked == {"columns", "population", "ar", "acf"}  # no fit


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a command, and returns the numbers that it printed; or None, if it was refused as the table says."""

    def running(kind, question, *words):
        monkeypatch.setattr(sys, "argv", ["betahat", *words, "--json"])
        try:
            status = main()
        except SystemExit as stop:
            status = stop.code
        output = capsys.readouterr()
        if reason := entry(REFUSED, kind, question):
            assert status == 2
            assert re.search(reason, output.err)
            return None
        assert not status, output.err
        assert kind not in ABSORBED or '"Intercept' not in output.out
        return [float(text) for text in re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?", json.dumps(json.loads(output.out)))]

    return running


def from_data(kind):
    options = KINDS[kind][1].items()
    flags = [word for name, value in options for one in np.atleast_1d(value) for word in (f"--{name}", str(one))]
    return [formula_of(kind), "d.parquet", *flags]


def are_among(numbers, values):
    for value in values[np.isfinite(values) & (values % 1 != 0)]:
        assert np.isclose(numbers, value, rtol=1e-6, atol=1e-12).any(), value


@pytest.mark.parametrize("line", COMMANDS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_command_gives_what_its_method_does(kind, line, run):
    (command, *arguments), question, fit, model = shlex.split(line), COMMANDS[line], fitted(kind), from_data(kind)
    if kind not in FROM_DATA or command in ("predict", "score"):
        fit.save("fit.json")
        model = ["fit.json"]
    if command == "compare":
        model.insert(0, formula_of(kind).replace(" + g", ""))
    if command == "calibrate":
        model += ["--at", ", ".join(f"{name}={value}" for name, value in others_of_x(fit).items())]
    # The shell has a selected model only as a saved one.
    numbers = run("loaded" if kind == "selected" else kind, question, command, *model, *arguments)
    if command == "report":
        agree(reported(fit), answer(fit, "summary"))
    elif command == "plot":
        assert ">I(z^2)<" in Path("fit.svg").read_text("utf-8")
        assert ">Intercept<" not in Path("fit.svg").read_text("utf-8")
    elif numbers is not None:
        are_among(numbers, answer(fit, question))


@pytest.mark.parametrize("command", FROM_FORMULA)
@pytest.mark.parametrize("kind", FROM_DATA)
def test_a_command_that_keeps_every_term_gives_the_fit(kind, command, run):
    fit, arguments = fitted(kind), shlex.split(FROM_FORMULA[command])
    if command == "shrink" and {"cov", "errors"} & set(KINDS[kind][1]):
        with pytest.raises(click.NoSuchOption):
            main.get_command(click.Context(main), command).make_context(command, from_data(kind))
        return
    keep = [] if command == "shrink" else ["--keep", " + ".join(fit.terms[1:])]
    numbers = run(kind, command, command, *from_data(kind), *keep, *arguments)
    if numbers is not None:
        are_among(numbers, answer(fit, "coef"))
