"""A panel as SVG to stand inside a page. Its text stays text, which the reader's own fonts draw in any script."""

from __future__ import annotations

import base64
import io
import re
from dataclasses import replace
from xml.etree import ElementTree

from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.ticker import FixedLocator
from PIL import Image

from betahat.render.figures.style import SIZE, Panel, figure_of, styled
from betahat.table import printable
from betahat.table.html import RIGHT_TO_LEFT

_DPI = 170  # of the clouds of points, which alone are images
_PNG = "data:image/png;base64,"
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))


def inline_svg(panel: Panel, prefix: str) -> str:
    """`prefix` keeps this picture's ids apart from those of the others in the page."""
    root = ElementTree.fromstring(_drawn(panel))
    names: dict[str, str] = {}

    def renamed(old: str) -> str:
        return names.setdefault(old, f"{prefix}-{len(names)}")

    for element in root.iter():
        element.tag = _local(element.tag)
        element.tail = None
        element.text = isolated(element.text or "") if element.tag == "text" else None
        element[:] = [child for child in element if _local(child.tag) != "style"]  # it would style the whole page
        given, element.attrib = element.attrib, {}
        for qualified, value in given.items():
            key = _local(qualified)
            if key == "id":
                if element.tag in ("g", "image"):
                    continue
                value = renamed(value)
            elif key == "href":
                value = _in_few_colours(value) if value.startswith(_PNG) else f"#{renamed(value[1:])}"
            elif key == "clip-path":
                value = f"url(#{renamed(value[5:-1])})"
            elif key == "style":
                value = _without_typeface(value)
            elif key in ("d", "x", "y"):
                value = re.sub(r"(\.\d\d)\d+", r"\1", " ".join(value.split()))
            element.set(key, value)
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": printable(panel.title)}
    return ElementTree.tostring(root, encoding="unicode")


def isolated(text: str) -> str:
    """For where there can be no markup: each right-to-left name between Unicode's marks of isolation."""
    return RIGHT_TO_LEFT.sub("\u2067\\g<0>\u2069", text)


def _drawn(panel: Panel) -> bytes:
    """For one panel the tight layout is enough. With the canvas used directly, it is measured once and drawn once."""
    width, height = panel.size
    if width > SIZE[0]:  # on a phone its text would be too small to read
        panel = replace(panel, size=(SIZE[0], max(height * SIZE[0] / width, 2.7)))
    figure, drawn = figure_of([panel], layout="tight"), io.BytesIO()
    figure.set(dpi=_DPI, frameon=False)
    with styled():
        if isinstance(figure.axes[0].yaxis.get_major_locator(), FixedLocator):
            figure.draw_without_rendering()  # names narrow the axes, which changes the ticks that must then fit
        FigureCanvasSVG(figure).print_svg(drawn, metadata=_NO_METADATA)  # type: ignore[no-untyped-call]
    return drawn.getvalue()


def _local(name: str) -> str:
    """HTML knows SVG's names without their namespaces."""
    return name.rpartition("}")[2]


def _without_typeface(style: str) -> str:
    """The page's own typeface then shows through. Matplotlib spells a font in one property or, since 3.10, several."""
    style = re.sub(
        r"font: (?:(\d+) )?([\d.]+px) [^;]*", lambda m: f"font-weight: {m[1] or 400}; font-size: {m[2]}", style
    )
    return re.sub(r"font-family: [^;]*;? ?", "", style)


def _in_few_colours(address: str) -> str:
    """A palette makes a cloud of points a third of the size, and no different to the eye."""
    image = Image.open(io.BytesIO(base64.b64decode(address.removeprefix(_PNG))))
    smaller = io.BytesIO()
    image.quantize(128, Image.Quantize.FASTOCTREE).save(smaller, "png")
    return _PNG + base64.b64encode(smaller.getvalue()).decode()
