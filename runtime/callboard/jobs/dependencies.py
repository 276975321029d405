"""What an `after=` asks for: the wait that stands for it, and how new the work behind it is.

Many jobs may follow one large group, so its members are read and saved once, in a wait that they
share. Nothing here is needed after a restart: the next start only makes one more such wait.
"""

import math
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from functools import cached_property

from attrs import evolve

from callboard.jobs.groups.events import GroupDeleted, MembersAdded, MembersRemoved
from callboard.jobs.groups.state import Group
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.ids import kind_of
from callboard.kernel.slices import at_once
from callboard.waits.events import WaitCreated
from callboard.waits.leaves import Binding, LeafKind
from callboard.waits.plan import Condition, Planner, WaitPlan
from callboard.waits.service import Waits
from callboard.waits.state import Wait

_REMEMBERED = 64


class After:
    """A checked condition. `groups` are those of its leaves that have a wait of their own."""

    def __init__(
        self, core: Core, lineage: str, plan: WaitPlan, groups: dict[str, "After"]
    ) -> None:
        self._core, self._lineage, self._plan, self._groups = core, lineage, plan, groups
        self.names = frozenset(_names(plan))
        self.wait: str | None = None

    def emit(self) -> str:
        """The id of its wait, which is made unless there is one."""
        if self.wait is None or self._core.entities.get(Wait, self.wait).status == "cancelled":
            shared = {leaf: (group.emit(),) for leaf, group in self._groups.items()}
            plan = evolve(self._plan, covers=self._plan.covers | shared)
            self.wait = at_once(self._core.service(Waits).create(plan, self._lineage)).id
        return self.wait

    def is_newer_than(self, job: Job) -> bool:
        """Whether `job` went ahead, or was turned down, before the work that this names existed."""
        if job.decided_seq is None or (self.wait and job.terms.after == self.wait):
            return False
        return self._queued_seq > job.decided_seq

    @cached_property
    def _queued_seq(self) -> float:
        of_groups = (group._queued_seq for group in self._groups.values())
        return max((self._newest_needed(self._plan) or 0, *of_groups))

    def _newest_needed(self, plan: WaitPlan | WaitCreated) -> float | None:
        """When the last of the jobs that it cannot do without was queued. None if it names none."""
        rule, entities, seqs = plan.rule, self._core.entities, list[float]()

        def of_job(job: Job) -> float:
            counts = job.status == "succeeded" if rule.successes else job.ending is not None
            return job.queued_seq if rule.mode == "all" or counts else math.inf

        for leaf in plan.leaves:
            if isinstance(leaf, WaitPlan):
                found = [self._newest_needed(leaf)]
            else:
                ids = plan.covers.get(leaf, (leaf,))
                found = [*map(of_job, entities.scan(Job, _of_kind(Job.kind, ids)))]
                waits = entities.scan(Wait, _of_kind(Wait.kind, ids))
                found += (self._newest_needed(wait.spec) for wait in waits)
            if known := [seq for seq in found if seq is not None]:
                seqs.append(max(known))
        return sorted(seqs)[: rule.need][-1] if seqs else None


class Dependencies:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._known: OrderedDict[tuple[str, str], After] = OrderedDict()
        for change in (MembersAdded, MembersRemoved, GroupDeleted):
            core.subscribe(change, lambda event: self.forget(event.id))

    def check(self, lineage: str, condition: Condition) -> After:
        """Refuses one that could never be met. Emits nothing."""
        if known := self._recall(name := (lineage, condition.model_dump_json())):
            return known
        waits, leaves = self._core.service(Waits), condition.targets
        groups: dict[str, After] = {}
        if len(leaves) > 1 and condition == _all_of(*leaves):
            ids = _of_kind(Group.kind, (leaf for leaf in leaves if isinstance(leaf, str)))
            groups = {id: self._group(lineage, id) for id in ids}
        if groups and not any(isinstance(leaf, Condition) for leaf in leaves):
            unread = _Unread(self._core)
            planner = Planner(lambda leaf: unread if leaf in groups else waits.kind_of(leaf))
            plan = planner.plan(condition)
            self._core.readings.gather()
            return After(self._core, lineage, plan, groups)
        plan = waits.plan(condition)
        self._core.readings.gather()
        after = After(self._core, lineage, plan, {})
        # A timer or a signal is another question each time that it is asked.
        if all(kind_of(id) in (Job.kind, Group.kind) for id in after.names):
            self._remember(name, after)
        return after

    def forget(self, id: str) -> None:
        """That job has started over, or that group has changed."""
        for name in [name for name, after in self._known.items() if id in after.names]:
            del self._known[name]

    def clear(self) -> None:
        self._known.clear()

    def _group(self, lineage: str, id: str) -> After:
        if (after := self._recall((lineage, id))) is None:
            after = After(self._core, lineage, self._core.service(Waits).plan(_all_of(id)), {})
            self._remember((lineage, id), after)
        return after

    def _recall(self, name: tuple[str, str]) -> After | None:
        if name in self._known:
            self._known.move_to_end(name)
        return self._known.get(name)

    def _remember(self, name: tuple[str, str], after: After) -> None:
        self._known[name] = after
        if len(self._known) > _REMEMBERED:
            self._known.popitem(last=False)


class _Unread(LeafKind):
    """A group that is already checked."""

    def bind(self, leaf: str) -> Binding:
        return Binding()


def _all_of(*targets: str | Condition) -> Condition:
    return Condition(targets=list(targets), fail_fast=True)


def _of_kind(kind: str, ids: Iterable[str]) -> list[str]:
    return [id for id in ids if kind_of(id) == kind]


def _names(plan: WaitPlan) -> Iterator[str]:
    for leaf in plan.leaves:
        if isinstance(leaf, WaitPlan):
            yield from _names(leaf)
        else:
            yield from (leaf, *plan.covers.get(leaf, ()))
