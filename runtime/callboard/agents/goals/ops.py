from typing import Annotated, ClassVar, Literal

from attrs import frozen
from pydantic import Field

from callboard.agents.goals import state
from callboard.agents.goals.events import Author, GoalEdited, GoalMoved, GoalSet, GoalStatus
from callboard.agents.goals.service import Goals
from callboard.agents.goals.state import Goal
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError, NotFoundError
from callboard.kernel.methods import method
from callboard.kernel.operations import Operation, Request, operation
from callboard.kernel.secrets import brief
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions

Objective = Annotated[str, Field(pattern=r"\S", max_length=state.OBJECTIVE_CHARS)]
Rounds = Annotated[int, Field(ge=1, le=state.MAX_ROUNDS)]
Reason = Annotated[str, Field(max_length=state.REASON_CHARS)]


@frozen
class GoalInfo:
    id: str
    session: str
    objective: str
    status: GoalStatus
    reason: str
    rounds: int
    max_rounds: int
    set_by: Author
    changed_at: float


def describe(goal: Goal) -> GoalInfo:
    return GoalInfo(
        goal.id,
        goal.lineage,
        goal.objective,
        goal.status,
        goal.reason,
        goal.rounds,
        goal.max_rounds,
        goal.set_by,
        goal.changed_at,
    )


@operation("goal.set")
def set_goal(
    core: Core,
    *,
    session: SessionName,
    objective: Objective,
    max_rounds: Rounds = state.DEFAULT_ROUNDS,
    by: Literal["person", "agent"] = "person",
) -> GoalInfo:
    """Give a session its goal. Setting the one that it is still working on changes nothing."""
    goals, lineage = core.service(Goals), core.service(Sessions).get(session).name
    if (goal := goals.live.get(lineage)) is None:
        rounds = max_rounds
        last = goals.current(lineage)
        if by == "agent" and last and goals.binds_the_next(last):
            rounds = min(rounds, last.rounds_left)
        if rounds < 1:
            raise CallboardError("Your last goal left no rounds for another. Give your answer.")
        id = core.entities.new_id(Goal)
        goal = core.emit(GoalSet(id, lineage, objective, rounds, by))
        goals.live[lineage] = goal
    elif goal.objective != objective:
        raise CallboardError(
            f"{lineage} already has a goal, which is {goal.status}: {brief(goal.objective, 200)!r}."
            " Edit or complete that one."
        )
    return describe(goal)


class UpdateGoal(Request[GoalInfo]):
    """Change the unfinished goal. An agent cannot undo what a person or a limit has decided."""

    op: ClassVar[str] = "goal.update"
    session: SessionName
    status: GoalStatus | None = None
    reason: Reason = ""
    objective: Objective | None = None
    max_rounds: Rounds | None = None
    by: Literal["person", "agent"] = "person"


def update_goal(core: Core, request: UpdateGoal) -> GoalInfo:
    goals = core.service(Goals)
    goal = goals.current(core.service(Sessions).get(request.session).name)
    if goal and goal.status == request.status == "complete":
        return describe(goal)
    if goal is None or goal.status == "complete":
        raise NotFoundError(f"{request.session} has no unfinished goal. Set one first.")
    objective, rounds = request.objective or goal.objective, request.max_rounds or goal.max_rounds
    edit = GoalEdited(goal.id, objective, rounds, request.by)
    if request.by == "agent":
        _check_authority(goal, request, edit)
    if request.status == "blocked" and not request.reason.strip():
        raise InvalidInputError("A blocked goal needs a reason: say what would unblock it.")
    if request.status == "active" and goal.status != "active" and goal.rounds >= edit.max_rounds:
        raise InvalidInputError(f"It has used {goal.rounds} rounds. Raise max_rounds to resume it.")
    if (edit.objective, edit.max_rounds) != (goal.objective, goal.max_rounds):
        core.emit(edit)
    present = (goal.status, goal.reason, goal.moved_by)
    if request.status and (request.status, request.reason, request.by) != present:
        goals.move(goal, GoalMoved(goal.id, request.status, request.reason, request.by))
    return describe(goal)


def _check_authority(goal: Goal, request: UpdateGoal, edit: GoalEdited) -> None:
    if goal.is_held and request.status not in (None, "complete"):
        raise CallboardError(f"The goal is {goal.status}, and only a person can resume it.")
    if edit.max_rounds > goal.max_rounds:
        raise CallboardError("Only a person can raise a goal's max_rounds.")
    if edit.objective != goal.objective and goal.set_by == "person":
        raise CallboardError("A person set this goal, so only a person can reword it.")


@method("Runtime.goals", doc="Every goal that is not complete.")
@operation("goal.list", reads=True)
def list_goals(core: Core, *, session: SessionName | None = None) -> list[GoalInfo]:
    """Every unfinished goal; or one session's present goal, which may be complete."""
    goals = core.service(Goals)
    if session is None:
        return [describe(goal) for goal in goals.live.values()]
    goal = goals.current(core.service(Sessions).get(session).name)
    return [describe(goal)] if goal else []


OPERATIONS = (Operation(UpdateGoal, update_goal),)
