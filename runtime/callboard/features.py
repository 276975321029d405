"""The one list of features. Each may use the services of those before it.

Services are consulted, and react to an event, in this order, whichever was loaded first.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from callboard.agents.feature import AGENTS
from callboard.client.feature import CLIENT, SNAPSHOT
from callboard.handoff.feature import HANDOFF
from callboard.jobs.feature import JOBS
from callboard.kernel.manifest import KERNEL, Manifest, likeliest_first
from callboard.learning.feature import LEARNING
from callboard.mcp.feature import MCP
from callboard.page.feature import page_of
from callboard.queues.feature import QUEUES
from callboard.schedules.feature import SCHEDULES
from callboard.sessions.feature import SESSIONS
from callboard.tasks.feature import TASKS
from callboard.teams.feature import TEAMS
from callboard.waits.feature import WAITS
from callboard.writeback.feature import WRITEBACK

if TYPE_CHECKING:
    from callboard.kernel.operations import AnyOperation, Request

_LISTED = (
    KERNEL,
    SESSIONS,
    WAITS,
    JOBS,
    CLIENT,
    QUEUES,
    AGENTS,
    SCHEDULES,
    TEAMS,
    HANDOFF,
    TASKS,
    WRITEBACK,
    LEARNING,
    MCP,
    SNAPSHOT,
)
FEATURES = (*_LISTED, page_of(_LISTED))


def operations(listed: Iterable[Manifest] = FEATURES) -> Iterator["AnyOperation"]:
    """Imports each feature as it comes to it."""
    return (each for feature in listed for each in feature.loaded.operations)


@cache
def operation_of(request: type["Request[Any]"]) -> "AnyOperation":
    found = operations(likeliest_first(FEATURES, request.__module__))
    return next(each for each in found if each.request is request)


@cache
def request_named(op: str) -> type["Request[Any]"]:
    """Raises KeyError if there is none, so that wrong names are not kept."""
    subject = op.partition(".")[0]

    def unlikely(each: Manifest) -> bool:
        return not (each.eager or subject in each.kinds or each.name.startswith(subject))

    for each in operations(sorted(FEATURES, key=unlikely)):
        if each.request.op == op:
            return each.request
    raise KeyError(op)
