"""A learner's `Next up` queue. It is read from the repository's files, and nothing is stored."""

import os
from functools import partial
from pathlib import Path

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.operations import operation
from callboard.kernel.scopes import off_loop
from callboard.writeback.state import Plan

_AUTHORITY, _SAMPLE_FLAG = "gitlearnos.yml", ".callboard-sample"
_RECENT_PLANS = 20


@frozen
class QueueItem:
    name: str
    verb: str
    path: str


@frozen
class QueueView:
    root: str
    items: list[QueueItem]
    expand: bool
    """The agent's choice, which holds until the learner makes one at this `revision`."""
    revision: str
    stale: int
    sample: bool


@operation("page.queue")
async def view_queue(core: Core) -> QueueView | None:
    """The queue of the learner repository that holds the store, or else of the latest plan's."""
    await core.committed()
    roots = [core.store.path.parent] if core.store.path else []
    for plan in core.entities.scan(Plan, core.journal.select(Plan.kind, limit=_RECENT_PLANS)):
        if plan.proposed.proposal.authority == _AUTHORITY:
            roots.append(Path(plan.proposed.proposal.root))
    return await off_loop(partial(_read, roots))


def _read(roots: list[Path]) -> QueueView | None:
    if not (roots := [each for each in dict.fromkeys(roots) if os.path.isfile(each / _AUTHORITY)]):
        return None
    from callboard.learning.queue import panel

    for root in roots:
        if found := panel(root):
            break
    if not found or not found.topics:
        return None
    return QueueView(
        str(root).encode(errors="replace").decode(),
        [QueueItem(each.name, each.verb, each.path) for each in found.topics],
        found.directive == "expand",
        found.revision,
        len(found.stale),
        (root / _SAMPLE_FLAG).exists(),
    )
