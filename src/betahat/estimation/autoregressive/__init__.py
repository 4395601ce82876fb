"""Regression with autoregressive errors, by exact maximum likelihood. docs/autoregressive-errors.md has the method."""
