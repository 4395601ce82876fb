"""Any text as LaTeX that pdflatex prints with no package, whatever the document's font encoding."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from betahat.table.cells import MISSING, printable
from betahat.table.paper import text_width


def _commands(signs: str, names: str, form: str = "\\{}") -> dict[str, str]:
    return {sign: form.format(name) for sign, name in zip(signs, names.split(), strict=True)}


_GREEK = _commands(
    "αβγδεζηθικλμνξπρςστυφχψωϵϑϕϖϱΓΔΘΛΞΠΣΥΦΨΩ",
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma sigma tau upsilon "
    "varphi chi psi omega epsilon vartheta phi varpi varrho Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega",
) | _commands("οΑΒΕΖΗΙΚΜΝΟΡΤΧ", "o A B E Z H I K M N O P T X", "{}")
_MATHS = _GREEK | _commands(
    "~≤≥≠≈∞±×÷·⋅∑∏∂∆√∈←→↑↓†‡¬ℓ",
    "sim le ge ne approx infty pm times div cdot cdot sum prod partial Delta surd in leftarrow rightarrow uparrow "
    "downarrow dagger ddagger neg ell",
)
_SIGNS = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # at the start of a row they would be arguments of \\
    **{sign: f"${command}$" for sign, command in _MATHS.items()},
    **_commands("\\^<>|`", "backslash asciicircum less greater bar asciigrave", "\\text{}{{}}"),
    **_commands("–—‘’“”…•¡¿", "endash emdash quoteleft quoteright quotedblleft quotedblright ellipsis bullet "
                "exclamdown questiondown", "\\text{}{{}}"),
    **_commands("°µ€£¥¢§¶©®™‰№½¼¾℃", "degree mu euro sterling yen cent section paragraph copyright registered "
                "trademark perthousand numero onehalf onequarter threequarters celsius", "\\text{}{{}}"),
    **_commands("ßæÆœŒøØı", "ss ae AE oe OE o O i", "\\{}{{}}"),
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "′": "$'$",
    "\u00a0": "~",
}  # fmt: skip
# LaTeX's first encoding lacks these, or builds them from parts in which a search would not find them.
_BORROWED = {
    **_commands("ðÐþÞđĐŋŊ«»‹›„‚", "dh DH th TH dj DJ ng NG guillemotleft guillemotright guilsinglleft guilsinglright "
                "quotedblbase quotesinglbase", "\\UseTextSymbol{{T1}}{{\\{}}}"),
    "ł": r"\l", "Ł": r"\L", "ї": r"\"{\i}", "Ї": r"\"{I}",
}  # fmt: skip
_BELOW = {"\u0323": r"\d", "\u0326": r"\textcommabelow", "\u0328": r"\UseTextAccent{T1}{\k}"}
_ACCENTS = _commands(
    "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0331",
    "` ' ^ ~ = u . \" r H v d c b",
)
_MATHS_ACCENTS = _commands(
    "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030c", "grave acute hat tilde bar breve dot ddot check"
)
# The places of letters in the AMS's Cyrillic font, which every TeX installation has.
_CYRILLIC = {
    **{letter: place for place, letter in enumerate("ЊЉЏЭІЄЂЋњљџэієђћЮЖЙЁѴѲЅЯюжйёѵѳѕя")},
    **{letter: place for place, letter in enumerate("АБЦДЕФГХИЈКЛМНОПЧРСТУВЩШЫЗ", 65)},
    **{letter: place for place, letter in enumerate("абцдефгхијклмнопчрстувщшыз", 97)},
    **dict(zip("ЬЪьъ", (94, 95, 126, 127), strict=True)),
}
_LETTER = re.compile(".[\u0300-\u036f]*")
_LIGATURE = re.compile(r"([-,'])(?=\1)")
_OPENING_QUOTE = re.compile(r"(?:^|(?<=[ (]))'(?=[^']+'(?:\W|$))")
_FIGURE = re.compile(r"(\(?)(<?-?(?:\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?|∞))(\)?)([^\d\s.,:;/-]{0,4})")
_CODE_WIDTH = 3.6

_DECLARING = r"""% Letters that pdflatex lacks: it borrows them from other fonts, or prints their Unicode numbers.
% xelatex and lualatex print them all in the document's own font, which must then have them.
\def\bhletter#1#2#3{\expandafter\def\csname u8:\detokenize{#1}\endcsname{\leavevmode
  \bhpdf{/Span<</ActualText<FEFF#2>>>BDC}{#3}\bhpdf{EMC}}}%
\def\bhpdf#1{\ifnum\pdfoutput>0 \pdfliteral page{#1}\fi}%
\def\bhcyrillic#1{\font\bhfont=wncyr10 at 1em \bhfont\char#1 }%
\def\bhnumber#1{\font\bhfont=cmtt8 at 0.8em \bhfont[U+#1]}%"""


@lru_cache(4096)
def _letter(letter: str) -> str | None:
    """One character with its accents; None if it must be declared."""
    if letter in _SIGNS or letter.isascii():
        return _SIGNS.get(letter, letter)
    if (kind := unicodedata.decomposition(letter[0])[:4]) in ("<sub", "<sup"):
        plain = _letter(unicodedata.normalize("NFKC", letter))
        return plain and rf"\text{'sub' if kind == '<sub' else 'super'}script{{{plain}}}"
    base, *marks = list(unicodedata.normalize("NFD", letter))
    latin = base.isascii() and base.isalpha()
    if latin and len(marks) == 1 and marks[0] in _ACCENTS:
        dotless = base == "i" and unicodedata.combining(marks[0]) == 230  # under an accent above
        return f"{_ACCENTS[marks[0]]}{{{chr(92) * dotless}{base}}}"
    if (latin or base in _GREEK) and all(mark in _MATHS_ACCENTS for mark in marks):  # only these can be stacked
        stacked = _GREEK.get(base, rf"\mathrm{{{base}}}")
        for mark in marks:
            stacked = f"{_MATHS_ACCENTS[mark]}{{{stacked}}}"
        return f"${stacked}$"
    return None


def _letters(text: str) -> list[str]:
    """A character whose accents LaTeX cannot place is followed by them."""
    letters = _LETTER.findall(unicodedata.normalize("NFC", printable(text)))
    return [part for letter in letters for part in ([letter] if _letter(letter) else letter)]


@lru_cache(4096)
def _borrowed(letter: str) -> str | None:
    """How pdflatex can draw a character that must be declared; None if it cannot."""
    if letter in _BORROWED:
        return _BORROWED[letter]
    base, *marks = list(letter if letter in _CYRILLIC else unicodedata.normalize("NFD", letter))
    if base in _CYRILLIC and all(mark in _ACCENTS for mark in marks):
        return "".join(_ACCENTS[mark] for mark in marks) + rf"{{\bhcyrillic{{{_CYRILLIC[base]}}}}}"
    if marks and marks[0] in _BELOW and (above := _letter("".join([base, *marks[1:]]))):
        return f"{_BELOW[marks[0]]}{{{above}}}"
    return None


def declarations(source: str) -> list[str]:
    """Lines that teach pdflatex each character of `source` that is not ASCII. A search in the PDF finds them."""
    lines = []
    for letter in sorted(letter for letter in set(source) if not letter.isascii()):
        drawn = _borrowed(letter) or rf"\bhnumber{{{ord(letter):04X}}}"
        lines.append(rf"\bhletter{{{letter}}}{{{letter.encode('utf-16-be').hex()}}}{{{drawn}}}%")
    return [_DECLARING, *lines] if lines else []


def width(text: str, figure: bool = False) -> float:
    """In ems, as `escaped` sets the text or, for a `figure` or a piece of one, as `number` does."""
    if figure and text.isascii() and "e" in text and (found := re.fullmatch(r"(.*\d)e([-+]\d+)(.*)", text)):
        digits, exponent, rest = found.groups()
        return width(digits + rest, True) + 1.85 + 0.7 * ("-" in exponent) + 0.45 * len(exponent.lstrip("+-0"))
    signs = (0.445 * text.count("-") - 0.07 * text.count("*")) * figure
    if text.isascii():
        return text_width(text) + signs
    return signs + sum(text_width(one[0]) if _letter(one) or _borrowed(one) else _CODE_WIDTH for one in _letters(text))


def escaped(text: str, room: float = float("inf")) -> str:
    """Words that are wider than `room` ems may break: after punctuation if that is enough, or else anywhere."""

    def breakable(word: str, cuts: tuple[str, ...] = (r"(?<=[_:/,(])|(?=\[)",)) -> str:
        if width(word) <= room:
            return "".join(_letter(one) or one for one in _letters(word))
        pieces = [breakable(piece, ()) for piece in re.split(cuts[0], word)] if cuts else map(escaped, _letters(word))
        return r"\allowbreak{}".join(filter(None, pieces))

    words = _OPENING_QUOTE.sub("‘", text).split(" ")
    # Two spaces must not pass for one, and TeX's wider space after a full stop is not wanted after "Inc."
    return _LIGATURE.sub(r"\1{}", " ".join(breakable(word) or "{}" for word in words)) if text else ""


def number(text: str) -> str | None:
    """A figure in mathematical type, with any brackets and stars; None if it is no figure."""
    if text == MISSING:
        return "--"
    if not (found := _FIGURE.fullmatch(text)):
        return None
    opening, figure, closing, stars = found.groups()
    figure = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", figure).replace(r"<1{\times}", "<")
    figure = figure.replace(",", "{,}").replace("∞", r"\infty").replace("<", "{<}")
    if stars.strip("*"):
        return rf"${opening}{figure}{closing}$\textsuperscript{{{escaped(stars)}}}"
    return f"${opening}{figure}{closing}{stars and '{}' * ('^' in figure) + f'^{{{stars}}}'}$"
