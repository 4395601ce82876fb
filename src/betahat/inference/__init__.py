"""Tests, intervals and predictions: functions of an estimate."""
