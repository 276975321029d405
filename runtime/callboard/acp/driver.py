"""The driver of an outside agent. A turn is one prompt, with all the agent's own steps in it.

It keeps nothing that the journal and the process's output do not: `ops.py` has the rules. So after
a crash `resume` follows the same turn to its end, and the agent never learns of it.

A turn is ended early for a steering message, a handoff, a spent budget or another session's usage
limit, and only when no tool is running. A resume with another model, other tools or other
permissions ends the process. If the runtime is killed just as a person answers an approval that
came from a predecessor, they may be asked again, but the call does not run twice.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import trio

from callboard.acp.adapter import Adapter
from callboard.acp.connection import Connection, Heard
from callboard.acp.endings import CUT_OFF, TurnEnding, ending_of
from callboard.acp.events import OpenTurn
from callboard.acp.last_words import last_words
from callboard.acp.opening import Opening
from callboard.acp.ops import (
    AcpStanding,
    Entry,
    attach_agent,
    await_steering,
    begin_turn,
    record_output,
)
from callboard.acp.prompts import Prompts
from callboard.acp.wire import Json
from callboard.agents.conversations.values import Message
from callboard.agents.driver import Driver, DriverContext, Turn, meet_refused_key
from callboard.agents.models.model import KeyRefusedError, ModelError, Prompt
from callboard.client.client import clean_up
from callboard.jobs.ops import cancel_jobs
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.scopes import move_on_after_real, open_background

_MOST_MISHAPS = 4
_STOP_PATIENCE_S = 10.0
_INTERRUPT_PATIENCE_S = 2.0
_MOST_UNCOUNTED = 10
_FOR_A_COUNT = "Callboard is measuring your context. Use no tool, and reply with the one word OK."


class AcpDriver(Driver):
    runs_calls = True
    keeps_turns = False
    keeps_context = True
    _standing: AcpStanding

    def __init__(self, context: DriverContext, adapter: Adapter) -> None:
        self._context, self._adapter, self._client = context, adapter, context.tools.client
        self._name, self._prompts = context.agent.model.name, Prompts(context)
        self._connection: Connection | None = None
        self._turn: OpenTurn | None = None
        self._stopped = ""  # Once the open turn has been asked to end: what to say of that.
        self._must_stop = trio.Event()
        self._uncounted = 0  # Tool results since the agent last reported its context.
        self._mishaps = 0

    async def resume(self) -> None:
        await self._attach()
        if self._turn and self._connection:
            content = await self._prompts.next(self._standing, "")
            await self._go_on_from(await self._converse(self._connection, content))

    async def take_turn(self, turn: Turn) -> None:
        try:
            connection = await self._begin_turn(aside=False)
        except ModelError as error:
            await self._fail(error)
        else:
            content = await self._prompts.next(self._standing, turn.card)
            await self._go_on_from(await self._converse(connection, content))

    async def summarise(self, prompt: Prompt) -> str:
        texts, said = (prompt.system, *(each.text for each in prompt.messages)), list[Message]()
        ending = await self._aside("\n\n".join(texts), said)
        if ending.error or ending.mishap:
            raise ending.error or ModelError(f"{self._name} {ending.mishap}.")
        return "\n\n".join(each.text for each in said if each.role == "assistant" and each.text)

    async def aclose(self) -> None:
        """A process that is between turns stays, for as long as the owner sees fit."""
        with suppress(CallboardError):  # Then the owner ends the process.
            await self._abandon_turn()
        self._disconnect()

    # The process

    async def _attach(self) -> None:
        """Take up the process that the session has, if that will do or has more to tell."""
        self._disconnect()
        context, run = self._context, await self._client.open_run()
        standing = await self._client.call(attach_agent(session=context.session, run=run))
        self._standing, self._turn = standing, standing.turn
        if (process := standing.process) is None:
            return
        will_do = standing.is_usable and not (self._turn and self._turn.aside)
        will_do = will_do and process.launch == Opening(context, self._adapter, standing).digest()
        if not will_do:
            with suppress(NotFoundError):
                await self._client.call(cancel_jobs(ids=[process.job], reason="it is replaced"))
        if will_do or self._turn:
            folder, position = Path(standing.folder), standing.position
            self._connection = Connection(
                context, self._adapter, folder, process.job, position, self._turn
            )

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    async def _begin_turn(self, *, aside: bool) -> Connection:
        """Save that a prompt is coming, for a process that is ready for it."""
        await self._abandon_turn()
        for _ in range(_MOST_MISHAPS):
            if self._connection is None:
                await self._attach()
                await self._abandon_turn()
            if self._connection is None:
                opening = Opening(self._context, self._adapter, self._standing)
                self._connection, self._standing = await opening.open()
            connection = self._connection
            if connection.is_over:
                await connection.end_process("it can no longer be heard")
            beginning = begin_turn(
                session=self._context.session,
                job=connection.job,
                instructions=self._standing.instructions if aside else self._prompts.digest,
                aside=aside,
            )
            self._turn = await self._client.call(beginning, shield="once_sent")
            if self._turn:
                connection.expect(self._turn)
                return connection
            self._disconnect()
        raise ModelError(f"{self._name} keeps ending before its prompt; see {connection.job}.")

    async def _abandon_turn(self) -> None:
        """End a turn that nobody follows. Its process goes too, and so does any tool of its."""
        if not (self._turn and (connection := self._connection)):
            return
        try:
            with move_on_after_real(_INTERRUPT_PATIENCE_S):
                await self._stop(connection, CUT_OFF)
                await self._record_to_the_end(connection)
        finally:
            await clean_up(self._client, cancel_jobs(ids=[connection.job], reason="it was stopped"))
        if self._turn:
            await self._record_to_the_end(connection)
        self._disconnect()

    # A turn

    async def _aside(self, text: str, said: list[Message] | None = None) -> TurnEnding:
        """Ask the agent something that is no part of its work. Its reply is added to `said`."""
        connection = await self._begin_turn(aside=True)
        content = await self._prompts.question(self._standing, text)
        return await self._converse(connection, content, said)

    async def _converse(
        self, connection: Connection, content: list[Json], said: list[Message] | None = None
    ) -> TurnEnding:
        """Send the open turn's prompt, unless that is done, and follow it to its end."""
        assert self._turn and self._standing.opened
        id, params = self._turn.request, {"sessionId": self._standing.opened.remote}
        prompt = {"id": id, "method": "session/prompt", "params": params | {"prompt": content}}
        self._stopped, self._must_stop = "", trio.Event()
        await connection.wire.send(prompt, key=f"prompt {id}")
        async with open_background() as nursery:
            for watcher in [] if self._turn.aside else self._watchers():
                nursery.start_soon(self._stop_after, watcher, connection)
            return await self._record_to_the_end(connection, said)

    async def _record_to_the_end(
        self, connection: Connection, said: list[Message] | None = None
    ) -> TurnEnding:
        while True:
            heard = await connection.hear()
            if said is not None:
                prompted = (each for each in heard.entries if not each.is_unprompted)
                said += (each.message for each in prompted if each.message)
            with trio.CancelScope(shield=True):  # It will not be heard again.
                ending = await self._ending_of(connection, heard.reply) if heard.is_last else None
                await self._record(connection, heard, ending)
            if ending:
                return ending
            await self._weigh_stopping(connection)

    async def _record(
        self, connection: Connection, heard: Heard, ending: TurnEnding | None
    ) -> None:
        context, entries = self._context, heard.entries
        if unheard := self._standing.unheard:
            entries = await last_words(context.tools, self._adapter, unheard) + entries
        if ending and ending.line:
            entries = [*entries, Entry(Message("user", ending.line, sender="runtime"))]
        recording = record_output(
            session=context.session,
            job=connection.job,
            epoch=context.epoch,
            entries=entries,
            position=heard.position,
            ending=ending.how if ending else None,
            prices=context.agent.model.prices,
        )
        self._standing = await self._client.call(recording, shield="always")
        self._turn = self._standing.turn
        for entry in entries:
            if entry.fill and entry.fill.used:
                self._uncounted = 0
            elif entry.message and entry.message.role == "tool":
                self._uncounted += 1
        if ending or any(each.message for each in entries):
            await context.show_unread()

    async def _ending_of(self, connection: Connection, reply: Json | None) -> TurnEnding:
        ending = await ending_of(reply, connection, self._adapter, stopped=self._stopped)
        return TurnEnding(self._follow_up()) if ending.how == "answered" else ending

    def _follow_up(self) -> str:
        """A successor that has only given its plan must not be taken to have answered."""
        context = self._context
        line, context.follow_up = context.follow_up, None
        return line.text if line and not context.history.call_ids else ""

    async def _go_on_from(self, ending: TurnEnding) -> None:
        self._mishaps = self._mishaps + 1 if ending.mishap else 0
        if ending.error:
            await self._fail(ending.error)
        elif self._mishaps == _MOST_MISHAPS:
            raise ModelError(f"{self._name} {ending.mishap}. Gave up after {_MOST_MISHAPS} tries.")
        elif ending.mishap:
            self._context.tell("context", f"{self._name} {ending.mishap}. It is told to go on.")
        elif ending.line and self._needs_a_count:
            self._uncounted = 0
            await self._go_on_from(await self._aside(_FOR_A_COUNT))

    async def _fail(self, error: ModelError) -> None:
        if not isinstance(error, KeyRefusedError):
            error.args = (self._context.tools.redact(str(error)),)
            raise error
        await meet_refused_key(self._context, error)

    # Stopping a turn early

    def _watchers(self) -> list[Callable[[], Awaitable[None]]]:
        """Each runs beside a turn, and returns when that should end at its next safe point."""
        steering = await_steering(session=self._context.session)
        wanted = self._context.tools.handoff_wanted
        assert wanted is not None
        return [lambda: self._client.call(steering), self._must_stop.wait, wanted.wait]

    @property
    def _needs_a_count(self) -> bool:
        return not self._adapter.counts_in_turn and self._uncounted >= _MOST_UNCOUNTED

    async def _weigh_stopping(self, connection: Connection) -> None:
        if not self._turn or self._turn.aside or self._stopped or self._must_stop.is_set():
            return
        if self._needs_a_count or await self._context.must_stop():
            connection.hold_back()
            self._must_stop.set()

    async def _stop_after(
        self, watcher: Callable[[], Awaitable[None]], connection: Connection
    ) -> None:
        await watcher()
        connection.hold_back()
        await connection.until_no_tool_runs()
        if not self._stopped:
            with move_on_after_real(_STOP_PATIENCE_S):
                await self._stop(connection, self._adapter.after_a_pause)
                await trio.sleep_forever()
            await connection.end_process("it did not heed a cancel")

    async def _stop(self, connection: Connection, line: str) -> None:
        assert self._standing.opened
        self._stopped = line
        await connection.cancel(self._standing.opened.remote)
