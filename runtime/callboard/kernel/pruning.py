"""Pruning removes whole settled streams that nothing live names. Id counters are kept."""

import math
from collections import Counter
from typing import ClassVar

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError
from callboard.kernel.events import Entity, Pruning, StorePruned
from callboard.kernel.feature import Sweep
from callboard.kernel.operations import Name, Operation, Request, Seconds


@frozen
class Pruned:
    removed: dict[str, int]
    """How many of each kind went."""
    kept_jobs: int
    """How many settled jobs stayed because an unfinished run may still use them."""


class Prune(Request[Pruned]):
    """Remove settled work, with its output, and give the disk back."""

    op: ClassVar[str] = "store.prune"
    older_than_s: Seconds = 0
    everything: bool = False
    session: Name | None = None
    """Only what this lineage and its descendants own."""
    run: Name | None = None


def plan(core: Core, request: Prune) -> Sweep:
    """What would go. Changes nothing."""
    sweep = Sweep(_candidates(core, request), request.run, request.everything)
    for entity in core.entities.live(Entity):
        sweep.doomed.difference_update(entity.names())
    for service in reversed(core.services.values()):
        service.protect(sweep)
    return sweep


def prune(core: Core, request: Prune) -> Pruned:
    sweep = plan(core, request)
    if sweep.doomed:
        transaction = core.batch.transaction
        for kind in core.entities.kinds:
            transaction.counters += (kind, core.entities.last_number(kind))
        transaction.pruned += sweep.doomed
        core.entities.remove(sweep.doomed)
        core.emit(StorePruned(core.entities.new_id(Pruning), len(sweep.doomed)))
    removed = Counter(id.rpartition("-")[0] for id in sweep.doomed)
    removed.pop(Pruning.kind, None)
    return Pruned(dict(removed), len(sweep.kept))


async def _catch_up(core: Core, _: Prune) -> None:
    await core.committed()


async def _discard(core: Core, request: Prune, reply: Pruned) -> None:
    try:
        for service in core.services.values():
            await service.discard()
    except OSError as error:
        raise CallboardError(
            f"The pruning is saved, but not all its files are deleted: {error.strerror} "
            f"({error.filename}). Put that right, then prune again."
        ) from error


def _candidates(core: Core, request: Prune) -> set[str]:
    # With no age, even what a clock that was set back has left in the future.
    before = core.now - request.older_than_s if request.older_than_s else math.inf
    owner = request.session
    kinds = [name for name, kind in core.entities.kinds.items() if kind.prunable]
    settled = {id for kind in kinds for id in core.journal.settled(kind, before, owner)}
    settled -= core.unsaved()
    if core.store.read_only and not request.older_than_s:
        # What recovery has just settled, an owner would have saved by now. Only it can be unsaved.
        for id, entity in core.batch.touched.items():
            listing = entity.listing()
            is_owned = owner is None or f"{listing.owner}/".startswith(f"{owner}/")
            if entity.prunable and is_owned and not listing.live:
                settled.add(id)
    return settled


OPERATIONS = (Operation(Prune, prune, before=_catch_up, after=_discard),)
