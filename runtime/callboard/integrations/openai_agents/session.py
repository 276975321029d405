"""The SDK's own sessions, which it reads and writes as it goes, and so again at each replay."""

from collections.abc import Awaitable, Callable
from typing import Any

from agents import Session, SessionABC, TResponseInputItem

from callboard.workflows.definition import current_flow, current_step


def durable_session(session: Session) -> Session:
    """Make each read and write of one of the SDK's sessions a step of the workflow.

    A replay then finds the history that the first run found, and adds nothing to it again. Outside
    a workflow it only passes calls on.

    Args:
        session: What would be given to `Runner.run` as `session=`.
    """
    return _DurableSession(session)


class _DurableSession(SessionABC):
    def __init__(self, session: Session) -> None:
        self._session, self.session_id = session, session.session_id
        self.session_settings = getattr(session, "session_settings", None)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        items: list[TResponseInputItem] = await self._step(self._session.get_items, limit)
        return items

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        async def add_items() -> None:
            may_have_run = is_recorded and current_step().may_have_run
            if not (may_have_run and await self._session.get_items(len(items)) == items):
                await self._session.add_items(items)

        is_recorded = current_flow() is not None
        await self._step(add_items)

    async def pop_item(self) -> TResponseInputItem | None:
        item: TResponseInputItem | None = await self._step(self._session.pop_item, once=True)
        return item

    async def clear_session(self) -> None:
        await self._step(self._session.clear_session)

    async def _step(
        self, function: Callable[..., Awaitable[Any]], *args: Any, once: bool = False
    ) -> Any:
        if (flow := current_flow()) is None:
            return await function(*args)
        name = f"session.{function.__name__}"
        key = f"{name} {self.session_id}"
        return await flow.step(function, *args, name=name, key=key, once=once)
