"""What is timed. Each function runs in a fresh process, in an empty folder, and returns figures."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

ROUND_TRIPS = 300


@contextmanager
def timed(figures: dict[str, float], name: str, per: int = 1) -> Iterator[None]:
    started = time.perf_counter()
    yield
    figures[name] = (time.perf_counter() - started) / per
