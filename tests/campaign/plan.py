"""What a set-up decides: the loads, how the victim opens the store, what is killed, and checks."""

import itertools
from contextlib import nullcontext
from typing import ClassVar, NamedTuple

import anyio

import callboard
from tests.campaign import processes, victim
from tests.campaign.workflows import order
from tests.support import PATIENCE_S

ALONE, TOGETHER = "alone", "with the runtime"


class Move(NamedTuple):
    """One life, and its end."""

    moment: str
    """`opening`; `halted`, when the victim says so; or any other, once the store is open."""
    loads: tuple[str, ...] = ()
    """Each must finish an item."""
    other: str | None = None
    """Another process to kill: `ALONE`, and the runtime later, or `TOGETHER`."""
    how: str | None = None


class Setup:
    """Its methods run in a store's folder."""

    loads: ClassVar = {}
    checks = ()
    others = ("keeper",)
    """The processes that are killed besides the runtime."""
    early = ("opening", "resuming")
    """The kills of each round that wait for no load."""
    spread_s = 0.08
    """A kill under load falls within this time of an item's beginning."""
    per_store = 50
    patience_s = PATIENCE_S
    """For which a life may make no progress."""
    backend = "trio"

    def moves(self, dice):
        """In shuffled rounds, so that even one round has every moment, and waits for every load."""
        while True:
            round = self.round(dice.sample(list(self.loads), len(self.loads)))
            yield from dice.sample(round, len(round))

    def round(self, loads):
        extras = list(itertools.product(self.others, (ALONE, TOGETHER)))
        extras += [()] * max(1, len(loads) - len(extras))
        pairs = zip(itertools.cycle(loads), extras)
        return [Move("under load", (load,), *extra) for load, extra in pairs] + [
            Move(moment) for moment in self.early
        ]

    def surroundings(self):
        """A context with whatever the loads need, which ends the processes that it starts."""
        return nullcontext()

    def open(self):
        # Its write-backs change tracked files, and nobody is there to answer.
        return callboard.open_runtime("store", resume="keep", workflows=[order])

    def live(self, move, seed, done, begun=None):
        """Runs in the victim. The last life has `begun`, and no `move`."""
        # A worker's cold start would take most of the machine in every life.
        has_worker = not move or "worker" in move.loads
        loads = {name: load for name, load in self.loads.items() if name != "worker" or has_worker}
        anyio.run(victim.live, self.open, seed, loads, done, begun, backend=self.backend)

    def find(self, other):
        """The name and pid of that process, if it is alive."""
        return {"keeper": processes.keeper, "daemon": processes.daemon}[other]()

    def after_kill(self, other):
        """A chance to start that process again, if Callboard does not."""

    def scars(self, seen):
        """Signs in the store that kills fell in the middle of things."""
        return {}
