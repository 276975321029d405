"""python -m benchmarks [SUITE ...]: prints a Markdown table, and exits 1 if a target is missed."""

import sys

from benchmarks import (
    agents,
    commands,
    feed,
    functions,
    handoff,
    interfaces,
    mcp,
    page,
    processes,
    queues,
    tasks,
    teams,
    writeback,
)

SUITES = {
    "functions": functions.measure,
    "commands": commands.measure,
    "feed": feed.measure,
    "page": page.measure,
    "agents": agents.measure,
    "handoff": handoff.measure,
    "teams": teams.measure,
    "tasks": tasks.measure,
    "writeback": writeback.measure,
    "mcp": mcp.measure,
    "processes": processes.measure,
    "queues": queues.measure,
    "interfaces": interfaces.measure,
}


def main() -> int:
    chosen = sys.argv[1:] or list(SUITES)
    if unknown := set(chosen) - set(SUITES):
        sys.exit(f"No such suite: {', '.join(unknown)}. Choose from: {', '.join(SUITES)}.")
    print("| Work | Measured | Result | Target |\n|---|---|---|---|")
    missed = False
    for name in chosen:
        for row in SUITES[name]():
            missed |= row.met is False
            verdict = " (missed)" if row.met is False else ""
            print(
                f"| {row.work} | {row.figures} | {row.result} | {row.target}{verdict} |", flush=True
            )
    return int(missed)


sys.exit(main())
