"""Frames and files, as re-readable batches of columns."""
