"""Gathers the trees of attached processes, when somebody looks and at no other time.

The owner cannot call an attached process. So each keeps one call open, and our reply to it is the
question. Its next call carries the answer, and stays open in turn.
"""

import time
from dataclasses import replace

import trio
from attrs import Factory, define

from callboard.actors.info import ActorInfo, describe
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.kernel.scopes import move_on_after_real
from callboard.sessions.service import Sessions

_PATIENCE_S = 2.0


@define
class _Question:
    actors: list[ActorInfo]
    """The answer. Until it comes, this says that there is none."""
    deadline: float = Factory(lambda: time.monotonic() + _PATIENCE_S)
    answered: trio.Event = Factory(trio.Event)


class Trees(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._listening: dict[str, tuple[ActorInfo, trio.Event]] = {}
        self._asked: dict[str, _Question] = {}

    async def listen(self, run: str, actors: list[ActorInfo]) -> None:
        """Take a run's tree, and return when it is wanted again."""
        if question := self._asked.pop(run, None):
            question.actors = actors
            question.answered.set()
        self._listening[run] = listener = (actors[0], wanted := trio.Event())
        try:
            await wanted.wait()
        finally:
            if self._listening.get(run) is listener:
                del self._listening[run]

    async def gather(self) -> list[ActorInfo]:
        """Those who look at once share a question, so a stopped process delays only the first."""
        while self._listening:
            run, (root, wanted) = self._listening.popitem()
            self._asked[run] = _Question([replace(root, answering=False)])
            wanted.set()
        is_open = self.core.service(Sessions).is_open
        self._asked = {run: question for run, question in self._asked.items() if is_open(run)}
        questions = sorted(self._asked.values(), key=lambda each: each.actors[0].id)
        for question in questions:
            with move_on_after_real(max(0, question.deadline - time.monotonic())):
                await question.answered.wait()
        own = describe(self.core.supervisor.root, "owner")
        return [*own, *(actor for question in questions for actor in question.actors)]
