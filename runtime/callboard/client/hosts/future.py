"""A result that one thread sets and another waits for.

It has no lock. A Ctrl-C can leave that of a `concurrent.futures.Future` held, and the thread that
sets the result then waits for ever.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar, cast

R = TypeVar("R")

_HEED_SIGNALS_S = 1.0


class Future(Generic[R]):
    __slots__ = ("_error", "_value", "_wakers", "done")

    def __class_getitem__(cls, _: Any) -> Any:
        """`R` is for type checkers. A call of `typing`'s alias costs several of the class's."""
        return cls

    def __init__(self) -> None:
        self.done = False
        self._value: R | None = None
        self._error: BaseException | None = None
        self._wakers: list[Callable[[], object]] = []

    def set(self, value: R | None = None, *, error: BaseException | None = None) -> None:
        self._value, self._error = value, error
        self.done = True
        wakers, self._wakers = self._wakers, []  # One may lead back here, and make a cycle.
        for wake in wakers:
            wake()

    def when_done(self, wake: Callable[[], object]) -> None:
        """`wake` is called on either thread, and perhaps on both."""
        self._wakers.append(wake)
        if self.done:
            wake()

    def block(self) -> None:
        woken: SimpleQueue[None] = SimpleQueue()
        self.when_done(lambda: woken.put(None))
        # Python misses a Ctrl-C that comes just as a wait begins, until that wait ends.
        is_main = threading.current_thread() is threading.main_thread()
        while not self.done:
            with suppress(Empty):
                woken.get(timeout=_HEED_SIGNALS_S if is_main else None)

    def result(self) -> R:
        assert self.done
        if self._error is not None:
            raise self._error
        return cast(R, self._value)
