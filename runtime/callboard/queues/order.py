"""Follows one order, from its first exchange until each of its jobs has ended.

All that it needs is in the journal: the order's id, which is committed before it is sent, and the
worker, once one has answered. So after a restart it asks again, from where its output stops.
"""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

import trio
from pydantic import ValidationError

from callboard.jobs.actor import follow
from callboard.jobs.events import JobStarted
from callboard.jobs.state import Job
from callboard.jobs.statuses import Ending
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.kernel.scopes import open_background
from callboard.queues.member import OrderMember
from callboard.queues.protocol import (
    GIVEN_UP,
    KEPT_S,
    End,
    Inquiry,
    Interest,
    WorkerReport,
    private_queue,
)

if TYPE_CHECKING:
    from callboard.queues.service import Remotes
    from callboard.queues.temporal import Server, Silence

T = TypeVar("T")

_FIRST_HOLD_S = 0.3
_STRIKES = 3
"""Exchanges in a row with no report, each of which gets that share of the patience."""


class Order:
    def __init__(self, core: Core, remotes: "Remotes", jobs: list[Job]) -> None:
        first = jobs[0]
        assert first.sent and first.spec.remote
        self.id, self.remote, self.worker = first.sent.order, first.spec.remote, first.worker
        self._core, self._remotes, self._sent_at = core, remotes, first.sent_at
        self._members = {job.sent.place: OrderMember(core, job) for job in jobs if job.sent}
        self._stirred, self._strikes = trio.Event(), 0
        for job in jobs:
            if job.status == "running":
                follow(core, job)

    def stir(self) -> None:
        """One of its jobs is to be cancelled."""
        self._stirred.set()

    async def follow(self) -> None:
        try:
            if self.worker is None:
                await self._place()
            while self._members:
                await self._inquire()
        except (InvalidInputError, ValidationError) as error:
            if self.worker:
                await self._give_up(str(error)[:1000])
            else:
                self.end_all("failed", str(error)[:1000])

    # Asking

    async def _with_server(self, ask: Callable[["Server"], Awaitable[T]]) -> T:
        return await self._remotes.insist(self.remote, ask)

    def _inquiry(self, hold_s: float) -> Inquiry:
        jobs = [member.job for member in self._members.values()]
        # A worker that has said nothing may never have got the work. It knows whether it did.
        unheard = not any(job.status == "running" for job in jobs)
        remembered = self._core.clock() - self._sent_at < KEPT_S / 2
        work = self._remotes.work_of(jobs) if unheard and remembered else None
        interests = [member.interest(place) for place, member in self._members.items()]
        return Inquiry(order=self.id, jobs=interests, hold_s=hold_s, work=work)

    def _is_cancelling(self) -> bool:
        return any(member.job.cancelling for member in self._members.values())

    async def _offer(self, server: "Server") -> None:
        # Any later, and Temporal may have forgotten that it ran, and would run it again.
        if self._core.clock() - self._sent_at < server.retention_s * 0.9:
            inquiry = self._inquiry(_FIRST_HOLD_S)
            priority = max((each.job.terms.priority for each in self._members.values()), default=0)
            await server.send(self.id, self.remote.queue, inquiry, pickup_s=None, priority=priority)

    async def _place(self) -> None:
        try:
            await self._with_server(self._offer)
            async with open_background() as nursery:
                nursery.start_soon(self._recall_when_cancelled)
                answer = await self._with_server(lambda it: it.answer(self.id))
        except NotFoundError:
            self.end_all("lost", "Temporal has no record of whether it ran")
            return
        if isinstance(answer, bytes):
            self._hear(answer)
        elif answer.worker:
            self.worker = answer.worker
        elif self._is_cancelling():
            with self._core.step():
                for place in list(self._members):
                    self._send_again(place)
        else:
            self.end_all("cancelled", f"it was ended in Temporal before it started: {answer.why}")

    async def _recall_when_cancelled(self) -> None:
        if not self._is_cancelling():
            await self._stirred.wait()
        with suppress(NotFoundError, InvalidInputError):  # It has just ended.
            await self._with_server(lambda it: it.recall(self.id))

    async def _exchange(self, server: "Server") -> "bytes | Silence | None":
        """None if it says nothing about the worker."""
        share_s, began_at = server.patience_s / _STRIKES, trio.current_time()
        id, answer = f"{self.id}-{os.urandom(4).hex()}", None
        with suppress(NotFoundError):
            await server.send(id, self._private_queue(), self._inquiry(share_s), pickup_s=share_s)
            if isinstance(answer := await server.answer(id), bytes):
                return answer
        await trio.sleep_until(began_at + share_s)  # An error comes at once, and may come again.
        return answer if server.is_steady else None

    async def _inquire(self) -> None:
        """A cancel cuts it short, to be sent at once."""
        self._stirred, answer = trio.Event(), None
        await self._core.committed()
        async with open_background() as nursery:
            nursery.start_soon(_cancel_on, self._stirred, nursery.cancel_scope)
            answer = await self._with_server(self._exchange)
        if isinstance(answer, bytes):
            self._strikes = 0
            self._hear(answer)
        elif answer:
            self._strikes += 1
            if self._strikes >= _STRIKES:
                how = f"cannot report: {answer.why[:1000]}" if answer.worker else "vanished"
                await self._give_up(f"its worker {self.worker} {how}")

    async def _give_up(self, reason: str) -> None:
        """A worker that comes back is to end them, since a retry may be running elsewhere."""
        cancels = [Interest(place=place, cancel=GIVEN_UP) for place in self._members]
        inquiry, queue = Inquiry(order=self.id, jobs=cancels, hold_s=0), self._private_queue()
        with suppress(NotFoundError, InvalidInputError):
            await self._with_server(
                lambda it: it.send(f"{self.id}-end", queue, inquiry, pickup_s=KEPT_S)
            )
        self.end_all("lost", reason)

    def _private_queue(self) -> str:
        assert self.worker
        return private_queue(self.remote.queue, self.worker)

    # Hearing

    def _hear(self, answer: bytes) -> None:
        report = WorkerReport.model_validate_json(answer)
        self.worker = report.worker
        self._remotes.heard(self.remote)
        if report.refusal:
            self.end_all("failed", report.refusal)
            return
        if report.unknown:
            self.end_all("lost", f"its worker {self.worker} has no record of it")
            return
        told = {news.place: news for news in report.jobs if news.place in self._members}
        for place, news in told.items():
            self._members[place].check(news)
        with self._core.step():
            self._begin(report.age_s)
            for place, news in told.items():
                self._members[place].take(news)
                if news.end and news.end.unstarted:
                    self._send_again(place)
                elif news.end:
                    self._end(place, news.end)

    def _begin(self, age_s: float = 0) -> None:
        for job in (member.job for member in self._members.values()):
            if job.status == "queued":
                began_at = max(self._sent_at, self._core.now - age_s)
                self._core.emit(
                    JobStarted(job.id, job.attempt + 1, worker=self.worker, began_at=began_at)
                )
                follow(self._core, job)

    def _send_again(self, place: int) -> None:
        """For a job that is known not to have started."""
        job = self._members[place].job
        if job.cancelling:
            self._end(place, End(status="cancelled", reason=job.cancelling))
        else:
            self._remotes.start(job)
            del self._members[place]

    def _end(self, place: int, end: End) -> None:
        self._members[place].end(end)
        del self._members[place]  # Last, so that after a crash it is asked about again.

    def end_all(self, status: Ending, reason: str) -> None:
        with self._core.step():
            if self.worker or status == "lost":  # It counts as an attempt, for `retries`.
                self._begin()
            for place in list(self._members):
                self._end(place, End(status=status, reason=reason))


async def _cancel_on(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()
