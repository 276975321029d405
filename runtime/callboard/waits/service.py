"""Arms the leaves of every waiting wait, and fires it in the step that decides it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from attrs import evolve

from callboard.kernel.core import Core
from callboard.kernel.errors import NotFoundError
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.ids import kind_of
from callboard.kernel.slices import Sliced, at_once
from callboard.sessions.events import LineageCancelled, RunEnded
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within
from callboard.waits.events import (
    LeafSettled,
    WaitCancelled,
    WaitCreated,
    WaitFired,
    WaitReopened,
    WaitResumed,
    WaitTimedOut,
)
from callboard.waits.leaves import Disarm, LeafKind, SignalLeaf, TimerLeaf, Verdict, WaitLeaf
from callboard.waits.plan import Condition, Planner, WaitPlan
from callboard.waits.state import Signal, Wait

_LONGEST_HOLD_S = 10.0
"""A job may print faster than its output can be searched."""


def outermost_first(waits: Iterable[Wait]) -> list[Wait]:
    """Cancelled in this order, none is decided by the cancel of another."""
    return sorted(waits, key=lambda each: -each.spec.depth)


class Waits(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.signals = SignalLeaf(core)
        self.kinds: dict[str, LeafKind] = {
            "wait": WaitLeaf(core),
            "timer:": TimerLeaf(core),
            "signal:": self.signals,
        }
        """By the kind of an id, or by a prefix with its colon. Other features add theirs."""
        self.when_awaited: list[Callable[[str], None]] = []
        """Each is told the lineage, outside a step, when `is_awaited` may have changed there."""
        self._asked: dict[str, dict[str, None]] = {}
        self._armed: dict[str, list[Disarm]] = {}
        self._askers = Counter[str]()
        self._blocked = Counter[str]()
        self._holds: dict[str, set[str]] = {}
        self._held: dict[str, Wait] = {}
        core.subscribe(LineageCancelled, self._on_lineage_cancelled)
        core.subscribe(RunEnded, self._on_run_ended)

    def recover(self) -> None:
        # Last in the step, so that what ended while we were away counts in its true order.
        # Inner waits go first for the same reason.
        for wait in sorted(self.core.entities.live(Wait), key=lambda each: each.spec.depth):
            self.core.soon(self._arm, wait)

    def is_busy(self) -> bool:
        """A crashed run's wait is not: nobody hears it, and the next open brings it up to date."""
        waits = (self.core.entities.get(Wait, id) for id in self._armed)
        is_open = self.core.service(Sessions).is_open
        return any(wait.spec.digest and (wait.run is None or is_open(wait.run)) for wait in waits)

    def waiting_in(self, lineage: str) -> list[Wait]:
        """Those that someone asked for, not the parts of others."""
        return [self.core.entities.get(Wait, id) for id in self._asked.get(lineage, ())]

    def is_awaited(self, wait: Wait) -> bool:
        """Whether a caller is blocked on it now. Its maker may be at work meanwhile."""
        return wait.id in self._blocked

    @contextmanager
    def awaiting(self, wait: Wait) -> Iterator[None]:
        self._count_blocked(wait, +1)
        try:
            yield
        finally:
            self._count_blocked(wait, -1)

    def _count_blocked(self, wait: Wait, change: int) -> None:
        self._blocked[wait.id] += change
        if not self._blocked[wait.id]:
            del self._blocked[wait.id]
        for tell in self.when_awaited if wait.status == "waiting" else ():
            tell(wait.spec.lineage)

    def hold(self, wait: Wait, leaf: str) -> Callable[[], None]:
        """Put off the time-out while `leaf` finds out whether it has already settled.

        Returns a function that lets go. Calling it again, or once the wait has ended, does nothing.
        """
        self._holds.setdefault(wait.id, set()).add(leaf)

        def let_go() -> None:
            if leaf in self._holds.get(wait.id, ()):
                self._holds[wait.id].remove(leaf)
                with self.core.step():
                    self._time_out_held(None)

        return let_go

    def kind_of(self, leaf: str) -> LeafKind:
        prefix, colon, _ = leaf.partition(":")
        name = prefix + colon if colon else kind_of(leaf) or ""
        if name not in self.kinds:
            self.core.loadout.load_until(lambda: name in self.kinds)
        if kind := self.kinds.get(name):
            return kind
        forms = ", ".join(f"{k}..." if k.endswith(":") else f"{k}-N" for k in sorted(self.kinds))
        raise NotFoundError(f"{leaf!r} is nothing that can be waited on. Use one of: {forms}.")

    def plan(self, condition: Condition) -> WaitPlan:
        return Planner(self.kind_of).plan(condition)

    def create(
        self,
        plan: WaitPlan,
        lineage: str,
        *,
        run: str | None = None,
        timeout_s: float | None = None,
        digest: str | None = None,
        parent: str | None = None,
        for_model: bool = False,
    ) -> Sliced[Wait]:
        id = self.core.entities.new_id(Wait)
        leaves = []
        for leaf in plan.leaves:
            if isinstance(leaf, WaitPlan):
                leaf = (yield from self.create(leaf, lineage, parent=id, for_model=for_model)).id
            leaves.append(leaf)
        created = WaitCreated(
            id,
            lineage,
            tuple(leaves),
            plan.rule,
            plan.covers,
            run,
            timeout_s,
            plan.depth,
            digest,
            parent,
            for_model,
        )
        wait: Wait = self.core.emit(created)
        yield from self._arm(wait)
        return wait

    def ask(self, wait: Wait) -> str:
        """Count one more caller that relies on `wait`. Returns its id."""
        if wait.status == "waiting":
            self._askers[wait.id] += 1
        return wait.id

    def withdraw(self, wait: Wait) -> None:
        if self._askers[wait.id] > 1:
            self._askers[wait.id] -= 1
        else:
            self.cancel(wait)

    def cancel(self, wait: Wait, *, swept: bool = False) -> None:
        if wait.status == "waiting":
            self._close(wait, WaitCancelled(wait.id, swept))

    def reopen(self, wait: Wait) -> Sliced[None]:
        """One that was swept goes on as if it had not been, with its first deadline."""
        if wait.swept:
            for child in self.children(wait):
                yield from self.reopen(child)
            yield from self._arm(self.core.emit(WaitReopened(wait.id)))

    def resume(self, wait: Wait) -> None:
        """Record that the outcome has been delivered. Only then are its signals used up."""
        at_once(self.resume_in_slices(wait))

    def resume_in_slices(self, wait: Wait) -> Sliced[None]:
        if wait.delivered or wait.status == "cancelled":
            return
        if wait.status == "ready":
            for leaf, settled in wait.settled.items():
                self.kind_of(leaf).take(settled)
                yield
            for child in self.children(wait):
                if child.id in wait.settled:
                    self.resume(child)
        self.core.emit(WaitResumed(wait.id))

    def children(self, wait: Wait) -> list[Wait]:
        """The waits made for its nested conditions."""
        nested = [leaf for leaf in wait.spec.leaves if leaf.startswith("wait-")]
        return [
            each for each in self.core.entities.scan(Wait, nested) if each.spec.parent == wait.id
        ]

    def _arm(self, wait: Wait) -> Sliced[None]:
        if wait.status != "waiting":
            return
        disarms = self._armed[wait.id] = []
        if wait.spec.digest:
            self._asked.setdefault(wait.spec.lineage, {})[wait.id] = None
        earlier: list[tuple[str, Verdict]] | None = []

        def settle(leaf: str, verdict: Verdict) -> None:
            if earlier is None:
                self._settle(wait, leaf, verdict)
            else:
                earlier.append((leaf, verdict))

        for leaf in wait.pending:
            arming = self.kind_of(leaf).arm_in_slices(wait, leaf, partial(settle, leaf))
            disarms.append((yield from arming))
        found, earlier = earlier or [], None
        overdue = wait.deadline is not None and wait.deadline < self.core.now
        for leaf, verdict in sorted(found, key=lambda each: each[1].at):
            # What settled while we were away may have come too late.
            if not overdue or verdict.at <= (wait.deadline or 0):
                self._settle(wait, leaf, verdict)
            yield
        if not wait.spec.leaves:
            self._close(wait, WaitFired(wait.id, ok=True))
        if wait.status == "waiting" and overdue:
            self._time_out(wait)
        elif wait.status == "waiting" and wait.spec.timeout_s is not None:
            left_s = wait.left_s(wait.spec.timeout_s, self.core.now)
            run_out = partial(self._run_out, wait)
            disarms.append(self.core.alarms.set(left_s, run_out, awaited_by=wait.id))

    def _run_out(self, wait: Wait) -> None:
        if self._is_held(wait):
            self._held[wait.id] = wait
            time_out = partial(self._time_out, wait)
            at_last = self.core.alarms.set(_LONGEST_HOLD_S, time_out, awaited_by=wait.id)
            self._armed[wait.id].append(at_last)
        else:
            self._time_out(wait)

    def _is_held(self, wait: Wait) -> bool:
        return bool(self._holds.get(wait.id)) or any(map(self._is_held, self.children(wait)))

    def _time_out_held(self, _: None) -> None:
        for wait in list(self._held.values()):
            if not self._is_held(wait):
                self._time_out(wait)

    def _time_out(self, wait: Wait) -> None:
        self._close(wait, WaitTimedOut(wait.id))

    def _settle(self, wait: Wait, leaf: str, verdict: Verdict) -> None:
        if wait.status == "waiting" and leaf not in wait.settled:
            self.core.emit(
                LeafSettled(
                    wait.id, leaf, verdict.status, verdict.ok, verdict.value, verdict.source
                )
            )
            if fired := wait.verdict():
                self._close(wait, evolve(fired, as_of=verdict.at))

    def _close(self, wait: Wait, event: WaitFired | WaitTimedOut | WaitCancelled) -> None:
        self.core.emit(event)
        self._askers.pop(wait.id, None)
        self._held.pop(wait.id, None)
        if self._holds.pop(wait.id, None) and self._held:
            # A nested wait's parent hears of this first, and may fire.
            self.core.soon(self._time_out_held, None)
        self._asked.get(wait.spec.lineage, {}).pop(wait.id, None)
        for disarm in self._armed.pop(wait.id, ()):
            disarm()
        for child in self.children(wait):
            self.cancel(child, swept=wait.swept)

    def _on_lineage_cancelled(self, event: LineageCancelled) -> None:
        for wait in outermost_first(self.core.entities.live(Wait)):
            if is_within(wait.spec.lineage, event.name):
                self.cancel(wait, swept=True)
        for signal in self.core.entities.live(Signal):
            if is_within(signal.sent.lineage, event.name):
                self.signals.drop(signal.id)

    def _on_run_ended(self, event: RunEnded) -> None:
        for wait in self.core.entities.live(Wait) if event.how != "crashed" else ():
            if wait.run == event.id:
                self.cancel(wait)

    def protect(self, sweep: Sweep) -> None:
        """Keep the waits that an unfinished run could come back to, and the parts of any kept."""
        sessions = self.core.service(Sessions)
        ids = sweep.doomed_of(Wait)
        for wait in outermost_first(self.core.entities.scan(Wait, ids)):
            if wait.run and not sweep.everything and sessions.fate(wait.run) != "finished":
                if wait.run != sweep.run or not wait.delivered:
                    sweep.doomed.discard(wait.id)
            elif wait.spec.parent and wait.spec.parent not in sweep.doomed:
                sweep.doomed.discard(wait.id)
