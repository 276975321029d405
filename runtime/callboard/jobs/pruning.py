"""Which settled jobs a pruning must leave, and the files that go with the others."""

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache, partial
from pathlib import Path

import trio

from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.groups.state import Group
from callboard.jobs.output.service import Outputs
from callboard.jobs.reuse import is_unfinished
from callboard.jobs.state import Job, resumption
from callboard.jobs.statuses import STATUSES
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.ids import kind_of, number_of
from callboard.kernel.scopes import off_loop
from callboard.kernel.slices import Sliced, in_turns
from callboard.sessions.service import Sessions
from callboard.sessions.state import Run
from callboard.waits.state import Wait

UNSUCCESSFUL = [status for status in STATUSES if status != "succeeded"]
_JOBS_AT_A_TIME = 250
_LISTED_AT_A_TIME = 2000


class JobPruning(Service):
    def protect(self, sweep: Sweep) -> Sliced[None]:
        if not sweep.everything:
            yield from self._spare_unfinished(sweep)
            yield from self._spare_cut_off(sweep)
        yield from self.spare_groups(sweep)
        yield from self._spare_dependencies(sweep)

    def _spare_unfinished(self, sweep: Sweep) -> Sliced[None]:
        """A broken-off run would run a pruned job twice, and an open one may hold its handle."""
        sessions, entities = self.core.service(Sessions), self.core.entities
        runs = yield from self._listed(Run.kind, statuses=("crashed", "interrupted"))
        unfinished = {run: fate for run in runs if (fate := sessions.fate(run)) != "finished"}
        if not unfinished:
            return
        for job in entities.scan(Job, sweep.doomed_of(Job)):
            yield
            if job.terms.workflow:  # It is its workflow's, whichever run had that at the time.
                continue
            held = any(run != sweep.run and sessions.is_open(run) for run in job.attached)
            its_fate = unfinished.get(job.run or "")
            if held or (job.key and its_fate and resumption(job, its_fate) != "afresh"):
                sweep.kept.add(job.id)
        sweep.doomed -= sweep.kept
        for group in entities.scan(Group, sweep.doomed_of(Group)):
            if not group.members and sessions.is_open(group.run):
                sweep.doomed.discard(group.id)

    def _spare_cut_off(self, sweep: Sweep) -> Sliced[None]:
        """A keyed function that was cut off goes on from the keyed jobs that it had finished."""
        core, cut_off = self.core, defaultdict[str | None, list[Job]](list)
        unsuccessful = yield from self._listed(Job.kind, statuses=UNSUCCESSFUL)
        for job in core.entities.scan(Job, unsuccessful):
            if job.key and (is_unfinished(core, job) if job.ending else job.is_hosted):
                cut_off[job.effort].append(job)
            yield

        @cache
        def goes_on(effort: str | None) -> bool:
            """Only if it is still what its key finds."""
            last = cut_off[effort][0]
            found = core.entities.keyed(Job, last.spec.lineage, [last.key or ""]).values()
            return any(last.id in (job.id, *job.spec.beside) for job in found)

        for job in core.entities.scan(Job, sweep.doomed_of(Job) if cut_off else []):
            if job.key and (effort := job.terms.within) in cut_off and goes_on(effort):
                sweep.kept |= sweep.doomed & {job.id, cut_off[effort][0].id}
                sweep.doomed.discard(cut_off[effort][0].run or "")  # It holds what they rested on.
            yield
        sweep.doomed -= sweep.kept

    def spare_groups(self, sweep: Sweep) -> Sliced[None]:
        """A group stays or goes whole, so that its counts and results stay exact."""
        listed = self.core.entities.scan(Group, (yield from self._listed(Group.kind)))
        groups = []
        for group in listed:
            if not group.deleted:
                groups.append(group)
            yield
        while staying := [
            group
            for group in groups
            if group.id not in sweep.doomed or not sweep.doomed.issuperset(group.members)
        ]:
            for group in staying:
                sweep.doomed.discard(group.id)
                sweep.doomed.difference_update(group.members)
                yield
            groups = [group for group in groups if group.id in sweep.doomed]

    def _spare_dependencies(self, sweep: Sweep) -> Sliced[None]:
        """A retry asks again for what a job's `after` did not get. One that did get it may go."""
        entities = self.core.entities
        waits = entities.scan(Wait, sweep.doomed_of(Wait))
        if unmet := {wait.id for wait in waits if not (wait.ok or wait.spec.digest)}:
            listed = yield from self._listed(Job.kind, statuses=UNSUCCESSFUL)
            staying = entities.scan(Job, [id for id in listed if id not in sweep.doomed])
            sweep.doomed -= unmet.intersection(job.terms.after for job in staying)

    async def discard(self) -> None:
        """Also removes what a crash left between an earlier pruning's commit and its files."""
        await self.core.slices.until_finished()  # A paused start has ids with no jobs yet.
        last = self.core.entities.last_number(Job.kind)
        remaining = await in_turns(self._listed(Job.kind), trio.lowlevel.checkpoint)
        await self._discard_environments(remaining, last)
        kept = set(remaining)

        def is_gone(path: Path) -> bool:
            id = path.name.partition(".")[0]
            return kind_of(id) == Job.kind and number_of(id) <= last and id not in kept

        files = self.core.service(Outputs).folder.iterdir()
        await off_loop(partial(_delete, filter(is_gone, files)), writes=True)

    async def _discard_environments(self, jobs: list[str], last: int) -> None:
        """Most jobs share one, so the newest few usually tell. To prove one unused takes all."""
        entities, files = self.core.entities, self.core.service(PrivateFiles)
        unused = set(files.stored())

        def spare(ids: list[str]) -> None:
            unused.difference_update(*(names() for names in files.in_use))
            unused.difference_update(*(job.files for job in entities.scan(Job, ids)))

        for start in range(0, len(jobs), _JOBS_AT_A_TIME):
            if not unused:
                return
            spare(jobs[start : start + _JOBS_AT_A_TIME])
            await trio.lowlevel.checkpoint()
        await self.core.slices.until_finished()
        # What began meanwhile may have taken one of them up, so nothing is awaited from here on.
        spare([f"{Job.kind}-{n + 1}" for n in range(last, entities.last_number(Job.kind))])
        for name in unused:
            files.delete(name)

    def make_room(self, doomed: set[str]) -> None:
        """Delete output ahead of its pruning, on a disk too full to record that."""
        files = self.core.service(Outputs).folder.glob("job-*")
        _delete(path for path in files if path.name.partition(".")[0] in doomed)

    def _listed(self, kind: str, statuses: Collection[str] | None = None) -> Sliced[list[str]]:
        """The newest first, and all the unsaved: a group in the open batch needs its members."""
        listed = dict.fromkeys(id for id in self.core.unsaved() if kind_of(id) == kind)
        for page in self.core.journal.pages(kind, _LISTED_AT_A_TIME, statuses=statuses):
            for id in page:
                listed[id] = None
                yield
        return list(listed)


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.suffix == ".tail":
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
