"""What a handoff costs apart from its model call, and what it gives back."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, contest, isolated

FEW, MANY = 10, 1000
WINDOW = 128_000


def measure() -> Iterator[Row]:
    found = contest({jobs: partial(isolated, "handoff:move", jobs) for jobs in (FEW, MANY)})
    few, many = (found[jobs]["seconds"] * 1000 for jobs in (FEW, MANY))
    yield Row(
        f"A handoff with {FEW} and {MANY:,} live jobs",
        f"{few:.1f} and {many:.1f} ms",
        f"{many / few:.1f}x",
        "within 3x",
        many < 3 * few,
    )

    found = contest({turn: partial(isolated, "handoff:check", turn) for turn in (FEW, MANY)})
    early, late = (found[turn]["seconds"] * 1e6 for turn in (FEW, MANY))
    yield Row(
        f"The health check at turn {FEW} and {MANY:,}",
        f"{early:.0f} and {late:.0f} µs",
        f"{late / early:.2f}x",
        "the same, within 25%",
        late < 1.25 * early,
    )

    held = isolated("handoff:memory")
    yield Row(
        f"Memory for a transcript of {held['transcript_mb']:.1f} MB",
        f"{held['before_mb']:.2f} MB before its handoff, {held['after_mb']:.2f} MB after",
        f"{1 - held['after_mb'] / held['before_mb']:.0%} freed",
        "90%",
        held["after_mb"] < 0.1 * held["before_mb"],
    )

    for items in (FEW, MANY):
        tokens = isolated("handoff:first_prompt", WINDOW, items)
        yield Row(
            f"A successor's first prompt, with {items:,} live jobs and the longest narrative",
            f"{tokens['first']:,} tokens, in place of {tokens['last']:,}",
            f"{tokens['first'] / WINDOW:.1%} of {WINDOW:,}",
            "10%",
            tokens["first"] < 0.1 * WINDOW,
        )
