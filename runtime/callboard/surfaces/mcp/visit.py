"""One client's stay: its lineage, its tool calls, and the news that goes with each reply."""

import os
import shlex
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

import trio
from attrs import evolve, frozen

from callboard.agent.host import secrets_of
from callboard.agent.tools.calling import call_tool
from callboard.agent.tools.tool import Arguments, Caller, Reply, Tool, as_data
from callboard.api.opener import TrioOpener
from callboard.conversations.ops import AwaitNews, TakeNews
from callboard.guests.ops import Enter, GuestInfo, ListGuests
from callboard.kernel.errors import InvalidInputError
from callboard.sessions.ops import OpenSession
from callboard.surfaces.mcp import clients
from callboard.waits.ops import GetWait

Progress = Callable[[float, float, str], Awaitable[None]]

DIGEST_BYTES = 1900
_PROGRESS_EVERY_S = 2.0


@frozen
class Options:
    store: Path
    project: Path
    tools: Mapping[str, Tool[Any]]
    session: str | None
    hold_s: float | None


class Resume(Arguments):
    name: str | None = None


RESUME = "session_resume"
RESUME_DESCRIPTION = "Take over the work that an earlier client left. With no name, list it."


class Visit:
    def __init__(self, opener: TrioOpener, options: Options, client: str) -> None:
        self._opener, self._options, self._client = opener, options, client
        self._known = clients.named(client)
        self._children: set[str] = set()
        self._unsent: dict[str, list[str]] = defaultdict(list)
        """News that has been taken from the store, for a call that was then cancelled."""
        resume = Tool(RESUME, RESUME_DESCRIPTION, Resume, self._resume)
        self._tools = {**options.tools, RESUME: resume}
        self.lineage = ""

    async def enter(self, resume: str | None = None) -> GuestInfo:
        entered = await self._opener.call_through(
            Enter(
                run=await self._opener.open_run(), client=self._client,
                project=str(self._options.project), session=self._options.session, resume=resume,
                host_session=os.environ.get("CLAUDE_CODE_SESSION_ID") or None, host_pid=os.getppid(),
            )
        )  # fmt: skip
        self.lineage = entered.session
        return entered

    async def greet(self) -> None:
        """The first reply says what there is to pick up."""
        entered, notes = await self.enter(), self._unsent
        if entered.live_jobs or entered.has_news:
            notes[self.lineage].append(
                f"You have taken up the session {self.lineage}: see job_list."
            )
        others = await self._opener.call(ListGuests())
        if left := [e.session for e in others if e.can_be_taken and (e.live_jobs or e.has_news)]:
            notes[self.lineage].append(f"Left with work, for {RESUME}: {', '.join(left[:5])}.")

    async def _resume(self, caller: Caller, args: Resume) -> Reply:
        if args.name is not None:
            if self._options.session or caller.session != self.lineage:
                raise InvalidInputError(f"Your session was chosen for you: it is {caller.session}.")
            entered = await self.enter(args.name)
            return Reply(f"You are now in the session {entered.session}.", as_data(entered))
        rows = [
            f"{each.session}: left by {each.client}, with {each.live_jobs} live jobs"
            + " and news" * each.has_news
            for each in await self._opener.call(ListGuests())
            if each.can_be_taken
        ]
        return Reply(
            "\n".join([f"You are in {self.lineage}.", *(rows[:50] or ["No other is free."])])
        )

    async def session_for(self, child: object) -> str:
        if child is None or child == "":
            return self.lineage
        if not isinstance(child, str):
            raise InvalidInputError("Invalid arguments. session: it must be a name.")
        if (
            name := f"{self.lineage}/{child.removeprefix(f'{self.lineage}/')}"
        ) not in self._children:
            await self._opener.call(OpenSession(session=name))
            self._children.add(name)
        return name

    def caller(self, session: str) -> Caller:
        return Caller(self._opener, session, self._options.project, secrets_of(), (), self._tools)

    async def call(self, tool: str, arguments: dict[str, Any], progress: Progress) -> Reply:
        hold_s = self._known.hold_s if self._options.hold_s is None else self._options.hold_s
        began, child = trio.current_time(), arguments.pop("session", None)
        caller = self.caller(await self.session_for(child))
        # The host has asked its own user, so no policy of ours asks again.
        reply = await call_tool(caller, tool, arguments, None, os.urandom(8).hex(), resumable=False)
        session = await self.session_for(child)
        if wait := reply.data.get("wait") if reply.parks else None:
            await self._hold(session, wait, began, hold_s, progress)
        unsent = self._unsent[session]
        await self._take_news(session, unsent)
        if wait:
            reply = evolve(reply, text=await self._standing(session, wait, heard=bool(unsent)))
        await trio.lowlevel.checkpoint()
        text = "\n\n".join(filter(None, [reply.text, *map(caller.redact, unsent)]))
        unsent.clear()
        return evolve(reply, text=text)

    async def _take_news(self, session: str, unsent: list[str]) -> None:
        wake = await self._opener.call_through(TakeNews(session=session, digest_bytes=DIGEST_BYTES))
        unsent += filter(None, [wake.text])

    async def _hold(
        self, session: str, wait: str, began: float, hold_s: float, progress: Progress
    ) -> None:
        while (held_s := trio.current_time() - began) < hold_s:
            with trio.move_on_after(min(_PROGRESS_EVERY_S, hold_s - held_s)):
                return await self._opener.call(AwaitNews(session=session))
            await progress(trio.current_time() - began, hold_s, f"Waiting for {wait}.")

    async def _standing(self, session: str, id: str, *, heard: bool) -> str:
        wait = await self._opener.call(GetWait(wait=id))
        if wait.status != "waiting":
            return "" if heard else f"{id} has ended. Your next call brings its results."
        done = len(wait.leaves) - len(wait.pending)
        text = (
            f"{id} is pending: {done} of {len(wait.leaves)} have ended. The work goes on. Call "
            "wait_create again with the same arguments to go on waiting, or do something else: "
            "the results come with the reply to any later call."
        )
        if self._known.wakes_on_commands:
            line = [
                sys.executable,
                "-m",
                "callboard",
                "wait",
                id,
                "--store",
                str(self._options.store),
            ]
            text += f" To be woken at no cost, run this in the background:\n{shlex.join(line)}"
        return text
