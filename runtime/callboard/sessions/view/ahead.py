"""What will keep a session going: its team, its goal and its schedules."""

from attrs import evolve, frozen

from callboard.agents.goals.service import Goals
from callboard.agents.goals.state import Goal
from callboard.agents.goals.view import GoalRow, goal_row
from callboard.kernel.core import Core
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Name, operation
from callboard.schedules import ops as schedules
from callboard.schedules.service import Schedules
from callboard.schedules.state import Schedule
from callboard.schedules.view import ScheduleRow, schedule_node
from callboard.teams.service import Teams

_MOST_SCHEDULES = 20


@frozen
class Ahead:
    """What will keep a session going."""

    team: str | None
    goal: GoalRow | None
    schedules: list[ScheduleRow]
    """The active ones first, by when they are due."""
    more_schedules: int


def ahead_of(core: Core, name: str) -> Ahead:
    goal, seat = core.service(Goals).current(name), core.service(Teams).seats.get(name)
    own = sorted(core.service(Schedules).of(name), key=lambda each: (each.status, each.due))
    rows = [
        ScheduleRow(
            node, evolve(schedules.describe(s), label=node.label, prompt=None, command=None)
        )
        for s in own[:_MOST_SCHEDULES]
        for node in [schedule_node(s, core)]
    ]
    row = goal_row(core, goal) if goal else None
    return Ahead(seat.id if seat else None, row, rows, len(own) - len(rows))


@operation("page.ahead")
def view_ahead(core: Core, *, id: Name) -> Ahead:
    """One goal or one schedule, whole."""
    if kind_of(id) == Goal.kind:
        return Ahead(None, goal_row(core, core.entities.get(Goal, id)), [], 0)
    schedule = core.entities.get(Schedule, id)
    row = ScheduleRow(schedule_node(schedule, core), schedules.describe(schedule))
    return Ahead(None, None, [row], 0)
