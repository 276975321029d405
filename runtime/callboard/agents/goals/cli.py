"""`callboard goal`: what a session keeps working towards. It always speaks for a person."""

from functools import partial
from typing import Any

from cyclopts import App

from callboard.agents.goals.ops import GoalInfo, list_goals, set_goal, update_goal
from callboard.cli.derived import Commands
from callboard.cli.subcommands import SHARED, Shared, listing
from callboard.cli.text import plain, quoted
from callboard.client.runtime import DEFAULT_SESSION, Runtime
from callboard.kernel.errors import InvalidInputError
from callboard.sessions.state import is_within

app = App(name="goal")


@app.default
@app.command(name="list")
def unfinished(*, shared: Shared = SHARED) -> None:
    """List the unfinished goals."""

    async def act(runtime: Runtime) -> list[GoalInfo]:
        within = shared.session
        return [g for g in await runtime.goals() if within is None or is_within(g.session, within)]

    def lines(goals: list[GoalInfo]) -> list[str]:
        rows = [
            (g.id, g.session, g.status, f"{g.rounds}/{g.max_rounds}", g.objective) for g in goals
        ]
        return listing("ID SESSION STATUS ROUNDS OBJECTIVE", rows, "No unfinished goals.")

    shared.look(act, lines)


def _shown(goal: GoalInfo) -> list[str]:
    state = f"{goal.status}; {goal.rounds} of {goal.max_rounds} rounds"
    head = f"{goal.id} of {goal.session} [{state}] {goal.reason}"
    return [plain(head.rstrip()), quoted(goal.objective)]


@app.command
def show(*, shared: Shared = SHARED) -> None:
    """Show a session's goal: the unfinished one, or else the last."""
    request = list_goals(session=shared.session or DEFAULT_SESSION)

    async def act(runtime: Runtime) -> GoalInfo | None:
        return next(iter(await runtime._client.call(request)), None)

    shared.look(act, lambda goal: _shown(goal) if goal else [f"{request.session} has no goal."])


async def _opened(shared: Shared, runtime: Runtime, given: dict[str, Any]) -> dict[str, Any]:
    return {"session": (await runtime.session(shared.session or DEFAULT_SESSION)).name}


async def _existing(shared: Shared, runtime: Runtime, given: dict[str, Any]) -> dict[str, Any]:
    if not given.keys() & {"status", "objective", "max_rounds"}:
        raise InvalidInputError("Give the new OBJECTIVE, or --max-rounds.")
    return {"session": shared.session or DEFAULT_SESSION}


_commands = Commands(app, {"objective": "OBJECTIVE --objective", "reason": "REASON --reason"})
_commands.add(
    "set",
    set_goal,
    _shown,
    help="Give a session a goal.",
    without=("by",),
    supply=_opened,
    persons_only="Setting a goal",
    creating=True,
)
_update = partial(
    _commands.add,
    operation=update_goal,
    lines=_shown,
    supply=_existing,
    persons_only="Changing a goal",
)
_move = partial(_update, without=("by", "objective", "max_rounds"))
_update("edit", help="Reword the goal, or change its limit.", without=("by", "status", "reason"))
_move("pause", help="Begin no further round.", fixed={"status": "paused"})
_update(
    "resume",
    help="Make a paused or blocked goal active.",
    fixed={"status": "active"},
    without=("by", "objective", "reason"),
)
_move(
    "block",
    help="Mark the goal as blocked, and say on what.",
    fixed={"status": "blocked"},
    required=("reason",),
)
_move("complete", help="Mark the goal as met.", fixed={"status": "complete"})
