from callboard.kernel.feature import Feature
from callboard.kernel.operations import Operation
from callboard.teams import roster, tickets
from callboard.teams.dispatch import Dispatcher
from callboard.teams.service import Teams
from callboard.teams.state import Team, Ticket
from callboard.teams.updates import UpdateTicket, update_ticket

TEAMS = Feature(
    entities=(Team, Ticket),
    operations=(*roster.OPERATIONS, *tickets.OPERATIONS, Operation(UpdateTicket, update_ticket)),
    services=(Teams, Dispatcher),
)
