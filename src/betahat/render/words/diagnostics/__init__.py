"""The English of diagnostics: the checks' findings, their advice, and the notes under tables."""

from betahat.render.words.diagnostics import tables
from betahat.render.words.diagnostics.findings import sentence
from betahat.render.words.diagnostics.remedies import advice

__all__ = ["advice", "sentence", "tables"]
