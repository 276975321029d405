"""The one list of features. Each may use the services of those before it.

A program that only runs jobs imports none of those that are deferred.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from callboard.client.feed.watching import WATCHING
from callboard.jobs.copies import COPIES
from callboard.jobs.feature import JOBS
from callboard.kernel.feature import Deferred, Feature, likeliest_first, unfold
from callboard.kernel.operations import AnyOperation, Request
from callboard.kernel.pruning import KERNEL
from callboard.sessions.ops import SESSIONS
from callboard.waits.ops import WAITS

# These hook into each other, so none is whole without the rest.
AGENTS = Deferred(
    "agents.todos.ops:TODOS agents.mail.service:MAIL agents.approvals.ops:APPROVALS "
    "agents.conversations.ops:CONVERSATIONS "
    "agents.goals.ops:GOALS schedules.ops:SCHEDULES teams.feature:TEAMS handoff.ops:HANDOFF "
    "agents.conversations.readings:READINGS",
    kinds="checklist mail approval conversation message goal schedule team ticket chain summary "
    "reading",
)
TASKS = Deferred("tasks.ops:TASKS", kinds="task library")
WRITEBACK = Deferred("writeback.ops:WRITEBACK", kinds="plan", needs=(AGENTS,))

FEATURES: tuple[Feature | Deferred, ...] = (
    KERNEL,
    SESSIONS,
    WAITS,
    JOBS,
    COPIES,
    WATCHING,
    Deferred("queues.ops:REMOTE", kinds="queue"),
    AGENTS,
    TASKS,
    WRITEBACK,
    Deferred("mcp.guests.ops:GUESTS", kinds="guest", needs=(AGENTS,)),
    Deferred("client.feed.snapshot:SNAPSHOT", needs=(AGENTS,)),
    Deferred("page.ops:PAGE", kinds="settings", needs=(AGENTS,)),
)


def operations(listed: Iterable[Feature | Deferred] = FEATURES) -> Iterator[AnyOperation]:
    """Imports each deferred group as it comes to it."""
    return (each for feature in unfold(listed) for each in feature.operations)


@cache
def operation_of(request: type[Request[Any]]) -> AnyOperation:
    found = operations(likeliest_first(FEATURES, request))
    return next(each for each in found if each.request is request)


@cache
def request_named(op: str) -> type[Request[Any]]:
    """Raises KeyError if there is none, so that wrong names are not kept."""
    subject = op.partition(".")[0]

    def unlikely(each: Feature | Deferred) -> bool:
        return isinstance(each, Deferred) and subject not in f"{each.kinds} {each.paths}"

    for each in operations(sorted(FEATURES, key=unlikely)):
        if each.request.op == op:
            return each.request
    raise KeyError(op)
