"""Finds conversations, wakes whoever waits on one, and stops one that is interrupted."""

import math
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol, TypeVar

import trio

from callboard.agents.approvals.service import Approvals
from callboard.agents.conversations import held_calls, transcript
from callboard.agents.conversations.events import (
    ConversationOpened,
    Stopped,
    Told,
    TranscriptPruned,
)
from callboard.agents.conversations.state import Conversation, StoredMessage
from callboard.agents.conversations.values import Message
from callboard.agents.mail.service import Mailboxes
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.events import JobEnded
from callboard.jobs.service import Jobs
from callboard.jobs.statuses import Ending, tally
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.errors import NotFoundError, StaleError
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.secrets import brief
from callboard.sessions.events import LineageCancelled, SessionRetired
from callboard.sessions.service import Sessions
from callboard.sessions.state import Session, is_within, parent_of
from callboard.waits.events import WaitCancelled, WaitFired, WaitTimedOut
from callboard.waits.service import Waits
from callboard.waits.state import Wait

T = TypeVar("T")

_CARD_JOBS, _CARD_WAITS = 15, 5


@dataclass(frozen=True)
class HandoffState:
    """What the process that runs an agent must hear about its handoff."""

    retiring: str | None = None
    """The id of the session, if a handoff of it is asked for."""
    proposal: int = 0
    """Names the last question that was put to a person."""
    deadline: float | None = None
    """None unless that is still waiting for its answer."""


class Teammates(Protocol):
    """Whom a lineage can write to besides its relatives. Teams answer this."""

    def peers(self, lineage: str) -> dict[str, str]: ...

    def may_wake(self, sender: str, to: str) -> bool: ...


class GoalRounds(Protocol):
    """What keeps a loop going once it has answered. Goals answer this."""

    def is_active(self, lineage: str) -> bool: ...

    def next_round(self, conversation: Conversation) -> str | None: ...


class Conversations(Service):
    teammates: Teammates
    goals: GoalRounds
    handoff_state: Callable[[Conversation], HandoffState]
    in_background: Container[str]
    """The subagents that the owner finds a process for."""

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._ids: dict[str, str] = {}
        self._indexed = 0
        self._missing: dict[str, int] = {}
        """Names that had none, each with how many conversations there were then."""
        self.ordered_calls: dict[str, list[str]] = {}
        """By lineage, the calls of which each begins only once the one before has its result."""
        self.left_running: dict[str, list[str]] = {}
        """By lineage, the tools whose threads outlived its last loop."""
        self._sleepers: dict[str, set[trio.Event]] = {}
        core.service(Mailboxes).when_unread.append(lambda sent: self.wake(sent.to))
        core.subscribe(LineageCancelled, self._on_cancel)
        core.subscribe(SessionRetired, lambda e: core.after_commit(partial(self._forget, e.id)))
        for closed in (WaitFired, WaitTimedOut, WaitCancelled):
            core.subscribe(closed, lambda e: self.wake(core.entities.get(Wait, e.id).spec.lineage))

    def recover(self) -> None:
        """A live job's command is on the card, and may hold one of that job's secrets."""
        for job in {job.files: job for job in self.core.service(Jobs).live.values()}.values():
            self.core.service(PrivateFiles).learn_secrets(job)

    def find(self, name: str) -> Conversation | None:
        if name in self._ids:
            return self.core.entities.get(Conversation, self._ids[name])
        if self._missing.get(name) == (count := self.core.entities.last_number(Conversation.kind)):
            return None
        if found := self.core.entities.keyed(Conversation, name, [name]).get(name):
            self._ids[name] = found.id
        else:
            self._missing[name] = count
        return found

    def peek(self, name: str) -> Conversation:
        """An empty one, with no id, for a lineage that has never spoken."""
        return self.find(name) or Conversation("", name, self.core.service(Sessions).get(name).head)

    def as_of(self, name: str, session: str | None) -> Conversation:
        """For reading the transcript of one session of a lineage; with None, of its head."""
        conversation = self.peek(name)
        if session and self.core.entities.get(Session, session).lineage != name:
            raise NotFoundError(f"{session} is not one of the sessions of {name}.")
        return conversation.as_of(session or conversation.session)

    def open(self, name: str) -> Conversation:
        if (found := self.peek(name)).id:
            return found
        id = self.core.entities.new_id(Conversation)
        opened: Conversation = self.core.emit(ConversationOpened(id, name, found.session))
        return opened

    def all(self) -> list[Conversation]:
        return list(self.core.entities.scan(Conversation, self.core.every(Conversation)))

    @cached_property
    def resting(self) -> Counter[str]:
        """The lineages of sleeping agents that will be taken up again as soon as they wake."""
        return Counter()

    def is_driven(self, conversation: Conversation) -> bool:
        return self.core.service(Sessions).is_open(conversation.driver)

    def is_hosted(self, subagent: str) -> bool:
        """Whether some process would run it, if it had a request."""
        parent = parent_of(subagent)
        return subagent in self.in_background or self.is_driven(self.peek(parent))

    def has_loop(self, conversation: Conversation) -> bool:
        return conversation.loop_epoch is not None and self.is_driven(conversation)

    def begin_taking(self, name: str, run: str) -> Conversation:
        """Coming back for more, `run` confirms what it took last. Dead runs give theirs back."""
        sessions = self.core.service(Sessions)
        sessions.check(name, run)
        sessions.notice_crashes()
        self.core.react()
        self.core.service(Mailboxes).confirm(run, name)
        return self.peek(name)

    def check_not_stopped(self, name: str) -> None:
        """A loop hears of an interrupt a moment late, and must start nothing in that moment."""
        conversation = self.peek(name)
        if self.has_loop(conversation) and conversation.loop_epoch != conversation.interruptions:
            raise StaleError(f"The agent in {name} is being stopped, so it can start nothing.")

    def within(self, name: str) -> list[str]:
        """Lineages. Cancelling a tree asks once for each subagent, so it loads each only once."""
        last = self.core.entities.last_number(Conversation.kind)
        new = [f"{Conversation.kind}-{n}" for n in range(self._indexed + 1, last + 1)]
        self._ids.update(
            (each.lineage, each.id) for each in self.core.entities.scan(Conversation, new)
        )
        self._indexed = last
        return [key for key in self._ids if is_within(key, name)]

    def _forget(self, session: str) -> None:
        """A retired transcript is seldom read again, and would crowd the cache."""
        retired = self.peek(self.core.entities.get(Session, session).lineage).as_of(session)
        self.core.entities.evict(self._stored(retired.lineage, retired.own_keys()))

    def _stored(self, lineage: str, keys: list[str]) -> list[str]:
        return list(self.core.journal.keyed(StoredMessage.kind, lineage, keys).values())

    # Waking

    def wake(self, name: str) -> None:
        for sleeper in self._sleepers.get(name, ()):
            sleeper.set()

    def wake_within(self, top: str) -> None:
        for name in self._sleepers:
            if is_within(name, top):
                self.wake(name)

    async def until(self, name: str, ready: Callable[[Conversation], T]) -> T:
        """Looks again only when the lineage's mail, waits, subagents or conversation change.

        Its run is watched too, since one that dies leaves no event in the conversation.
        """
        while not (found := ready(conversation := self.peek(name))):
            woken, pause = trio.Event(), conversation.pause
            watched = [id for id in (conversation.id, conversation.driver) if id]
            del conversation  # It may leave memory while we sleep.

            def on_change(_: str) -> None:
                self.wake(name)

            self._sleepers.setdefault(name, set()).add(woken)
            for id in watched:
                self.core.watch(id, on_change)
            try:
                left_s = pause.until - self.core.clock() if pause and pause.until else 0
                with trio.move_on_after(left_s + 1e-3 if left_s > 0 else math.inf):
                    await woken.wait()
            finally:
                for id in watched:
                    self.core.unwatch(id, on_change)
                self._sleepers[name].remove(woken)
                if not self._sleepers[name]:
                    del self._sleepers[name]
        return found

    # Stopping

    def stop(self, conversation: Conversation, stopped: Stopped, answer: str | None = None) -> None:
        """End its present request, and with it the job that stands for a subagent."""
        jobs, job_id = self.core.service(Jobs), conversation.job
        self._close_calls(conversation)
        if stopped.how == "interrupted" and conversation.length:
            transcript.append(self.core, conversation, transcript.interruption(stopped.reason))
        self.core.service(Approvals).withdraw(conversation.lineage, f"its agent has {stopped.how}")
        self.core.emit(stopped)
        if job := jobs.live.get(job_id or ""):
            result = None if answer is None else values.dump(answer)
            jobs.end(
                job, JobEnded(job.id, _JOB_ENDINGS[stopped.how], result, stopped.reason or None)
            )

    def keep_stopped(self, conversation: Conversation, why: str) -> None:
        """It has no request to end, but a function may be about to begin or resume one."""
        stopped = conversation.stopped
        if conversation.commission and (stopped is None or stopped.cut_off):
            self.core.emit(Stopped(conversation.id, "interrupted", why))

    def _close_calls(self, conversation: Conversation) -> None:
        """Only a call that may have begun has an unknown outcome."""
        ordered = self.ordered_calls.pop(conversation.lineage, [])
        held_up = [id for id in ordered if id in conversation.open_calls][1:]
        results = dict.fromkeys(held_up, transcript.NEVER_BEGUN)
        for approval in self.core.service(Approvals).of(conversation.lineage):
            is_pending = approval.status == "pending"
            text = transcript.NEVER_APPROVED if is_pending else transcript.NEVER_BEGUN
            results[approval.asked.call_id] = text
        for id in list(conversation.open_calls):
            if wait := held_calls.wait_of(self.core, conversation, id):
                results[id] = held_calls.cut_off(wait)
            result = Message("tool", results.get(id, transcript.UNKNOWN), call_id=id, is_error=True)
            transcript.append(self.core, conversation, result)

    def note_release(self, conversation: Conversation, still_running: list[str]) -> None:
        """Only the loop knows what it leaves running, and it hears of an interrupt late."""
        self.ordered_calls.pop(conversation.lineage, None)
        self.left_running.pop(conversation.lineage, None)
        if still_running:
            self.left_running[conversation.lineage] = still_running
        if still_running and not conversation.open_calls:
            text = f"You left your {transcript.running_on(still_running)}"
            line = Message("user", text, sender="runtime", parks=conversation.parked)
            transcript.append(self.core, conversation, line)

    def _on_cancel(self, event: LineageCancelled) -> None:
        for name in self.within(event.name):
            conversation = self.peek(name)
            id, why = conversation.id, f"session {event.name!r} was cancelled"
            if conversation.request:
                cut_off = event.cut_off and name == event.name
                self.stop(conversation, Stopped(id, "interrupted", why, cut_off))
            elif not event.cut_off:
                self.keep_stopped(conversation, why)
            if conversation.tracked:  # Their ends are no news, and must wake nobody.
                self.core.emit(Told(id, tuple(conversation.tracked)))

    # The card, and pruning

    def card(self, lineage: str) -> list[str]:
        jobs = [job for job in self.core.service(Jobs).live.values() if job.spec.lineage == lineage]
        lines = []
        if jobs:
            lines.append(f"Live jobs ({tally(Counter(job.status for job in jobs))}):")
            jobs.sort(key=lambda job: job.status != "running")
            lines += (
                f"- {job.id} [{job.status}] {brief(job.label, 80)}" for job in jobs[:_CARD_JOBS]
            )
        if jobs[_CARD_JOBS:]:
            lines.append(f"- and {len(jobs) - _CARD_JOBS:,} more; see job_list")
        if waits := self.core.service(Waits).waiting_in(lineage):
            lines.append(f"Open waits ({len(waits)}):")
        for wait in waits[:_CARD_WAITS]:
            pending = brief(", ".join(wait.pending[:30]), 120)
            lines.append(f"- {wait.id} ({wait.spec.rule.mode}), pending: {pending}")
        return ["\n".join(lines)] if lines else []

    def before_removal(self, sweep: Sweep) -> None:
        self._ids = {name: id for name, id in self._ids.items() if id not in sweep.doomed}
        self._missing.clear()

    def protect(self, sweep: Sweep) -> None:
        """A transcript stays or goes whole. By default only that of a closed subagent goes."""
        shared: set[str] = set()
        for each in sorted(self.all(), key=lambda each: -each.lineage.count("/")):
            chain = [each.as_of(session) for session in (*each.retired, each.session)]
            keys = [key for link in chain for key in link.own_keys()]
            ids = self._stored(each.lineage, keys)
            closed = each.commission and not each.commission.continuable and each.stopped
            in_use = self.is_driven(each) or each.job or any(k.session in shared for k in chain)
            if in_use or not (closed or sweep.everything):
                sweep.doomed.difference_update(each.tracked if each.request else ())
            elif keys and len(ids) == len(keys) and sweep.doomed.issuperset(ids):
                self.core.emit(TranscriptPruned(each.id))
                continue
            sweep.doomed.difference_update(ids)
            shared.update(session for link in chain for session, _ in link.forked)


_JOB_ENDINGS: dict[str, Ending] = {
    "finished": "succeeded",
    "interrupted": "cancelled",
    "failed": "failed",
}
