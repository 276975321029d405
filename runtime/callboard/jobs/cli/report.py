"""Shows a fan-out as its jobs settle.

A job's output is printed whole when it ends, each stream to its own. Our own lines go to stderr,
so that stdout holds only what the jobs wrote: cleaned for a terminal, and byte for byte otherwise.
"""

import os
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TextIO

from callboard.cli.text import can_redraw, plain
from callboard.client.client import Client
from callboard.jobs.cli.delivery import explain_gaps, write_all
from callboard.jobs.events import DEFAULT_MAX_OUTPUT
from callboard.jobs.handles.job import Job, follow_pages
from callboard.jobs.info import JobInfo
from callboard.jobs.ops import PAGE, get_jobs
from callboard.jobs.output.clean import clean
from callboard.jobs.output.cuts import span
from callboard.jobs.output.files import Chunk
from callboard.jobs.output.ops import HEAD_BYTES, MAX_HEADS, MAX_PAGE_BYTES, read_heads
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


class Report:
    """Make it before the store opens: a job that started earlier is then an earlier run's."""

    def __init__(self, total: int, slots: int, *, race: bool, quiet: bool) -> None:
        self.jobs: list[JobInfo] = []
        self.winner: JobInfo | None = None
        """The first to succeed."""
        self.incomplete: list[str] = []
        """The jobs of whose output a pipe or a file got only a part."""
        self.total, self._race, self._quiet = total, race, quiet
        self._counts = Counter[str]()
        self._started_at = time.time()
        self._merged = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
        self._terminals = [stream for stream in (sys.stdout, sys.stderr) if stream.isatty()]
        self._bar = None
        if can_redraw(sys.stderr):
            from callboard.jobs.cli.bar import Bar  # Only a terminal pays for importing rich.

            self._bar = Bar(total, slots)

    @property
    def max_output(self) -> int:
        """A person can do with the head and the tail, and a pipe or a file cannot."""
        return DEFAULT_MAX_OUTPUT if self._quiet or len(self._terminals) == 2 else _MOST_DELIVERED

    @asynccontextmanager
    async def showing(self) -> AsyncIterator[None]:
        async with open_background() as nursery:
            if self._bar:
                nursery.start_soon(self._bar.keep_drawn)
            try:
                yield
            finally:
                self._hide_bar()

    async def add(self, client: Client, jobs: list[JobInfo]) -> None:
        for at in range(0, len(jobs), MAX_HEADS):
            await self._add_few(client, jobs[at : at + MAX_HEADS])

    async def _add_few(self, client: Client, jobs: list[JobInfo]) -> None:
        short = {} if self._quiet else await _short_outputs(client, jobs)
        for job in jobs:
            self.jobs.append(job)
            self._counts[job.status] += 1
            if job.ok and not self.winner:
                self.winner = job
            if self._bar:
                self._bar.advance(None if self._is_earlier(job) else job.elapsed_s)
                self._bar.tally = tally(self._counts)
            if self._quiet:
                continue
            if not (self._bar and job.ok) or job.leftovers or job.escaped:
                self._say(f"[{len(self.jobs)}/{self.total}] {self._headline(job)}")
            # A loser's half of a download must not end up in the winner's.
            if job.output_bytes and (job is self.winner or not self._race):
                if job.id in short:
                    self._print(short[job.id], last=True)
                else:
                    await self._print_pages(client, job)

    def tell_of_queue(self, queue: str, problem: str | None) -> None:
        """Even when quiet, since otherwise the run would only look slow."""
        said = f"is held up: {plain(problem, 300)}" if problem else "is no longer held up."
        self._say(f"callboard: Queue {queue} {said}")
        if self._bar:
            self._bar.trouble = f"held up: {plain(problem)}" if problem else ""

    async def summarise(self, client: Client) -> None:
        winner = self.winner if self._race else None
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

    async def _print_pages(self, client: Client, job: JobInfo) -> None:
        dropped = 0
        async for page in follow_pages(client, job.id, wait=False, raw=True, limit=MAX_PAGE_BYTES):
            self._print(page.chunks, last=not page.more)
            dropped += page.dropped_bytes
        if dropped:
            self._say(explain_gaps(job.id, dropped, page))
            if len(self._terminals) < 2:
                self.incomplete.append(job.id)

    def _print(self, chunks: list[Chunk], *, last: bool) -> None:
        if self._merged:
            self._write(sys.stdout, chunks, last=last)
            return
        for name, target in (("stdout", sys.stdout), ("stderr", sys.stderr)):
            self._write(target, [c for c in chunks if c.stream == name or c.dropped], last=last)

    def _write(self, target: TextIO, chunks: list[Chunk], *, last: bool) -> None:
        if not (data := b"".join(chunk.data for chunk in chunks)):
            return
        self._hide_bar()
        if target in self._terminals:
            data = clean(chunks).removesuffix("\n").encode(target.encoding, "replace") + b"\n"
        elif last and (self._merged or target is sys.stderr) and not data.endswith(b"\n"):
            data += b"\n"  # Our next line goes to the same place.
        write_all(target, data)

    def _say(self, line: str) -> None:
        self._hide_bar()
        sys.stderr.write(f"{line}\n")

    def _hide_bar(self) -> None:
        if self._bar:
            self._bar.hide()
