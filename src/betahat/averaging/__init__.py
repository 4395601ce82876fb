"""Bayesian model averaging under Zellner's g-prior: every submodel counts, by its posterior probability."""
