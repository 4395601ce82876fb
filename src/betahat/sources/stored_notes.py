"""The former home of these notes."""

from betahat.sources.notes import MidnightsRefused, PercentAsWritten, ZonedTimes

__all__ = ["MidnightsRefused", "PercentAsWritten", "ZonedTimes"]
