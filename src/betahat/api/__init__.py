"""The public calls: docstrings and a few lines each, over the layers below."""
