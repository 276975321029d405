"""The overview's picture of what is going on: a few things of each kind, and what leads to what."""

from collections.abc import Iterator
from itertools import islice

from attrs import frozen

from callboard.agents.conversations.state import Conversation
from callboard.agents.goals.service import Goals
from callboard.jobs.groups.state import Group
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.page.nodes import Node, first, job_node, nodes, session_nodes
from callboard.page.service import skim
from callboard.schedules.service import Schedules
from callboard.schedules.state import Schedule
from callboard.sessions.state import Lineage
from callboard.teams.service import Teams
from callboard.teams.state import Team
from callboard.waits.state import Wait

Edge = tuple[str, str]


@frozen
class Graph:
    columns: list[list[Node]]
    """Sessions; groups, teams, goals and schedules; jobs and tickets; waits. A few of each."""
    edges: list[tuple[str, str]]


def graph_of(core: Core) -> Graph:
    groups, jobs = _work(core)
    waits = _waits(core)
    teams = list(core.service(Teams).live.values())[-3:]
    goals = list(core.service(Goals).live.values())[-3:]
    schedules = list(core.service(Schedules).live.values())[-3:]
    tickets = {id: team.id for team in teams for id in _tickets(core, team)}

    owners = {group.id: group.lineage for group in groups}
    owners |= {team.id: team.lead for team in teams}
    owners |= {goal.id: goal.key for goal in goals}
    owners |= {each.id: each.spec.lineage for each in schedules}
    drawn = {id: id for id in (*owners, *tickets, *(each.id for each in (*jobs, *waits)))}
    drawn |= {f"{kind}:{team.key}": team.id for team in teams for kind in ("ready", "board")}
    edges = [
        *((f"session:{name}", id) for id, name in owners.items()),
        *((team, id) for id, team in tickets.items()),
        *(edge for job in jobs for edge in _to_job(job, groups, schedules)),
        *(edge for wait in waits for edge in _to_wait(wait, drawn)),
    ]
    names = {*owners.values(), *(each.spec.lineage for each in jobs)}
    sessions = _sessions(core, names | {wait.spec.lineage for wait in waits})
    columns = [
        sessions,
        nodes(core, list(owners)),
        [job_node(job, core) for job in jobs] + nodes(core, list(tickets)),
        nodes(core, [wait.id for wait in waits]),
    ]
    addresses = {f"session:{node.label}": node.id for node in sessions}
    return Graph(columns, [(addresses.get(source, source), target) for source, target in edges])


def _work(core: Core) -> tuple[list[Group], list[Job]]:
    """The jobs are in the order of their groups."""
    live = core.service(Jobs).live.values()
    running = islice((job.id for job in live if job.status == "running"), 10)
    ids = first(10, running, core.journal.select(Job.kind, limit=10))
    jobs = list(core.entities.scan(Job, ids))
    busy = (job.terms.group for job in (*jobs, *islice(live, 5000)))
    groups = [g for g in skim(core, Group, first(5, filter(None, busy))) if not g.deleted]
    order = {group.id: place for place, group in enumerate(groups)}
    jobs.sort(key=lambda job: (order.get(job.terms.group or "", len(order)), job.turn))
    return groups, jobs


def _waits(core: Core) -> list[Wait]:
    waiting = (wait.id for wait in core.entities.live(Wait) if wait.spec.digest)
    ids = first(5, waiting, core.journal.select(Wait.kind, limit=3))
    return [wait for wait in skim(core, Wait, ids) if wait.spec.digest]


def _tickets(core: Core, team: Team) -> list[str]:
    board = core.service(Teams).boards[team.id]
    return first(4, board.claimed, board.ready[:4], board.live)


def _sessions(core: Core, names: set[str]) -> list[Node]:
    """Those of `names`, and a few whose agents are unfinished."""
    ids = core.journal.select(Conversation.kind, exactly=["needs_person", "unfinished"], limit=5)
    shown = sorted(names | {each.key for each in core.entities.scan(Conversation, ids)})
    lineages = core.entities.keyed(Lineage, None, shown)
    return session_nodes(core, [lineages[name] for name in shown])


def _to_job(job: Job, groups: list[Group], schedules: list[Schedule]) -> Iterator[Edge]:
    homes = [group.id for group in groups if job.id in group.members]
    homes += (each.id for each in schedules if each.last == job.id)
    return ((home, job.id) for home in homes or [f"session:{job.spec.lineage}"])


def _to_wait(wait: Wait, drawn: dict[str, str]) -> Iterator[Edge]:
    """`drawn` gives, for a leaf, the node that stands for it."""
    sources = list(dict.fromkeys(filter(None, map(drawn.get, wait.spec.leaves))))
    return ((source, wait.id) for source in sources or [f"session:{wait.spec.lineage}"])
