"""The actor that tells the owner how this process's attempts are doing, and how they have ended."""

import itertools
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, Never

import trio

from callboard.jobs.events import Failure
from callboard.jobs.functions.attempt import RunningJob
from callboard.jobs.functions.ops import report_functions
from callboard.jobs.functions.reports import AttemptEnd, AttemptNews
from callboard.jobs.functions.service import Attempt
from callboard.jobs.functions.threads import Mailslot
from callboard.kernel import secrets
from callboard.kernel.actor import Actor, Supervisor
from callboard.kernel.bugs import storable
from callboard.kernel.errors import BugError
from callboard.kernel.operations import Request
from callboard.kernel.scopes import open_nursery

_NEWS_EVERY_S = 0.1
_REPORT_BYTES = 8 << 20
_MOST_ENDS = 2000
"""A report is one step, during which the owner's loop serves nothing else."""


class Reporter(Actor[Never]):
    """An end is kept until the owner has it, so a restart loses none."""

    kind = "reporter"

    def __init__(
        self,
        supervisor: Supervisor,
        parent: Actor[Any],
        run: str,
        send: Callable[[Request[Any]], Awaitable[Any]],
        on_give_up: Callable[[Exception], None],
    ) -> None:
        super().__init__(supervisor, parent, run)
        self.delivered: list[Attempt] = []
        """Those whose ends the owner has saved. Whoever reads this empties it."""
        self._send, self._on_give_up = send, on_give_up
        self._ends: list[AttemptEnd] = []
        self._returned: list[Attempt] = []
        self._newsworthy: dict[RunningJob, None] = {}
        self._has_ends, self._has_news = trio.Event(), trio.Event()
        self._mailslot = Mailslot()

    def end(self, end: AttemptEnd) -> None:
        self._ends.append(end)
        self._has_ends.set()

    def thread_returned(self, job: RunningJob) -> None:
        self._returned.append((job.id, job.attempt))
        self._has_ends.set()

    def announce(self, job: RunningJob) -> None:
        """The job has new output or progress. Any thread may call this."""
        if job not in self._newsworthy:
            self._newsworthy[job] = None
            self._mailslot.post(lambda: self._has_news.set())

    async def run(self) -> None:
        async with open_nursery() as nursery:
            nursery.start_soon(self._report_news)
            await self._report_ends()

    def gave_up(self, error: Exception) -> None:
        self._on_give_up(error)

    async def _report(self, **what: Any) -> None:
        """The owner learns of a secret no later than of the output or result that may hold it."""
        await self._send(report_functions(run=self.name, hidden=secrets.had_so_far(), **what))

    async def _report_ends(self) -> None:
        while True:
            if not (self._ends or self._returned):
                self._has_ends = trio.Event()
                await self._has_ends.wait()
            sizes = itertools.accumulate(
                len(end.result or "") + 1000 for end in self._ends[:_MOST_ENDS]
            )
            count = 1 + sum(1 for _ in itertools.takewhile(lambda n: n < _REPORT_BYTES, sizes))
            ends = self._ends[:count]
            # A thread's return must not overtake its end.
            back = self._returned[:] if len(ends) == len(self._ends) else []
            try:
                await self._report(ends=ends, returned=back)
            except Exception:  # Refused for good: what may pass has been sent again.
                for end in ends:
                    await self._report_alone(end)
                await self._report(returned=back)
            del self._ends[: len(ends)], self._returned[: len(back)]
            self.delivered += ((end.job, end.attempt) for end in ends)

    async def _report_alone(self, end: AttemptEnd) -> None:
        """An end that the owner cannot save must cost only its own job."""
        for each in [end, replace(end, progress=None)] if end.progress else [end]:
            try:
                await self._report(ends=[each])
                return
            except Exception as bug:
                error = Failure(BugError.__name__, storable(f"Its end could not be saved: {bug!r}"))
        failed = AttemptEnd(end.job, end.attempt, "failed", error=error, lingers=end.lingers)
        await self._report(ends=[failed])

    @trio.lowlevel.enable_ki_protection
    async def _report_news(self) -> None:
        while True:
            await self._has_news.wait()
            self._has_news, news = trio.Event(), []
            for _ in range(len(self._newsworthy)):
                job, _ = self._newsworthy.popitem()
                news.append(AttemptNews(job.id, job.attempt, job._progress))
            try:
                await self._report(news=news)
            except Exception:  # The jobs can do without their news.
                logging.getLogger("callboard").exception("Progress could not be saved.")
            await trio.sleep(_NEWS_EVERY_S)
