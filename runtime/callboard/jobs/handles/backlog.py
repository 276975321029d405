"""The calls that `start_soon` has taken, on their way to the store.

1. Calls gather in a batch until its errand begins, which is once the batch before it is saved.
2. They are saved in their order, and neighbours that are alike share a request.
3. After a refusal nothing more is sent, so a group never has a gap.
"""

import threading
from collections.abc import Callable
from contextvars import Context, copy_context
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from callboard.client.client import Client, TrioClient
from callboard.jobs.functions import calls
from callboard.jobs.functions.attempt import current_job_id
from callboard.jobs.functions.ops import spawn_functions
from callboard.jobs.groups.find import check_room
from callboard.jobs.handles import hosting
from callboard.jobs.handles.functions import function_of
from callboard.jobs.options import Placement
from callboard.kernel import tracing
from callboard.kernel.forked import Parent
from callboard.kernel.slices import in_turns, listed


class _Likeness(NamedTuple):
    """What the calls of one request share."""

    name: str
    threaded: bool
    caller: str | None
    trace: str | None
    """None outside any span. A new trace for each call would leave no two alike."""


class _Taken(NamedTuple):
    likeness: _Likeness
    function: Callable[..., Any]
    args: tuple[Any, ...]
    context: Context


class Backlog:
    def __init__(self, client: Client) -> None:
        self._client, self._parent = client, Parent()
        self._lock = threading.Lock()
        self._batch: list[_Taken] | None = None
        self._latest: _Taken | None = None
        self._refusal: Exception | None = None

    def add(
        self, function: Callable[..., Any], args: tuple[Any, ...], place: Callable[[], Placement]
    ) -> None:
        """From any thread. `place` raises once the block has ended."""
        self._parent.check()
        self.check()
        taken = _Taken(self._likeness(function), function, args, copy_context())
        with self._lock:
            placement = place()
            if self._batch is None:
                batch: list[_Taken] = []
                self._client.send_soon(self._send, batch, placement)
                self._batch = batch
            check_room(len(self._batch) + 1)
            self._batch.append(taken)
            self._latest = taken

    def check(self) -> None:
        """Raise the error that kept some of the calls from being saved, if there was one."""
        if self._refusal:
            raise self._refusal

    def close(self) -> None:
        """Wait for an `add` that another thread has under way."""
        with self._lock:
            self._latest = None

    def _likeness(self, function: Callable[..., Any]) -> _Likeness:
        caller, trace, latest = current_job_id(), tracing.of_current_span(), self._latest
        known = latest.likeness if latest and latest.function is function else None
        if known and known.caller == caller and known.trace == trace:
            return known
        calls.check_function(function)
        return _Likeness(calls.name_of(function), not calls.is_async(function), caller, trace)

    async def _send(self, client: TrioClient, batch: list[_Taken], placement: Placement) -> None:
        with self._lock:
            if self._batch is batch:
                self._batch = None
        try:
            for likeness, alike in () if self._refusal else groupby(batch, attrgetter("likeness")):
                await _start(client, likeness, list(alike), placement)
        except Exception as error:
            error.add_note("\nSome of the calls of start_soon() were not saved.")
            self._refusal = error


async def _start(
    client: TrioClient, likeness: _Likeness, alike: list[_Taken], placement: Placement
) -> None:
    trace = likeness.trace or tracing.new_trace(tracing.START)
    start: Placement = {**placement, "caller": likeness.caller, "trace": trace, "run": client.run}
    request = spawn_functions(
        function=likeness.name, threaded=likeness.threaded, count=len(alike), **start
    )
    held = ((function_of(request, each.function, each.context), each.args) for each in alike)
    await hosting.start(client, request, None, await in_turns(listed(held), client.checkpoint))
