"""`callboard usage-limit`: the accounts that agents are waiting for."""

from cyclopts import App

from callboard.agents.accounts.ops import UsageLimit, lift_limit, list_limits, local_time
from callboard.cli.derived import Commands
from callboard.cli.subcommands import listing
from callboard.kernel.text import count

app = App(name="usage-limit")


def _listed(limits: list[UsageLimit]) -> list[str]:
    rows = [(each.account, local_time(each.until), each.reason) for each in limits]
    return listing("ACCOUNT UNTIL REASON", rows, "No account is at its usage limit.")


_commands = Commands(app)
app.default(_commands.add("list", list_limits, _listed))
_commands.add(
    "lift",
    lift_limit,
    lambda paused: [f"Lifted. It had paused {count(len(paused), 'session')}."],
    help="End a limit before its time, as after a change of plan or of login.",
    persons_only="Lifting a usage limit",
)
