"""The one list of features. Each may use the services of those before it.

Services are consulted, and react to an event, in this order, whichever was loaded first.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from callboard.kernel.manifest import Manifest
from callboard.page.feature import page_of

if TYPE_CHECKING:
    from callboard.kernel.operations import Operation, Request

_LISTED = (
    "kernel.manifest:KERNEL",
    "sessions.feature:SESSIONS",
    "actors.feature:ACTORS",
    "waits.feature:WAITS",
    "jobs.feature:JOBS",
    "client.feature:CLIENT",
    "queues.feature:QUEUES",
    "workflows.feature:WORKFLOWS",
    "checkpoints.feature:CHECKPOINTS",
    "agents.feature:AGENTS",
    "schedules.feature:SCHEDULES",
    "teams.feature:TEAMS",
    "handoff.feature:HANDOFF",
    "tasks.feature:TASKS",
    "writeback.feature:WRITEBACK",
    "learning.feature:LEARNING",
    "mcp.feature:MCP",
    "acp.feature:ACP",
    "client.feature:SNAPSHOT",
)
_MANIFESTS: list[Manifest] = [resolve_name(f"callboard.{each}") for each in _LISTED]
FEATURES = (*_MANIFESTS, page_of(_MANIFESTS))


def operations(listed: Iterable[Manifest] = FEATURES) -> Iterator["Operation[..., Any, Any]"]:
    """Imports each feature as it comes to it."""
    return (each for feature in listed for each in feature.loaded.operations)


@cache
def request_named(op: str) -> type["Request[Any]"]:
    """Raises KeyError if there is none, so that wrong names are not kept."""
    subject = op.partition(".")[0]

    def unlikely(each: Manifest) -> bool:
        return not (each.eager or subject in each.kinds or each.name.startswith(subject))

    for each in operations(sorted(FEATURES, key=unlikely)):
        if each.name == op:
            return each.request
    raise KeyError(op)
