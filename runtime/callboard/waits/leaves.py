"""What a kind of leaf must do, and the three kinds that need no other feature.

A leaf is a string: an id such as `job-3`, or a kind and its argument, such as `timer:60`.
"""

import math
from collections.abc import Callable
from typing import TypeVar

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.slices import Sliced
from callboard.waits.events import LeafSettled, SignalSent, SignalTaken
from callboard.waits.state import Signal, Wait

K = TypeVar("K")
Disarm = Callable[[], None]


@frozen
class Verdict:
    status: str
    ok: bool
    at: float
    value: str | None = None
    source: str | None = None


Settle = Callable[[Verdict], None]


@frozen
class Binding:
    covers: tuple[str, ...] = ()
    revision: int = 0
    """Changes when what the leaf names starts over, which makes an earlier wait on it stale."""
    depth: int = 0


class LeafKind:
    timed = False
    """Whether it counts from when the wait is made, so that asking again is a new question."""
    spreads = False
    """Whether `any` over this leaf alone means any of what it covers."""

    def __init__(self, core: Core) -> None:
        self.core = core

    def bind(self, leaf: str) -> Binding:
        """Refuse a leaf that could never settle."""
        raise NotImplementedError

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        """Call `settle` in the step where the leaf settles: at once, if it already has."""
        raise NotImplementedError

    def bind_in_slices(self, leaf: str) -> Sliced[Binding]:
        """A leaf that covers a whole fan-out overrides this, and `arm_in_slices`."""
        yield
        return self.bind(leaf)

    def arm_in_slices(self, wait: Wait, leaf: str, settle: Settle) -> Sliced[Disarm]:
        yield
        return self.arm(wait, leaf, settle)

    def take(self, settled: LeafSettled) -> None:
        """The wait's outcome has been delivered."""

    def _follow(self, id: str, look: Callable[[], Verdict | None], settle: Settle) -> Disarm:
        """Arm a leaf whose verdict can be read off one entity."""

        def check(_: str) -> None:
            if verdict := look():
                settle(verdict)

        self.core.watch(id, check)
        check(id)
        return lambda: self.core.unwatch(id, check)


class WaitLeaf(LeafKind):
    def bind(self, leaf: str) -> Binding:
        return Binding(depth=self.core.entities.get(Wait, leaf).spec.depth)

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        def look() -> Verdict | None:
            inner = self.core.entities.get(Wait, leaf)
            if inner.ended_at is None:
                return None
            failed = (end.source for end in inner.settled.values() if not end.ok)
            source = None if inner.ok else next(failed, None)
            fired = inner.status in ("ready", "resumed")
            status = ("succeeded" if inner.ok else "failed") if fired else inner.status
            return Verdict(status, inner.ok, inner.as_of or inner.ended_at, source=source)

        return self._follow(leaf, look, settle)


class TimerLeaf(LeafKind):
    timed = True

    def bind(self, leaf: str) -> Binding:
        try:
            seconds = float(leaf.partition(":")[2])
        except ValueError:
            seconds = math.nan
        if not 0 <= seconds <= 1e9:
            raise InvalidInputError(
                f"{leaf!r} is not a timer. Give seconds, up to 1,000,000,000, as in 'timer:60'."
            )
        return Binding()

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        length_s = float(leaf.partition(":")[2])
        rung = Verdict("elapsed", True, wait.created_at + length_s)
        if (left_s := wait.left_s(length_s, self.core.now)) > 0:
            return self.core.alarms.set(left_s, lambda: settle(rung), awaited_by=wait.id)
        settle(rung)
        return lambda: None


class SignalLeaf(LeafKind):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.pending: dict[tuple[str, str], dict[str, None]] = {}
        self._listeners: dict[tuple[str, str], dict[Settle, None]] = {}
        for signal in core.entities.live(Signal):
            self._arrive(signal.sent)
        core.subscribe(SignalSent, self._arrive)

    def bind(self, leaf: str) -> Binding:
        if not leaf.partition(":")[2]:
            raise InvalidInputError("A signal needs a name, as in 'signal:approved'.")
        return Binding()

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        address = (wait.spec.lineage, leaf.partition(":")[2])
        self._listeners.setdefault(address, {})[settle] = None
        if pending := self.pending.get(address):
            settle(self._verdict(next(iter(pending))))
        return lambda: _remove(self._listeners, address, settle)

    def take(self, settled: LeafSettled) -> None:
        assert settled.source
        self.drop(settled.source, settled.id)

    def drop(self, id: str, by: str | None = None) -> None:
        if self.core.entities.is_live(id):
            signal: Signal = self.core.emit(SignalTaken(id, by))
            _remove(self.pending, (signal.sent.lineage, signal.sent.name), id)

    def _arrive(self, sent: SignalSent) -> None:
        self.pending.setdefault((sent.lineage, sent.name), {})[sent.id] = None
        for settle in list(self._listeners.get((sent.lineage, sent.name), ())):
            settle(self._verdict(sent.id))

    def _verdict(self, id: str) -> Verdict:
        signal = self.core.entities.get(Signal, id)
        return Verdict("received", True, signal.sent_at, signal.sent.payload, id)


def _remove(sets: dict[tuple[str, str], dict[K, None]], address: tuple[str, str], item: K) -> None:
    del sets[address][item]
    if not sets[address]:
        del sets[address]
