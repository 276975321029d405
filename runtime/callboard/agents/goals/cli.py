"""`callboard goal`: what a session keeps working towards. It always speaks for a person."""

from typing import Annotated, Any

from cyclopts import App, Parameter

from callboard.agents.goals.ops import GoalInfo, UpdateGoal
from callboard.agents.goals.ops import list_goals as list_goals_op
from callboard.agents.goals.ops import set_goal as set_goal_op
from callboard.agents.goals.state import DEFAULT_ROUNDS
from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.subcommands import SHARED, Shared, listing
from callboard.cli.text import plain, quoted
from callboard.client.runtime import DEFAULT_SESSION, Runtime
from callboard.kernel.errors import InvalidInputError
from callboard.sessions.state import is_within

app = App(name="goal")

Rounds = Annotated[int | None, Parameter(help="How often the agent is told to go on.")]
Reason = Annotated[str, Parameter(help="Why.")]


@app.default
@app.command(name="list")
def list_goals(*, shared: Shared = SHARED) -> None:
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


@app.command
def show(*, shared: Shared = SHARED) -> None:
    """Show a session's goal: the unfinished one, or else the last."""
    request = list_goals_op(session=shared.session or DEFAULT_SESSION)

    async def act(runtime: Runtime) -> GoalInfo | None:
        return next(iter(await runtime._client.call(request)), None)

    shared.look(act, lambda goal: _shown(goal) if goal else [f"{request.session} has no goal."])


@app.command(name="set")
def set_goal(
    objective: Annotated[str, Parameter(help="What is to be achieved.")],
    *,
    max_rounds: Rounds = None,
    shared: Shared = SHARED,
) -> None:
    """Give a session a goal."""
    refuse_inside_a_job("Setting a goal")
    request = set_goal_op(
        session=shared.session or DEFAULT_SESSION,
        objective=objective,
        max_rounds=DEFAULT_ROUNDS if max_rounds is None else max_rounds,
    )

    async def act(runtime: Runtime) -> GoalInfo:
        await runtime.session(request.session)
        return await runtime._client.call(request)

    shared.change(act, _shown, creating=True)


@app.command
def edit(
    objective: Annotated[str | None, Parameter(help="The new wording.")] = None,
    *,
    max_rounds: Rounds = None,
    shared: Shared = SHARED,
) -> None:
    """Reword the goal, or change its limit."""
    if objective is None and max_rounds is None:
        raise InvalidInputError("Give the new OBJECTIVE, or --max-rounds.")
    _update(shared, objective=objective, max_rounds=max_rounds)


@app.command
def pause(reason: Reason = "", *, shared: Shared = SHARED) -> None:
    """Begin no further round."""
    _update(shared, status="paused", reason=reason)


@app.command
def resume(*, max_rounds: Rounds = None, shared: Shared = SHARED) -> None:
    """Make a paused or blocked goal active."""
    _update(shared, status="active", max_rounds=max_rounds)


@app.command
def block(reason: Reason, *, shared: Shared = SHARED) -> None:
    """Mark the goal as blocked, and say on what."""
    _update(shared, status="blocked", reason=reason)


@app.command
def complete(reason: Reason = "", *, shared: Shared = SHARED) -> None:
    """Mark the goal as met."""
    _update(shared, status="complete", reason=reason)


def _update(shared: Shared, **fields: Any) -> None:
    refuse_inside_a_job("Changing a goal")
    request = UpdateGoal(session=shared.session or DEFAULT_SESSION, **fields)
    shared.change(lambda runtime: runtime._client.call(request), _shown)


def _shown(goal: GoalInfo) -> list[str]:
    state = f"{goal.status}; {goal.rounds} of {goal.max_rounds} rounds"
    head = f"{goal.id} of {goal.session} [{state}] {goal.reason}"
    return [plain(head.rstrip()), quoted(goal.objective)]
