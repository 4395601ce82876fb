"""Outside estimation/, code asks an Estimate questions, and never reads the solver's coordinates."""

import ast
from pathlib import Path

import betahat
from betahat.estimation.estimate import Estimate

SOURCE = Path(betahat.__file__).parent
PRIVATE = {name for name in (*vars(Estimate), *Estimate.__annotations__) if name[0] == "_" != name[1]}


def private_uses(code):
    """Attributes with one of an Estimate's private names, on anything but the code's own `self`."""
    nodes = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Attribute))
    return [ast.unparse(node) for node in nodes if node.attr in PRIVATE and ast.unparse(node.value) != "self"]


def test_a_use_is_seen():
    assert private_uses("model.estimate._solved.basis + self._origin") == ["model.estimate._solved"]


def test_nothing_outside_estimation_uses_a_private_name():
    files = [path for path in SOURCE.rglob("*.py") if path.parent.name != "estimation" != path.parent.parent.name]
    assert len(files) > 100
    assert {path.name: uses for path in files if (uses := private_uses(path.read_text("utf-8")))} == {}
