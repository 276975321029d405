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
from callboard.agents.conversations.offers import Offer, OfferNews, confirm_news, settle_news
from callboard.client.client import TrioClient
from callboard.kernel.errors import CallboardError

DIGEST_BYTES = 1800
_REMEMBERED = 16


@define
class _Parcel:
    session: str
    text: str
    notes: list[str]
    written: bool = False
    decided: trio.Event = Factory(trio.Event)


class Post:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self.notes: dict[str, list[str]] = defaultdict(list)
        """For each session's next reply, besides what the store holds."""
        self._turns: dict[str, trio.Semaphore] = defaultdict(lambda: trio.Semaphore(1))
        self.unwritten: dict[object, _Parcel] = {}
        self._written: dict[object, _Parcel] = {}
        self._kept: dict[str, float] = {}
        """For each session whose news is kept for our run, when the last of it was written."""

    async def went_on(self, way: TrioClient, called_at: float) -> None:
        """A call vouches for the replies written before it, unless one has to be told again."""
        for session in list(self._kept):
            async with self._turns[session]:
                if self._kept.get(session, called_at) < called_at and not self.notes[session]:
                    await self._settle(way, session, read=True)

    async def _settle(self, way: TrioClient, session: str, *, read: bool) -> None:
        await way.call(settle_news(session=session, run=await way.open_run(), read=read))
        self._kept.pop(session, None)

    async def collect(
        self, way: TrioClient, request: object, session: str, wait: str | None
    ) -> Offer | None:
        """News for the reply to `request`, which must then be `written` or `dropped`."""
        await (turn := self._turns[session]).acquire()
        try:
            offer = await way.call(OfferNews(session=session, wait=wait, digest_bytes=DIGEST_BYTES))
            await trio.lowlevel.checkpoint_if_cancelled()
        except BaseException:
            turn.release()
            raise
        notes = self.notes.pop(session, [])
        if not (notes or (offer and offer.text)):
            turn.release()
            return offer
        offer = offer or Offer("", Telling([], [], []))
        if request in self.unwritten:  # The client has used an id twice.
            self.dropped(request)
        text = "\n\n".join(filter(None, [*notes, offer.text]))
        self.unwritten[request] = parcel = _Parcel(session, text, notes)
        self._nursery.start_soon(self._see_off, way, parcel, offer)
        return evolve(offer, text=text)

    async def _see_off(self, way: TrioClient, parcel: _Parcel, offer: Offer) -> None:
        await parcel.decided.wait()
        if parcel.written:
            with suppress(CallboardError):  # Then it is told again.
                told: dict[str, Any] = asdict(offer.telling) | {"digest": offer.digest}
                await way.call(confirm_news(session=parcel.session, run=way.run, **told))
        self._turns[parcel.session].release()

    def written(self, request: object) -> None:
        if parcel := self.unwritten.pop(request, None):
            parcel.written, self._written[request] = True, parcel
            self._kept[parcel.session] = trio.current_time()
            parcel.decided.set()
            if len(self._written) > _REMEMBERED:
                del self._written[next(iter(self._written))]

    def dropped(self, request: object) -> None:
        """A client ignores the reply to a call that it has cancelled, even if the two crossed."""
        if parcel := self.unwritten.pop(request, None):
            self.notes[parcel.session][:0] = parcel.notes
            parcel.decided.set()
        elif parcel := self._written.pop(request, None):
            self.notes[parcel.session].append(parcel.text)

    async def finish(self, way: TrioClient) -> None:
        for request in list(self.unwritten):
            self.dropped(request)
        for session in list(self._kept):
            async with self._turns[session]:
                await self._settle(way, session, read=False)
