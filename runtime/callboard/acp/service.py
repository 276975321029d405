"""Ends an agent's process once nobody has a use for it. Its session can be reloaded."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from callboard.acp.events import ProcessEnded, ProcessStarted, Prompted, TurnEnded
from callboard.acp.state import AcpSession
from callboard.agents.conversations.events import Claimed, Released, Stopped
from callboard.agents.conversations.messages import is_closed
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.jobs.events import JobEnded
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.sessions.events import RunEnded, SessionRetired

IDLE_S = 30.0
ABANDONED_S = 3600.0
"""How long one may be silent in a turn that a crash has left with nobody to follow it."""
_MOST_SPARE = 4
"""Of those that have answered, and are kept in case they are asked again soon."""


def _has_answered(conversation: Conversation) -> bool:
    return conversation.stopped is not None and conversation.stopped.how == "finished"


class AgentProcesses(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._jobs, self._conversations = core.service(Jobs), core.service(Conversations)
        self._running = {each.job: each for each in core.entities.live(AcpSession)}
        self._alarms: dict[str, Callable[[], None]] = {}
        core.subscribe(ProcessStarted, self._on_start)
        core.subscribe(JobEnded, lambda event: self._on_end(event.id))
        core.subscribe(Prompted, self._on_turn)
        core.subscribe(TurnEnded, self._on_turn)
        core.subscribe(Claimed, self._on_claim)
        core.subscribe(Released, self._on_loop_gone)
        core.subscribe(Stopped, self._on_loop_gone)
        core.subscribe(SessionRetired, self._on_retired)
        core.subscribe(RunEnded, self._on_run_ended)

    def recover(self) -> None:
        for job, each in list(self._running.items()):
            if job in self._jobs.live:
                self._watch(each)
            else:
                self._on_end(job)

    def find(self, lineage: str) -> AcpSession | None:
        """That of the session at the head of `lineage`."""
        head = self._conversations.peek(lineage).session
        return self.core.entities.keyed(AcpSession, lineage, [head]).get(head)

    def is_usable(self, each: AcpSession) -> bool:
        return each.is_running and each.is_ready and each.job not in self._jobs.cancelling

    def folder(self, session: str) -> Path:
        """For the files of a session's process. It goes when that ends."""
        return self.core.store.folder("acp") / session

    def _on_start(self, event: ProcessStarted) -> None:
        self._running[event.job] = self.core.entities.get(AcpSession, event.id)

    def _on_end(self, job: str) -> None:
        if each := self._running.pop(job, None):
            self._alarms.pop(job, lambda: None)()
            self.core.emit(ProcessEnded(each.id))
            remove = partial(shutil.rmtree, self.folder(each.session), ignore_errors=True)
            self.core.after_commit(remove)

    def _end(self, each: AcpSession, reason: str) -> None:
        if job := self._jobs.live.get(each.job):
            self._jobs.cancel(job, reason)

    def _on_retired(self, event: SessionRetired) -> None:
        for each in [each for each in self._running.values() if each.session == event.id]:
            self._end(each, "its session was handed off")

    def _on_claim(self, event: Claimed) -> None:
        """A turn that a crash has left must not go on beside another model's work."""
        each = self.find(self.core.entities.get(Conversation, event.id).lineage)
        if each and each.opened and event.drives and event.settings.model != each.opened.agent:
            self._end(each, "another model has taken its session up")
            if each.turn:
                self.core.emit(TurnEnded(each.id))

    def _on_loop_gone(self, event: Released | Stopped) -> None:
        conversation = self.core.entities.get(Conversation, event.id)
        each = self._running and self.find(conversation.lineage)
        if not each or self._conversations.has_loop(conversation):
            return
        if not _has_answered(conversation) or is_closed(conversation):
            self._end(each, "its agent has stopped")
        spare = [each for each in self._running.values() if self._is_spare(each)]
        for each in sorted(spare, key=lambda each: each.seq)[:-_MOST_SPARE]:
            self._end(each, "it was idle")

    def _is_spare(self, each: AcpSession) -> bool:
        return self.is_usable(each) and not (each.turn or self._has_loop(each))

    def _has_loop(self, each: AcpSession) -> bool:
        return self._conversations.has_loop(self._conversations.peek(each.lineage))

    # Silence

    def _on_turn(self, event: Prompted | TurnEnded) -> None:
        self._watch(self.core.entities.get(AcpSession, event.id))

    def _on_run_ended(self, event: RunEnded) -> None:
        """No resume takes up a process that has answered, and the next owner may not stay 30 s."""
        for job, each in list(self._running.items()):
            if job in self._jobs.live and self._jobs.live[job].run == event.id:
                if self._is_spare(each) and _has_answered(self._conversations.peek(each.lineage)):
                    self._end(each, "the run that kept it has ended")
                self._watch(each)

    def _watch(self, each: AcpSession) -> None:
        self._alarms.pop(each.job, lambda: None)()
        if each.is_running and not self._is_at_work(each):
            look = partial(self._end_if_silent, each, self._output_size(each))
            self._alarms[each.job] = self.core.alarms.set(
                ABANDONED_S if each.turn else IDLE_S, look
            )

    def _end_if_silent(self, each: AcpSession, size: int) -> None:
        """An agent may go on unprompted after its turn."""
        if self._output_size(each) == size and not self._is_at_work(each):
            self._end(each, "it was idle")
        else:
            self._watch(each)

    def _is_at_work(self, each: AcpSession) -> bool:
        return bool(each.turn or not each.is_ready) and self._has_loop(each)

    def _output_size(self, each: AcpSession) -> int:
        return self.core.service(Outputs).measure(f"{each.job}.1").size
