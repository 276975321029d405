"""The tree of sessions, with a few of the things that each owns."""

from collections.abc import Collection
from itertools import chain, islice
from typing import Annotated

from attrs import frozen
from pydantic import Field

from callboard.agents.conversations.service import Conversations
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.page import settings
from callboard.page.explorer import Heading, headings, owned
from callboard.page.nodes import Node, first, nodes
from callboard.sessions.state import Lineage, Run, with_ancestors
from callboard.sessions.view.nodes import session_nodes
from callboard.teams.service import Teams

_MOST_SESSIONS, _MOST_TEAMS = 300, 50
_LIVE = ("queued", "running", "waiting", "open")


@frozen
class Branch:
    session: Node
    name: str
    depth: int
    open: bool
    children: list[Node]
    """If it is open: its groups, its jobs that were started alone, and its waits."""


@frozen
class Explorer:
    branches: list[Branch]
    """Each session before its children. Those under a closed one are left out."""
    more_sessions: int
    runs: list[Node]
    teams: list[Node]
    headings: list[Heading]
    """Those that features have registered."""


@operation("page.explorer")
async def get_explorer(
    core: Core, *, toggled: Annotated[dict[Name, bool], Field(max_length=1000)] = {}
) -> Explorer:
    """Sessions as a tree. The few with the latest work are open, unless they are `toggled`."""
    await core.committed()
    preferences, jobs = settings.current(core).preferences, core.service(Jobs).live.values()
    latest = core.entities.scan(Job, core.journal.select(Job.kind, limit=20))
    active = first(4, (job.spec.lineage for job in chain(islice(jobs, 5000), latest)))
    ids = core.journal.select(Lineage.kind)
    names = {each.name for each in core.entities.scan(Lineage, ids[:_MOST_SESSIONS])} | {*active}
    names = {name for each in names for name in with_ancestors(each)}
    lineages = sorted(
        core.entities.keyed(Lineage, None, names).values(), key=lambda x: x.name.split("/")
    )
    is_open = {name: True for each in active for name in with_ancestors(each)} | toggled
    seen = [each for each in lineages if all(map(is_open.get, with_ancestors(each.name)[:-1]))]
    if "subagents" in preferences.hidden:
        seen = [each for each in seen if not _is_under_commission(core, each.name)]
    branches = []
    for lineage, node in zip(seen, session_nodes(core, seen), strict=True):
        name, opened = lineage.name, is_open.get(lineage.name, False)
        children = children_of(core, name, preferences.hidden) if opened else []
        children = [each for each in children if preferences.finished_rows or each.status in _LIVE]
        branches.append(Branch(node, name, name.count("/"), opened, children))
    runs = (
        [] if "runs" in preferences.hidden else nodes(core, core.journal.select(Run.kind, limit=8))
    )
    runs = [each for each in runs if preferences.finished_rows or each.status in _LIVE]
    teams = [team.id for team in core.service(Teams).live.values()][-_MOST_TEAMS:]
    shown = [each for source in headings if (each := source(core)).address or each.rows]
    return Explorer(branches, len(ids) - len(lineages), runs, nodes(core, teams), shown)


def _is_under_commission(core: Core, name: str) -> bool:
    conversations = map(core.service(Conversations).find, with_ancestors(name))
    return any(each and each.commission for each in conversations)


def children_of(core: Core, name: str, hidden: Collection[str] = ()) -> list[Node]:
    """Live ones first, then the newest, and a few of each kind."""
    return nodes(core, [id for source in owned for id in source(core, name, hidden)])
