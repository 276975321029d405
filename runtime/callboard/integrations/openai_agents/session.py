"""The SDK's own sessions, which it reads and writes as it goes, and so again at each replay."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from agents import OpenAIConversationsSession, Session, SessionABC, TResponseInputItem
from agents.memory import is_openai_responses_compaction_aware_session

from callboard.integrations.openai_agents.launch import launch_here
from callboard.kernel.errors import InvalidInputError
from callboard.workflows.definition import current_flow, current_step


def durable_session(session: Session) -> Session:
    """Make each read and write of one of the SDK's sessions a step of the workflow.

    A replay then finds the history that the first run found, and adds nothing to it again. Outside
    a workflow it only passes calls on. A durable agent's run does this by itself, so it is needed
    only for the workflow's own calls.

    Args:
        session: What would be given to `Runner.run` as `session=`.

    Raises:
        InvalidInputError: The SDK works on this kind of session in ways that cannot be recorded.
    """
    if isinstance(session, OpenAIConversationsSession):
        raise InvalidInputError(
            "A durable agent cannot use an OpenAIConversationsSession. Give `conversation_id`."
        )
    if is_openai_responses_compaction_aware_session(session):
        raise InvalidInputError(
            "A durable agent cannot use a session that compacts itself. Give the session beneath "
            "it: Callboard's handoff keeps the context short."
        )
    return session if isinstance(session, _DurableSession) else _DurableSession(session)


class _DurableSession(SessionABC):
    def __init__(self, session: Session) -> None:
        self._session, self.session_id = session, session.session_id
        self.session_settings = getattr(session, "session_settings", None)
        methods = (session.get_items, session.add_items, session.pop_item, session.clear_session)
        self._takes_wrapper = all("wrapper" in inspect.signature(it).parameters for it in methods)
        """A session may choose whose history it is by the run's context."""

    async def get_items(
        self, limit: int | None = None, *, wrapper: Any = None
    ) -> list[TResponseInputItem]:
        get = self._method("get_items", wrapper)
        items: list[TResponseInputItem] = await self._step("get_items", partial(get, limit=limit))
        return items

    async def add_items(self, items: list[TResponseInputItem], *, wrapper: Any = None) -> None:
        async def add() -> None:
            may_have_run = is_recorded and current_step().may_have_run
            get = self._method("get_items", wrapper)
            if not (may_have_run and await get(limit=len(items)) == items):
                await self._method("add_items", wrapper)(items)

        is_recorded = current_flow() is not None
        await self._step("add_items", add)

    async def pop_item(self, *, wrapper: Any = None) -> TResponseInputItem | None:
        pop = self._method("pop_item", wrapper)
        item: TResponseInputItem | None = await self._step("pop_item", pop, once=True)
        return item

    async def clear_session(self, *, wrapper: Any = None) -> None:
        await self._step("clear_session", self._method("clear_session", wrapper))

    def _method(self, name: str, wrapper: Any) -> Callable[..., Awaitable[Any]]:
        keywords = {"wrapper": wrapper} if self._takes_wrapper and wrapper else {}
        return partial(getattr(self._session, name), **keywords)

    async def _step(
        self, name: str, function: Callable[[], Awaitable[Any]], *, once: bool = False
    ) -> Any:
        async def call() -> Any:
            return await function()

        if (flow := current_flow()) is None:
            return await call()
        launch = launch_here.get()  # Runs side by side may reach one session in any order.
        key = f"session.{name} {self.session_id} {launch.key if launch else ''}"
        return await flow.step(call, name=f"session.{name}", key=key, once=once)
