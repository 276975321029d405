"""Which settled jobs a pruning must leave, and the files that go with the others."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import trio

from callboard.jobs.commands import environment
from callboard.jobs.groups.state import Group
from callboard.jobs.output.actor import Outputs
from callboard.jobs.state import Job, resumption
from callboard.kernel.core import Core
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.ids import kind_of, number_of
from callboard.sessions.actor import Sessions
from callboard.sessions.state import Run
from callboard.waits.state import Wait


class JobPruning(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.environments_in_use: list[Callable[[], Iterable[str]]] = []
        """Each names those that another feature keeps for jobs to come."""

    def protect(self, sweep: Sweep) -> None:
        entities = self.core.entities
        if not sweep.everything:
            self._spare_unfinished(sweep)
        # A group stays or goes whole, so that its counts and results stay exact.
        groups = [g for g in entities.scan(Group, self._listed(Group.kind)) if not g.deleted]
        while staying := [
            group
            for group in groups
            if group.id not in sweep.doomed or not sweep.doomed.issuperset(group.members)
        ]:
            for group in staying:
                sweep.doomed.discard(group.id)
                sweep.doomed.difference_update(group.members)
            groups = [group for group in groups if group.id in sweep.doomed]
        if any(kind_of(id) == Wait.kind for id in sweep.doomed):  # A job's `after` is a wait.
            staying_jobs = [id for id in self._listed(Job.kind) if id not in sweep.doomed]
            for job in entities.scan(Job, staying_jobs):
                sweep.doomed.discard(job.terms.after or "")

    def _spare_unfinished(self, sweep: Sweep) -> None:
        """A broken-off run would run a pruned job twice, and an open one may hold its handle."""
        sessions, entities = self.core.service(Sessions), self.core.entities
        fates = {run: sessions.fate(run) for run in self._listed(Run.kind)}
        unfinished = {run for run, fate in fates.items() if fate != "finished"}
        if not unfinished:
            return
        for job in entities.scan(Job, [id for id in sweep.doomed if kind_of(id) == Job.kind]):
            held = any(run != sweep.run and sessions.is_open(run) for run in (job.run, *job.others))
            resumable = (
                job.key and job.run in unfinished and resumption(job, fates[job.run]) != "afresh"
            )
            if held or resumable:
                sweep.kept.add(job.id)
        sweep.doomed -= sweep.kept
        for group in entities.scan(Group, [id for id in sweep.doomed if kind_of(id) == Group.kind]):
            if not group.members and sessions.is_open(group.run):
                sweep.doomed.discard(group.id)

    async def discard(self) -> None:
        """Also removes what a crash left between an earlier pruning's commit and its files."""
        core = self.core
        last = core.entities.last_number(Job.kind)
        remaining = set(self._listed(Job.kind))
        unused = set(environment.stored(core.store))
        unused.difference_update(*(names() for names in self.environments_in_use))
        for job in core.entities.scan(Job, sorted(remaining, key=number_of, reverse=True)):
            if not unused:  # Most jobs share one environment, so the newest few usually tell.
                break
            unused.difference_update(job.files)
        for name in unused:
            environment.path_of(core.store, name).unlink()

        def is_gone(path: Path) -> bool:
            id = path.name.partition(".")[0]
            return kind_of(id) == Job.kind and number_of(id) <= last and id not in remaining

        files = core.service(Outputs).folder.iterdir()
        await trio.to_thread.run_sync(_delete, filter(is_gone, files))

    def make_room(self, doomed: set[str]) -> None:
        """Delete output ahead of its pruning, on a disk too full to record that."""
        files = self.core.service(Outputs).folder.glob("job-*")
        _delete(path for path in files if path.name.partition(".")[0] in doomed)

    def _listed(self, kind: str) -> list[str]:
        """With the unsaved: a group in the open batch already needs its members."""
        unsaved = [id for id in self.core.unsaved() if kind_of(id) == kind]
        return list({*self.core.journal.select(kind), *unsaved})


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.suffix == ".tail":
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
