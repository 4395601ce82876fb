"""The posterior, with or without informative priors; probabilities of events; and stated models."""
