"""The runs that have registered workflows, as the owner knows them.

Nothing here is saved. A run says what it has with each call for orders, and its jobs say what it
holds.
"""

from collections import Counter, deque
from typing import Literal, NamedTuple

import trio
from attrs import Factory, define

from callboard.jobs.slots import Gate, Slots
from callboard.jobs.state import Job


class Order(NamedTuple):
    seq: int
    """Of the event that calls for it. A run's orders are in the order of these."""
    job: str
    what: Literal["take", "look"]
    """`look` is for a cancel, or for a message."""


@define(eq=False)
class Host:
    run: str
    room: dict[str, int] = Factory(dict)
    """How many workflows of each name it may hold."""
    held: dict[str, Job] = Factory(dict)
    counts: Counter[str | None] = Factory(Counter)
    """How many of each name it holds."""
    reserved: bool = False
    """It has just been given a suspect, and gets nothing else for now."""
    orders: deque[Order] = Factory(deque)
    """Those that it has not confirmed."""
    ordered: trio.lowlevel.ParkingLot = Factory(trio.lowlevel.ParkingLot)

    def take(self, job: Job) -> None:
        self.held[job.id] = job
        self.counts[job.spec.workflow] += 1

    def drop(self, job: Job) -> None:
        if self.held.pop(job.id, None):
            self.counts[job.spec.workflow] -= 1

    def order(self, order: Order) -> None:
        self.orders.append(order)
        if self.ordered:
            self.ordered.unpark_all()


class Hosts:
    """Keeps one gate for each name, as wide as the room that there is for it."""

    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self.by_run: dict[str, Host] = {}
        self._gates: dict[str, Gate] = {}

    def of(self, run: str) -> Host:
        if run not in self.by_run:
            self.by_run[run] = Host(run)
        return self.by_run[run]

    def gate(self, name: str) -> Gate:
        if name not in self._gates:
            self._gates[name] = Gate(wanted_by(name), self._room_for(name))
        return self._gates[name]

    def idlest(self, name: str) -> Host | None:
        def load(host: Host) -> tuple[bool, int]:
            return host.counts[name] >= host.room[name], len(host.held)

        return min(self._offering(name), key=load, default=None)

    def refit(self) -> None:
        """Call it when a host's room has changed."""
        for name, gate in self._gates.items():
            self._slots.resize(gate, self._room_for(name))

    def _room_for(self, name: str) -> int:
        return sum(host.room[name] for host in self._offering(name))

    def _offering(self, name: str) -> list[Host]:
        return [host for host in self.by_run.values() if name in host.room and not host.reserved]


def wanted_by(name: str) -> str:
    return f"a process that has registered the workflow {name!r}, and has room for it"
