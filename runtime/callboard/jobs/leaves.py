"""Jobs and groups as leaves of a wait."""

import math

from callboard.jobs.groups.find import get_group
from callboard.jobs.output.leaves import OutputLeaf
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.kernel.ids import kind_of
from callboard.kernel.slices import Sliced
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict, WaitLeaf
from callboard.waits.service import Waits
from callboard.waits.state import Wait


class JobLeaf(LeafKind):
    def bind(self, leaf: str) -> Binding:
        return Binding(revision=self.core.entities.get(Job, leaf).revision)

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        def look() -> Verdict | None:
            job = self.core.entities.get(Job, leaf)
            if job.ended_at is None:
                return None
            return Verdict(job.status, job.status == "succeeded", job.ended_at, source=leaf)

        return self._follow(leaf, look, settle)


class GroupLeaf(LeafKind):
    """Settles with the last of the members that it had when the wait was made, or fails fast."""

    spreads = True

    def bind_in_slices(self, leaf: str) -> Sliced[Binding]:
        group = get_group(self.core, leaf)
        members, revision = tuple(group.members), group.revision
        for job in self.core.entities.all(Job, members):
            revision += job.revision
            yield
        return Binding(members, revision)

    def arm_in_slices(self, wait: Wait, leaf: str, settle: Settle) -> Sliced[Disarm]:
        core, members = self.core, wait.spec.covers.get(leaf, ())
        if members and kind_of(members[0]) == Wait.kind:  # One that many share has the members.
            return WaitLeaf(core).arm(wait, members[0], settle)
        pending = set(members)
        failure: str | None = None
        failed_at, last_at = math.inf, 0.0

        def note(job: Job) -> None:
            nonlocal failure, failed_at, last_at
            if job.ended_at is not None and job.id in pending:
                pending.remove(job.id)
                core.unwatch(job.id, on_change)
                last_at = max(last_at, job.ended_at)
                if job.status != "succeeded" and job.ended_at < failed_at:
                    failure, failed_at = job.id, job.ended_at

        def conclude() -> None:
            if failure and wait.spec.rule.fail_fast:
                settle(Verdict("failed", False, failed_at, source=failure))
            elif failure and not pending:
                settle(Verdict("failed", False, last_at, source=failure))
            elif not pending:
                settle(Verdict("succeeded", True, last_at))

        def on_change(id: str) -> None:
            note(core.entities.get(Job, id))
            conclude()

        def disarm() -> None:
            for id in pending:
                core.unwatch(id, on_change)

        for job in core.entities.all(Job, members):
            note(job)
            yield
        for id in pending:
            core.watch(id, on_change)
            yield
        conclude()
        return disarm


class JobLeaves(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        leaves = {"job": JobLeaf(core), "group": GroupLeaf(core), "output:": OutputLeaf(core)}
        core.service(Waits).kinds.update(leaves)
