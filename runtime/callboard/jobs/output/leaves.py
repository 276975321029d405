"""`output:JOB:PATTERN` settles when a job prints a matching line, and fails if it ends without."""

import math
import time
from contextlib import suppress
from functools import partial
from itertools import groupby

from callboard.jobs.output import files
from callboard.jobs.output.actor import Outputs
from callboard.jobs.output.clean import clean
from callboard.jobs.output.cuts import find_cuts, span
from callboard.jobs.output.patterns import Pattern
from callboard.jobs.state import Job
from callboard.kernel import values
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.scopes import off_loop
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.state import Wait

_PAGE_BYTES = 1 << 20
_LONGEST_LINE = 2000
_SHORT_TIMEOUT_S = 1.0
_GLANCE_S = 0.25
"""How long one wait may hold up the runtime, to search what is already printed."""


class OutputLeaf(LeafKind):
    _glancing = ("", 0.0)
    """The wait whose leaves are being armed, and when the time that they share is up."""

    def bind(self, leaf: str) -> Binding:
        id, _ = _parse(leaf)
        return Binding((id,), self.core.entities.get(Job, id).revision)

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        if self.core.store.read_only:
            return lambda: None

        def conclude(status: str, line: str | None = None) -> None:
            value = None if line is None else values.dump(line.rstrip("\n")[:_LONGEST_LINE])
            with self.core.step():
                settle(Verdict(status, line is not None, self.core.now, value))

        if found := self._glance(wait, leaf):
            conclude(*found)
            return lambda: None

        async def scan() -> None:
            try:
                line = await self._find(*_parse(leaf))
            except InvalidInputError:
                conclude("pattern too slow")
            else:
                conclude("never printed" if line is None else "printed", line)

        actor = self.core.supervisor.start(
            f"{wait.id} {leaf}", scan, on_give_up=lambda _: conclude("unreadable")
        )
        return actor.cancel

    def _glance(self, wait: Wait, leaf: str) -> tuple[str, str | None] | None:
        """Search within the step that makes a wait, if its time-out could outrun a thread.

        A nested wait is made before its parent, whose time-out is therefore unknown.
        """
        is_short = wait.spec.timeout_s is not None and wait.spec.timeout_s < _SHORT_TIMEOUT_S
        if wait.created_at != self.core.now or not (is_short or wait.spec.parent):
            return None
        if self._glancing[0] != (whole := wait.spec.parent or wait.id):
            self._glancing = (whole, time.monotonic() + _GLANCE_S)
        id, pattern = _parse(leaf, until := self._glancing[1])
        job = self.core.entities.get(Job, id)
        base = self.core.service(Outputs).base(f"{id}.{_attempt(job)}")
        with suppress(InvalidInputError, OSError):  # The scanner has more time, and reports these.
            if (line := _search(base, pattern, 0, until)[0]) is not None:
                return "printed", line
            if job.ending:
                return "never printed", None
        return None

    async def _find(self, id: str, pattern: Pattern) -> str | None:
        outputs, attempt, cursor = self.core.service(Outputs), 0, 0
        while True:
            job = self.core.entities.get(Job, id)
            current, ended = _attempt(job), job.ending is not None
            if current != attempt:
                attempt, cursor = current, 0
            search = partial(_search, outputs.base(f"{id}.{attempt}"), pattern, cursor)
            line, cursor, seen = await off_loop(search)
            if line is not None or ended:
                return line
            await outputs.more(id, attempt, seen)


def _attempt(job: Job) -> int:
    return job.attempt + (job.status == "queued")


def _search(
    base: str, pattern: Pattern, cursor: int, until: float = math.inf
) -> tuple[str | None, int, int]:
    """Returns a match, where to go on, and how far we looked. An unfinished line is tried too."""
    while time.monotonic() < until:
        chunks = files.read(base, cursor, _PAGE_BYTES)
        runs = (list(run) for gap, run in groupby(chunks, lambda c: c.dropped) if not gap)
        line = next((line for run in runs for line in pattern.lines(clean(run))), None)
        seen, full = cursor + span(chunks), sum(len(c.data) for c in chunks) == _PAGE_BYTES
        cuts = find_cuts(chunks)
        cursor += cuts.between_lines or (cuts.after_line or _PAGE_BYTES // 2 if full else 0)
        if line is not None or not full:
            return line, cursor, seen
    raise TimeoutError


def _parse(leaf: str, until: float = math.inf) -> tuple[str, Pattern]:
    id, _, pattern = leaf.partition(":")[2].partition(":")
    if not pattern:
        raise InvalidInputError(f"{leaf!r} needs a job and a pattern, as in 'output:job-3:ready'.")
    return id, Pattern(pattern, until)
