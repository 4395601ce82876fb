"""The former home of the solver."""

from betahat.estimation.solver.solving import dropped_phrase, guess_and_slices, solve

__all__ = ["dropped_phrase", "guess_and_slices", "solve"]
