"""Shows a fan-out as its jobs settle.

Unless it is live, a job's output is printed whole when the job ends. Our own lines go to stderr, so
that stdout holds only what the jobs wrote.
"""

import sys
import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from attrs import frozen

from callboard.cli.text import can_redraw, plain
from callboard.client.client import Client
from callboard.jobs.cli.delivery import explain_gaps
from callboard.jobs.cli.printing import Printer, Streams
from callboard.jobs.events import DEFAULT_MAX_OUTPUT
from callboard.jobs.handles.job import Job, follow_pages
from callboard.jobs.info import JobInfo
from callboard.jobs.ops import PAGE, get_jobs
from callboard.jobs.output.cuts import span
from callboard.jobs.output.files import Chunk
from callboard.jobs.output.ops import HEAD_BYTES, MAX_HEADS, read_heads
from callboard.jobs.output.values import MAX_PAGE_BYTES
from callboard.jobs.statuses import tally
from callboard.kernel.scopes import open_background
from callboard.kernel.text import count, duration

_TAIL_LINES = 10
_MOST_DELIVERED = 1 << 30


async def describe(client: Client, ids: list[str], *, settled: bool = False) -> list[JobInfo]:
    pages = (get_jobs(jobs=ids[at : at + PAGE], settled=settled) for at in range(0, len(ids), PAGE))
    return [job for page in pages for job in await client.call(page)]


def headline(job: JobInfo) -> str:
    why = f" ({plain(job.reason, 300)})" if job.reason else ""
    took = "" if job.elapsed_s is None or not job.settled else f" in {duration(job.elapsed_s)}"
    where = f" on {plain(job.worker, 100)}" if job.worker else ""
    line = f"{job.id} {job.status}{why}{took}{where}: {plain(job.label, 200)}"
    if job.leftovers:
        line += f" [left running, and ended: {plain(', '.join(p.name for p in job.leftovers))}]"
    if job.escaped:
        line += f" [could not be ended: pid {', '.join(str(p.pid) for p in job.escaped)}]"
    return line


def mention_delays(jobs: list[JobInfo]) -> None:
    """A workflow may wait for ever, for a message or a process, so say what the first few need."""
    for job in [job for job in jobs if job.workflow and job.waiting_for][:5]:
        print(plain(f"callboard: {job.id} is waiting for {job.waiting_for}.", 500), file=sys.stderr)


async def tail_of(client: Client, job: JobInfo) -> list[str]:
    tail = await Job(client, job.id).output(tail=_TAIL_LINES) if job.output_bytes else ""
    return [f"    {plain(line.expandtabs(), 500)}" for line in tail.splitlines()]


async def _short_outputs(client: Client, jobs: list[JobInfo]) -> dict[str, list[Chunk]]:
    """The whole output of those jobs that wrote little, in one request."""
    short = [job for job in jobs if 0 < job.output_bytes <= HEAD_BYTES and not job.dropped_bytes]
    heads = await client.call(read_heads(jobs=[job.id for job in short])) if short else []
    pairs = zip(short, heads, strict=True)
    return {job.id: head for job, head in pairs if span(head) == job.output_bytes}


@frozen(kw_only=True)
class Style:
    race: bool
    halts: bool
    quiet: bool
    in_order: bool
    live: bool
    """The caller prints each job's output as it comes, and then adds the job."""


class Report:
    """Make it before the store opens: a job that started earlier is then an earlier run's."""

    def __init__(self, total: int, slots: int, style: Style) -> None:
        self.jobs: list[JobInfo] = []
        self.winner: JobInfo | None = None
        """The first to succeed."""
        self.incomplete: list[str] = []
        """The jobs of whose output a pipe or a file got only a part."""
        self.total, self._style = total, style
        self._tags: dict[str, str] = {}
        self._turns = deque[str]()
        self._early: dict[str, JobInfo] = {}
        """Those that have settled before their turn to be printed."""
        self._shown = 0
        self._counts = Counter[str]()
        self._started_at = time.time()
        self._streams = Streams(self._hide_bar)
        self._bar = None
        if can_redraw(sys.stderr):
            from callboard.jobs.cli.bar import Bar  # Only a terminal pays for importing rich.

            self._bar = Bar(total, slots)

    @property
    def max_output(self) -> int:
        """A person can do with the head and the tail, and a pipe or a file cannot."""
        for_a_person = self._style.quiet or self._streams.are_terminals
        return DEFAULT_MAX_OUTPUT if for_a_person else _MOST_DELIVERED

    @asynccontextmanager
    async def showing(self) -> AsyncIterator[None]:
        async with open_background() as nursery:
            if self._bar:
                nursery.start_soon(self._bar.keep_drawn)
            try:
                yield
            finally:
                self._hide_bar()

    def expect(self, ids: list[str], tags: list[str] | None) -> None:
        self._tags = dict(zip(ids, tags, strict=True)) if tags else {}
        self._turns = deque(ids if self._style.in_order else ())

    async def add(self, client: Client, jobs: list[JobInfo]) -> None:
        for job in jobs:
            self._count(job)
        if not self._style.quiet:
            due = self._due(jobs)
            for at in range(0, len(due), MAX_HEADS):
                await self._show(client, due[at : at + MAX_HEADS])

    def _count(self, job: JobInfo) -> None:
        self.jobs.append(job)
        self._counts[job.status] += 1
        if job.ok and not self.winner:
            self.winner = job
        if self._bar:
            self._bar.advance(None if self._is_earlier(job) else job.elapsed_s)
            self._bar.tally = tally(self._counts)

    def _due(self, jobs: list[JobInfo]) -> list[JobInfo]:
        self._early.update((job.id, job) for job in jobs)
        due = []
        while self._turns and self._turns[0] in self._early:
            due.append(self._early.pop(self._turns.popleft()))
        if not self._turns:
            due += self._early.values()
            self._early.clear()
        return due

    async def _show(self, client: Client, jobs: list[JobInfo]) -> None:
        style = self._style
        short = {} if style.live else await _short_outputs(client, jobs)
        for job in jobs:
            self._shown += 1
            if style.halts and job.status == "cancelled" and not job.attempt:
                continue  # Thousands of these would bury the failure.
            if not (self._bar and job.ok) or job.leftovers or job.escaped:
                self._say(f"[{self._shown}/{self.total}] {self._headline(job)}")
            # A loser's half of a download must not end up in the winner's.
            if style.live or not job.output_bytes or (style.race and job is not self.winner):
                continue
            if job.id in short:
                self._printer(job.id).print(short[job.id], last=True)
            else:
                await self.print_output(client, job.id, wait=False)

    def tell_of_queue(self, queue: str, problem: str | None) -> None:
        """Even when quiet, since otherwise the run would only look slow."""
        said = f"is held up: {plain(problem, 300)}" if problem else "is no longer held up."
        self._say(f"callboard: Queue {queue} {said}")
        if self._bar:
            self._bar.trouble = f"held up: {plain(problem)}" if problem else ""

    async def summarise(self, client: Client) -> None:
        winner = self.winner if self._style.race else None
        for job in () if winner else self.jobs:
            if not job.ok and (job.status != "cancelled" or job.output_bytes):
                self._say(f"\n--- {self._headline(job)}")
                for line in await tail_of(client, job):
                    self._say(line)
        earlier = sum(map(self._is_earlier, self.jobs))
        resumed = f" ({earlier:,} from an earlier run)" if earlier else ""
        took = duration(time.time() - self._started_at)
        self._say(f"\n{count(self.total, 'job')}{resumed}: {tally(self._counts)}, in {took}.")
        if winner:
            self._say(f"{winner.id} won: {plain(winner.label, 200)}")

    def _is_earlier(self, job: JobInfo) -> bool:
        """`reused` alone is true too of a job that was only queued when its run broke off."""
        return job.reused and (job.started_at or job.ended_at or 0) < self._started_at

    def _headline(self, job: JobInfo) -> str:
        return headline(job) + (" [from an earlier run]" if self._is_earlier(job) else "")

    async def print_output(self, client: Client, job: str, *, wait: bool) -> None:
        printer, dropped = self._printer(job), 0
        async for page in follow_pages(client, job, wait=wait, raw=True, limit=MAX_PAGE_BYTES):
            printer.print(page.chunks, last=page.done)
            dropped += page.dropped_bytes
        if dropped:
            self._say(explain_gaps(job, dropped, page))
            if not self._streams.are_terminals:
                self.incomplete.append(job)

    def _printer(self, job: str) -> Printer:
        mixed = self._style.live and self.total > 1
        return Printer(self._streams, self._tags.get(job), whole_lines=mixed)

    def _say(self, line: str) -> None:
        self._hide_bar()
        sys.stderr.write(f"{line}\n")

    def _hide_bar(self) -> None:
        if self._bar:
            self._bar.hide()
