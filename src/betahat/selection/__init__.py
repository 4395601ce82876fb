"""Model search: every candidate is scored from the full model's factor, so on the same rows and without the data."""
