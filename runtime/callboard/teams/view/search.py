"""Search in teams' names, tickets and mail."""

from callboard.agents.mail.state import Mail
from callboard.kernel.core import Core
from callboard.page.nodes import Node
from callboard.page.search import (
    Hit,
    Names,
    Needle,
    first_match,
    hits_in,
    named,
    searched,
)
from callboard.teams.service import Teams
from callboard.teams.state import Ticket


@named.register
def _names(core: Core, owners: list[str] | None) -> Names:
    live = core.service(Teams).live.values()
    return ((team.id, team.name) for team in live if owners is None or team.lead in owners)


@searched(Ticket, lambda ticket: ticket.history[0].at)
async def _search_ticket(core: Core, ticket: Ticket, needle: Needle) -> list[Hit]:
    work, notes = ticket.work, (("note", entry.text) for entry in ticket.history)
    texts = [("subject", work.subject), ("description", work.description)]
    return hits_in(core, ticket.id, needle, [*texts, ("result", ticket.result), *notes])


@searched(Mail, lambda mail: mail.sent_at)
async def _search_mail(core: Core, mail: Mail, needle: Needle) -> list[Hit]:
    """Only a team's, since no other mailbox has a view."""
    seat = core.service(Teams).seats.get(mail.sent.to)
    if seat and (found := first_match(needle, mail.sent.text)):
        node = Node(f"team:{seat.id}/{mail.id}", f"to {seat.name}", mail.status, at=mail.sent_at)
        return [Hit(node, "mail", found)]
    return []
