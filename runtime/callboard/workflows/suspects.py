"""Finds the workflow that keeps killing its process, without blaming those that die with it.

A workflow under which several processes in a row have died, with no step finished between, is a
suspect. Suspects start one after another, so that the next death falls on only a few of them. Those
few are then tried one at a time, the least suspect first, each in a process that is given nothing
else at first. One step or one long wait clears a suspect.
"""

import sys
from collections.abc import Callable
from functools import partial

from callboard.jobs.service import Jobs
from callboard.jobs.slots import Gate
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.workflows.hosts import Host, Hosts
from callboard.workflows.state import custody_of

SUSPECT_AFTER = 3
TRIED_ALONE_AFTER = 4
STOPPED_AFTER = 5
"""Deaths, if it was alone in its process at the last of them."""
STOPPED_IN_COMPANY_AFTER = 10
"""A busy process may never have it alone."""
_ALONE_FOR_S = 5.0
_HEAD_START_S = 0.25


def deaths_of(job: Job) -> int:
    return custody_of(job).deaths


def is_suspect(job: Job) -> bool:
    return deaths_of(job) >= SUSPECT_AFTER


class Suspects:
    def __init__(self, core: Core, hosts: Hosts) -> None:
        self._core, self._hosts = core, hosts
        self._lines: dict[tuple[int, str], dict[str, Job]] = {}
        """Those that wait, by their deaths and their name. No line is empty."""
        self._places: dict[str, tuple[int, str]] = {}
        self._on_trial: str | None = None
        """The one that the others wait for."""
        self._ahead: set[str] = set()
        """Those that have had their head start, and are not yet cleared."""
        self.gate = Gate("its turn to be tried, since processes have died under it", sys.maxsize)
        """It limits nothing. By it a suspect goes round the line for its name."""
        self._reserved: Host | None = None
        self._call_off: Callable[[], None] = lambda: None

    def is_guilty(self, job: Job, *, alone: bool) -> bool:
        """Whether the death that has just been counted is the last that it may cause."""
        return deaths_of(job) >= (STOPPED_AFTER if alone else STOPPED_IN_COMPANY_AFTER)

    def is_waiting(self, job: Job) -> bool:
        return job.id in self._places

    def add(self, job: Job) -> None:
        place = self._places[job.id] = deaths_of(job), job.spec.workflow or ""
        self._lines.setdefault(place, {})[job.id] = job
        self._core.soon(lambda _: self.try_next(), None)

    def try_next(self) -> None:
        possible = ((deaths, name) for deaths, name in self._lines if self._hosts.idlest(name))
        place = None if self._on_trial else min(possible, default=None)
        if place and not (place[0] >= TRIED_ALONE_AFTER and self._ahead):
            job = next(iter(self._lines[place].values()))
            self._leave_line(job)
            self._on_trial = job.id
            self._core.service(Jobs).line_up(job)

    def resume(self, job: Job) -> None:
        """An earlier owner gave it to a process that still has it."""
        if deaths_of(job) >= TRIED_ALONE_AFTER:
            self._on_trial = job.id
        else:
            self._ahead.add(job.id)

    def begin_trial(self, job: Job, host: Host) -> None:
        """`host` has been given the suspect whose turn it is."""
        if deaths_of(job) < TRIED_ALONE_AFTER:
            self._call_off = self._core.alarms.set(_HEAD_START_S, partial(self._go_past, job))
            return
        self._reserved, host.reserved = host, True
        self._hosts.refit()
        self._call_off = self._core.alarms.set(_ALONE_FOR_S, self._let_others_in)

    def dismiss(self, job: Job) -> None:
        """It is cleared, or is no longer held."""
        self._leave_line(job)
        if job.id in self._ahead:
            self._ahead.remove(job.id)
            self._core.soon(lambda _: self.try_next(), None)
        elif self._on_trial == job.id:
            self._on_trial = None
            self._core.soon(lambda _: self.try_next(), None)
            self._let_others_in()

    def _go_past(self, job: Job) -> None:
        if self._on_trial == job.id:
            self._ahead.add(job.id)
            self._on_trial = None
            self.try_next()

    def _leave_line(self, job: Job) -> None:
        if place := self._places.pop(job.id, None):
            del self._lines[place][job.id]
            if not self._lines[place]:
                del self._lines[place]

    def _let_others_in(self) -> None:
        self._call_off()
        if self._reserved:
            self._reserved.reserved, self._reserved = False, None
            self._hosts.refit()
