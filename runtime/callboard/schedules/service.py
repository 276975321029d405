"""Fires what is due. An occurrence and its job or mail are one step, so it happens once.

A full mailbox skips an occurrence, but a prompt that does not recur is tried again each minute.
After a pause, what does not recur fires at once if it is overdue.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from sortedcontainers import SortedList

from callboard.agents.conversations.excerpts import quoted
from callboard.agents.mail.service import Mailboxes
from callboard.agents.subagents.ops import Subagents
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.events import JobQueued, Terms
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel import origins
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.feature import Service
from callboard.kernel.scopes import off_loop
from callboard.kernel.secrets import brief
from callboard.schedules import times
from callboard.schedules.events import (
    ScheduleCreated,
    ScheduleDeleted,
    ScheduleFired,
    SchedulePaused,
    ScheduleResumed,
    WorkflowCall,
)
from callboard.schedules.state import Schedule, ScheduleEvent
from callboard.sessions.events import LineageCancelled
from callboard.sessions.state import is_within
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.service import Waits
from callboard.waits.state import Wait

_LONGEST_SLEEP_S = 60.0
"""Alarms stand still while the machine is suspended, and do not follow a clock that is set."""
_RETRY_S = 60.0
_CORRECTION_S = 3 * 3600
"""A clock set back by less repeats no cron time. Set back by more, it was wrong before."""


class Schedules(Service):
    card_in_brief = True

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.live: dict[str, Schedule] = {}
        self._by_lineage: dict[str, dict[str, Schedule]] = {}
        self._due: SortedList[tuple[float, str]] = SortedList()
        self._firing: dict[str, Callable[[], None]] = {}
        """Those that have left `_due` for an alarm of their own, and what calls that off."""
        self._latest = 0.0
        """The furthest that the clock had come when a schedule changed."""
        self._call_off: Callable[[], None] = lambda: None
        for schedule in core.entities.live(Schedule):
            self._index(schedule)
        core.service(Waits).kinds["schedule"] = ScheduleLeaf(core)
        core.service(PrivateFiles).in_use.append(self._environments)
        core.subscribe(LineageCancelled, self._on_cancel)

    async def catch_up(self) -> None:
        """Before any call is served, so that an agent opened for an overdue prompt finds it."""
        active = [self.live[id] for _, id in self._due]
        copied = await off_loop(lambda: list(filter(self.original_of, active))) if active else []
        with self.core.step():
            for schedule in copied:
                self.change(SchedulePaused(schedule.id))
            if not self.core.store.read_only:
                for schedule in self._take_due():
                    self._fire(schedule)

    def original_of(self, schedule: Schedule) -> str | None:
        """The store whose work it starts, if this one is a copy of that. It reads the disk."""
        if (spec := schedule.spec).prompt is not None:
            return None
        folder = spec.command.cwd if spec.command else None
        return origins.original(self.core.store, spec.origin, folder)

    def of(self, lineage: str) -> list[Schedule]:
        return list(self._by_lineage.get(lineage, {}).values())

    def may_wake(self, lineage: str) -> bool:
        return any(each.status == "active" and each.spec.prompt for each in self.of(lineage))

    def is_busy(self) -> bool:
        return bool(self._due or self._firing)

    def has_work_to_start(self) -> bool:
        return any(each.status == "active" and each.spec.command for each in self.live.values())

    def change(self, event: ScheduleCreated | ScheduleEvent) -> Schedule:
        place = (before.due, before.id) if (before := self.live.get(event.id)) else None
        schedule: Schedule = self.core.emit(event)
        if place:
            self._due.discard(place)
        if call_off := self._firing.pop(event.id, None):
            call_off()
        self._index(schedule)
        self._aim()
        self.core.service(PrivateFiles).review()
        return schedule

    def _index(self, schedule: Schedule) -> None:
        own = self._by_lineage.setdefault(schedule.spec.lineage, {})
        if schedule.is_live:
            self.live[schedule.id] = own[schedule.id] = schedule
        else:
            del self.live[schedule.id], own[schedule.id]
        if not own:
            del self._by_lineage[schedule.spec.lineage]
        if schedule.status == "active":
            self._due.add((schedule.due, schedule.id))
            self._latest = max(self._latest, schedule.changed_at)

    def _aim(self) -> None:
        self._call_off()
        if self._due and not self.core.store.read_only:
            left_s = max(0, self._due[0][0] - self.core.now) + 1e-3
            longest_s = _LONGEST_SLEEP_S if self.core.store.path else left_s
            self._call_off = self.core.alarms.set(min(left_s, longest_s), self._ring)

    def _ring(self) -> None:
        """Each fires by an alarm of its own, so that a bug in one holds up no other."""
        for schedule in self._take_due():
            fire = partial(self._fire, schedule)
            self._firing[schedule.id] = self.core.alarms.set(0, fire, awaited_by=schedule.id)

    def _take_due(self) -> list[Schedule]:
        if self.core.now < self._latest:
            self._follow_clock_back()
        taken = []
        while self._due and self._due[0][0] <= self.core.now:
            taken.append(self.live[self._due.pop(0)[1]])
        self._aim()
        return taken

    def _follow_clock_back(self) -> None:
        """Or what recurs would stand still until the clock had made up the difference."""
        now = self.core.now
        for schedule in [self.live[id] for _, id in self._due]:
            recurrence, back_s, due = schedule.spec.recurrence, schedule.changed_at - now, None
            every_s = recurrence.every_s
            # A first time that was set further off than one interval is a date, and stays.
            if every_s and back_s > every_s >= schedule.due - schedule.changed_at - 1:
                due = schedule.due - math.floor((schedule.due - now) / every_s) * every_s
            elif recurrence.cron and back_s > _CORRECTION_S:
                with suppress(InvalidInputError):  # Its firing reports the missing zone.
                    due = times.following(recurrence, now, now)
            if due is not None and due < schedule.due:
                self.change(ScheduleResumed(schedule.id, due))
        self._latest = max((self.live[id].changed_at for _, id in self._due), default=0.0)

    def _fire(self, schedule: Schedule) -> None:
        """The next occurrence counts from now, so all that were missed collapse into this one."""
        spec = schedule.spec
        try:
            due = times.following(spec.recurrence, schedule.anchor, self.core.now)
        except InvalidInputError:  # This machine lacks its zone. Resuming it will say so.
            self.change(SchedulePaused(spec.id))
            return
        made = None if self._is_outstanding(schedule) and not spec.overlap else self._make(spec)
        if made is None and due is None:  # There was no room, and no later occurrence will come.
            due = self.core.now + _RETRY_S
        self.change(ScheduleFired(spec.id, made, due))

    def _is_outstanding(self, schedule: Schedule) -> bool:
        """Whether its last job has yet to end, or its last prompt to be read."""
        if schedule.last is None:
            return False
        if schedule.spec.prompt is None:
            return self.core.entities.is_live(schedule.last)
        return self.core.service(Mailboxes).is_unread(schedule.spec.lineage, schedule.last)

    def _make(self, spec: ScheduleCreated) -> str | None:
        if spec.command:
            id, terms = self.core.entities.new_id(Job), Terms(spec.timeout_s, detached=True)
            queued = JobQueued(id, spec.lineage, terms, label=spec.label, command=spec.command)
            self.core.service(Jobs).admit([self.core.emit(queued)])
            return id
        if spec.workflow:
            return self._start(spec, spec.workflow)
        author = "You" if spec.by_agent else "A person"
        text = f"{spec.id} is due. {author} set it, with this prompt:\n{quoted(spec.prompt or '')}"
        return self.core.service(Subagents).notify(spec.lineage, text, "queue")

    def _start(self, spec: ScheduleCreated, call: WorkflowCall) -> str | None:
        from callboard.workflows.ops import start_workflow

        try:
            started = start_workflow.function(
                self.core,
                session=spec.lineage,
                name=call.name,
                arguments=call.arguments,
                keywords=call.keywords,
                label=spec.label,
                timeout=spec.timeout_s,
            )
        except CallboardError:  # The store has all the live jobs that it may. Nothing was emitted.
            return None
        return started.jobs[0]

    def _on_cancel(self, event: LineageCancelled) -> None:
        for lineage in [each for each in self._by_lineage if is_within(each, event.name)]:
            for schedule in self.of(lineage):
                self.change(ScheduleDeleted(schedule.id))

    def _environments(self) -> Iterator[str]:
        return (each.spec.command.env for each in self.live.values() if each.spec.command)

    def card(self, lineage: str) -> list[str]:
        own = self.of(lineage)
        lines = [f"- {each.id} [{each.status}] {brief(each.label, 80)}" for each in own[:5]]
        return ["\n".join([f"Schedules ({len(own)}):", *lines])] if own else []


class ScheduleLeaf(LeafKind):
    """Settles when the schedule next fires, or has ended."""

    timed = True

    def bind(self, leaf: str) -> Binding:
        self.core.entities.get(Schedule, leaf)
        return Binding()

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        def look() -> Verdict | None:
            schedule = self.core.entities.get(Schedule, leaf)
            if schedule.fired_at and schedule.fired_seq > wait.created_seq:
                return Verdict("fired", True, schedule.fired_at, source=schedule.last)
            if schedule.is_live:
                return None
            return Verdict(schedule.status, schedule.status == "done", schedule.changed_at)

        return self._follow(leaf, look, settle)
