"""How the actors of one request end it, and hand its result to whoever asked."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import outcome
import trio

from callboard.agents.conversations.steps import Step
from callboard.kernel.actor import Actor, RestartBudget, Supervisor
from callboard.kernel.errors import CLOSED, CallboardError

BUDGET = RestartBudget(restarts=3, within_s=math.inf)
"""A restart may pay for a model call, so slow crashes count like quick ones."""


class Ending:
    """The first result stands, and cancels all the actors of its supervisor."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor, self._ended = supervisor, trio.Event()
        self._result: outcome.Maybe[Step | None] | None = None

    def finish(self, step: Step | None) -> None:
        """None is an interrupt that no turn has met."""
        self._end(outcome.Value(step))

    def fail(self, error: BaseException) -> None:
        self._end(outcome.Error(error))

    def _end(self, result: outcome.Maybe[Step | None]) -> None:
        if self._result is None:
            self._result = result
            self._supervisor.close()
            self._ended.set()

    async def wait_for(self, actor: Actor[Any]) -> Step | None:
        """Start the first actor. However this returns, all of them have ended."""
        actor.wake()
        if actor.cancelled:
            raise CallboardError(CLOSED)
        try:
            await self._ended.wait()
        finally:
            await self._supervisor.aclose()
        assert self._result
        return self._result.unwrap()

    @contextmanager
    def on_refusal(self) -> Iterator[None]:
        """A refusal or an exit is for whoever asked. A bug passes, and is the actor's crash.

        One bad key or full disk fails many tasks at once, and is still one error.
        """
        try:
            yield
        except (Exception, BaseExceptionGroup, KeyboardInterrupt, SystemExit) as error:
            errors = [each for each in _flat(error) if not isinstance(each, trio.Cancelled)]
            if not errors or any(map(_is_bug, errors)):
                raise
            self.fail(errors[0])


def _is_bug(error: BaseException) -> bool:
    return isinstance(error, Exception) and not isinstance(error, CallboardError)


def _flat(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for each in error.exceptions for leaf in _flat(each)]
    return [error]
