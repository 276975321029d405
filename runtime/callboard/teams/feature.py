from callboard.kernel.manifest import Manifest

TEAMS = Manifest(
    "callboard.teams",
    extends="agents",
    kinds={"team": "state:Team", "ticket": "state:Ticket"},
    services=("service:Teams", "dispatch:Dispatcher", "checks:Checks"),
    operations=("ops.roster", "ops.tickets", "ops.updates", "ops.submitting"),
    tools=("tools",),
    views=(
        "view.stalls",
        "view.search",
        "view.teams",
    ),
    commands={
        "team": ("cli.team:app", "Make, join and show teams, and write to their members."),
        "ticket": ("cli.ticket:app", "List, add, claim and complete a team's tickets."),
    },
)
