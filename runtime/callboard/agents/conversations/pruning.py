"""The sessions in which a workflow's agents worked go when that workflow is pruned."""

from collections import defaultdict

from callboard.agents.conversations.budgets import Budgets, Tree
from callboard.agents.conversations.events import Spent
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.kernel.core import Core
from callboard.kernel.events import Entity
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.ids import kind_of
from callboard.kernel.slices import Sliced
from callboard.sessions.service import Sessions
from callboard.sessions.state import Lineage, parent_of, with_ancestors
from callboard.workflows.children import agents_session
from callboard.workflows.state import Log, job_of

_PARTS = {"session", "conversation", "message", "reading", "checklist", "chain", "summary"}
"""The kinds that mean nothing without their session. Any other that stays keeps it."""


class WorkflowSessions(Service):
    def before_removal(self, sweep: Sweep) -> Sliced[None]:
        logs = self.core.journal.owners(sweep.doomed_of(Log))
        tops = [agents_session(job_of(id), lineage or "") for id, lineage, _ in logs]
        yield from _doom(self.core, sweep, tops)


def _doom(core: Core, sweep: Sweep, tops: list[str]) -> Sliced[None]:
    """Each of `tops` goes with all beneath it, unless something there is still in use."""
    if not (found := core.entities.keyed(Lineage, None, tops)):
        return
    trees = defaultdict[str, list[Lineage]](list)
    for lineage in core.service(Sessions).all():
        for top in filter(found.__contains__, with_ancestors(lineage.name)):
            trees[top].append(lineage)
        yield
    conversations, spent = core.service(Conversations), defaultdict[str, Tree](Tree)
    busy = {each.listing().owner for each in core.entities.live(Entity)}
    for top, lineages in trees.items():
        names = [each.name for each in lineages]
        owned = {
            id for kind in core.entities.kinds for id in core.journal.select(kind, owners=names)
        }
        talks = list(core.entities.scan(Conversation, _of_kind(owned, Conversation.kind)))
        is_needed = any(kind_of(id) not in _PARTS for id in owned - sweep.doomed)
        is_busy = busy.intersection(names) or any(map(conversations.is_driven, talks))
        if not (is_needed or is_busy):
            for talk in (each for each in talks if each.id not in sweep.doomed):
                spent[parent_of(top)].add(talk.usage, talk.cost)
            sweep.doomed.update(owned, (each.id for each in lineages))
        yield
    gone = {each.name for tree in trees.values() for each in tree if each.id in sweep.doomed}
    for parent, tree in spent.items():  # It counts against their budgets for good.
        heir = [name for name in with_ancestors(parent) if name not in gone][-1]
        core.emit(Spent(conversations.open(heir).id, tree.usage, tree.cost, aside=True))
    core.service(Budgets).recount()


def _of_kind(ids: set[str], kind: str) -> list[str]:
    return [id for id in ids if kind_of(id) == kind]
