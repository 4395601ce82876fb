"""Effects in plain terms: slopes, means, comparisons and turning points, on a grid of cases."""
