"""The part of a session's handle that is about its context, and its successors."""

from __future__ import annotations

import os
from collections.abc import Iterable
from copy import copy
from typing import TYPE_CHECKING, Any, Literal, Self

from callboard.client.client import TrioClient
from callboard.client.parts import SessionPart
from callboard.kernel.errors import InvalidInputError, StaleError
from callboard.sessions.ops import SessionInfo

if TYPE_CHECKING:
    from callboard.agents.conversations.values import Permissions
    from callboard.agents.models.model import Model
    from callboard.agents.runner import AgentRunner
    from callboard.handoff.deciding import Advice, Wish
    from callboard.handoff.settings import HandoffSettings
    from callboard.kernel.operations import Request


class HasAContext(SessionPart):
    def _agent_runner(self, client: TrioClient) -> AgentRunner:
        from callboard.handoff.actor import agent_runner

        return client.resource(agent_runner)

    async def handoff(
        self,
        *,
        turns: int | Literal["all"] | None = None,
        summariser: Model | None = None,
        narrative: str = "",
        plan_first: bool | None = None,
        model: str | None = None,
        effort: str | None = None,
        permissions: Permissions | None = None,
        tools: Iterable[str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Move the lineage to a fresh session that begins with a brief, and return that session.

        All live work carries on, and old handles still work. An agent at work makes the handoff
        at its next safe point, with its own model. The handoff is saved when this returns. A
        cancelled call may leave it asked for, or made.

        Args:
            turns: How many of the last requests the narrative covers, each with its work.
            summariser: The model that writes the narrative, if no agent is at work.
            narrative: Your own narrative, for when there is no summariser.
            plan_first: Whether the successor must begin with a plan.
            model: The successor's model.
            effort: The successor's reasoning effort.
            permissions: What the successor may do without asking.
            tools: The tools and sets that the successor keeps.
            cwd: The successor's working directory.

        Raises:
            InvalidInputError: An argument is not valid, or a tool of this session is the caller.
        """
        from callboard.agents.conversations.values import Settings
        from callboard.agents.in_a_tool import is_awaited_by
        from callboard.handoff.deciding import want_handoff

        if is_awaited_by(self.name):
            raise InvalidInputError(
                f"A tool cannot hand off its own session, {self.name}: the handoff would wait for "
                "the tool to end. Give the model the built-in `handoff` tool instead."
            )
        names = None if tools is None else (tools,) if isinstance(tools, str) else tuple(tools)
        folder = None if cwd is None else os.path.abspath(cwd)
        successor = Settings(model, effort, permissions, names, folder)
        if len(narrative) > 1 << 20:  # Found out later, it would leave the request standing.
            raise InvalidInputError("A narrative has at most 1,048,576 characters.")
        request = want_handoff(
            session=self.name, turns=turns, plan_first=plan_first, successor=successor
        )
        handle = copy(self)
        handle.id = (await self._client.on_trio(hand_off, request, summariser, narrative)).id
        return handle

    async def brief(self, id: str | None = None) -> str:
        """The Markdown that a session began with. It saves nothing.

        Args:
            id: One of the sessions of the chain; by default that of this handle.

        Raises:
            NotFoundError: It did not begin with a handoff, or its transcript has been pruned.
        """
        from callboard.handoff.ops import get_brief

        return await self._client.call(get_brief(session=self.name, id=id or self.id))

    async def configure_handoff(
        self, /, *, reset: Iterable[str] = (), **changes: Any
    ) -> HandoffSettings:
        """Change some settings of this session, and of those below it that have not set them.

        Returns them all. They are saved by then, and apply from an agent's next step. A cancelled
        call may still have changed them.

        Args:
            reset: Settings to inherit again, and overrides to lift, such as `successor.tools`.
            changes: New values for settings such as `window`, `policy` and `asking`.

        Raises:
            InvalidInputError: There is no such setting, or its value is not valid.
        """
        from callboard.handoff.ops import configure_handoff

        if changes.get("folder") is not None:
            changes["folder"] = os.path.abspath(changes["folder"])
        names = [reset] if isinstance(reset, str) else list(reset)
        return await self._client.call(
            configure_handoff(session=self.name, changes=changes, reset=names)
        )

    # For a loop of your own

    async def advice(self, *, too_long: bool = False, attended: bool = False) -> Advice:
        """Before a model call: `continue`, `compact`, `handoff`, or if `attended`, maybe `ask`.

        The decision is in the chain's log when this returns. Cancelling leaves a question open
        until its time is up.

        Args:
            too_long: The provider has just refused the prompt for its length.
            attended: You can put a question to a person. Otherwise it goes to the page, if one is
                open, and this waits for its answer.
        """
        from callboard.handoff.deciding import advise, await_answer

        request = advise(session=self.name, too_long=too_long, attended=attended)
        while (advice := await self._client.call(request)).action == "ask" and not attended:
            await self._client.call(await_answer(session=self.name))
        return advice

    async def compact(self, narrative: str = "", *, kept_tokens: int = 0) -> str:
        """Record that you are compacting, and get the page to put in place of what you drop.

        The compaction is saved when this returns. A cancelled call may still have recorded it.

        Args:
            narrative: Your own summary, to go in the page.
            kept_tokens: An estimate of the next prompt, apart from the page.

        Raises:
            InvalidInputError: An argument is not valid, or a tool call awaits its result.
        """
        from callboard.agents.conversations.ops import get_agent
        from callboard.handoff.moving import compact_context

        length = (await self._client.call(get_agent(session=self.name))).messages
        request = compact_context(
            session=self.name,
            cut=length,
            trimmed=length,
            kept_tokens=kept_tokens,
            narrative=narrative,
        )
        return (await self._client.call(request)).summary or ""


async def hand_off(
    client: TrioClient, request: Request[Wish], model: Model | None, narrative: str
) -> SessionInfo:
    from callboard.handoff.moving import await_move, drain_session, move_session

    session, wish = request.session, await client.call(request)
    by_its_loop = wish.by_its_loop
    while True:
        awaiting = await_move(session=session, retiring=wish.session)
        if by_its_loop and (head := await client.call(awaiting)):
            return head
        try:
            if model is None:
                await client.call(drain_session(session=session))
                moving = move_session(session=session, retiring=wish.session, narrative=narrative)
                return await client.call(moving)
            from callboard.handoff.actor import hand_off_idle

            return await hand_off_idle(client, session, wish.session, model)
        except StaleError:  # A loop has started meanwhile. To ask again could make two successors.
            by_its_loop = True
