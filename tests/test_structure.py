"""What the import contract cannot state: where notes are worded, and what a plain fit may load."""

import importlib
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import betahat
from betahat.note import Note

SOURCE = Path(betahat.__file__).parent


def kinds_of(note):
    return [kind for child in note.__subclasses__() for kind in (child, *kinds_of(child))]


def test_each_note_is_worded_by_the_module_of_its_package():
    for path in SOURCE.glob("*/notes.py"):
        importlib.import_module(f"betahat.{path.parent.name}.notes")
        importlib.import_module(f"betahat.render.words.{path.parent.name}")
    kinds = [kind for kind in kinds_of(Note) if not kind.__subclasses__()]
    assert len(kinds) > 100
    for kind in kinds:
        assert kind._wording.__module__.split(".")[1:4] == ["render", "words", kind.__module__.split(".")[1]], kind


def test_a_plain_fit_loads_no_other_feature():
    script = (
        "import sys, scipy.special; before = set(sys.modules); import betahat as bh; "
        "print(bh.fit('y ~ x', {'x': [1, 2, 4], 'y': [1, 3, 2]})); print(*set(sys.modules) - before)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True, encoding="utf-8").split())
    features = (
        "design.calendar design.cases design.timeline design.transforms.calendar design.transforms.splines diagnostics "
        "effects estimation.absorbed estimation.autoregressive estimation.covariance.hac estimation.covariance.robust "
        "estimation.dot estimation.saved estimation.state posterior"
    )
    assert "betahat.estimation.fitting" in loaded
    assert not loaded & {"scipy.linalg", "scipy.sparse", *(f"betahat.{name}" for name in features.split())}


def test_each_class_name_has_one_meaning():
    text = "".join(path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    names = Counter(re.findall(r"^class ([A-Z]\w*)", text, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
