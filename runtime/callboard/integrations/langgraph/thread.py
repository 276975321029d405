"""A thread's log, folded in the process that reads it. No I/O."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

from langgraph.checkpoint.base import writes_sort_key

from callboard.checkpoints.events import Checkpoint, ThreadSaved, ThreadVisited, Writes
from callboard.checkpoints.ops import ThreadPage
from callboard.checkpoints.state import decode
from callboard.integrations.langgraph.values import Known

T = TypeVar("T")


class Entry(NamedTuple, Generic[T]):
    seq: int
    visit: str | None
    saved: T


class Write(NamedTuple):
    task: str
    slot: int
    channel: str
    value: str
    visit: str | None
    path: str


Sees = Callable[[int, str | None], bool]
"""Whether a reader sees the entry with this seq, from this visit."""


def sees_all(seq: int, visit: str | None) -> bool:
    return True


class ThreadCopy:
    """It only grows. Any of the program's threads may read it while another adds to it."""

    def __init__(self, id: str | None) -> None:
        self.id, self.seq, self.size = id, 0, 0
        self.pieces: dict[str, str] = {}
        self.known = Known()
        self.visits: dict[str, Entry[ThreadVisited]] = {}
        self._checkpoints = defaultdict[str, dict[str, Entry[Checkpoint]]](dict)
        self._writes = defaultdict[tuple[str, str], list[Entry[Writes]]](list)
        self._lock = threading.Lock()

    def add_page(self, page: ThreadPage) -> None:
        with self._lock:
            for seq, body in zip(page.seqs, page.entries, strict=True):
                if seq > self.seq:
                    self._apply(decode(body)[0], seq)
                    self.seq = seq

    def add_pieces(self, pieces: dict[str, str]) -> None:
        self.size += sum(len(it) for digest, it in pieces.items() if digest not in self.pieces)
        self.pieces.update(pieces)

    def _apply(self, event: object, seq: int) -> None:
        if isinstance(event, ThreadVisited):
            self.visits.setdefault(event.visit, Entry(seq, event.visit, event))
        elif isinstance(event, ThreadSaved):
            self.add_pieces(event.pieces)
            if checkpoint := event.checkpoint:
                entry = Entry(seq, event.visit, checkpoint)
                self._checkpoints[checkpoint.namespace][checkpoint.id] = entry
            if writes := event.writes:
                key = (writes.namespace, writes.checkpoint)
                self._writes[key].append(Entry(seq, event.visit, writes))

    def checkpoints(
        self, namespace: str | None = None, sees: Sees = sees_all
    ) -> list[Entry[Checkpoint]]:
        """Those of one namespace, or of all."""
        with self._lock:
            spaces = self._checkpoints if namespace is None else [namespace]
            entries = (each for name in spaces for each in self._checkpoints.get(name, {}).values())
            return [each for each in entries if sees(each.seq, each.visit)]

    def find(self, namespace: str, id: str | None) -> Entry[Checkpoint] | None:
        return self._checkpoints.get(namespace, {}).get(id or "")

    def latest(self, namespace: str, sees: Sees = sees_all) -> Entry[Checkpoint] | None:
        return max(self.checkpoints(namespace, sees), key=lambda it: it.saved.id, default=None)

    def ancestors(self, checkpoint: Checkpoint) -> Iterator[Entry[Checkpoint]]:
        """The nearest first."""
        while parent := self.find(checkpoint.namespace, checkpoint.parent):
            yield parent
            checkpoint = parent.saved

    def write_entries(self, checkpoint: Checkpoint) -> list[Entry[Writes]]:
        return list(self._writes.get((checkpoint.namespace, checkpoint.id), ()))

    def writes(self, checkpoint: Checkpoint, sees: Sees = sees_all) -> list[Write]:
        """Those that stand, in the order in which LangGraph applies them."""
        standing: dict[tuple[str, int], Write] = {}
        for seq, visit, writes in self.write_entries(checkpoint):
            for slot, channel, value in writes.values if sees(seq, visit) else ():
                if slot < 0 or (writes.task, slot) not in standing:
                    write = Write(writes.task, slot, channel, value, visit, writes.path)
                    standing[writes.task, slot] = write
        return sorted(standing.values(), key=lambda it: writes_sort_key(it.path, it.task, it.slot))
