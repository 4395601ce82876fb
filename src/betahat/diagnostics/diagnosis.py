"""TRANSITIONAL: the old names, until the report has moved to `checkup`."""

from typing import Any

from betahat.api.diagnosis import Diagnosis
from betahat.diagnostics.checkup import run_checks


def diagnose(*arguments: Any) -> Diagnosis:
    return Diagnosis(run_checks(*arguments))
