"""Members that hold tickets while nothing runs them, though no event says that they have gone."""

from callboard.agents.conversations.ops import activity
from callboard.agents.conversations.service import Conversations
from callboard.agents.subagents.ops import Subagents
from callboard.kernel.core import Core
from callboard.teams.service import Teams
from callboard.teams.state import Team, Ticket

GRACE_S = 5.0
"""A program that is started again at once finds its members' tickets as they were."""


def find(core: Core, team: Team) -> dict[str, str]:
    """By lineage, why each is not at work."""
    claimed = core.service(Teams).boards[team.id].claimed.values()
    held = [(team.members[t.holder].lineage, t) for t in claimed if t.holder and not t.orphaned]
    return {lineage: why for lineage, ticket in held if (why := _why_absent(core, lineage, ticket))}


def _why_absent(core: Core, lineage: str, ticket: Ticket) -> str | None:
    """One that is given a ticket while it rests keeps it, until something can wake it."""
    agent = core.service(Conversations).peek(lineage)
    status, doing = activity(core, agent)
    if status == "needs_person":
        return f"it needs a person: {doing}"
    has_begun = status == "finished" and not ticket.assignee
    is_stranded = has_begun and not core.service(Subagents).can_wake(agent)
    return "no process is running it" if status == "unattended" or is_stranded else None
