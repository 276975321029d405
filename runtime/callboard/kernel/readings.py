"""Files that a step needs, read in a thread so that the step never waits for a disk.

A step that asks for a reading ends there, as if refused. Its call reads, and takes the step again
with the result at hand. A reading serves that one call, so it is never older than the request.
"""

from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import Any, TypeVar, cast

import outcome

from callboard.kernel.scopes import off_loop

R = TypeVar("R")
Results = dict[Hashable, outcome.Maybe[Any]]
_Reads = dict[Hashable, Callable[[], object]]


class Unread(BaseException):
    """Not an `Exception`, so that no handler of refusals or bugs takes it for one."""

    def __init__(self, reads: _Reads) -> None:
        self.reads = reads


class Readings:
    def __init__(self, has_emitted: Callable[[], bool]) -> None:
        self._has_emitted = has_emitted
        self._results: Results | None = None
        self._wanted: _Reads = {}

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
        raise Unread({key: read})

    def check(self, key: Hashable, read: Callable[[], object]) -> None:
        """Raise what `read` raises. The step goes on until `gather`, so many cost it one retake."""
        try:
            self.get(key, read)
        except Unread:
            self._wanted[key] = read

    def gather(self) -> None:
        """End the step here if a `check` has yet to be read."""
        if self._wanted:
            raise Unread(self._wanted)

    def offer(self, results: Results) -> None:
        """For one step, with its pauses: no other step begins during those."""
        self._results = results

    def withdraw(self) -> None:
        self._results, self._wanted = None, {}


async def supply(take_step: Callable[[Results], Awaitable[R]]) -> R:
    """Take a step until it has all that it asks for. No checkpoint if it asks for nothing."""
    results: Results = {}
    while True:
        try:
            return await take_step(results)
        except Unread as unread:
            reads = unread.reads
        results |= await off_loop(partial(_read_all, reads))


def _read_all(reads: _Reads) -> Results:
    return {key: outcome.capture(read) for key, read in reads.items()}
