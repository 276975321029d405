"""A parked workflow is a record of what it awaits. This wakes it when any of that happens."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import orjson
import trio

from callboard.jobs.custody import Awaited
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.text import duration, some_of

POLLS = {
    "group.next_settled": "the next job of a group",
    "conversation.await_news": "its session's news",
    "conversation.rest": "its agent's news",
}
"""The operations that the owner may wait in on its behalf, and what each waits for."""


class Parking:
    def __init__(self, core: Core, wake: Callable[[Job], None]) -> None:
        self._core, self._wake = core, wake
        self._disarms: dict[str, list[Callable[[], None]]] = {}

    def add(self, job: Job, awaited: Awaited) -> None:
        core = self._core
        disarms = self._disarms[job.id] = []
        if awaited.until is not None:
            delay_s, ring = max(0.0, awaited.until - core.now), partial(self.wake, job)
            disarms.append(core.alarms.set(delay_s, ring, awaited_by=job.id))
        disarms += (self._follow(job, list(ids)) for ids in awaited.settled)
        for op, arguments in () if core.store.read_only else awaited.polls:
            poll = partial(self._poll, job, op, arguments)
            disarms.append(core.supervisor.start("parked", poll, name=job.id).cancel)

    def wake(self, job: Job) -> None:
        if job.id in self._disarms:
            self.remove(job)
            self._wake(job)

    def remove(self, job: Job) -> None:
        for disarm in self._disarms.pop(job.id, ()):
            disarm()

    async def _poll(self, job: Job, op: str, arguments: str) -> None:
        """For news that no single stream tells of. The workflow asks again, and hears a refusal."""
        core = self._core
        with suppress(CallboardError):
            if op in POLLS and (operation := core.loadout.operation_named(op)):
                await operation.handler(core, operation.request.from_wire(orjson.loads(arguments)))
        await trio.lowlevel.checkpoint_if_cancelled()
        if not core.failure:
            with core.step():
                self.wake(job)

    def _follow(self, job: Job, ids: list[str]) -> Callable[[], None]:
        """Watch one live member at a time, however many there are."""
        core, armed = self._core, True

        def look(_: str) -> None:
            if not armed:
                return
            while ids and not core.entities.is_live(ids[-1]):
                core.unwatch(ids.pop(), look)
            if ids:
                core.watch(ids[-1], look)
            else:
                self.wake(job)

        def disarm() -> None:
            nonlocal armed
            armed = False
            if ids:
                core.unwatch(ids[-1], look)

        core.soon(look, "")
        return disarm


def in_words(awaited: Awaited, now: float) -> str:
    """Completes "waiting for ..."."""
    parts = [f"the message {name!r}" for name in awaited.messages]
    parts += (some_of(ids, 3) for ids in awaited.settled[:5])
    parts += (POLLS.get(op, op) for op, _ in awaited.polls)
    if awaited.until is not None:
        parts.append(f"a timer with {duration(max(0.0, awaited.until - now))} left")
    return ", or ".join(parts[:6])
