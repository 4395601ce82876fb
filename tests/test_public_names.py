"""Every public name is documented, in its docstring and in the reference, and editors and type checkers know it."""

import ast
import dataclasses
import inspect
import re
import tomllib
from pathlib import Path

import click
import jedi
import pytest

import betahat as bh
from betahat import sklearn
from betahat.cli import main
from betahat.table import Shown

ROOT = Path(__file__).parent.parent
REFERENCE = (ROOT / "docs/reference.md").read_text("utf-8")
NAMES = {name: getattr(bh, name) for name in bh.__all__ if name != "__version__"}
RESULTS = [own for own in NAMES.values() if inspect.isclass(own) and not issubclass(own, Exception)]
INTERNAL = {"of", "decoded", "page", "process", "boundary_points"}
"""Shared between our own modules, and so without an underscore."""

each_result = pytest.mark.parametrize("kind", RESULTS, ids=lambda kind: kind.__name__)


def members(kind):
    """What a class offers beyond the class that it extends."""
    own = {*vars(kind), *inspect.get_annotations(kind)}
    if "__init__" in own and not dataclasses.is_dataclass(kind):
        own.update(re.findall(r"self\.(\w+) = ", inspect.getsource(kind.__init__)))
    return {name for name in own - INTERNAL if not name.startswith("_")}


def entries(heading):
    """From each name in the first column of a section's table to its arguments, and the rest of its row."""
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", REFERENCE, re.MULTILINE | re.DOTALL)[1]
    return {
        name: (re.findall(r"\w+", arguments), text)
        for first, text in re.findall(r"^\| (`.*?) \| (.*)", section, re.MULTILINE)
        for name, arguments in re.findall(r"`(?:betahat )?([\w-]+)(?:\((.*?)\))?.*?`", first)
    }


def test_the_three_lists_of_names_agree():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(bh))) if isinstance(node, ast.ImportFrom)]
    static = {(node.module, alias.name) for node in imports for alias in node.names if alias.name in NAMES}
    lazy = {(f"betahat.{home}", name) for home, names in bh._HOMES.items() for name in names}
    assert static == lazy
    assert sorted(name for _, name in lazy) == sorted(NAMES)
    assert set(dir(bh)) == set(bh.__all__)


@pytest.mark.parametrize(
    "own", [*NAMES.values(), *(getattr(sklearn, name) for name in sklearn.__all__)], ids=lambda own: own.__name__
)
def test_docstrings_have_examples(own):
    parts = {name: getattr(own, name) for name in members(own) & set(vars(own))} if inspect.isclass(own) else {}
    ours = {name: part for name, part in parts.items() if not name.startswith("set_")}  # scikit-learn makes those
    functions = {own.__name__: own} | {name: part for name, part in ours.items() if inspect.isfunction(part)}
    assert [name for name, part in functions.items() if ">>>" not in (part.__doc__ or "")] == []
    assert [name for name, part in ours.items() if hasattr(part, "__get__") and not part.__doc__] == []


def test_the_reference_lists_the_commands_functions_classes_and_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert list(entries("Commands")) == main.list_commands(click.Context(main))
    assert {*entries("Functions"), *entries("Errors"), *(kind.__name__ for kind in RESULTS)} == set(NAMES)
    assert set(entries("Extras")) == set(project["optional-dependencies"])


@each_result
def test_the_reference_lists_each_member(kind):
    assert set(entries(kind.__name__)) == members(kind)


@pytest.mark.parametrize("owner", [bh, *RESULTS], ids=lambda owner: owner.__name__)
def test_the_reference_names_real_arguments(owner):
    for name, (arguments, _) in entries("Functions" if owner is bh else owner.__name__).items():
        if arguments:
            assert [own for own in inspect.signature(getattr(owner, name)).parameters if own in arguments] == arguments


def test_the_reference_lists_the_columns_of_tables():
    houses, sunspots, case = bh.example("houses"), bh.example("sunspots"), {"age": 5, "type": "duplex"}
    fit = bh.fit("price ~ poly(age, 2) + type", houses)
    line = bh.fit("price ~ age + type", houses)
    posterior, chosen = fit.posterior(), bh.select("price ~ age + area", houses, method="forward")
    given = {"predictor": "age", "factor": "type", "new": case, "first": case, "second": case | {"age": 9}}
    given |= {"event": "price > 1", "low": 0.1, "high": 0.2, "formula": "price ~ age", "data": houses, "series": "age"}
    only_for = {
        "calibrate": {"y": 2e5, "at": {"type": "duplex"}},
        "contrast": {"weights": {"duplex": 1, "detached": -1}},
    }
    owners = [bh, fit, fit.equations(), fit.diagnose(), fit.collinearity(), posterior, posterior.sigma, chosen]
    owners += [
        posterior.region("Intercept"),
        chosen.noise_check(runs=9),
        bh.ar("sunspots ~ trend", sunspots, time="year"),
    ]
    owners += [bh.population("price ~ age", [1, 2], 3), bh.shrink("price ~ age", houses)]
    checked = 0
    for owner in owners:
        for name, (_, text) in entries("Functions" if owner is bh else type(owner).__name__).items():
            if listed := re.search(r": ((?:\w+, )+\w+)(?:\.| \|)", text):
                found = getattr(line if name == "calibrate" else owner, name)
                if inspect.isroutine(found):
                    arguments = {own: given[own] for own in inspect.signature(found).parameters if own in given}
                    found = found(**arguments | only_for.get(name, {}))
                columns = [own for own in found.columns if own not in houses.columns or owner is bh]
                assert columns == listed[1].split(", "), name
                checked += 1
    assert checked > 30


def test_a_fit_offers_no_workings():
    fit = bh.fit("price ~ age", bh.example("houses"))
    assert {name for name in dir(fit) if not name.startswith("_")} == members(bh.Fit) | members(Shown) | {"page"}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("fit", bh.Fit),
        ("fit.anova()", bh.Table),
        ("fit.test('x')", bh.FTest),
        ("fit.diagnose()", bh.Diagnosis),
        ("fit.posterior().derive('x')", bh.Draws),
        ("bh.select('y ~ x', {}).fit", bh.Fit),
        ("bh.ar('y', {})", bh.Autoregression),
        ("bh.load('model.json')", bh.Fit),
        ("bh", None),
    ],
)
def test_an_editor_completes_from_the_source_alone(text, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", str(tmp_path))
    code = f"import betahat as bh\nfit = bh.fit('y ~ x', {{}})\n{text}."
    offered = {own.name for own in jedi.Script(code, environment=jedi.InterpreterEnvironment()).complete()}
    assert offered >= (members(kind) if kind else set(NAMES))


def test_a_type_checker_knows_the_results(tmp_path):
    api = pytest.importorskip("mypy.api")
    script = """
from typing import assert_type
import betahat as bh
fit = bh.fit("y ~ x", "data.csv")
assert_type(fit.anova(type=3), bh.Table)
assert_type(fit.coef["x"] + fit.press, float)
assert_type(fit.posterior().coef["x"], bh.Draws)
assert_type(bh.select("y ~ x", "data.csv").fit.diagnose(), bh.Diagnosis)
assert_type(bh.load("model.json"), bh.Fit | bh.Autoregression | bh.ManyFits | bh.Shrinkage | bh.Average)
fit.anova(typ=3)  # type: ignore[call-arg]
bh.fitt  # type: ignore[attr-defined]
"""
    report, _, status = api.run(["--strict", "--config-file=", f"--cache-dir={tmp_path}", "-c", script])
    assert status == 0, report
