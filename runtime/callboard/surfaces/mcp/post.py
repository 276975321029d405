"""News on its way to a client.

It counts as delivered only once its reply has been written, so a cancel or our own death loses
none. Until then no other reply of that session takes any, so calls side by side repeat none.
"""

from collections import defaultdict
from contextlib import suppress

import trio
from attrs import Factory, asdict, define, evolve

from callboard.agent.tools.tool import Way
from callboard.conversations.news import Telling
from callboard.conversations.offers import ConfirmNews, Offer, OfferNews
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

    async def settled(self, session: str) -> None:
        """Until the store knows of all that has been written."""
        if not (turn := self._turns[session]).value:
            async with turn:
                pass

    async def collect(
        self, way: Way, request: object, session: str, wait: str | None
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
        self._nursery.start_soon(self._see_off, way, parcel, offer.telling)
        return evolve(offer, text=text)

    async def _see_off(self, way: Way, parcel: _Parcel, telling: Telling) -> None:
        await parcel.decided.wait()
        if parcel.written:
            with suppress(CallboardError):  # Then it is told again.
                await way.call(ConfirmNews(session=parcel.session, **asdict(telling)))
        self._turns[parcel.session].release()

    def written(self, request: object) -> None:
        if parcel := self.unwritten.pop(request, None):
            parcel.written, self._written[request] = True, parcel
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

    async def finish(self) -> None:
        for request in list(self.unwritten):
            self.dropped(request)
        for session in list(self._turns):
            await self.settled(session)
