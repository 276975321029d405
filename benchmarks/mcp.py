"""What our MCP server adds to a bare one on the same SDK, and what idle clients cost."""

from collections.abc import Iterator

from benchmarks.harness import Row, contest, isolated

CLIENTS = 10
IDLE_S = 15  # The system counts CPU time in hundredths of a second.


def _against_bare(work: str, ours_s: float, bare_s: float, within: float | None) -> Row:
    digits = 2 if bare_s < 0.01 else 0
    figures = f"{ours_s * 1e3:,.{digits}f} ms; a bare server {bare_s * 1e3:,.{digits}f} ms"
    result = f"{ours_s / bare_s:.1f}x its time"
    if within is None:
        return Row(work, figures, result)
    return Row(work, figures, result, f"within {within:g}x", ours_s <= within * bare_s)


def measure() -> Iterator[Row]:
    ours, bare = contest(
        {"ours": lambda: isolated("mcp:start", True), "bare": lambda: isolated("mcp:start", False)}
    ).values()
    for work, key in (
        ("The MCP handshake and list of tools", "handshake_s"),
        ("The same and a first call, with no daemon running", "first_call_s"),
    ):
        yield _against_bare(work, ours[key], bare[key], 2)

    found = isolated("mcp:calls")
    for tool, within in (("todo_list", 3), ("job_list", 3), ("job_start", None)):
        yield _against_bare(
            f"`{tool}` over MCP, against an echo", found[tool], found["echo"], within
        )

    share = isolated("mcp:idle", CLIENTS, IDLE_S)["cpu_share"]
    yield Row(
        f"The daemon with {CLIENTS} MCP clients connected, for {IDLE_S} s",
        f"{share * IDLE_S * 1e3:.0f} ms of CPU",
        f"{share:.2%} of a core",
        "under 0.1%",
        share < 0.001,
    )
