"""How well a model predicts rows that it has not seen: folds, cross-validation, and scores on new data."""
