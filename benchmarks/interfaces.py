"""Every feature through every interface that offers it, at three sizes.

Handles and tools do the whole of a workload, and their figure is the time for an item. The command
line and the page then take one look at what it has left, and their figure is the time for that.
"""

from collections.abc import Iterator

from benchmarks.contestants.workloads import FEATURES, SCALES, Feature
from benchmarks.harness import Row, isolated

WORKERS = ("Trio", "asyncio", "sync", "attached", "MCP")
LOOKERS = ("CLI", "page")
MOST_GROWTH = 2  # Of the time for an item, from the usual size to ten times that.


def _time(seconds: float) -> str:
    micros = seconds * 1e6
    return f"{micros:.3g} µs" if micros < 999 else f"{micros / 1e3:,.1f} ms"


def _row(title: str, feature: Feature, found: dict[str, list[float]]) -> Row:
    figures, ratios, steep = [], [], []
    for way, (small, usual, large) in found.items():
        if way in LOOKERS:
            figures.append(f"{way} {' / '.join(map(_time, (small, usual, large)))}")
        elif way == "Trio":
            figures.append(f"a {feature.item} {' / '.join(map(_time, (small, usual, large)))}")
        else:
            each = (ours / trio for ours, trio in zip(found[way], found["Trio"], strict=True))
            ratios.append(f"{way} {' / '.join(f'{ratio:.1f}' for ratio in each)}x")
        growth = large / usual / (SCALES[2] / SCALES[1] if way in LOOKERS else 1)
        if growth > MOST_GROWTH:
            steep.append(f"{way} grows {growth:.1f}x faster than the work")
    sizes = " / ".join(f"{feature.size(scale):,}" for scale in SCALES)
    result = "; ".join(ratios + steep)
    return Row(f"{title}, {sizes}", "; ".join(figures), result, "linear", not steep)


def measure() -> Iterator[Row]:
    seconds: dict[str, float] = {}
    for way in WORKERS:
        seconds |= isolated("interfaces:through", way, list(FEATURES))
    for title, feature in FEATURES.items():
        ways = (way for way in (*WORKERS, *LOOKERS) if f"{title}|{way}|1" in seconds)
        found = {way: [seconds[f"{title}|{way}|{scale}"] for scale in SCALES] for way in ways}
        yield _row(title, feature, found)
