"""One MCP client: its lineage, its tool calls, and the news that goes with each reply."""

import math
import os
import shlex
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import trio
from attrs import evolve

from callboard.agents.conversations import news
from callboard.agents.conversations.offers import Offer, await_offer
from callboard.agents.models.model import secrets_of
from callboard.agents.tools.calling import call_tool
from callboard.agents.tools.tool import Reply, Tool, ToolContext, as_data
from callboard.client.client import TrioClient
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import count
from callboard.mcp import clients
from callboard.mcp.guests.ops import GuestInfo, enter_lineage, list_guests
from callboard.mcp.menu import RESUME, RESUME_DESCRIPTION, Options, Resume, check_possible
from callboard.mcp.outbox import DIGEST_BYTES, Outbox
from callboard.sessions.ops import open_session

Progress = Callable[[float, float, str], Awaitable[None]]

_PROGRESS_EVERY_S = 2.0
_GRACE_S = 0.6
"""How long past its hold a call waits for a daemon that is away."""


class ServedClient:
    def __init__(
        self, client: TrioClient, options: Options, client_name: str, outbox: Outbox
    ) -> None:
        self._client, self._options, self._outbox = client, options, outbox
        self._client_name = client_name
        self._known = clients.named(client_name)
        self._hold_s = self._known.hold_s if options.hold_s is None else options.hold_s
        self._children: set[str] = set()
        self._secrets, self._tools = secrets_of(), dict(options.tools)
        if options.session is None:
            self._tools[RESUME] = Tool(RESUME, RESUME_DESCRIPTION, Resume, self._resume)
        self.lineage = ""

    async def enter(self, resume: str | None = None) -> GuestInfo:
        request = enter_lineage(
            run=await self._client.open_run(),
            client=self._client_name,
            project=str(self._options.project),
            session=self._options.session,
            resume=resume,
            host_session=self._options.host_session,
            host_pid=os.getppid(),
        )
        entered = await self._client.call(request, shield="once_sent")
        self.lineage = entered.session
        return entered

    async def begin(self) -> None:
        """The first reply says what there is to pick up."""
        entered = await self.enter()
        notes = self._outbox.notes[self.lineage]
        if entered.live_jobs or entered.has_news:
            notes.append(f"You have taken up the session {self.lineage}: see job_list.")
        others = await self._client.call(list_guests())
        if left := [e.session for e in others if e.can_be_taken and (e.live_jobs or e.has_news)]:
            notes.append(f"Left with work, for {RESUME}: {', '.join(left[:5])}.")

    async def _resume(self, ctx: ToolContext, args: Resume) -> Reply:
        if args.name is not None:
            if ctx.session != self.lineage:
                raise InvalidInputError(f"Your session was chosen for you: it is {ctx.session}.")
            entered = await self.enter(args.name)
            return Reply(f"You are now in the session {entered.session}.", as_data(entered))
        rows = [
            f"{each.session}: left by {each.client}, with {count(each.live_jobs, 'live job')}"
            + " and news" * each.has_news
            for each in await self._client.call(list_guests())
            if each.can_be_taken
        ]
        return Reply(
            "\n".join(
                [
                    f"You are in {self.lineage}.",
                    *(rows[:50] or ["No other session is free to take over."]),
                ]
            )
        )

    async def _session_for(self, child: object) -> str:
        if child in (None, "", "null", self.lineage):
            return self.lineage
        if not isinstance(child, str):
            raise InvalidInputError("Invalid arguments. session: it must be a name.")
        name = f"{self.lineage}/{child.removeprefix(f'{self.lineage}/')}"
        if name not in self._children:
            await self._client.call(open_session(session=name))
            self._children.add(name)
        return name

    def tool_context(self, session: str) -> ToolContext:
        delegation = self._options.delegation
        return ToolContext(
            self._client,
            session,
            self._options.project,
            self._secrets,
            delegation.choices,
            self._tools,
            pass_keys=delegation.pass_keys,
            detached=partial(delegation.detached, self._secrets),
        )

    async def call(
        self, request: object, tool: str, arguments: dict[str, Any], began: float, tell: Progress
    ) -> Reply:
        """`request` is the call's id, and `began` is when it arrived."""
        child = arguments.pop("session", None)
        check_possible(tool)
        ctx = evolve(self.tool_context(await self._session_for(child)), hold_s=0, brings_news=True)
        await self._outbox.confirm_before(self._client, began)
        # The host has asked its own user, so no policy of ours asks again.
        reply = await call_tool(ctx, tool, arguments, None, "", resumable=False)
        session = await self._session_for(child)  # The call may have resumed another.
        wait, offer, deadline = reply.data["wait"] if reply.parks else None, None, math.inf
        if wait:
            await self._hold(session, wait, began, tell)
            deadline = began + max(self._hold_s, clients.ClientTraits().hold_s) + _GRACE_S
        # To repeat a call that has started jobs would start them again.
        if has_started := bool(wait and "jobs" in reply.data):
            again, room = f'wait_create with ids ["{wait}"]', news.DIGEST_BYTES
        else:
            again, room = f"{tool} again with the same arguments", DIGEST_BYTES
        with trio.move_on_at(deadline):
            offer = await self._outbox.collect(self._client, request, session, wait, room)
        said = [reply.text] if has_started or not wait else []
        said += [self._standing(again, session, wait, offer)] if wait else []
        text = "\n\n".join(filter(None, [*said, offer.text if offer else ""]))
        return evolve(reply, text=ctx.redact(text))

    async def _hold(self, session: str, wait: str, began: float, tell: Progress) -> None:
        while (left_s := began + self._hold_s - trio.current_time()) > 0:
            await tell(self._hold_s - left_s, self._hold_s, f"Waiting for {wait}.")
            with trio.move_on_after(min(_PROGRESS_EVERY_S, left_s)):
                await self._client.call(await_offer(session=session, wait=wait))
                return

    def _standing(self, again: str, session: str, wait: str, offer: Offer | None) -> str:
        if offer and not offer.pending:
            told_here = wait in offer.telling.waits
            return "" if told_here else f"{offer.standing} Another reply has had its results."
        text = (
            f"{offer.standing if offer else f'{wait} is pending.'} Call {again} to go on waiting, "
            "or do something else: the results come with the reply to any later call."
        )
        if not self._known.wakes_on_commands:
            return text
        if session == self.lineage and self._options.has_stop_hook():
            return f"{text} Or end your turn: you will be woken, at no cost, when it ends."
        store = f"--store={self._options.store}"
        line = shlex.join([sys.executable, "-P", "-m", "callboard", "wait", wait, store])
        return f"{text} To be woken at no cost, run this in the background:\n{line}"
