"""One process of an agent's, as one driver has it.

Its actor reads and answers all the time, since an agent may go on unprompted after its turn. It
records nothing: the transcript has one writer, the driver, which takes it all in order.
"""

import copy
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import trio
from attrs import evolve, frozen

from callboard.acp import reports
from callboard.acp.adapter import Adapter
from callboard.acp.calls import Call
from callboard.acp.events import OpenTurn, Position
from callboard.acp.mcp_server import NOT_NOW, McpServer
from callboard.acp.ops import Entry
from callboard.acp.permissions import PermissionRequests
from callboard.acp.relay import Relay
from callboard.acp.updates import Updates, place_of, text_of
from callboard.acp.wire import Json, RpcError, Wire, take, unknown_method
from callboard.agents.driver import DriverContext
from callboard.jobs.ops import cancel_jobs, get_jobs
from callboard.jobs.output.ops import read_output
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.scopes import open_background
from callboard.kernel.text import one_line
from callboard.sessions.actor import session_actor

_MOST_UNRECORDED = 1000
_MOST_AT_ONCE = 50


class ProcessGoneError(CallboardError):
    """An agent's process has ended before it replied."""


class ProcessLostError(CallboardError):
    """It has gone with its keeper before it replied, so it may do better the next time."""


@frozen
class Heard:
    entries: list[Entry]
    position: Position
    is_last: bool = False
    """Whether the open turn ends with it."""
    reply: Json | None = None
    """To that turn's prompt. None if the process has ended without one."""
    text: str = ""
    """A piece of its next message, which the observer must not get before the `entries`."""


class Connection:
    """With no `position` the process has yet to be set up, and its updates are a replay."""

    def __init__(
        self,
        context: DriverContext,
        adapter: Adapter,
        folder: Path,
        job: str,
        position: Position | None = None,
        turn: OpenTurn | None = None,
    ) -> None:
        self._context, self._client = context, context.tools.client
        self.job, self._position = job, position
        self.wire = Wire(self._client, job, position.start if position else 0)
        self._changed = trio.lowlevel.ParkingLot()
        self.tools = McpServer(context, Relay(folder), job, self._changed.unpark_all)
        self._permissions = PermissionRequests(
            context, adapter, folder, self._changed.unpark_all, self._until_weighed
        )
        self.quota: Json = {}
        """What the agent last said of its usage limits."""
        self.line_end = 0
        self._updates = Updates(adapter, context.tools.redact)
        self._news, self._heard = trio.open_memory_channel[Heard](_MOST_UNRECORDED)
        self._untold = ""
        self._replies: dict[int, Json] = {}
        self._requests = 0
        self._is_over = False
        self._failure: Exception | None = None
        self.expect(turn)
        supervisor = self._client.supervisor
        session = session_actor(supervisor.root, context.session)
        self._actor = supervisor.start("acp", self._serve, name=job, under=session)

    # For the driver

    @property
    def is_over(self) -> bool:
        return self._is_over

    @property
    def refusals(self) -> list[str]:
        """Those of the latest turn."""
        return self._permissions.refusals

    async def request(self, method: str, params: Json) -> Json:
        """One that sets the process up. It is not saved, as a crash then starts another."""
        self._requests = id = self._requests + 1
        await self.wire.send({"id": id, "method": method, "params": params})
        while id not in self._replies:
            if self._is_over:
                raise self._failure or await self._why_gone()
            await self._changed.park()
        if "error" in (reply := self._replies.pop(id)):
            raise RpcError(take(reply, "error", dict))
        return take(reply, "result", dict)

    def end_replay(self) -> int:
        """What comes from now on is news. Returns the offset at which it begins."""
        self._position = Position(self.line_end, self.line_end)
        return self.line_end

    def expect(self, turn: OpenTurn | None) -> None:
        self._turn, self._has_turn_begun = turn, False
        self._permissions.refusals.clear()
        self._refuse_tools(bool(turn and turn.aside))

    def _refuse_tools(self, is_refusing: bool) -> None:
        self.tools.is_refusing = is_refusing
        self._permissions.reset(NOT_NOW * is_refusing)

    async def hear(self) -> Heard:
        """Wait for more of the open turn, and take all that there is of it."""
        while True:
            self._context.tell("text", self._untold)
            self._untold = ""
            heard = await self._hear_up_to_text()
            self._untold = heard.text
            if heard.entries or heard.is_last:
                return heard

    async def _hear_up_to_text(self) -> Heard:
        self._changed.unpark_all()
        try:
            heard = await self._heard.receive()
        except trio.EndOfChannel:
            if self._failure:
                raise self._failure from None
            assert self._position
            return Heard(self._marked(self._updates.finish()), self._position, is_last=True)
        entries = list(heard.entries)
        with suppress(trio.WouldBlock, trio.EndOfChannel):
            while not (heard.is_last or heard.text) and len(entries) < _MOST_AT_ONCE:
                entries += (heard := self._heard.receive_nowait()).entries
        return evolve(heard, entries=entries)

    def hold_back(self) -> None:
        """Permit no further tool in this turn. Each that asks then waits for a `cancel`."""
        self._permissions.hold_back()

    async def until_no_tool_runs(self) -> None:
        while self._updates.is_tool_running or self.tools.is_tool_running:
            await self._changed.park()

    async def cancel(self, remote: str) -> None:
        """Ask the agent to end its turn. It still replies to the prompt."""
        self._permissions.hold_back()
        await self.wire.send({"method": "session/cancel", "params": {"sessionId": remote}})
        self._permissions.cancel()

    async def end_process(self, reason: str) -> None:
        """With all that it has started. What it has said can still be heard."""
        with suppress(NotFoundError):
            await self._client.call(cancel_jobs(ids=[self.job], reason=reason))

    async def how_it_ended(self) -> str:
        try:
            (job,) = await self._client.call(get_jobs(jobs=[self.job]))
            page = await self._client.call(read_output(job=self.job, stream="stderr", tail=5))
        except NotFoundError:
            return f"{self.job} has been pruned"
        why = job.reason or f"exit code {job.exit_code}" if job.settled else "its output was lost"
        said = one_line(self._context.tools.redact(page.text), 600)
        return f"{self.job}: {why}" + f"; it last printed: {said}" * bool(said)

    async def _why_gone(self) -> CallboardError:
        how = await self.how_it_ended()
        with suppress(NotFoundError):
            (job,) = await self._client.call(get_jobs(jobs=[self.job]))
            if job.status == "lost":
                return ProcessLostError(how)
        return ProcessGoneError(how)

    def close(self) -> None:
        """Stop reading. The process goes on."""
        self._actor.cancel()
        self._context.draft.reset()

    # Its actor

    async def _serve(self) -> None:
        try:
            async with open_background() as self._nursery:
                self._nursery.start_soon(self.tools.serve)
                while (lines := await self.wire.receive()) is not None:
                    for message, self.line_end in lines:
                        await self._handle(message)
        except Exception as error:  # A restart would read on with half of what it needs.
            self._failure = error
        finally:
            self._is_over = True
            self._news.close()
            self._changed.unpark_all()

    async def _handle(self, message: Json) -> None:
        method, params, id = message.get("method"), take(message, "params", dict), message.get("id")
        place, entries, turn = place_of(self.job, self.line_end), list[Entry](), self._turn
        if turn and not self._has_turn_begun and self.line_end > turn.offset:
            entries += self._marked(self._updates.finish())  # That is no part of its reply.
            self._has_turn_begun = True
        is_last = bool(turn and method is None and id == turn.request)
        text = ""
        if is_last:
            if failure := self._updates.failure:
                message = {"error": {"message": failure}} | message
            # An agent says its error as text too, which would pass for an answer.
            entries += self._updates.finish(keep_text="error" not in message)
            entries.append(Entry(total=reports.total_of(message)))
            self._turn, self._has_turn_begun = None, False
            self._refuse_tools(False)
        elif method is None and isinstance(id, int) and id == self._requests:
            self._replies[id] = message
        elif method == "session/update" and self._position:
            update = take(params, "update", dict)
            entries += self._marked(self._updates.hear(update, place))
            text = "" if turn and turn.aside else text_of(update)
        elif method == "session/request_permission" and "id" in message:
            call = self._updates.call_of(take(params, "toolCall", dict), place)
            call.has_asked = True
            entries += self._marked(self._updates.due())
            self._nursery.start_soon(self._answer, message, call, copy.copy(call), place)
        elif method == "quota/status_update":
            self.quota = params
        elif method and "id" in message:
            await self.wire.send(unknown_method(message), key=place)
        if self._turn and not self._turn.aside:
            self._context.draft.replace(*self._updates.draft())
        else:
            self._context.draft.reset()
        await self._pass_on(entries, text, message if is_last else None)
        self._changed.unpark_all()

    def _marked(self, entries: list[Entry]) -> list[Entry]:
        """Whatever comes outside a turn is unprompted."""
        if self._has_turn_begun:
            return entries
        return [replace(each, is_unprompted=True) for each in entries]

    async def _pass_on(self, entries: list[Entry], text: str, reply: Json | None) -> None:
        if self._position is None or self.line_end <= self._position.saved:
            return
        start = self.line_end if self._updates.is_at_rest else self._position.start
        self._position = Position(start, self.line_end)
        if text and not self._turn:  # Nobody is listening, so it cannot wait for its place.
            self._context.tell("text", text)
            text = ""
        if entries or text or reply:
            await self._news.send(Heard(entries, self._position, reply is not None, reply, text))

    async def _answer(self, request: Json, call: Call, as_asked: Call, place: str) -> None:
        params = take(request, "params", dict)
        outcome = await self._permissions.answer(params, call, as_asked, place)
        await self.wire.send({"id": request["id"], "result": {"outcome": outcome}}, key=place)

    async def _until_weighed(self) -> None:
        """The driver has dealt with all that has been heard when it is waiting for more."""
        while self._turn and not self._heard.statistics().tasks_waiting_receive:
            await self._changed.park()
