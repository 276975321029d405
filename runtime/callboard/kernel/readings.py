"""Files that a step needs, read in a thread so that the step never waits for a disk.

A step that asks for a reading ends there, as if refused. Its call reads, and takes the step again
with the result at hand. A reading serves that one call, so it is never older than the request.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar, cast

import outcome

from callboard.kernel.scopes import off_loop

R = TypeVar("R")


class _Unread(BaseException):
    """Not an `Exception`, so that no handler of refusals or bugs takes it for one."""

    def __init__(self, key: Hashable, read: Callable[[], object]) -> None:
        self.key, self.read = key, read


class Readings:
    def __init__(self, has_emitted: Callable[[], bool]) -> None:
        self._has_emitted = has_emitted
        self._results: dict[Hashable, outcome.Maybe[Any]] | None = None

    def __contains__(self, key: Hashable) -> bool:
        return key in (self._results or ())

    def get(self, key: Hashable, read: Callable[[], R]) -> R:
        """What `read` returns or raises. Ask before the first `emit`, and then as often as needed.

        A step that cannot be taken again has to read in place.
        """
        if self._results and (result := self._results.get(key)):
            if isinstance(result, outcome.Error):
                raise result.error
            return cast(R, result.value)
        if self._results is None or self._has_emitted():
            return read()
        raise _Unread(key, read)

    async def supply(self, step: Callable[[], R]) -> R:
        """Take `step` until it has all that it asks for. No checkpoint if it asks for nothing."""
        results: dict[Hashable, outcome.Maybe[Any]] = {}
        while True:
            self._results = results
            try:
                return step()
            except _Unread as unread:
                key, read = unread.key, unread.read
            finally:
                self._results = None
            results[key] = await off_loop(partial(outcome.capture, read))
