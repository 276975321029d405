"""Finds threads, keeps a piece from being stored twice, and spares threads from pruning."""

from collections import OrderedDict
from collections.abc import Iterator

from callboard.checkpoints.events import ThreadMade, ThreadVisited
from callboard.checkpoints.state import Thread, decode
from callboard.kernel.core import Core
from callboard.kernel.events import Event
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.slices import Sliced

PAGE_BYTES = 1 << 20
_RECENT_PIECES = 20_000


class Threads(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._recent = OrderedDict[tuple[str, str], None]()

    def find(self, lineage: str, name: str) -> Thread | None:
        return self.core.entities.keyed(Thread, lineage, [name]).get(name)

    def make(self, lineage: str, name: str) -> Thread:
        thread: Thread = self.core.emit(
            ThreadMade(self.core.entities.new_id(Thread), lineage, name)
        )
        return thread

    def take_new(self, id: str, pieces: dict[str, str]) -> dict[str, str]:
        """A task's writes and the next checkpoint are sent side by side, with the same message."""
        new = {digest: it for digest, it in pieces.items() if (id, digest) not in self._recent}
        self._recent.update(((id, digest), None) for digest in new)
        while len(self._recent) > _RECENT_PIECES:
            self._recent.popitem(last=False)
        return new

    def entries(self, id: str) -> Iterator[tuple[int, Event]]:
        """Those that are committed, with their seqs, read a page at a time."""
        after = 0
        while rows := self.core.journal.read_page([id], after, PAGE_BYTES)[0]:
            yield from ((seq, decode(body)[0]) for seq, _, body in rows)
            after = rows[-1][0]

    def unfinished_visitor(self, id: str) -> Sliced[str | None]:
        """A workflow whose replay would read the thread."""
        for _, entry in self.entries(id):
            if isinstance(entry, ThreadVisited) and self.core.entities.is_live(entry.job):
                return entry.job
            yield
        return None

    def protect(self, sweep: Sweep) -> Sliced[None]:
        """A thread never ends: any later run may go on from it."""
        for id in sweep.doomed_of(Thread):
            if not sweep.everything or (yield from self.unfinished_visitor(id)):
                sweep.doomed.discard(id)
            yield
