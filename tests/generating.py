"""The settings of the tests on generated input. BETAHAT_EXAMPLES asks for a longer run, on fresh examples."""

import os
from datetime import timedelta

from hypothesis import HealthCheck, settings

_EXAMPLES = int(os.environ.get("BETAHAT_EXAMPLES", "0"))
generated = settings(
    max_examples=_EXAMPLES or 150,
    derandomize=not _EXAMPLES,
    database=None,
    deadline=timedelta(seconds=20),
    suppress_health_check=list(HealthCheck),
)
