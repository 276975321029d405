"""What a task's save costs beside a Git commit, and whether picking it up slows with age."""

from collections.abc import Iterator

from benchmarks.harness import Row, isolated

FILES, CHANGED = 10_000, 10
YOUNG, OLD = 10, 1000
MANIFEST_BYTES, REPLY_BYTES = 8000, 8000


def measure() -> Iterator[Row]:
    # One process each, which takes its own medians, since setting up is many seconds long.
    found = isolated("tasks:save", FILES, CHANGED)
    ours, command, git = (found[each] * 1e3 for each in ("save_s", "command_s", "git_s"))
    yield Row(
        f"A save with {CHANGED} of {FILES:,} files changed",
        f"{ours:,.0f} ms; `git add -A && git commit` {git:,.0f} ms",
        f"{ours / git:.1f}x Git's time",
        "within 3x",
        ours <= 3 * git,
    )
    yield Row(
        "The same by `callboard task save`, with the store open",
        f"{command:,.0f} ms",
        f"{command / git:.1f}x Git's time",
    )
    added, changed = found["added_bytes"], found["changed_bytes"]
    yield Row(
        "What that save adds to the task's folder",
        f"{added:,.0f} bytes, for {changed:,.0f} in changed files",
        f"{added / changed:.2f}x",
        f"those bytes, and under {MANIFEST_BYTES // 1000} KB",
        added < changed + MANIFEST_BYTES,
    )

    found = isolated("tasks:advance", YOUNG, OLD)
    young, old = found["young_s"] * 1e3, found["old_s"] * 1e3
    yield Row(
        f"`task_advance` at version {YOUNG} and {OLD:,}",
        f"{young:.1f} and {old:.1f} ms",
        f"{old / young:.2f}x",
        "the same, within 25%",
        old < 1.25 * young,
    )
    sizes = found["young_bytes"], found["old_bytes"]
    yield Row(
        "Its reply at those versions",
        f"{sizes[0]:,} and {sizes[1]:,} bytes",
        f"{max(sizes) / 1000:.1f} KB",
        f"under {REPLY_BYTES // 1000} KB",
        max(sizes) < REPLY_BYTES,
    )
