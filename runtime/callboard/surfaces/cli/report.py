"""Shows a fan-out as its jobs settle.

A job's output is printed whole when it ends, each stream to its own. Our own lines go to stderr,
so that stdout holds only what the jobs wrote: cleaned for a terminal, and byte for byte otherwise.
"""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, TextIO

from callboard.api.job import Job, follow_pages
from callboard.api.opener import Opener
from callboard.jobs.info import JobInfo
from callboard.jobs.output.clean import clean
from callboard.jobs.output.files import Chunk
from callboard.jobs.output.ops import MAX_PAGE_BYTES
from callboard.jobs.state import STATUSES
from callboard.surfaces.cli.text import count, duration, plain

if TYPE_CHECKING:
    from callboard.surfaces.cli.bar import Bar

_TAIL_LINES = 10


class Report:
    def __init__(self, opener: Opener, total: int, *, output: bool, lines: bool) -> None:
        self.jobs: list[JobInfo] = []
        self._opener, self._total, self._output, self._lines = opener, total, output, lines
        self._counts = Counter[str]()
        self._started = time.monotonic()
        self._bar: Bar | None = None

    @contextmanager
    def showing(self) -> Iterator[None]:
        if sys.stderr.isatty():
            from callboard.surfaces.cli.bar import Bar  # rich is slow to import.

            self._bar = Bar(self._total)
        with self._bar or nullcontext():
            yield

    async def add(self, jobs: list[JobInfo]) -> None:
        for job in jobs:
            self.jobs.append(job)
            self._counts[job.status] += 1
            if self._lines and not (self._bar and job.ok):
                self._say(f"[{len(self.jobs)}/{self._total}] {_headline(job)}")
            if job.output_bytes and self._output:
                await self._print_output(job)
        sys.stdout.flush()
        sys.stderr.flush()
        if self._bar:
            self._bar.update(len(self.jobs), self._tally())

    async def summarise(self, *, failures: bool = True) -> None:
        for job in self.jobs if failures else ():
            if not job.ok and (job.status != "cancelled" or job.output_bytes):
                self._say(f"\n--- {_headline(job)}")
                tail = await Job(self._opener, job.id).output(tail=_TAIL_LINES)
                for line in tail.splitlines():
                    self._say(f"    {plain(line.expandtabs(), 500)}")
        reused = sum(job.reused for job in self.jobs)
        resumed = f" ({reused:,} from an earlier run)" if reused else ""
        took = duration(time.monotonic() - self._started)
        self._say(f"\n{count(self._total, 'job')}{resumed}: {self._tally()}, in {took}.")

    def _tally(self) -> str:
        present = (status for status in STATUSES if self._counts[status])
        return ", ".join(f"{self._counts[s]:,} {s.replace('_', ' ')}" for s in present)

    async def _print_output(self, job: JobInfo) -> None:
        pages = follow_pages(self._opener, job.id, wait=False, raw=True, limit=MAX_PAGE_BYTES)
        async for page in pages:
            for name, target in (("stdout", sys.stdout), ("stderr", sys.stderr)):
                chunks = [chunk for chunk in page.chunks if chunk.stream == name or chunk.dropped]
                if any(chunk.data for chunk in chunks):
                    self._write(target, chunks)
        if job.dropped_bytes:
            self._say(
                f"{job.id} wrote {job.output_bytes:,} bytes, of which {job.dropped_bytes:,} in "
                "the middle were dropped. Raise --max-output to keep more."
            )

    def _write(self, target: TextIO, chunks: list[Chunk]) -> None:
        if self._bar:
            self._bar.hide()
        (sys.stdout if target is sys.stderr else sys.stderr).flush()
        if target.isatty():
            target.write(clean(chunks).removesuffix("\n") + "\n")
            return
        target.flush()
        target.buffer.writelines(chunk.data for chunk in chunks)
        if target is sys.stderr and not chunks[-1].data.endswith(b"\n"):
            target.buffer.write(b"\n")

    def _say(self, line: str) -> None:
        if self._bar:
            self._bar.hide()
        sys.stdout.flush()
        sys.stderr.write(f"{line}\n")


def _headline(job: JobInfo) -> str:
    why = f" ({plain(job.reason, 300)})" if job.reason else ""
    took = "" if job.elapsed_s is None else f" in {duration(job.elapsed_s)}"
    ended = ", ".join(plain(process.name) for process in job.leftovers)
    left = f" [left running, and ended: {ended}]" if ended else ""
    return f"{job.id} {job.status}{why}{took}: {plain(job.label, 200)}{left}"
