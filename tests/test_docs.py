"""The manual's examples run and print what it shows, and its links lead somewhere.

`pycon` blocks are doctests, whose output may have blank lines. In `console` blocks each `$ betahat ...` line must
succeed and print the lines under it, if there are any; `...` stands for anything. A page's examples run in order, in
one namespace and one empty folder. Other blocks, and other commands, are not run.
"""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("CONTRIBUTING.md"), *ROOT.glob("docs/*.md")])
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
FENCE = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<body>.*?)^(?P=indent)```$", re.MULTILINE | re.DOTALL)
BLANK_IN_OUTPUT = re.compile(r"^$(?=\n *(?!>>>)\S)", re.MULTILINE)
COMMAND = re.compile(r"^ *\$ (?P<command>(?:.*\\\n)*.*)\n(?P<output>(?:(?! *\$ ).*\n)*)", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def failures(text, name, capture):
    """A report on each example in `text` that fails."""
    reports, namespace = [], {}
    for block in FENCE.finditer(text):
        line = text.count("\n", 0, block.start("body"))
        if block["language"] == "pycon":
            body = BLANK_IN_OUTPUT.sub(f"{block['indent']}<BLANKLINE>", block["body"])
            test = doctest.DocTestParser().get_doctest(body, {}, name, name, line)
            test.globs = namespace
            doctest.DocTestRunner(verbose=False, optionflags=FLAGS).run(test, out=reports.append, clear_globs=False)
        elif block["language"] == "console":
            for example in COMMAND.finditer(block["body"]):
                command, shown = example["command"].replace("\\\n", ""), example["output"].strip()
                if not command.startswith("betahat "):
                    continue
                status, output = run_command(command, capture)
                if status or (shown and not doctest.OutputChecker().check_output(shown, output, FLAGS)):
                    reports.append(f"{name}, block at line {line}\n$ {command}\nexited {status or 0} with:\n{output}")
    return reports


def run_command(command, capture):
    """A command's exit status and output. Only one with a pipe or a redirection pays for a process of its own."""
    words = shlex.split(command, comments=True)
    if {"|", ">", "<", "&&"} & set(words):
        program = shlex.join([sys.executable, "-c", "from betahat.cli import main; main()"])
        script = f'set -o pipefail; betahat() {{ {program} "$@"; }}; {command}'
        finished = subprocess.run(["bash", "-c", script], capture_output=True, encoding="utf-8")
        return finished.returncode, finished.stdout + finished.stderr

    from betahat.cli import main

    capture.readouterr()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", words)
        try:
            status = main()
        except SystemExit as stop:
            status = stop.code
    printed = capture.readouterr()
    return status, printed.out + printed.err


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ +(.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    broken = []
    for link in re.findall(r'(?:\]\(|\b(?:src|href)=")([^)"\s]+)', text):
        if re.match(r"\w+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    return broken


@each_page
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if reports := failures(page.read_text("utf-8"), page.name, capsys):
        pytest.fail("\n".join(reports), pytrace=False)


@each_page
def test_links_resolve(page):
    assert broken_links(page) == []


def test_the_calls_given_for_r_and_statsmodels_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = (ROOT / "docs/coming-from-r.md").read_text("utf-8").split("\n## ")[1]
    calls = [call for cell in re.findall(r"\| (`[^|]*)\|$", table, re.MULTILINE) for call in cell.split("`")[1::2]]
    setup = [
        "import betahat as bh, numpy as np",
        "d = new = dict(zip('yxzw', np.random.default_rng(0).uniform(1, 2, (4, 30)), strict=True), g=list('abc') * 10)",
        "small, m = bh.fit('y ~ x', d), bh.fit('y ~ x * g + z', d)",
    ]
    lines = "".join(f">>> {line}\n" for line in (*setup, *(f"_ = {call}" for call in calls if call != "print(m)")))
    assert len(calls) > 30
    assert failures(f"```pycon\n{lines}```\n", "calls", capsys) == []


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("```pycon\n>>> x = 2\n```\n\n```pycon\n>>> x\n2\n```\n", 0),
        ("```pycon\n>>> 1 + 1\n3\n```\n", 1),
        ("```pycon\n>>> print(1, 2, sep=2 * chr(10))\n1\n\n2\n\n>>> 3\n3\n\n4\n```\n", 1),
        ("```console\n$ betahat --version\n```\n", 0),
        ("```console\n$ betahat --version\nsomething else\n$ betahat \\\n  --no-such-option\n```\n", 2),
        ("```sh\n$ betahat --no-such-option\n```\n", 0),
    ],
)
def test_a_wrong_example_is_caught(text, count, capsys):
    assert len(failures(text, "page", capsys)) == count


def test_a_broken_link_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `title`\n[a](page.md#a-title) [b](#nowhere) ![c](gone.png) [d](https://example.org) `[1](2)`")
    assert broken_links(page) == ["#nowhere", "gone.png"]
