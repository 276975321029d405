"""A learner's `Next up` queue. It is read from the repository's files, and nothing is stored."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.operations import operation
from callboard.kernel.scopes import off_loop
from callboard.kernel.text import encodable
from callboard.writeback.state import Plan

if TYPE_CHECKING:
    from callboard.learning.queue import QueueEntry

_AUTHORITY, _SAMPLE_FLAG = "gitlearnos.yml", ".callboard-sample"
_RECENT_PLANS = 20


@frozen
class QueueItem:
    name: str
    """Its record's title, or else the entry as it is written."""
    verb: str = ""
    path: str = ""
    stale: str = ""
    """Why the record that it names was not found."""


@frozen
class QueueView:
    root: str
    items: list[QueueItem]
    expand: bool
    """The agent's choice, which holds until the learner makes one at this `revision`."""
    revision: str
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
    if not found or not found.entries:
        return None
    return QueueView(
        encodable(str(root)),
        [_item(each) for each in found.entries],
        found.directive == "expand",
        found.revision,
        (root / _SAMPLE_FLAG).exists(),
    )


def _item(entry: "QueueEntry") -> QueueItem:
    if entry.topic is None:
        return QueueItem(entry.text)
    if entry.stale:
        return QueueItem(entry.text, stale=entry.stale)
    return QueueItem(entry.topic.name, entry.topic.verb, entry.topic.path)
