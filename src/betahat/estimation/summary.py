"""The former home of summaries."""

from betahat.estimation.solver.summary import Recipe, Summary, summarise

__all__ = ["Recipe", "Summary", "summarise"]
