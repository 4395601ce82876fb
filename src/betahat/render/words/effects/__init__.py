"""The English of effects: the claims of `effects` and `explain`, and the notes under the tables."""

from betahat.render.words.effects import claims, notes
from betahat.render.words.effects.claims import interval_words

__all__ = ["claims", "interval_words", "notes"]
