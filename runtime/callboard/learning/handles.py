"""The handle of a learner's repository."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from callboard.client.client import Client
from callboard.client.parts import SessionPart
from callboard.writeback.handles import in_thread

if TYPE_CHECKING:
    from callboard.learning.routing import Route
    from callboard.learning.status import LearningStatus
    from callboard.writeback.values import Receipt

R = TypeVar("R")


class Learning:
    """A GitLearnOS repository, as one session reads and writes it."""

    def __init__(self, client: Client, session: str, root: Path) -> None:
        self._client, self._session, self.root = client, session, root

    def __repr__(self) -> str:
        return f"<Learning {self.root}>"

    async def status(self) -> LearningStatus:
        """All that the repository says, with no cap. It only reads."""
        from callboard.learning.status import inspect

        return await self._in_thread(partial(inspect, self.root, time.time()))

    async def route(self, intent: str, operations: Iterable[str] = ()) -> Route:
        """The operations that a request calls for, and what the mode allows. It only reads.

        Args:
            intent: What the learner asked for or did.
            operations: The names of those that it calls for, if you know them.
        """
        from callboard.learning.routing import route

        return await self._in_thread(partial(route, self.root, intent, operations))

    async def apply(self, operations: Iterable[Mapping[str, Any]], *, base: str) -> Receipt:
        """Write records as one commit, if the setup and the mode allow. Safe to repeat.

        The receipt says what was written, or why nothing was. Once submitted, a plan goes on
        whether or not this call is cancelled or its process dies.

        Args:
            operations: One for each file, as for the `learning_apply` tool.
            base: The revision that they were planned from, as `status` gave it.

        Raises:
            InvalidInputError: The plan is not valid, or is refused.
        """
        from callboard.learning import plans
        from callboard.writeback.ops import submit_plan
        from callboard.writeback.values import Receipt

        plan = plans.plan_of([*operations], base)
        proposed = await self._in_thread(partial(plans.propose, self.root, plan))
        if isinstance(proposed, Receipt):
            return proposed
        return await self._client.call(submit_plan(session=self._session, proposal=proposed))

    async def record(
        self, subject: str, event_id: str, title: str, body: str, *, base: str
    ) -> Receipt:
        """Write one event. It saves, raises and is cancelled as `apply` is.

        Args:
            subject: The name of its folder under `subjects/`.
            event_id: Of a-z, 0-9 and -. Keep it when you retry.
            title: Its heading.
            body: Its text.
            base: As for `apply`.
        """
        event = {"subject": subject, "id": event_id, "title": title, "body": body}
        return await self.apply([event], base=base)

    async def _in_thread(self, work: Callable[[], R]) -> R:
        return await self._client.on_trio(in_thread, work)


class Learns(SessionPart):
    def learning(self, root: str | os.PathLike[str] = ".") -> Learning:
        """The GitLearnOS repository at `root`. Nothing is read until the handle is used."""
        return Learning(self._client, self.name, Path(root).absolute())
