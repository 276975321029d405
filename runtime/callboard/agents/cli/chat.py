"""The interactive agent. Each typed message is mail, so it is as durable as one from the page.

There is no history file. The history is the last 200 messages that people sent in the store, with
secrets blanked. With TERM=dumb, or with output redirected, the terminal itself edits each line, and
limits its length (4,095 bytes on Linux).
"""

import os
import shlex
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple

import trio

from callboard.agents.agent import Agent
from callboard.agents.cli.keyboard import Keyboard
from callboard.agents.cli.narrator import Narrator, spending
from callboard.agents.cli.person import answer, outcome_of
from callboard.agents.cli.status import keep_status
from callboard.agents.conversations.values import Image
from callboard.agents.goals.events import GoalMoved, GoalSet
from callboard.agents.images import images_of
from callboard.agents.mail.events import Lane, MailSent
from callboard.agents.mail.ops import recent_messages
from callboard.agents.runner import AgentInterruptedError
from callboard.agents.todos.cli import board_lines
from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.text import table
from callboard.client.runtime import Runtime
from callboard.client.session import Session
from callboard.handoff.cli.text import link_to, turns_from, whereabouts
from callboard.kernel.errors import CallboardError, ReloadError, StoreError
from callboard.kernel.scopes import open_background
from callboard.kernel.text import count


class Chat:
    def __init__(
        self,
        runtime: Runtime,
        session: Session,
        agent: Agent,
        narrator: Narrator,
        keyboard: Keyboard,
    ) -> None:
        self._runtime, self._session, self._agent = runtime, session, agent
        self._narrator, self._keyboard = narrator, keyboard
        self._terminal = narrator.terminal
        self._images: tuple[Image, ...] = ()  # For the next message.
        self._mail = trio.Event()
        self._working = self._goal_is_new = False
        self._shown: set[str] = set()
        self._open = trio.CancelScope()
        self._wishes, self._wished = trio.open_memory_channel[int | Literal["all"] | None](0)

    async def run(self) -> None:
        self._narrator.say("Type a message, or /help.")
        history = await self._runtime._client.call(recent_messages())
        with self._open:
            async with self._terminal.opened(history), open_background() as nursery:
                await nursery.start(self._heed_ctrl_c)
                await nursery.start(self._watch, MailSent.tag, self._hear_mail)
                await nursery.start(self._watch, GoalSet.tag, self._hear_goal)
                await nursery.start(self._watch, GoalMoved.tag, self._hear_goal)
                await nursery.start(self._hand_off)
                nursery.start_soon(keep_status, self._session, self._narrator)
                nursery.start_soon(self._drive)
                await self._keyboard.read(self._take)
        self._narrator.say(f"Come back with --session {self._session.name}")

    async def _drive(self) -> None:
        info = await self._session.agent_info()
        due = bool(info.unread) or info.status not in ("idle", "finished", "interrupted", "failed")
        due = due or await self._active_goal() is not None
        while True:
            if due:
                await self._work()
            due = await self._has_mail()
            if not due:
                self._invite()
            while not due:
                await self._mail.wait()
                due = await self._has_mail()

    def _invite(self) -> None:
        self._terminal.invite()
        self._narrator.stirred.set()

    async def _has_mail(self) -> bool:
        """Each message counts once, so one that a failing model leaves unread starts no loop."""
        if not self._mail.is_set():
            return False
        self._mail = trio.Event()
        return bool((await self._session.agent_info()).unread) or self._goal_is_new

    async def _active_goal(self) -> str | None:
        goal = await self._session.goal()
        return goal.id if goal and goal.status == "active" else None

    @contextmanager
    def _telling_errors(self) -> Iterator[None]:
        """The conversation goes on after any refusal, unless the store itself has failed."""
        try:
            yield
        except AgentInterruptedError:
            self._narrator.say("Interrupted. Its jobs go on.")
        except StoreError:
            raise
        except CallboardError as error:
            self._narrator.say(f"callboard: {error}")

    async def _work(self) -> None:
        self._working, self._goal_is_new = True, False
        try:
            with self._telling_errors():
                await self._session.ask(self._agent)
        finally:
            self._working = False
            self._narrator.end_reply()
        if any(each.plan for each in await self._session.approvals()):
            self._narrator.say("A plan waits for you. /approve shows it.")

    async def _hand_off(self, task_status: trio.TaskStatus[None]) -> None:
        """Beside the keyboard, since the safe point may lie behind a question."""
        task_status.started()
        async for turns in self._wished:
            with self._telling_errors():
                successor = await self._session.handoff(turns=turns, summariser=self._agent.model)
                link = await link_to(successor)
                self._narrator.say(f"Now in {link.session}. {whereabouts(successor.name, link)}")
            if not self._working:
                self._invite()

    async def _watch(
        self, tag: str, hear: Callable[[Any], Awaitable[None]], task_status: trio.TaskStatus[None]
    ) -> None:
        seq = (await self._runtime.snapshot(limit=1)).seq
        task_status.started()
        while True:
            with suppress(ReloadError):
                async for event in self._runtime.events(seq, type=tag):
                    await hear(event)
            seq = (await self._runtime.snapshot(limit=1)).seq
            self._mail.set()

    async def _hear_mail(self, event: Any) -> None:
        if event["to"] == self._session.name and event["lane"] != "quiet":
            self._mail.set()

    async def _hear_goal(self, event: Any) -> None:
        """A goal that is set or resumed wakes an idle agent. One at work finds it by itself."""
        if event["id"] == await self._active_goal() and not self._working:
            self._goal_is_new = True
            self._mail.set()

    async def _heed_ctrl_c(self, task_status: trio.TaskStatus[None]) -> None:
        with trio.open_signal_receiver(signal.SIGINT) as presses:
            task_status.started()
            async for _ in presses:
                await self._take("/interrupt")

    async def _take(self, typed: str) -> None:
        is_paste = "\n" in typed.strip()
        line = typed.lstrip("\n").rstrip() if is_paste else typed.strip()
        word, _, rest = line.partition(" ")
        is_command = word.startswith("/") and word[1:].isalpha()  # A path starts a message.
        is_command = is_command and (word == "/steer" or not is_paste)
        with self._telling_errors():
            if is_command and word in COMMANDS:
                await COMMANDS[word].act(self, rest.strip())
            elif is_command:
                self._narrator.say(f"There is no {word}. The commands are: {' '.join(COMMANDS)}")
            elif line:
                # With no work in hand there is nothing to queue behind, not even a failed call.
                await self._send(line, "queue" if self._working else "steer")
                return
        if not (self._working or self._open.cancel_called):
            self._invite()

    async def _send(self, text: str, lane: Lane) -> None:
        working = self._working
        self._narrator.just_said = None if working else text
        await self._session.send(text, lane=lane, images=self._images)
        self._images = ()
        if working:
            self._narrator.say("Queued." if lane == "queue" else "It reads that at its next step.")

    # The slash commands

    async def steer(self, text: str) -> None:
        if text:
            await self._send(text, "steer")
        else:
            self._narrator.say("Say what to change, as in /steer skip the slow tests")

    async def image(self, path: str) -> None:
        if path and not os.path.exists(path):  # A terminal quotes a file that is dropped on it.
            with suppress(ValueError):
                (path,) = shlex.split(path)
        self._images = images_of([*self._images, os.path.expanduser(path)] if path else ())
        self._narrator.say(f"Your next message has {count(len(self._images), 'image')}.")

    async def interrupt(self, _: str) -> None:
        if not (self._working and await self._session.interrupt()):
            self._narrator.say("There is nothing to interrupt. /quit or Ctrl-D leaves.")

    async def approve(self, id: str) -> None:
        """Nobody says yes to what they have not seen, so the first mention only shows it."""
        if id in self._shown:
            await self._decide(id, allow=True)
            return
        pending = [each for each in await self._session.approvals() if id in ("", each.id)]
        for each in pending:
            self._narrator.show_request(each)
            self._narrator.say(f"Answer with /approve {each.id} or /deny {each.id}")
            self._shown.add(each.id)
        if not pending:
            self._narrator.say(f"{id or 'No approval'} is {'not ' * bool(id)}pending here.")

    async def deny(self, text: str) -> None:
        id, _, reason = text.partition(" ")
        if id:
            await self._decide(id, allow=False, reason=reason.strip())
        else:
            self._narrator.say("Say which, as in /deny approval-1 too broad. /approve lists them.")

    async def _decide(self, id: str, *, allow: bool, reason: str = "") -> None:
        refuse_inside_a_job("Answering an approval")
        approval, receipt = await answer(self._runtime, id, allow, reason)
        self._narrator.say(outcome_of(receipt) if receipt else f"{id} {approval.status}.")

    async def todos(self, _: str) -> None:
        self._narrator.say(*board_lines(await self._session.todos()))

    async def usage(self, _: str) -> None:
        self._narrator.say(spending(await self._session.agent_info()))

    async def health(self, _: str) -> None:
        health = await self._session.health()
        self._narrator.say(f"{health.session}: {health.text}")

    async def handoff(self, text: str) -> None:
        try:
            self._wishes.send_nowait(turns_from("/handoff", text or None))
        except trio.WouldBlock:
            self._narrator.say("A handoff is already under way.")
        else:
            self._narrator.say(f"Handing off{' at its next safe point' * self._working}.")

    async def help(self, _: str) -> None:
        rows = [(f"{name} {each.takes}", each.summary) for name, each in COMMANDS.items()]
        self._narrator.say(*table(rows), "Any other line is a message, queued while it works.")

    async def quit(self, _: str) -> None:
        self._open.cancel()


class SlashCommand(NamedTuple):
    act: Callable[[Chat, str], Awaitable[None]]
    summary: str
    takes: str = ""


COMMANDS = {
    "/steer": SlashCommand(Chat.steer, "Have it read this at its next step.", "TEXT"),
    "/image": SlashCommand(
        Chat.image, "Send it with your next message. With no path, send none.", "[PATH]"
    ),
    "/interrupt": SlashCommand(
        Chat.interrupt, "Stop what it is doing, as Ctrl-C does. Jobs go on."
    ),
    "/approve": SlashCommand(
        Chat.approve, "Show what waits for you, or allow one of those.", "[ID]"
    ),
    "/deny": SlashCommand(Chat.deny, "Say no to one.", "ID [REASON]"),
    "/todos": SlashCommand(Chat.todos, "Show its todos and pins."),
    "/usage": SlashCommand(Chat.usage, "Show what it and its subagents have spent."),
    "/health": SlashCommand(Chat.health, "Show how full its context is."),
    "/handoff": SlashCommand(
        Chat.handoff, "Go on in a fresh session; summarise N requests.", "[N|all]"
    ),
    "/help": SlashCommand(Chat.help, "Show this list."),
    "/quit": SlashCommand(Chat.quit, "Leave, as Ctrl-D does. --session resumes unfinished work."),
}
