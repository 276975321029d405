"""What a plan costs beside a plain Git commit, and how `learning_status` grows."""

from collections.abc import Iterator

from benchmarks.harness import Row, isolated

WRITTEN, SIZES = 24, (100, 10_000)
FEW, MANY = 500, 5000


def measure() -> Iterator[Row]:
    for files in SIZES:
        found = isolated("writeback:plan", files, WRITTEN)
        ours, git, durable = (found[each] * 1e3 for each in ("plan_s", "git_s", "durable_git_s"))
        yield Row(
            f"A plan of {WRITTEN} files, in a repository of {files:,}",
            f"{ours:,.0f} ms; `git add` and `git commit` {git:,.0f} ms, "
            f"or {durable:,.0f} ms with `core.fsync=all`",
            f"{ours / git:.1f}x Git's time",
            "within 3x",
            ours <= 3 * git,
        )

    found = isolated("writeback:status", FEW, MANY)
    few, many = found["few_s"] * 1e3, found["many_s"] * 1e3
    yield Row(
        f"`learning_status` on {FEW} and {MANY:,} records",
        f"{few:,.0f} and {many:,.0f} ms",
        f"{many / few:.1f}x",
        f"linear: within {1.25 * MANY / FEW:g}x",
        many / few <= 1.25 * MANY / FEW,
    )
    sizes = found["few_bytes"], found["many_bytes"]
    yield Row(
        "Its reply at those sizes",
        f"{sizes[0]:,} and {sizes[1]:,} bytes",
        f"{sizes[1] / sizes[0]:.2f}x",
        "the same, within 10%",
        sizes[1] < 1.1 * sizes[0],
    )
