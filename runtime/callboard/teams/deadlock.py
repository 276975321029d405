"""Whether everyone in a team waits for the others. In doubt, someone is taken to be at work.

A script or an outside loop counts as at work unless it is blocked on a wait and has no live job. It
also counts as at work while it holds a ticket, unless it waits for that very ticket or has called
the `wait_create` tool. A report stands until the board or the roster changes, mail wakes a member,
or the waits end.
"""

from collections.abc import Iterator

from callboard.agents.conversations import news
from callboard.agents.conversations.ops import activity
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.jobs.service import Jobs
from callboard.kernel.core import Core
from callboard.kernel.ids import kind_of
from callboard.kernel.secrets import brief
from callboard.schedules.service import Schedules
from callboard.teams.events import MemberJoined
from callboard.teams.service import Teams
from callboard.teams.state import Team, Ticket
from callboard.waits.service import Waits
from callboard.waits.state import Wait


def find(core: Core, team: Team) -> str | None:
    """A line for each member, with what it waits for and what it holds."""
    board, lines, anyone_waits = core.service(Teams).boards[team.id], [], False
    if any(ticket.submission for ticket in board.claimed.values()):
        return None
    for member in team.members.values():
        if (leaves := _stuck_on(core, team, member)) is None:
            return None
        anyone_waits |= bool(leaves)
        held = ", ".join(ticket.id for ticket in board.held_by(member.name)[:5])
        state = f"waits for {brief(', '.join(leaves[:10]), 200)}" if leaves else "is idle"
        lines.append(f"- {member.name} {state}" + (f", and holds {held}" if held else ""))
    return "\n".join(lines[:100]) if anyone_waits else None


def has_passed(core: Core, team: Team) -> bool:
    """Whether they have all given up waiting. A lead that only thinks it over is not told again."""
    agents = (core.service(Conversations).peek(each.lineage) for each in team.members.values())
    return not any(agent.request or _is_blocked(core, team, agent) for agent in agents)


def _is_blocked(core: Core, team: Team, agent: Conversation) -> bool:
    """To have made a wait is not enough: a script may go on working, and come to it later."""
    if agent.lineage in core.service(Teams).boards[team.id].seekers:
        return True
    waits = core.service(Waits)
    return any(
        waits.is_awaited(w) or w.id in agent.tracked for w in waits.waiting_in(agent.lineage)
    )


def is_at_work(core: Core, agent: Conversation) -> bool:
    """Whether our loop has a request there, and is not asleep. Waiting for a slot is not sleep."""
    if agent.request is None:
        return False
    if not core.service(Conversations).is_driven(agent):
        return True
    return activity(core, agent)[0] != "waiting" or news.gather(core, agent).wakes


def _stuck_on(core: Core, team: Team, member: MemberJoined) -> list[str] | None:
    """What it waits for, or None if anything but a stuck teammate could set it going."""
    lineage, board = member.lineage, core.service(Teams).boards[team.id]
    agent, live = core.service(Conversations).peek(lineage), core.service(Jobs).live
    waits = core.service(Waits).waiting_in(lineage)
    leaves = [leaf for wait in waits for leaf in _leaves(core, wait)]
    if lineage in board.listeners.values():
        leaves.append(f"ready:{team.name}")
    if is_at_work(core, agent) or core.service(Schedules).may_wake(lineage):
        return None
    if agent.request:
        leaves += (id for id, is_agent in agent.tracked.items() if is_agent and id in live)
    elif not (agent.commission and agent.stopped):
        # A script, or a loop that is not ours. One task of it may wait while another works.
        # So it is at work on any ticket that it holds and does not itself wait for, unless it has
        # gone to sleep by the wait tool.
        asleep = any(wait.id in agent.tracked for wait in waits)
        working = any(ticket.id not in leaves for ticket in board.held_by(member.name))
        if not _is_blocked(core, team, agent) or (working and not asleep):
            return None
        own = (id for id, job in live.items() if job.spec.lineage == lineage)
        if not all(_is_internal(core, team, id) for id in own):
            return None
    leaves = list(dict.fromkeys(leaves))
    return leaves if all(_is_internal(core, team, leaf) for leaf in leaves) else None


def _leaves(core: Core, wait: Wait) -> Iterator[str]:
    if wait.deadline is not None:
        yield "its time-out"
    for leaf in wait.pending:
        if kind_of(leaf) == Wait.kind:
            yield from _leaves(core, core.entities.get(Wait, leaf))
        else:
            yield leaf


def _is_internal(core: Core, team: Team, leaf: str) -> bool:
    if kind_of(leaf) == Ticket.kind:
        return core.entities.get(Ticket, leaf).team == team.id
    if job := core.service(Jobs).live.get(leaf):
        seat = core.service(Teams).seats.get(job.spec.agent or "")
        return seat is not None and seat.id == team.id
    return leaf in (f"ready:{team.name}", f"board:{team.name}", "mail:any")
