from typing import Annotated, Literal

from attrs import frozen
from pydantic import Field

from callboard.agents.goals.events import Author, GoalEdited, GoalMoved, GoalSet, GoalStatus
from callboard.agents.goals.service import Goals
from callboard.agents.goals.state import (
    DEFAULT_ROUNDS,
    MAX_ROUNDS,
    OBJECTIVE_CHARS,
    REASON_CHARS,
    Goal,
)
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError, NotFoundError
from callboard.kernel.methods import method
from callboard.kernel.operations import operation
from callboard.kernel.secrets import brief
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions

Objective = Annotated[str, Field(pattern=r"\S", max_length=OBJECTIVE_CHARS)]
Rounds = Annotated[int, Field(ge=1, le=MAX_ROUNDS)]
Reason = Annotated[str, Field(max_length=REASON_CHARS)]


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


@method("Session.set_goal", without=("by",))
@operation("goal.set")
def set_goal(
    core: Core,
    objective: Objective,
    *,
    session: SessionName,
    max_rounds: Rounds = DEFAULT_ROUNDS,
    by: Literal["person", "agent"] = "person",
) -> GoalInfo:
    """Give a session its goal. Setting the one that it is still working on changes nothing.

    While the goal is active, an agent that answers is told to go on.

    Args:
        objective: What is to be achieved.
        max_rounds: How often the agent is told to go on.

    Raises:
        CallboardError: The session has another goal that is not complete.
    """
    goals, lineage = core.service(Goals), core.service(Sessions).get(session).name
    if (goal := goals.live.get(lineage)) is None:
        last = goals.current(lineage)
        if by == "agent" and last and goals.binds_the_next(last):
            max_rounds = min(max_rounds, last.rounds_left)
        if max_rounds < 1:
            raise CallboardError("Your last goal left no rounds for another. Give your answer.")
        id = core.entities.new_id(Goal)
        goal = core.emit(GoalSet(id, lineage, objective, max_rounds, by))
        goals.live[lineage] = goal
    elif goal.objective != objective:
        raise CallboardError(
            f"{lineage} already has a goal, which is {goal.status}: {brief(goal.objective, 200)!r}."
            " Edit or complete that one."
        )
    return describe(goal)


@method(
    "Session.update_goal", without=("by",), doc="Move or edit the unfinished goal, as a person."
)
@operation("goal.update")
def update_goal(
    core: Core,
    status: GoalStatus | None = None,
    reason: Reason = "",
    *,
    session: SessionName,
    objective: Objective | None = None,
    max_rounds: Rounds | None = None,
    by: Literal["person", "agent"] = "person",
) -> GoalInfo:
    """Change the unfinished goal. An agent cannot undo what a person or a limit has decided.

    Args:
        status: `paused`, `blocked` or `complete`; or `active`, to resume it.
        reason: Why.
        objective: The new wording.
        max_rounds: How often the agent is told to go on.

    Raises:
        NotFoundError: The session has no unfinished goal.
        InvalidInputError: It would be blocked with no reason, or resumed with no rounds left.
    """
    goals = core.service(Goals)
    goal = goals.current(core.service(Sessions).get(session).name)
    if goal and goal.status == status == "complete":
        return describe(goal)
    if goal is None or goal.status == "complete":
        raise NotFoundError(f"{session} has no unfinished goal. Set one first.")
    edit = GoalEdited(goal.id, objective or goal.objective, max_rounds or goal.max_rounds, by)
    if by == "agent":
        _check_authority(goal, status, edit)
    if status == "blocked" and not reason.strip():
        raise InvalidInputError("A blocked goal needs a reason: say what would unblock it.")
    if status == "active" and goal.status != "active" and goal.rounds >= edit.max_rounds:
        raise InvalidInputError(f"It has used {goal.rounds} rounds. Raise max_rounds to resume it.")
    if (edit.objective, edit.max_rounds) != (goal.objective, goal.max_rounds):
        core.emit(edit)
    present = (goal.status, goal.reason, goal.moved_by)
    if status and (status, reason, by) != present:
        goals.move(goal, GoalMoved(goal.id, status, reason, by))
    return describe(goal)


def _check_authority(goal: Goal, status: GoalStatus | None, edit: GoalEdited) -> None:
    if goal.is_held and status not in (None, "complete"):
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
