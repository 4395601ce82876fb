"""The posterior under the reference prior, probabilities of events, and models that are stated rather than fitted."""
