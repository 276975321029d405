"""What Callboard adds to an outside agent, which is the tests' scripted one."""

from collections.abc import Iterator

from benchmarks.harness import Row, isolated

WAKES, SESSIONS = 30, 20


def measure() -> Iterator[Row]:
    wake = isolated("outside:wake_up", WAKES)
    yield Row(
        f"From a signal to the prompt that wakes an outside agent, {WAKES} times",
        f"median {wake['median_ms']:.0f} ms, slowest {wake['most_ms']:.0f} ms",
        "",
        "50 ms",
        wake["median_ms"] < 50,
    )
    memory = isolated("outside:memory", SESSIONS)
    yield Row(
        f"Memory beside the agents' own, with {SESSIONS} in the middle of their turns",
        f"{memory['added_mb']:.0f} MB more than an idle runtime",
        f"{memory['all_mb']:.0f} MB with that runtime",
        "100 MB",
        memory["added_mb"] < 100,
    )
