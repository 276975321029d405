"""The timers that a workflow's own code sets on asyncio: time-outs, bare sleeps and `call_later`.

No loop lists its timers, so its two methods that set one are wrapped. deadlines.py finds Trio's.
Two things rest on that:

1. A workflow that has a timer does not park, since the timer would be lost.
2. A call's record says how many rang while it was open, and a replay hands its outcome back only
   after as many. So a time-out that cancels nothing still comes first.

A replay may see more turns of a quick polling loop, so a workflow must not act on their count.
"""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from callboard.client.hosts.future import Future
from callboard.workflows.definition import current_flow

if TYPE_CHECKING:
    import asyncio

    from callboard.workflows.host.loops import Loop

_LOOK_AGAIN_S = 0.1

timers_here: ContextVar["Timers | None"] = ContextVar("callboard.timers", default=None)


class Timer(Protocol):
    def is_cancelled(self) -> bool: ...

    def release(self) -> None:
        """The calls that held it back have been handed their outcomes."""


class Timers:
    def __init__(self) -> None:
        self.rung = 0
        self.handing: dict[object, list[Timer]] = {}
        """The calls whose outcomes are being saved, each with the timers that it holds back."""
        self.armed: dict[Timer, None] = {}
        self.room = 1
        """When so many are armed, the cancelled are forgotten. Doubling keeps that linear."""
        self.is_watched = False
        """On Trio, whether deadlines.py follows its tasks."""
        self._next_ring: Future[None] | None = None

    def any_armed(self) -> bool:
        self.armed = {each: None for each in self.armed if not each.is_cancelled()}
        self.room = 2 * len(self.armed) + 1
        return bool(self.armed)

    def handed(self, call: object) -> None:
        for timer in self.handing.pop(call):
            if not any(timer in late for late in self.handing.values()):
                timer.release()

    def announce_ring(self) -> None:
        if awaited := self._next_ring:
            self._next_ring = None
            awaited.set()

    async def next_ring(self, loop: "Loop") -> None:
        """It also returns after a moment, since nothing tells of a timer that is cancelled."""
        self._next_ring = self._next_ring or Future()
        watching = timers_here.set(None)
        try:
            await loop.within(_LOOK_AGAIN_S, partial(loop.wait, self._next_ring))
        finally:
            timers_here.reset(watching)


class _Timer:
    handle: "asyncio.Handle"

    def __init__(self, timers: Timers, loop: Any, callback: Callable[[], object]) -> None:
        self._timers, self.loop, self._callback = timers, loop, callback

    def __call__(self) -> None:
        timers, self.context = self._timers, copy_context()
        timers.rung += 1
        for late in timers.handing.values():
            late.append(self)
        if not timers.handing:
            self.ring()

    def is_cancelled(self) -> bool:
        return self.handle.cancelled()

    def release(self) -> None:
        self.loop.call_soon(self.ring, context=self.context)

    def ring(self) -> None:
        timers = self._timers
        timers.armed.pop(self, None)
        timers.announce_ring()
        if not self.handle.cancelled():
            self._callback()


def watch(loop: "asyncio.AbstractEventLoop") -> None:
    """Timers that are set outside a workflow's own code pass straight through."""
    for name in ("call_later", "call_at"):
        if getattr(method := getattr(loop, name), "func", None) is not _set_timer:
            setattr(loop, name, partial(_set_timer, loop, method))


def _set_timer(loop: Any, method: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    timers = timers_here.get()
    # One of the two methods calls the other.
    if not timers or len(args) < 2 or isinstance(args[1], _Timer) or current_flow() is None:
        return method(*args, **options)
    timer = _Timer(timers, loop, partial(args[1], *args[2:]))
    timer.handle = method(args[0], timer, **options)
    if len(timers.armed) >= timers.room:
        timers.any_armed()
    timers.armed[timer] = None
    return timer.handle
