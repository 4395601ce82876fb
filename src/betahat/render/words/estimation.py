"""The notes on which rows and columns a fit was given, what they identify, and its covariance."""

from __future__ import annotations

from betahat.errors import counted, listing, quoted
from betahat.estimation.notes import (
    ClusteredBy,
    ConstantWithin,
    LeftOutOfDot,
    OwnEffects,
    Reference,
    RowsExcluded,
    SerialErrors,
    Unidentified,
)
from betahat.note import words
from betahat.spelling import option

_FEW_CLUSTERS = 30
_FEW_PERIODS = 20
_FAULTS = {
    "empty": ("is empty", "are empty"),
    "constant": ("is constant", "are constant"),
    "identifier": ("looks like an identifier", "look like identifiers"),
    "free text": ("is free text", "are free text"),
    "no values": ("holds neither numbers, dates nor text", "hold neither numbers, dates nor text"),
}


@words(LeftOutOfDot)
def left_out_of_dot(note: LeftOutOfDot) -> str:
    by_fault = {fault: [name for name, found in note.columns if found == fault] for fault in _FAULTS}
    parts = (f"{quoted(names)} {_FAULTS[fault][len(names) > 1]}" for fault, names in by_fault.items() if names)
    way_in = " A column that the formula names is never left out." * bool(by_fault["identifier"])
    return f"Left out of the '.' in the formula: {'; '.join(parts)}.{way_in}"


@words(RowsExcluded)
def rows_excluded(note: RowsExcluded) -> str:
    return f"Excluded by request: row{'s' * (len(note.rows) > 1)} {listing(note.rows, 12)}."


@words(ClusteredBy)
def clustered_by(note: ClusteredBy) -> str:
    names, counts = zip(*note.ways, strict=True)
    text = f"Standard errors are clustered by {listing(names)}: {listing(f'{count:,}' for count in counts)} clusters"
    if note.bias_reduced:
        text += ", with Bell and McCaffrey's correction (CR2), so each test has its own df, by Satterthwaite's rule."
    else:
        text += f", so t and F have {min(counts) - 1:,} df."
    if min(counts) < _FEW_CLUSTERS and not note.bias_reduced:
        text += f" With fewer than {_FEW_CLUSTERS} clusters they tend to be too small"
        text += f"; {option('cov', 'CR2')} allows for that." if len(names) == 1 else "."
    if note.singletons:
        text += f" They leave out {counted(note.singletons, 'row')} that a level's own effect fits exactly."
    if note.repaired:
        text += (
            " The ways add up to a negative variance in some direction, which is taken as 0, so treat them as rough."
        )
    return text


@words(SerialErrors)
def serial_errors(note: SerialErrors) -> str:
    order = f"autocorrelation up to lag {note.lag:,} in the order of {note.time or 'the rows'}"
    if note.periods is None:
        within = f", within each {note.unit}" if note.unit else ""
        return f"Standard errors are Newey and West's, for {order}{within}."
    few = f" With fewer than {_FEW_PERIODS} periods they tend to be too small." * (note.periods < _FEW_PERIODS)
    return (
        f"Standard errors are Driscoll and Kraay's, for any correlation within a period and {order}: "
        f"{note.periods:,} periods, so t and F have {note.periods - 1:,} df.{few}"
    )


@words(OwnEffects)
def own_effects(note: OwnEffects) -> str:
    return (
        f"The standard errors of {listing(note.terms)} are undefined: each {note.group} has an effect of its own, "
        "so its residuals cancel, and say nothing of how far that effect is off."
    )


@words(ConstantWithin)
def constant_within(note: ConstantWithin) -> str:
    are, have, they, their = ("are", "have", "they", "their") if len(note.terms) > 1 else ("is", "has", "it", "its")
    return (
        f"{listing(note.terms, 20)} {are} aliased, and {have} no estimate: {they} {are} constant within the levels of "
        f"{note.factor}, whose coefficients include {their} effect."
    )


@words(Reference)
def reference(note: Reference) -> str:
    are, them = ("are", "them") if len(note.columns) > 1 else ("is", "it")
    return (
        f"{listing(note.columns, 3)} {are} aliased, and {are} the reference: the other coefficients of {note.term} are "
        f"differences from {them}."
    )


@words(Unidentified)
def unidentified(note: Unidentified) -> str:
    return (
        f"The data cannot tell apart the effects of {listing(note.columns)}, so they have no estimate: any number "
        "would depend on which level was left out. Predictions, and the other coefficients, hold all the same."
    )
