"""Pruning removes whole settled streams that nothing live names. Id counters are kept."""

import math
from collections import Counter, defaultdict
from typing import Annotated, Unpack

from attrs import frozen
from typing_extensions import TypedDict

from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.events import Entity, Pruning, StorePruned
from callboard.kernel.feature import Sweep
from callboard.kernel.operations import Default, Name, Seconds, Wire, operation
from callboard.kernel.slices import Sliced


@frozen
class Pruned:
    removed: dict[str, int]
    """How many of each kind went."""
    kept_jobs: int
    """How many settled jobs stayed because an unfinished run may still use them."""


class Selection(TypedDict, total=False):
    """What a pruning is to remove.

    Args:
        older_than: Keep what settled fewer than so many seconds ago.
        everything: Also remove what an unfinished run could still resume or read.
        session: Only what this lineage and its descendants own.
        run: The caller's run, for whose sake nothing is kept.
    """

    older_than: Annotated[Seconds, Wire("older_than_s"), Default(0)]
    everything: Annotated[bool, Default(False)]
    session: Annotated[Name | None, Default(None)]
    run: Annotated[Name | None, Default(None)]


@operation("store.prune")
async def prune(core: Core, **selection: Unpack[Selection]) -> Pruned:
    """Remove settled work, with its output, and give the disk back.

    The removal is saved before any file is deleted. If this is cancelled after that, the next
    pruning deletes the files.

    Raises:
        CallboardError: The removal is saved, but a file cannot be deleted.
    """
    await core.committed()

    def step() -> Sliced[Pruned]:
        return (yield from remove(core, (yield from plan(core, selection))))

    pruned = await core.decide_in_slices(step)
    await discard(core)
    return pruned


def plan(core: Core, selection: Selection) -> Sliced[Sweep]:
    """What would go. Changes nothing."""
    candidates = yield from _candidates(core, selection["older_than"], selection["session"])
    return (yield from spare(core, candidates, selection["run"], selection["everything"]))


def spare(core: Core, candidates: set[str], run: str | None, everything: bool) -> Sliced[Sweep]:
    """Leave out of these settled streams whatever is still needed."""
    by_kind = defaultdict[str, list[str]](list)
    for id in candidates:
        by_kind[id.rpartition("-")[0]].append(id)
        yield
    sweep = Sweep(by_kind, candidates, run, everything)
    for entity in core.entities.live(Entity):
        sweep.doomed.difference_update(entity.names())
        yield
    for service in reversed(core.services.values()):
        yield from service.protect(sweep) or ()
        yield
    sweep.doomed -= {part for part, whole in sweep.parts.items() if whole not in sweep.doomed}
    return sweep


def remove(core: Core, sweep: Sweep) -> Sliced[Pruned]:
    removed = Counter[str]()
    if sweep.doomed:
        for service in list(reversed(core.services.values())):
            yield from service.before_removal(sweep) or ()
        transaction = core.batch.transaction
        for kind in core.entities.kinds:
            transaction.counters += (kind, core.entities.last_number(kind))
        for id in sweep.doomed:
            transaction.pruned.append(id)
            core.entities.remove([id])
            removed[id.rpartition("-")[0]] += 1
            yield
        core.emit(StorePruned(core.entities.new_id(Pruning), len(sweep.doomed)))
    removed.pop(Pruning.kind, None)
    return Pruned(dict(removed), len(sweep.kept))


async def discard(core: Core) -> None:
    """Delete the files of what has been removed."""
    try:
        for service in core.services.values():
            await service.discard()
    except OSError as error:
        raise CallboardError(
            f"The pruning is saved, but not all its files are deleted: {error.strerror} "
            f"({error.filename}). Put that right, then prune again."
        ) from error


def _candidates(core: Core, older_than_s: float, owner: str | None) -> Sliced[set[str]]:
    # With no age, even what a clock that was set back has left in the future.
    before = core.now - older_than_s if older_than_s else math.inf
    kinds = [name for name, kind in core.entities.kinds.items() if kind.prunable]
    settled = set[str]()
    for kind in kinds:
        for id in core.journal.settled(kind, before, owner):
            settled.add(id)
            yield
    settled -= core.unsaved()
    if core.store.read_only and not older_than_s:
        # What recovery has just settled, an owner would have saved by now. Only it can be unsaved.
        for id, entity in core.batch.touched.items():
            listing = entity.listing()
            is_owned = owner is None or f"{listing.owner}/".startswith(f"{owner}/")
            if entity.prunable and is_owned and not listing.live:
                settled.add(id)
    return settled
