"""Tests, intervals, predictions, the posterior and effects: functions of an estimate."""
