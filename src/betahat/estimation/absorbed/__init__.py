"""Absorbed factors: each level has its effect, as a dummy would give it, but no column in the design."""
