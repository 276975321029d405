"""Knows where output is, and wakes its followers when there is more. Nobody polls."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import trio
from attrs import evolve

from callboard.jobs.events import JobEnded
from callboard.jobs.output import files
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.feature import Service


class Outputs(Service):
    watch_command: Callable[[str, int], None]
    """Asks the keeper to say when an attempt has more than so many bytes."""

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._followers: dict[str, set[trio.Event]] = {}

    @cached_property
    def folder(self) -> Path:
        return self.core.store.folder("job-output")

    def base(self, attempt_name: str) -> str:
        return f"{self.folder}/{attempt_name}"

    def measure(self, attempt_name: str) -> files.Extent:
        return files.measure(self.base(attempt_name))

    def measured(self, job: Job, ending: JobEnded, size: int = 0) -> JobEnded:
        """`ending` with the size of the output, which is at least `size`."""
        extent = self.measure(job.attempt_name)
        size = max(size, extent.size)
        return evolve(ending, output_bytes=size, dropped_bytes=size - extent.kept)

    async def more(self, id: str, attempt: int, seen_bytes: int) -> None:
        """Return when an attempt may have more than `seen_bytes`, or may have started or ended."""
        job, name, news = self.core.entities.get(Job, id), f"{id}.{attempt}", trio.Event()
        if final_size(job, attempt) is not None or self.measure(name).size > seen_bytes:
            await trio.lowlevel.checkpoint()
            return

        def on_change(_: str) -> None:
            news.set()

        self._followers.setdefault(name, set()).add(news)
        self.core.watch(id, on_change)
        try:
            if job.is_kept and job.status == "running":
                await self.core.committed()  # Its start has then been sent.
                self.watch_command(name, seen_bytes)
            await news.wait()
        finally:
            self.core.unwatch(id, on_change)
            self._followers[name].remove(news)
            if not self._followers[name]:
                del self._followers[name]

    def grew(self, attempt_name: str) -> None:
        for news in self._followers.get(attempt_name, ()):
            news.set()

    def recheck(self) -> None:
        """The keeper may have lost track of who follows what."""
        for name in self._followers:
            self.grew(name)


def final_size(job: Job, attempt: int) -> int | None:
    """The size of an attempt's output, or None while it may grow."""
    if attempt == job.attempt and job.ending and job.started_at is not None:
        return job.ending.output_bytes
    for each in job.earlier:
        if each.number == attempt:
            return each.ending.output_bytes
    return 0 if job.ending else None
