"""A session's threads, reached through the store's owner from any of the program's threads."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from attrs import frozen

from callboard.checkpoints import ops
from callboard.checkpoints.events import Checkpoint, Writes
from callboard.client.client import TrioClient
from callboard.integrations.langgraph.thread import Entry, ThreadCopy
from callboard.integrations.langgraph.values import needed_by
from callboard.integrations.langgraph.waiting import Wait
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.operations import Request

R = TypeVar("R")
Draft = Callable[[ThreadCopy], tuple[Checkpoint | Writes, dict[str, str]]]
"""Encodes what is to be saved. It also gives the pieces that this copy of the thread lacks."""

_CACHE_BYTES, _CACHED_THREADS = 64 << 20, 1000
_MOST_TRIES = 20


class Copies:
    """The threads that a runtime's savers have lately used. The last one stays, however large."""

    def __init__(self, _: TrioClient) -> None:
        self._copies = OrderedDict[tuple[str, str], ThreadCopy]()
        self._lock = threading.Lock()

    def get(self, key: tuple[str, str]) -> ThreadCopy:
        with self._lock:
            if key in self._copies:
                self._copies.move_to_end(key)
            return self._copies.get(key) or ThreadCopy(None)

    def of(self, key: tuple[str, str], id: str | None) -> ThreadCopy:
        """The copy of the thread that now has this id. That of an earlier one is dropped."""
        with self._lock:
            copies = self._copies
            if key in copies and copies[key].id == id:
                return copies[key]
            copies.pop(key, None)
            size = sum(each.size for each in copies.values())
            while size > _CACHE_BYTES or len(copies) >= _CACHED_THREADS:
                size -= copies.popitem(last=False)[1].size
            return copies.setdefault(key, ThreadCopy(id))


@frozen
class ThreadClient:
    client: TrioClient
    session: str
    wait: Wait

    async def call(self, request: Request[R]) -> R:
        reply: R = await self.wait(self.client.call_soon(request))
        return reply

    async def names(self) -> list[str]:
        names, after = list[str](), 0
        while True:
            page = await self.call(ops.list_threads(session=self.session, after=after))
            names += page.names
            if page.next is None:
                return list(dict.fromkeys(names))
            after = page.next

    async def read(self, name: str) -> ThreadCopy:
        """With all that has been saved, by any process."""
        copies, key = self.client.resource(Copies), (self.session, name)
        copy = copies.get(key)
        while True:
            page = await self.call(
                ops.read_thread(session=self.session, thread=name, id=copy.id, after=copy.seq)
            )
            if page.id != copy.id:
                copy = copies.of(key, page.id)
            copy.add_page(page)
            if not page.more:
                return copy

    async def save(self, name: str, draft: Draft, visitor: ops.Visitor | None) -> None:
        copies, key = self.client.resource(Copies), (self.session, name)
        copy = copies.get(key)
        while True:
            saved, pieces = draft(copy)
            if (size := sum(map(len, pieces.values()))) > ops.MOST_BYTES_IN_A_SAVE:
                raise InvalidInputError(
                    f"A step of the thread {name!r} has {size:,} bytes of new values, and the most "
                    f"is {ops.MOST_BYTES_IN_A_SAVE:,}. Keep large data in files, and their paths "
                    "in the state."
                )
            field: Any = {"checkpoint" if isinstance(saved, Checkpoint) else "writes": saved}
            request = ops.save_to_thread(
                session=self.session,
                thread=name,
                id=copy.id,
                pieces=pieces,
                visitor=visitor,
                **field,
            )
            if id := await self.call(request):
                copies.of(key, id).add_pieces(pieces)
                return
            copy = await self.read(name)  # It was deleted or rewritten.

    async def keep_only(
        self, name: str, choose: Callable[[ThreadCopy], list[Entry[Checkpoint]]] | None
    ) -> None:
        """Delete all but the chosen checkpoints and their writes, or with None, all."""
        for _ in range(_MOST_TRIES):
            request = ops.rewrite_thread(session=self.session, thread=name)
            if choose:
                copy = await self.read(name)
                upto, kept = copy.seq, choose(copy)
                if len(kept) == len(copy.checkpoints()):
                    return
                writes = [entry for each in kept for entry in copy.write_entries(each.saved)]
                request = ops.rewrite_thread(
                    session=self.session,
                    thread=name,
                    upto=upto,
                    entries=[entry.seq for entry in kept] + [entry.seq for entry in writes],
                    pieces=list(needed_by(_digests(kept, writes), copy.pieces)),
                )
            if await self.call(request):
                self.client.resource(Copies).of((self.session, name), None)
                return
        raise CallboardError(
            f"Nothing was deleted from the thread {name!r}, which a graph keeps adding to. Try "
            "again once that has stopped."
        )


def _digests(checkpoints: list[Entry[Checkpoint]], writes: list[Entry[Writes]]) -> Iterator[str]:
    for _, _, checkpoint in checkpoints:
        yield from (checkpoint.body, checkpoint.metadata, *checkpoint.values.values())
    for entry in writes:
        yield from (value for _, _, value in entry.saved.values)
