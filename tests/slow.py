"""What `make test` leaves to `make test-slow`. A single test says so with `@pytest.mark.slow`."""

from fnmatch import fnmatch
from pathlib import Path

_BY_NATURE = {
    "kill campaigns": [
        "campaign/*",
        "*/test_kills.py",
        "mcp/test_shards.py",
        "jobs/test_crashes.py",
    ],
    "fuzzing a server": ["client/feed/test_fuzz.py"],
    "many programs on one store": [
        "cli/test_agent.py",
        "cli/test_handoff.py",
        "cli/test_live.py",
        "cli/test_teams.py",
        "cli/test_terminal.py",
        "client/test_attaching.py",
        "client/test_daemon.py",
        "client/feed/test_watching.py",
        "mcp/test_doctor.py",
        "mcp/test_hooks.py",
        "writeback/test_races.py",
    ],
    "GNU parallel, and other shells": ["cli/test_parallel.py", "cli/test_completion.py"],
    "a provider's SDK, or mypy": [
        "agents/models/*",
        "*/test_providers.py",
        "client/hosts/test_types.py",
        "test_extras.py",
    ],
    "outside agents, several to a test": ["acp/test_handoff.py", "acp/test_watching.py"],
    "an agent framework": ["integrations/*"],
    "a Temporal server": ["queues/*", "kernel/test_queue_actors.py"],
    "a browser": ["ui/*"],
    "Node": ["mcp/test_typescript.py"],
    "a wheel, or the last release": ["test_package.py", "test_upgrade.py", "test_release.py"],
    "the largest sizes": ["test_limits.py", "faults/test_disk.py"],
}
_QUICK_SLICE = [
    "integrations/test_agent_run.py",
    "queues/test_bad_input.py",
    "queues/test_protocol.py",
]
_QUICK_SEEDS = 2


def is_slow(item):
    path = item.path.relative_to(Path(__file__).parent).as_posix()
    if path in _QUICK_SLICE:
        return False
    if hasattr(item, "callspec") and item.callspec.params.get("seed", 0) >= _QUICK_SEEDS:
        return True
    return any(fnmatch(path, pattern) for patterns in _BY_NATURE.values() for pattern in patterns)
