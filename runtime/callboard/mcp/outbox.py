"""News on its way to a client.

1. It stays unread until its reply has been written. Until then no other reply of that session
   takes any, so calls side by side repeat none.
2. Then the store keeps it for our run, so that it wakes nobody and no other reply has it.
3. It is delivered once a later call shows that the client went on. If the client goes first, or
   we do, it is unread again: a client that has died closes our stdin just as one that has finished.
"""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import trio
from attrs import Factory, asdict, define, evolve

from callboard.agents.conversations.news import Telling
from callboard.agents.conversations.offers import Offer, confirm_news, offer_news, settle_news
from callboard.client.client import TrioClient
from callboard.kernel.errors import CallboardError

DIGEST_BYTES = 1800
_REMEMBERED = 16


@define
class _Delivery:
    session: str
    text: str
    notes: list[str]
    written: bool = False
    decided: trio.Event = Factory(trio.Event)


class Outbox:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self.notes: dict[str, list[str]] = defaultdict(list)
        """For each session's next reply, besides what the store holds."""
        self._locks: dict[str, trio.Semaphore] = defaultdict(lambda: trio.Semaphore(1))
        self.unwritten: dict[object, _Delivery] = {}
        self._written: dict[object, _Delivery] = {}
        self._kept: dict[str, float] = {}
        """For each session whose news is kept for our run, when the last of it was written."""

    async def confirm_before(self, client: TrioClient, called_at: float) -> None:
        """A call vouches for the replies written before it, unless one has to be told again."""
        for session in list(self._kept):
            async with self._locks[session]:
                if self._kept.get(session, called_at) < called_at and not self.notes[session]:
                    await self._settle(client, session, read=True)

    async def _settle(self, client: TrioClient, session: str, *, read: bool) -> None:
        await client.call(settle_news(session=session, run=await client.open_run(), read=read))
        self._kept.pop(session, None)

    async def collect(
        self, client: TrioClient, request: object, session: str, wait: str | None, room: int
    ) -> Offer | None:
        """News for the reply to `request`, which must then be `written` or `dropped`."""
        await (lock := self._locks[session]).acquire()
        try:
            offer = await client.call(offer_news(session=session, wait=wait, digest_bytes=room))
            await trio.lowlevel.checkpoint_if_cancelled()
        except BaseException:
            lock.release()
            raise
        notes = self.notes.pop(session, [])
        if not (notes or (offer and offer.text)):
            lock.release()
            return offer
        offer = offer or Offer("", Telling([], [], []))
        if request in self.unwritten:  # The client has used an id twice.
            self.dropped(request)
        text = "\n\n".join(filter(None, [*notes, offer.text]))
        self.unwritten[request] = delivery = _Delivery(session, text, notes)
        self._nursery.start_soon(self._confirm_once_written, client, delivery, offer)
        return evolve(offer, text=text)

    async def _confirm_once_written(
        self, client: TrioClient, delivery: _Delivery, offer: Offer
    ) -> None:
        await delivery.decided.wait()
        if delivery.written:
            with suppress(CallboardError):  # Then it is told again.
                told: dict[str, Any] = asdict(offer.telling) | {"digest": offer.digest}
                await client.call(confirm_news(session=delivery.session, run=client.run, **told))
        self._locks[delivery.session].release()

    def written(self, request: object) -> None:
        if delivery := self.unwritten.pop(request, None):
            delivery.written, self._written[request] = True, delivery
            self._kept[delivery.session] = trio.current_time()
            delivery.decided.set()
            if len(self._written) > _REMEMBERED:
                del self._written[next(iter(self._written))]

    def dropped(self, request: object) -> None:
        """A client ignores the reply to a call that it has cancelled, even if the two crossed."""
        if delivery := self.unwritten.pop(request, None):
            self.notes[delivery.session][:0] = delivery.notes
            delivery.decided.set()
        elif delivery := self._written.pop(request, None):
            self.notes[delivery.session].append(delivery.text)

    async def finish(self, client: TrioClient) -> None:
        for request in list(self.unwritten):
            self.dropped(request)
        for session in list(self._kept):
            async with self._locks[session]:
                await self._settle(client, session, read=False)
