"""Follows one order, from its first exchange until each of its jobs has ended.

All that it needs is in the journal: the order's id, which is committed before it is sent, and the
worker, once one has answered. So after a restart it asks again, and reads the output afresh.
"""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import trio
from attrs import Factory, define
from pydantic import ValidationError

from callboard.jobs.actor import Jobs
from callboard.jobs.events import JobEnded, JobProgressed, JobStarted, Process
from callboard.jobs.output.actor import Outputs
from callboard.jobs.remote.protocol import (
    KEPT_S,
    MOST_OUTPUT,
    End,
    Inquiry,
    Interest,
    JobNews,
    Report,
    Work,
    private_queue,
)
from callboard.jobs.state import Job
from callboard.jobs.statuses import Ending
from callboard.keeper.spool import Spool
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.kernel.scopes import open_background

if TYPE_CHECKING:
    from callboard.jobs.remote.actor import Remotes
    from callboard.jobs.remote.temporal import Server, Silence

T = TypeVar("T")

_FIRST_HOLD_S = 0.3
_LEAST_RETENTION_S = 3600
_STRIKES = 2  # One silence may be the server's own outage.


@define
class _Member:
    job: Job
    spool: Spool | None = None
    result: list[str] = Factory(list)

    def interest(self, place: int) -> Interest:
        output = self.spool.size if self.spool else 0
        have = sum(map(len, self.result))
        return Interest(place=place, output=output, result=have, cancel=self.job.cancelling)


class Order:
    def __init__(self, core: Core, remotes: "Remotes", jobs: list[Job]) -> None:
        first = jobs[0]
        assert first.sent and first.spec.remote
        self.id, self.remote, self.worker = first.sent.order, first.spec.remote, first.worker
        self._core, self._remotes, self._sent_at = core, remotes, first.sent_at
        self._members = {job.sent.place: _Member(job) for job in jobs if job.sent}
        self._stirred = trio.Event()

    def stir(self) -> None:
        """One of its jobs is to be cancelled."""
        self._stirred.set()

    async def follow(self) -> None:
        try:
            if self.worker is None:
                await self._place()
            strikes = 0
            while self._members:
                strikes = 0 if await self._inquire() else strikes + 1
                if strikes == _STRIKES:
                    await self._give_up()
        except (InvalidInputError, ValidationError) as error:
            self._end_all("lost" if self.worker else "failed", str(error)[:1000])

    # Asking

    async def _with_server(self, ask: Callable[["Server"], Awaitable[T]]) -> T:
        return await self._remotes.insist(self.remote, ask)

    def _inquiry(self, hold_s: float) -> Inquiry:
        jobs = [member.job for member in self._members.values()]
        # A worker that has said nothing may never have got the work. It knows whether it did.
        unheard = not any(job.status == "running" for job in jobs)
        remembered = self._core.clock() - self._sent_at < KEPT_S / 2
        work: Work | None = self._remotes.work_of(jobs) if unheard and remembered else None
        interests = [member.interest(place) for place, member in self._members.items()]
        return Inquiry(order=self.id, jobs=interests, hold_s=hold_s, work=work)

    async def _place(self) -> None:
        # After that long, Temporal may have forgotten that it ran, and would run it again.
        if self._core.clock() - self._sent_at < _LEAST_RETENTION_S:
            inquiry = self._inquiry(_FIRST_HOLD_S)
            await self._with_server(
                lambda it: it.send(self.id, self.remote.queue, inquiry, pickup_s=None)
            )
        try:
            async with open_background() as nursery:
                nursery.start_soon(self._recall_when_cancelled)
                answer = await self._with_server(lambda it: it.answer(self.id))
        except NotFoundError:
            self._end_all("lost", "Temporal has no record of whether it ran")
            return
        if isinstance(answer, bytes):
            self._hear(Report.model_validate_json(answer))
        elif answer.worker:
            self.worker = answer.worker
        elif any(member.job.cancelling for member in self._members.values()):
            with self._core.step():
                for job in (self._members.pop(place).job for place in list(self._members)):
                    if job.cancelling:
                        self._core.service(Jobs).end(
                            job, JobEnded(job.id, "cancelled", reason=job.cancelling)
                        )
                    else:
                        self._remotes.start(job)
        else:
            self._end_all("cancelled", f"it was ended in Temporal before it started: {answer.why}")

    async def _recall_when_cancelled(self) -> None:
        if not any(member.job.cancelling for member in self._members.values()):
            await self._stirred.wait()
        with suppress(NotFoundError, InvalidInputError):  # It has just ended.
            await self._with_server(lambda it: it.recall(self.id))

    async def _exchange(self, server: "Server") -> "bytes | Silence":
        id, inquiry = f"{self.id}-{os.urandom(4).hex()}", self._inquiry(server.patience_s / 3)
        queue = private_queue(self.remote.queue, self.worker or "")
        await server.send(id, queue, inquiry, pickup_s=server.patience_s / _STRIKES)
        return await server.answer(id)

    async def _inquire(self) -> bool:
        """Whether the worker may still be there. A cancel cuts it short, to be sent at once."""
        self._stirred, answer = trio.Event(), None
        await self._core.committed()
        async with open_background() as nursery:
            nursery.start_soon(partial(_cancel_on, self._stirred, nursery.cancel_scope))
            with suppress(NotFoundError):
                answer = await self._with_server(self._exchange)
        if isinstance(answer, bytes):
            self._hear(Report.model_validate_json(answer))
            return True
        if answer and answer.worker and answer.failed:
            raise InvalidInputError(f"its worker {self.worker} cannot report: {answer.why}")
        return answer is None or answer.worker is not None

    async def _give_up(self) -> None:
        """Should the worker come back, it is to end them, since a retry may be running elsewhere."""
        reason = f"its worker {self.worker} vanished"
        cancels = [Interest(place=place, cancel=reason) for place in self._members]
        inquiry = Inquiry(order=self.id, jobs=cancels, hold_s=0)
        queue = private_queue(self.remote.queue, self.worker or "")
        await self._with_server(
            lambda it: it.send(f"{self.id}-end", queue, inquiry, pickup_s=KEPT_S)
        )
        self._end_all("lost", reason)

    # Hearing

    def _hear(self, report: Report) -> None:
        self.worker = report.worker
        self._remotes.heard(self.remote)
        if report.refusal:
            self._end_all("failed", report.refusal)
            return
        if report.unknown:
            self._end_all("lost", f"its worker {self.worker} has no record of it")
            return
        for news in report.jobs:
            if (
                news.end
                and (member := self._members.get(news.place))
                and (member.result or news.result)
            ):
                values.check("".join([*member.result, news.result]))
        with self._core.step():
            self._begin(report.age_s)
            for news in report.jobs:
                if member := self._members.get(news.place):
                    self._take(member, news)

    def _begin(self, age_s: float = 0) -> None:
        for job in (member.job for member in self._members.values()):
            if job.status == "queued":
                began_at = max(self._sent_at, self._core.now - age_s)
                self._core.emit(
                    JobStarted(job.id, job.attempt + 1, worker=self.worker, began_at=began_at)
                )

    def _take(self, member: _Member, news: JobNews) -> None:
        job, outputs = member.job, self._core.service(Outputs)
        if news.output:
            if member.spool is None:
                member.spool = Spool.afresh(
                    outputs.base(job.attempt_name), min(job.terms.max_output, MOST_OUTPUT)
                )
            for piece in news.output:
                member.spool.skip(piece.dropped)
                member.spool.write(piece.data, stderr=piece.stream == "stderr")
            self._core.after_commit(partial(outputs.grew, job.attempt_name))
        if news.progress and news.progress != job.progress:
            self._core.emit(JobProgressed(job.id, news.progress))
        if news.result:
            member.result.append(news.result)
        if news.end:
            self._end(news.place, news.end)

    def _end(self, place: int, end: End) -> None:
        member = self._members.pop(place)
        ending = JobEnded(
            member.job.id, end.status, "".join(member.result) if end.status == "succeeded" and member.result else None,
            end.reason, end.error, end.exit_code, end.signal,
            leftovers=tuple(Process(*each) for each in end.leftovers),
            escaped=tuple(Process(*each) for each in end.escaped),
        )  # fmt: skip
        if member.spool or end.status == "lost":
            size = member.spool.size if member.spool else 0
            ending = self._core.service(Outputs).measured(member.job, ending, size)
        self._core.service(Jobs).end(member.job, ending)

    def _end_all(self, status: Ending, reason: str) -> None:
        with self._core.step():
            if self.worker:
                self._begin()
            for place in list(self._members):
                self._end(place, End(status=status, reason=reason))


async def _cancel_on(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()
