"""Autocorrelation and autoregressions: their order, cycles, spectrum, forecasts and turning points."""
