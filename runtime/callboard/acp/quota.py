"""When a usage limit ends. Agents say so in the error, or only in a `quota/status_update`."""

import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from callboard.acp.wire import take


def seconds_to_reset(data: Any, quota: Any) -> float | None:
    """From an error's `data`, or else from the last of the spent meters in `quota`."""
    spent = [
        meter
        for pool in take(quota, "pools", list)
        for meter in take(pool, "meters", list)
        if take(meter, "status", str) == "exceeded"
    ]
    left = _seconds_left(data) or max(map(_seconds_left, spent), default=0)
    return left if left > 0 else None


def _seconds_left(meter: Any) -> float:
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        at = meter["resetsAt"]
        return (
            float(datetime.fromisoformat(at).timestamp() if isinstance(at, str) else at)
            - time.time()
        )
    return 0
