"""The entities in memory: all that are live or unsaved, and the most recently used of the rest.

Live work and recovery share `apply`, so memory always equals the fold of the journal. A settled
entity can be dropped at any `await`: keep its id across one, never the object.
"""

from collections import Counter, OrderedDict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import Any, TypeVar, cast

from callboard.kernel.codec import Decoder
from callboard.kernel.errors import NotFoundError
from callboard.kernel.events import Entity, Event
from callboard.kernel.ids import kind_of, number_of
from callboard.kernel.journal import Journal

E = TypeVar("E", bound=Entity)

_CACHE_BYTES = 24 << 20
_OVERHEAD_BYTES = 600
_FIRST_PAGE, _PAGE = 8, 500
_PAGE_BYTES = 4 << 20
_ABRIDGED_KEPT = 16


class Entities:
    def __init__(self, journal: Journal, kinds: Sequence[type[Entity]]) -> None:
        self.kinds: dict[str, type[Entity]] = {}
        self._journal = journal
        self._decode = Decoder()
        self._creators: dict[type[Event], type[Entity]] = {}
        self._logs: tuple[str, ...] = ()
        self._resident: dict[str, Entity] = {}
        self._spare: OrderedDict[str, int] = OrderedDict()  # What may be dropped, and its weight.
        self._spare_bytes = 0
        self._abridged: dict[str, Entity] = {}
        self._numbers: dict[str, int] = {}
        self._unsaved_keys: dict[tuple[str, str | None, str], str] = {}
        self._being_pruned: set[str] = set()
        self.add(kinds)
        live = sorted(journal.live(), key=number_of)
        self._resident.update((entity.id, entity) for entity in self.scan(Entity, live))

    def add(self, kinds: Sequence[type[Entity]]) -> None:
        """Any kind of which the journal has streams must be given at the start instead."""
        self.kinds = self.kinds | {kind.kind: kind for kind in kinds}  # It may be being iterated.
        self._decode.add(kinds)
        self._logs += tuple(f"{kind.kind}-" for kind in kinds if kind.is_log)
        self._creators |= {kind.events[0]: kind for kind in kinds}

    # Finding

    def find(self, kind: type[E], id: str) -> E | None:
        entity = self._resident.get(id)
        if entity is None and (entity := self._fold([id]).get(id)):
            self._keep(entity)
        return entity if isinstance(entity, kind) else None

    def get(self, kind: type[E], id: str) -> E:
        entity = self._resident.get(id)
        if isinstance(entity, kind) or (entity := self.find(kind, id)):
            return entity
        raise self._not_found(kind, id)

    def scan(self, kind: type[E], ids: Sequence[str]) -> Iterator[E]:
        """Those of `ids` that exist, in order, read a page at a time and not cached.

        Pages grow only while they are light, so a caller that stops early has had little read.
        """
        start, length = 0, _FIRST_PAGE
        while page := ids[start : start + length]:
            stored = self._fold([id for id in page if id not in self._resident])
            size = sum(entity.stored_bytes for entity in stored.values())
            fitting = len(stored) * _PAGE_BYTES // size if size else _PAGE
            start, length = start + length, max(1, min(4 * length, fitting, _PAGE))
            for id in page:
                if isinstance(entity := self._resident.get(id) or stored.get(id), kind):
                    yield entity

    def abridged(self, id: str, last: int) -> Entity | None:
        """Unless it is in memory, folded from only its first event and its `last` so many.

        This is for showing a kind whose middle events can be left out. Decide nothing by it.
        """
        entity = self._resident.get(id) or self._abridged.get(id)
        if entity is None:
            records = self._journal.read_ends(id, last)
            if (entity := self._fold_records(records).get(id)) and len(records) > last:
                if len(self._abridged) >= _ABRIDGED_KEPT:
                    del self._abridged[next(iter(self._abridged))]
                self._abridged[id] = entity
        return entity

    def all(self, kind: type[E], ids: Sequence[str]) -> Iterator[E]:
        """As `scan`, but an id that does not exist is an error."""
        found = self.scan(kind, ids)
        for id in ids:
            entity = next(found, None)
            if entity is None or entity.id != id:
                raise self._not_found(kind, id)
            yield entity

    def live(self, kind: type[E]) -> list[E]:
        held = (self._resident[id] for id in filterfalse(self._spare.__contains__, self._resident))
        return [each for each in held if isinstance(each, kind) and each.listing().live]

    def is_live(self, id: str) -> bool:
        """Never reads the disk."""
        return (entity := self._resident.get(id)) is not None and entity.listing().live

    def keyed(self, kind: type[E], owner: str | None, keys: Collection[str]) -> dict[str, E]:
        """The newest entity under each key that has one."""
        ids = self._journal.keyed(kind.kind, owner, keys)
        for key in keys:
            if id := self._unsaved_keys.get((kind.kind, owner, key)):
                ids[key] = id
        found = {entity.id: entity for entity in self.scan(kind, list(ids.values()))}
        for entity in found.values():
            self._keep(entity)
        return {key: found[id] for key, id in ids.items() if id in found}

    def count(self, kind: type[Entity], ids: Iterable[str]) -> Counter[str]:
        """By status, without folding what is not in memory."""
        counts, stored, prefix = Counter[str](), [], len(kind.kind) + 1
        for id in ids:
            if entity := self._resident.get(id):
                counts[entity.listing().status] += 1
            else:
                stored.append(int(id[prefix:]))
        if stored:
            counts.update(dict(self._journal.statuses(kind.kind, stored)))
        return counts

    def _not_found(self, kind: type[Entity], id: str) -> NotFoundError:
        if kind_of(id) != kind.kind:
            return NotFoundError(f"{id!r} is not a {kind.kind} id. Those read '{kind.kind}-12'.")
        if number_of(id) <= self.last_number(kind.kind):
            return NotFoundError(f"{id} has been pruned from this store.")
        return NotFoundError(f"There is no {id} in this store. Check the id, and the store.")

    # Changing

    def last_number(self, kind: str) -> int:
        if kind not in self._numbers:
            self._numbers[kind] = self._journal.last_number(kind)
        return self._numbers[kind]

    def numbered(self, kind: str, count: int) -> list[str]:
        last = self.last_number(kind)
        self._numbers[kind] += count
        return [f"{kind}-{number}" for number in range(last + 1, last + count + 1)]

    def new_ids(self, kind: type[Entity], count: int) -> list[str]:
        return self.numbered(kind.kind, count)

    def new_id(self, kind: type[Entity]) -> str:
        return self.new_ids(kind, 1)[0]

    def apply(self, event: Event, seq: int, at: float, size: int) -> Entity:
        """Fold in a new event. Its entity stays in memory until its `release`."""
        known = self._resident.get(id := event.id)
        if known is None and type(event) not in self._creators:
            known = self.get(self.kinds[cast(str, kind_of(id))], id)
        entity = self._step(known, event, seq, at, size)
        if known is None:
            self._resident[id] = entity
            if (listing := entity.listing()).key is not None:
                self._unsaved_keys[entity.kind, listing.owner, listing.key] = id
        elif id in self._spare:
            self._spare_bytes -= self._spare.pop(id)
        return entity

    def remove(self, ids: Iterable[str]) -> None:
        for id in ids:
            self._being_pruned.add(id)
            self._resident.pop(id, None)
            self._abridged.pop(id, None)
            self._spare_bytes -= self._spare.pop(id, 0)

    def saved(self, seq: int, pruned: Iterable[str]) -> None:
        """All up to `seq` is committed."""
        self._being_pruned.difference_update(pruned)
        self._unsaved_keys = {
            key: id
            for key, id in self._unsaved_keys.items()
            if id in self._resident and self._resident[id].seq > seq
        }

    def release(self, seq: int, settled: Iterable[Entity]) -> None:
        """What had settled by `seq`, which is committed, may leave memory."""
        for entity in settled:
            if entity.seq <= seq and entity.id in self._resident:
                self._spare[entity.id] = weight = entity.stored_bytes + _OVERHEAD_BYTES
                self._spare_bytes += weight
        self.trim()

    def evict(self, ids: Iterable[str]) -> None:
        """Drop from the cache what is known not to be read again soon."""
        for id in filter(self._spare.__contains__, ids):
            self._spare_bytes -= self._spare.pop(id)
            del self._resident[id]

    def trim(self) -> None:
        while self._spare_bytes > _CACHE_BYTES:
            id, weight = self._spare.popitem(last=False)
            self._spare_bytes -= weight
            del self._resident[id]

    def _keep(self, entity: Entity) -> None:
        if entity.id not in self._resident:
            self._abridged.pop(entity.id, None)  # It changes only while it is in memory.
            self._resident[entity.id] = entity
            self._spare[entity.id] = weight = entity.stored_bytes + _OVERHEAD_BYTES
            self._spare_bytes += weight

    def _step(self, entity: Any, event: Event, seq: int, at: float, size: int) -> Entity:
        if entity is None:
            entity = self._creators[type(event)].create(event, seq, at)
        else:
            entity.apply(event, seq, at)
        entity.seq = seq
        entity.stored_bytes += size
        return entity  # type: ignore[no-any-return]

    def _fold(self, ids: list[str]) -> dict[str, Entity]:
        logs = {id for id in ids if id.startswith(self._logs)} if self._logs else ()
        whole = [id for id in ids if id not in logs] if logs else ids
        records = self._journal.read(whole) if whole else []
        for id in logs:
            records += self._journal.read_ends(id, 1)
        return self._fold_records(records)

    def _fold_records(self, records: list[tuple[int, str, str]]) -> dict[str, Entity]:
        folded: dict[str, Entity] = {}
        for seq, id, body in records:
            if id not in self._being_pruned:
                try:
                    event, at = self._decode(body)
                    folded[id] = self._step(folded.get(id), event, seq, at, len(body))
                except (ValueError, LookupError, TypeError) as error:
                    raise self._journal.damaged(f"event {seq} of {id} is unreadable") from error
        return folded
