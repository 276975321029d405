"""Members that have stopped with a ticket in hand, which nothing else would set going again.

Each is reminded once for each ticket. If it stops again, the lead hears. The keys of those letters
are the record, so neither a restart nor a new claim makes a loop of it.
"""

from callboard.agents.conversations.service import Conversations
from callboard.agents.mail.events import RUNTIME
from callboard.agents.mail.service import Mailboxes
from callboard.agents.subagents.ops import Subagents
from callboard.kernel.core import Core
from callboard.schedules.service import Schedules
from callboard.teams import deadlock, waking
from callboard.teams.events import TicketReopened
from callboard.teams.service import Teams
from callboard.teams.state import Team, Ticket

GRACE_S = 5.0
"""For whoever is about to write to the member."""


def left_lying(core: Core, team: Team) -> list[Ticket]:
    """None while the lead is at work, as it may be answering their holders."""
    if deadlock.is_at_work(core, core.service(Conversations).peek(team.lead)):
        return []
    claimed = core.service(Teams).boards[team.id].claimed.values()
    return [ticket for ticket in claimed if _is_left(core, team, ticket)]


def follow_up(core: Core, team: Team, ticket: Ticket) -> None:
    assert ticket.holder
    member, notify = team.members[ticket.holder], core.service(Subagents).notify
    reminder = f"{ticket.id} is held"
    if not core.service(Mailboxes).find(member.lineage, RUNTIME, reminder):
        text = (
            f"You have stopped, but {ticket.id} is still yours. Finish and complete it, or release "
            "it with a note. If it must wait for something, such as mail:any, call wait_create."
        )
        notify(member.lineage, text, key=reminder)
        return
    text = f"{member.name} has stopped without finishing {ticket.id}, though it was reminded."
    if member.lineage in core.service(Conversations).in_background:  # Its lead may be nobody.
        notify(team.lead, f"{text} The ticket is back on the board.", key=_report_key(ticket))
        released = TicketReopened(ticket.id, "It stopped without finishing.", member.name)
        core.service(Teams).change(team, released)
    else:
        notify(team.lead, f"{text} Write to it, or release the ticket.", key=_report_key(ticket))


def _is_left(core: Core, team: Team, ticket: Ticket) -> bool:
    if ticket.submission or not ticket.holder:
        return False
    member = team.members[ticket.holder]
    agent = waking.resting(core, member)
    return bool(
        agent
        and agent.commission
        and not core.service(Schedules).may_wake(member.lineage)
        and not core.service(Mailboxes).find(team.lead, RUNTIME, _report_key(ticket))
    )


def _report_key(ticket: Ticket) -> str:
    return f"{ticket.id} is left lying in lease {ticket.leases}"
