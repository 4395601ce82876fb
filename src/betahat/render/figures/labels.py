"""Users' names and levels, cut to the room that a picture has for them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from betahat.table import printable
from betahat.table.cells import cell_width


def short(text: str, most: int = 36, among: Iterable[str] = ()) -> str:
    """At most so many cells wide. It keeps its ends, and the places where it starts to differ from those it is `among`.

    >>> short("Total household income before taxes", 20)
    'Total househo… taxes'
    >>> short("satisfaction with the price of the product", 28, ["satisfaction with the look of the product"])
    'satisfacti…he price of t…uct'
    """
    text = printable(text)
    if cell_width(text) <= most:
        return text
    forks = {0, *(_first_difference(text, printable(other)) for other in among)}

    def remoteness(place: int) -> float:
        """What follows a fork says more than what leads up to it."""
        end = 2 * (len(text) - place) * (1 if forks <= {0, len(text)} else 1.5)
        return min(end, *(place - fork if place >= fork else 3 * (fork - place) for fork in forks))

    kept, label = ["\0"] * len(text), "…"
    for place in sorted(range(len(text)), key=remoteness):
        kept[place] = text[place]
        longer = re.sub("\0+", "…", "".join(kept))
        if cell_width(longer) > most:
            break
        label = longer
    return label


def _first_difference(a: str, b: str) -> int:
    return next((place for place, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def shortened(texts: Sequence[str], most: int) -> list[str]:
    """Labels that differ wherever the texts do; as a last resort, by a number."""
    labels = [short(text, most, texts) for text in texts]
    if len(set(labels)) < len(set(texts)):
        return [f"{short(text, most - 5, texts)} ({place})" for place, text in enumerate(texts, 1)]
    return labels
