"""One job of an order: how much of it has arrived, and how a worker's news becomes events."""

from functools import partial

from callboard.jobs.events import MOST_REMOTE_OUTPUT, JobEnded, JobProgressed, Process
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.keeper.spool import Spool
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.queues.protocol import End, Interest, JobNews


class OrderMember:
    def __init__(self, core: Core, job: Job) -> None:
        self.job, self._core, self._outputs = job, core, core.service(Outputs)
        self._cap = min(job.terms.max_output, MOST_REMOTE_OUTPUT)
        self._result = ""
        self._spool: Spool | None = None
        if job.status == "running" and not core.store.read_only:
            self._spool = Spool.resume(self._outputs.base(job.attempt_name), self._cap)

    def interest(self, place: int) -> Interest:
        return Interest(
            place=place,
            output=self._spool.size if self._spool else 0,
            result=len(self._result),
            progress=self.job.progress,
            cancel=self.job.cancelling,
        )

    def check(self, news: JobNews) -> None:
        if news.end and (result := self._result + news.result):
            values.check(result)

    def take(self, news: JobNews) -> None:
        job = self.job
        if news.output:
            if self._spool is None:
                self._spool = Spool.afresh(self._outputs.base(job.attempt_name), self._cap)
            for piece in news.output:
                self._spool.skip(piece.dropped)
                self._spool.write(piece.data, stderr=piece.stream == "stderr")
            self._core.after_commit(partial(self._outputs.grew, job.attempt_name))
        if news.progress and news.progress != job.progress:
            self._core.emit(JobProgressed(job.id, news.progress))
        self._result += news.result

    def end(self, end: End) -> None:
        ending = JobEnded(
            self.job.id,
            end.status,
            (self._result or None) if end.status == "succeeded" else None,
            end.reason,
            end.error,
            end.exit_code,
            end.signal,
            leftovers=tuple(Process(*each) for each in end.leftovers),
            escaped=tuple(Process(*each) for each in end.escaped),
        )
        if self._spool:
            self._spool.flush()
            ending = self._outputs.measured(self.job, ending, self._spool.size)
        self._core.service(Jobs).end(self.job, ending)
