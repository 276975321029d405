"""Looks lineages up by name, notices runs that have crashed, and says what their keys are worth."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator
from functools import partial
from typing import Literal

import trio

from callboard.keeper.processes import has_died
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.feature import Service, Sweep
from callboard.sessions.events import RunContinued, RunEnded, RunEnding, RunOpened
from callboard.sessions.state import Lineage, Run

Fate = Literal["open"] | RunEnding

AWAY_S = 3600.0
"""How long a run whose process still lives, stopped perhaps, may stay without a connection."""
AWAY_UNSEEN_S = 30.0
"""The same for a process that the owner cannot see, as in another container."""


class Sessions(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._known: set[str] = set()
        self.after_cancel: list[Callable[[str], Awaitable[None]]] = []
        """Each waits until its feature's share of a cancelled lineage has ended."""
        self.after_run: list[Callable[[str], Awaitable[None]]] = []
        """Likewise, for what was attached to a run that has ended."""
        self.when_gone: list[Callable[[str], None]] = []
        """Each is told of an ended run that has lost its connection."""
        self._holds = Counter[str]()
        self._missed: dict[str, Callable[[], None]] = {}

    def recover(self) -> None:
        for run in self.core.entities.live(Run):
            if run.opened.tenure is None:
                self.miss(run.id)
            elif run.opened.tenure != self.core.store.tenure:
                self.core.emit(RunEnded(run.id, "crashed"))

    # Runs in other processes

    async def hold(self, run: str) -> None:
        """An attached run keeps this call open, so its end is the end of that connection."""
        self._holds[run] += 1
        self._missed.pop(run, lambda: None)()
        try:
            await trio.sleep_forever()
        finally:
            self._holds -= Counter([run])
            if not self._holds[run] and not self.core.failure:
                with self.core.step():
                    self.miss(run)

    def miss(self, id: str, waited_s: float = 0) -> None:
        """A run without a connection has crashed once its process is gone, or stays away."""
        self._missed.pop(id, lambda: None)()
        if not self.is_open(id):
            for forget in self.when_gone:
                forget(id)
            return
        opened = self.core.entities.get(Run, id).opened
        if _has_died(opened) or waited_s >= (AWAY_S if opened.birth else AWAY_UNSEEN_S):
            self.core.emit(RunEnded(id, "crashed"))
        else:
            pause_s = min(1.0, waited_s + 0.01)
            self._missed[id] = self.core.alarms.set(
                pause_s, partial(self.miss, id, waited_s + pause_s)
            )

    def may_report(self, id: str | None) -> bool:
        """Whether an ended run's process may still be there, winding its functions down."""
        run = self.core.entities.find(Run, id) if id else None
        if run is None or run.status == "crashed" or run.opened.tenure is not None:
            return False
        return not _has_died(run.opened)

    def notice_crashes(self, *, alive: Collection[str | None] = ()) -> None:
        """For when the answer cannot wait for a connection to be seen to close."""
        for id in {*self._holds, *self._missed}.difference(alive):
            if self.is_open(id) and _has_died(self.core.entities.get(Run, id).opened):
                self.core.emit(RunEnded(id, "crashed"))

    # Lineages

    def find(self, name: str) -> Lineage | None:
        return self.core.entities.keyed(Lineage, None, [name]).get(name)

    def get(self, name: str) -> Lineage:
        if lineage := self.find(name):
            return lineage
        raise NotFoundError(f"There is no session named {name!r} in this store.")

    def all(self) -> list[Lineage]:
        ids = self.core.journal.select(Lineage.kind)
        return sorted(self.core.entities.scan(Lineage, ids), key=lambda each: each.name.split("/"))

    def check(self, name: str, run: str | None = None) -> None:
        """Refuse unless `run` may start work in the lineage `name`."""
        if name not in self._known:
            self._known.add(self.get(name).name)
        if run is not None and not self.is_open(run):
            raise CallboardError(f"{run} has ended, so it can start nothing. Open the store again.")

    def is_open(self, run: str | None) -> bool:
        return run is not None and self.core.entities.is_live(run)

    def fate(self, run: str | None) -> Fate:
        """How the last of `run` and its continuations to have ended did so."""
        fate: Fate = "open"
        for link in self.chain(run):
            if link is None:
                return "finished"  # Only finished runs are pruned while their jobs remain.
            if link.status != "open":
                fate = link.keys_as or link.status
        return fate

    def continue_from(self, earlier: str | None, run: str | None) -> None:
        """Make the ending of `run` decide for every key that `earlier` left, used again or not."""
        *_, last = self.chain(earlier)
        if run and last and last.is_broken_off:
            self.core.emit(RunContinued(last.id, run))

    def chain(self, id: str | None) -> Iterator[Run | None]:
        """A run and those that have continued it. None stands for one that has been pruned."""
        while True:
            yield (run := self.core.entities.find(Run, id) if id else None)
            if run is None or run.continued_by is None:
                return
            id = run.continued_by

    def before_removal(self, sweep: Sweep) -> None:
        self._known.clear()

    def protect(self, sweep: Sweep) -> None:
        for id in sweep.doomed_of(Run):
            if not sweep.everything and self.fate(id) != "finished":
                sweep.doomed.discard(id)


def _has_died(opened: RunOpened) -> bool:
    return opened.birth is not None and has_died(opened.pid, opened.birth)
