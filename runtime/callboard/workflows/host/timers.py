"""The timers that a workflow's own code sets on asyncio: time-outs, bare sleeps and `call_later`.

No loop lists its timers, so its two methods that set one are wrapped. Two things rest on that:

1. A workflow that has a timer does not park, since the timer would be lost.
2. A call's record says how many rang while it was open, and a replay hands its outcome back only
   after as many. So a time-out that cancels nothing still comes first.
"""

from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import partial
from typing import TYPE_CHECKING, Any

from callboard.workflows.definition import current_flow

if TYPE_CHECKING:
    import asyncio

_LOOK_AGAIN_S = 0.1

timers_here: ContextVar["Timers | None"] = ContextVar("callboard.timers", default=None)


class Timers:
    def __init__(self) -> None:
        self.rung = 0
        self.handing: dict[object, list[_Timer]] = {}
        """The calls whose outcomes are being saved, each with the timers that came too late."""
        self.armed: dict[_Timer, None] = {}
        self.room = 1
        """When so many are armed, the cancelled are forgotten. Doubling keeps that linear."""
        self.listeners: set[asyncio.Future[None]] = set()

    def any_armed(self) -> bool:
        self.armed = {each: None for each in self.armed if not each.handle.cancelled()}
        self.room = 2 * len(self.armed) + 1
        return bool(self.armed)

    def handed(self, call: object) -> None:
        for timer in self.handing.pop(call):
            if not any(timer in late for late in self.handing.values()):
                timer.loop.call_soon(timer.ring, context=timer.context)

    async def next_ring(self) -> None:
        """It also returns after a moment, since nothing tells of a timer that is cancelled."""
        import asyncio  # A program on Trio never gets here, and need not load it.

        self.listeners.add(rang := asyncio.get_running_loop().create_future())
        watching = timers_here.set(None)
        try:
            await asyncio.wait([rang], timeout=_LOOK_AGAIN_S)
        finally:
            timers_here.reset(watching)
            self.listeners.discard(rang)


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

    def ring(self) -> None:
        timers = self._timers
        timers.armed.pop(self, None)
        while timers.listeners:
            timers.listeners.pop().set_result(None)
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
