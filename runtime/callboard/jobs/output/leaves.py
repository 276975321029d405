"""`output:JOB:PATTERN` settles when a job prints a matching line, and fails if it ends without."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.output import files
from callboard.jobs.output.cuts import find_cuts, span
from callboard.jobs.output.pages import View
from callboard.jobs.output.patterns import Pattern
from callboard.jobs.output.service import Outputs
from callboard.jobs.state import Job
from callboard.kernel import api_keys, values
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.scopes import off_loop
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.service import Waits
from callboard.waits.state import Wait

_PAGE_BYTES = 1 << 20
_LONGEST_LINE = 2000


class OutputLeaf(LeafKind):
    def bind(self, leaf: str) -> Binding:
        id, _ = _parse(leaf)
        return Binding((id,), self.core.entities.get(Job, id).revision)

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        if self.core.store.read_only:
            return lambda: None

        # What is already printed counts, however short the time-out.
        let_go = self.core.service(Waits).hold(wait, leaf)

        def conclude(status: str, line: str | None = None) -> None:
            shown = api_keys.redact((line or "").rstrip("\n"))[:_LONGEST_LINE]
            value = None if line is None else values.dump(shown)
            with self.core.step():
                settle(Verdict(status, line is not None, self.core.now, value))
            let_go()

        async def scan() -> None:
            try:
                line = await self._find(*_parse(leaf), wait.spec.for_model, let_go)
            except InvalidInputError:
                conclude("pattern too slow")
            else:
                ending = self.core.entities.get(Job, _parse(leaf)[0]).ending
                absent = (
                    "not in what was kept" if ending and ending.dropped_bytes else "never printed"
                )
                conclude(absent if line is None else "printed", line)

        actor = self.core.supervisor.start(
            "scanner", scan, name=f"{wait.id} {leaf}", on_give_up=lambda _: conclude("unreadable")
        )
        return actor.cancel

    async def _find(
        self, id: str, pattern: Pattern, for_model: bool, caught_up: Callable[[], None]
    ) -> str | None:
        outputs, attempt, cursor = self.core.service(Outputs), 0, 0
        while True:
            job = self.core.entities.get(Job, id)
            current, ended = job.present_attempt, job.ending is not None
            if current != attempt:
                attempt, cursor = current, 0
            blank = self.core.service(PrivateFiles).blanking(job) if for_model else None
            search = partial(
                _search, outputs.base(f"{id}.{attempt}"), View(pattern=pattern, blank=blank), cursor
            )
            line, cursor, seen = await off_loop(search)
            if line is not None or ended:
                return line
            caught_up()
            await outputs.more(id, attempt, seen)


def _search(base: str, view: View, cursor: int) -> tuple[str | None, int, int]:
    """Returns a match, where to go on, and how far we looked. An unfinished line is tried too."""
    assert view.pattern
    while True:
        chunks = files.read(base, cursor, _PAGE_BYTES)
        runs = (list(run) for gap, run in groupby(chunks, lambda c: c.dropped) if not gap)
        texts = (view.to_match(run, cut_before=bool(cursor or n)) for n, run in enumerate(runs))
        line = next((line for text in texts for line in view.pattern.lines(text)), None)
        seen, full = cursor + span(chunks), sum(len(c.data) for c in chunks) == _PAGE_BYTES
        cuts = find_cuts(chunks)
        cursor += cuts.between_lines or (cuts.after_line or _PAGE_BYTES // 2 if full else 0)
        if line is not None or not full:
            return line, cursor, seen


def _parse(leaf: str) -> tuple[str, Pattern]:
    id, _, pattern = leaf.partition(":")[2].partition(":")
    if not pattern:
        raise InvalidInputError(f"{leaf!r} needs a job and a pattern, as in 'output:job-3:ready'.")
    return id, Pattern(pattern)
