"""Whether a model suits its rows: influence, collinearity, and checks that name their remedy."""
