"""Tables for documents, in Markdown and LaTeX."""

from __future__ import annotations

import re

from betahat.table.cells import MISSING, excerpt, printable
from betahat.table.page import Tabular

_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&$~#!]|(?<![^\W_])_|_(?![^\W_])")
_GREEK = {"α": "alpha", "β": "beta", "λ": "lambda", "μ": "mu", "ρ": "rho", "σ": "sigma", "φ": "phi", "χ": "chi"}
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # at the start of a row they would be arguments of \\
        **{letter: f"$\\{name}$" for letter, name in _GREEK.items()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        "²": r"\textsuperscript{2}",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "−": "$-$",
        "∞": r"$\infty$",
    }
)


def markdown(table: Tabular) -> str:
    """A pipe table, with the title above it and the notes below."""
    columns = []
    for column in excerpt(table, whole=True).columns:
        name, *texts = (_markdown(text.strip()) for text in (column.name, *column.texts))
        width = max(3, len(name), *map(len, texts))
        rule = "-" * (width - 1) + ":" if column.numeric else ":" + "-" * (width - 1)
        columns.append([text.rjust(width) if column.numeric else text.ljust(width) for text in (name, rule, *texts)])
    rows = "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))
    title = [f"**{_markdown(table.title.strip())}**"] if table.title else []
    return "\n\n".join([*title, rows, *map(_markdown, table.notes)]) + "\n"


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))


def latex(table: Tabular) -> str:
    """A floating table for the booktabs package, with the title as its caption and the notes below."""
    columns = excerpt(table, whole=True).columns
    cells = [[_latex(column.name), *map(_maths if column.numeric else _latex, column.texts)] for column in columns]
    rows = [rf"    {' & '.join(row)} \\" for row in zip(*cells, strict=True)]
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}[htbp]",
        r"  \centering",
        *([rf"  \caption{{{_latex(table.title)}}}"] if table.title else []),
        rf"  \begin{{tabular}}{{{''.join('r' if column.numeric else 'l' for column in columns)}}}",
        r"    \toprule",
        *rows[:1],
        r"    \midrule",
        *rows[1:],
        r"    \bottomrule",
        r"  \end{tabular}",
        *(rf"  \par\smallskip{{\footnotesize {_latex(note)}\par}}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX).replace("--", "-{}-")


def _maths(text: str) -> str:
    figure = text.strip()
    if figure == MISSING:
        return "--"
    figure = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", figure).replace(r"<1 \times ", "<")
    return "$" + figure.replace(",", "{,}").replace("∞", r"\infty") + "$"
