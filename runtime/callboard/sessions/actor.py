"""Looks lineages up by name, notices runs that have crashed, and says what their keys are worth."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Literal

from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.ids import kind_of
from callboard.sessions.events import RunContinued, RunEnded, RunEnding
from callboard.sessions.state import Lineage, Run

Fate = Literal["open"] | RunEnding


class Sessions(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._known: set[str] = set()
        self.after_cancel: list[Callable[[str], Awaitable[None]]] = []
        """Each waits until its feature's share of a cancelled lineage has ended."""
        self.after_run: list[Callable[[str], Awaitable[None]]] = []
        """Likewise, for what was attached to a run that has ended."""

    def recover(self) -> None:
        for run in self.core.entities.live(Run):
            if run.opened.tenure != self.core.store.tenure:
                self.core.emit(RunEnded(run.id, "crashed"))

    def find(self, name: str) -> Lineage | None:
        return self.core.entities.keyed(Lineage, None, [name]).get(name)

    def get(self, name: str) -> Lineage:
        if lineage := self.find(name):
            return lineage
        raise NotFoundError(f"There is no session named {name!r} in this store.")

    def all(self) -> list[Lineage]:
        ids = self.core.journal.select(Lineage.kind)
        return sorted(self.core.entities.scan(Lineage, ids), key=lambda each: each.key.split("/"))

    def check(self, name: str, run: str | None = None) -> None:
        """Refuse unless `run` may start work in the lineage `name`."""
        if name not in self._known:
            self._known.add(self.get(name).key)
        if run is not None and not self.is_open(run):
            raise CallboardError(f"{run} has ended, so it can start nothing. Open the store again.")

    def is_open(self, run: str | None) -> bool:
        return run is not None and self.core.entities.is_live(run)

    def fate(self, run: str | None) -> Fate:
        """How the last of `run` and its continuations to have ended did so."""
        fate: Fate = "open"
        for link in self._chain(run):
            if link is None:
                return "finished"  # Only finished runs are pruned while their jobs remain.
            if link.status != "open":
                fate = link.status
        return fate

    def continue_from(self, earlier: str | None, run: str | None) -> None:
        """Make the ending of `run` decide for every key that `earlier` left, used again or not."""
        *_, last = self._chain(earlier)
        if run and last and last.status in ("crashed", "interrupted"):
            self.core.emit(RunContinued(last.id, run))

    def _chain(self, id: str | None) -> Iterator[Run | None]:
        while True:
            yield (run := self.core.entities.find(Run, id) if id else None)
            if run is None or run.continued_by is None:
                return
            id = run.continued_by

    def protect(self, sweep: Sweep) -> None:
        for id in [id for id in sweep.doomed if kind_of(id) == Run.kind]:
            if not sweep.everything and self.fate(id) != "finished":
                sweep.doomed.discard(id)
