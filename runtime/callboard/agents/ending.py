"""How the actors of one request end it, and hand its result to whoever asked."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import outcome
import trio

from callboard.agents.blame import is_our_bug, leaves
from callboard.agents.conversations.steps import Step
from callboard.kernel.actor import Actor, RestartBudget, Supervisor
from callboard.kernel.errors import CLOSED, CallboardError

BUDGET = RestartBudget(restarts=3, within_s=math.inf)
"""A restart may pay for a summary, so slow crashes count like quick ones."""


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
    def reporting_errors(self) -> Iterator[None]:
        """Only a bug of ours passes, as the actor's crash. Any other error is for whoever asked.

        One bad key or full disk fails many tasks at once, and is still one error.
        """
        try:
            yield
        except (Exception, BaseExceptionGroup, KeyboardInterrupt, SystemExit) as error:
            errors = [each for each in leaves(error) if not isinstance(each, trio.Cancelled)]
            if not errors or any(map(is_our_bug, errors)):
                raise
            self.fail(errors[0])
