"""What `make test` leaves to `make test-slow`. A single test says so with `@pytest.mark.slow`."""

from fnmatch import fnmatch
from pathlib import Path

_BY_NATURE = {
    "kill campaigns": ["campaign/*", "*/test_kills.py", "mcp/test_shards.py"],
    "a Temporal server": ["queues/*"],
    "a browser": ["ui/*"],
    "Node": ["mcp/test_typescript.py"],
    "a wheel, or the last release": ["test_package.py", "test_upgrade.py", "test_release.py"],
    "the largest sizes": ["test_limits.py", "faults/test_disk.py"],
}
_QUICK_SLICE = ["ui/test_views.py", "queues/test_bad_input.py"]
_QUICK_SEEDS = 2


def is_slow(item):
    path = item.path.relative_to(Path(__file__).parent).as_posix()
    if path in _QUICK_SLICE:
        return False
    if hasattr(item, "callspec") and item.callspec.params.get("seed", 0) >= _QUICK_SEEDS:
        return True
    return any(fnmatch(path, pattern) for patterns in _BY_NATURE.values() for pattern in patterns)
