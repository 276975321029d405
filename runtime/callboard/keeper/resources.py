"""What a process hands down beside its environment: its niceness, CPUs and limits."""

from __future__ import annotations

import os
import resource
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from callboard.keeper.log import Message

# Not RLIMIT_LOCKS, which carries a command's mark, and which `resource` does not name.
_LIMITS = {
    name.removeprefix("RLIMIT_"): number
    for name, number in sorted(vars(resource).items())
    if name.startswith("RLIMIT_") and name not in ("RLIMIT_OFILE", "RLIMIT_LOCKS")
}


def own() -> Message:
    """As JSON would give it back. Linux keeps some for each thread: these are the main one's."""
    pid = os.getpid()
    return {
        "niceness": os.getpriority(os.PRIO_PROCESS, pid),
        "cpus": sorted(os.sched_getaffinity(pid)) if hasattr(os, "sched_getaffinity") else [],
        "limits": {name: list(resource.getrlimit(number)) for name, number in _LIMITS.items()},
    }


def take_on(wanted: Message) -> Iterator[str]:
    """Come as near to `wanted` as the system allows, and name each shortfall."""
    for name, number in _LIMITS.items():
        held = resource.getrlimit(number)
        soft, hard = wanted["limits"].get(name, held)
        try:
            resource.setrlimit(number, (soft, hard))
        except (ValueError, OSError):
            nearest = min(soft, hard, held[1], key=_size)
            resource.setrlimit(number, (nearest, min(hard, held[1], key=_size)))
            if nearest != soft:
                yield f"RLIMIT_{name} {_shown(nearest)}, not {_shown(soft)}"
            else:
                yield f"a hard RLIMIT_{name} of {_shown(held[1])}, not {_shown(hard)}"
    try:
        os.setpriority(os.PRIO_PROCESS, 0, wanted["niceness"])
    except OSError:
        yield f"niceness {os.getpriority(os.PRIO_PROCESS, 0)}, not {wanted['niceness']}"
    if wanted["cpus"] and hasattr(os, "sched_setaffinity"):
        with suppress(OSError):  # None of them is in our cpuset.
            os.sched_setaffinity(0, wanted["cpus"])
        if (cpus := sorted(os.sched_getaffinity(0))) != wanted["cpus"]:
            yield f"CPUs {cpus}, not {wanted['cpus']}"


def _size(limit: int) -> float:
    return float("inf") if limit == resource.RLIM_INFINITY else limit


def _shown(limit: int) -> str:
    return "unlimited" if limit == resource.RLIM_INFINITY else str(limit)
