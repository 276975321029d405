"""A wait goes `waiting`, `ready`, `resumed`, or ends as `cancelled` or `timed_out`."""

from collections.abc import Iterator
from typing import Literal, Self, assert_never

from attrs import Factory, define

from callboard.kernel.events import Entity, Listing
from callboard.waits.events import (
    LeafSettled,
    SignalSent,
    SignalTaken,
    WaitCancelled,
    WaitCreated,
    WaitFired,
    WaitJoined,
    WaitReopened,
    WaitResumed,
    WaitTimedOut,
)

MAX_DEPTH = 32
MAX_LEAVES = 250_000
MAX_PENDING_SIGNALS = 10_000

WaitStatus = Literal["waiting", "ready", "resumed", "cancelled", "timed_out"]
WaitEvent = (
    WaitJoined | LeafSettled | WaitFired | WaitTimedOut | WaitCancelled | WaitReopened | WaitResumed
)


@define
class Wait(Entity):
    kind = "wait"
    events = (WaitCreated, *WaitEvent.__args__)

    spec: WaitCreated
    created_at: float
    created_seq: int
    run: str | None
    status: WaitStatus = "waiting"
    settled: dict[str, LeafSettled] = Factory(dict)
    failures: int = 0
    ok: bool = False
    winner: str | None = None
    delivered: bool = False
    ended_at: float | None = None
    as_of: float | None = None
    swept: bool = False

    @classmethod
    def create(cls, event: WaitCreated, seq: int, at: float) -> Self:
        return cls(event.id, event, at, seq, event.run)

    def apply(self, event: WaitEvent, seq: int, at: float) -> None:
        match event:
            case WaitJoined():
                self.run = event.run
            case LeafSettled():
                self.settled[event.leaf] = event
                self.failures += not event.ok
            case WaitFired():
                self.status, self.ended_at = "ready", at
                self.ok, self.winner, self.as_of = event.ok, event.winner, event.as_of
            case WaitTimedOut():
                self.status, self.ended_at = "timed_out", at
                self.as_of = self.deadline
            case WaitCancelled():
                self.status, self.ended_at, self.swept = "cancelled", at, event.swept
            case WaitReopened():
                self.status, self.ended_at, self.swept = "waiting", None, False
            case WaitResumed():
                self.delivered = True
                if self.status == "ready":
                    self.status = "resumed"
            case _:
                assert_never(event)

    def verdict(self) -> WaitFired | None:
        """The event that its rule now calls for, if any."""
        rule, settled = self.spec.rule, len(self.settled)
        counted = settled - self.failures if rule.successes else settled
        if rule.fail_fast and self.failures:
            return WaitFired(self.id, ok=False)
        if counted >= rule.need:
            counts = (leaf for leaf, end in self.settled.items() if end.ok or not rule.successes)
            winner = next(counts) if rule.mode == "any" else None
            return WaitFired(self.id, rule.successes or not self.failures, winner)
        if counted + len(self.spec.leaves) - settled < rule.need:
            return WaitFired(self.id, ok=False)
        return None

    @property
    def key(self) -> str | None:
        return self.spec.digest

    @property
    def deadline(self) -> float | None:
        return None if self.spec.timeout_s is None else self.created_at + self.spec.timeout_s

    def left_s(self, length_s: float, now: float) -> float:
        """Of a time that counts from its making. A clock set back does not make that longer."""
        return min(length_s, self.created_at + length_s - now)

    @property
    def pending(self) -> list[str]:
        return [leaf for leaf in self.spec.leaves if leaf not in self.settled]

    def listing(self) -> Listing:
        return Listing(self.status == "waiting", self.status, self.spec.lineage, self.key)

    def names(self) -> Iterator[str]:
        yield from self.spec.leaves
        for covered in self.spec.covers.values():
            yield from covered

    def awaits(self) -> Iterator[str]:
        for leaf in self.pending:
            yield leaf
            yield from self.spec.covers.get(leaf, ())


@define
class Signal(Entity):
    """Pending, and seen by every wait on its name, until one that has seen it is resumed."""

    kind = "signal"
    events = (SignalSent, SignalTaken)

    sent: SignalSent
    sent_at: float
    taken: bool = False

    @classmethod
    def create(cls, event: SignalSent, seq: int, at: float) -> Self:
        return cls(event.id, event, at)

    def apply(self, event: SignalTaken, seq: int, at: float) -> None:
        self.taken = True

    def listing(self) -> Listing:
        return Listing(not self.taken, "taken" if self.taken else "pending", self.sent.lineage)
