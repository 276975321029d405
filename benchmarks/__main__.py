"""python -m benchmarks [SUITE ...]: prints a Markdown table, and exits 1 if a target is missed."""

import sys

from benchmarks import (
    agents,
    commands,
    everyday,
    feed,
    frameworks,
    functions,
    graphs,
    handoff,
    interfaces,
    mcp,
    outside,
    page,
    processes,
    queues,
    startup,
    tasks,
    teams,
    workflows,
    writeback,
)
from benchmarks.harness import report

SUITES = {
    "everyday": everyday.measure,
    "slow-disk": everyday.on_a_slow_disk,
    "functions": functions.measure,
    "workflows": workflows.measure,
    "commands": commands.measure,
    "startup": startup.measure,
    "feed": feed.measure,
    "page": page.measure,
    "agents": agents.measure,
    "outside": outside.measure,
    "frameworks": frameworks.measure,
    "graphs": graphs.measure,
    "handoff": handoff.measure,
    "teams": teams.measure,
    "tasks": tasks.measure,
    "writeback": writeback.measure,
    "mcp": mcp.measure,
    "processes": processes.measure,
    "queues": queues.measure,
    "interfaces": interfaces.measure,
}

sys.exit(report(SUITES, sys.argv[1:]))
