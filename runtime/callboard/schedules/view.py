"""Goals and schedules, as the page shows them."""

from attrs import evolve, frozen

from callboard.agents.goals import ops as goals
from callboard.agents.goals.service import Goals
from callboard.agents.goals.state import DEFAULT_ROUNDS, MAX_ROUNDS, Goal
from callboard.kernel.core import Core
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Name, operation
from callboard.page.nodes import Node, node_of, short
from callboard.schedules import ops as schedules
from callboard.schedules.service import Schedules
from callboard.schedules.state import Schedule
from callboard.teams.service import Teams

_MOST_SCHEDULES = 20


@node_of.register
def goal_node(goal: Goal, core: Core) -> Node:
    detail = goal.reason or f"{goal.rounds:,} of {goal.max_rounds:,} rounds used"
    return Node(goal.id, short(goal.objective), goal.status, short(detail), goal.changed_at)


@node_of.register
def schedule_node(schedule: Schedule, core: Core) -> Node:
    rule, detail = schedule.spec.recurrence, "once"
    if rule.cron:
        detail = f"cron {rule.cron} in {rule.zone}"
    elif rule.every_s:
        detail = f"every {rule.every_s:,.10g} s"
    label = short(schedule.label)
    return Node(schedule.id, label, schedule.status, short(detail), schedule.changed_at)


@frozen
class GoalRow:
    node: Node
    info: goals.GoalInfo
    raise_to: int | None
    """If it has used all its rounds, the limit with which it would resume."""


@frozen
class ScheduleRow:
    node: Node
    info: schedules.ScheduleInfo


@frozen
class Ahead:
    """What will keep a session going."""

    team: str | None
    goal: GoalRow | None
    schedules: list[ScheduleRow]
    """The active ones first, by when they are due."""
    more_schedules: int


def _goal_row(core: Core, goal: Goal) -> GoalRow:
    spent = goal.rounds >= goal.max_rounds
    raise_to = min(MAX_ROUNDS, goal.rounds + DEFAULT_ROUNDS) if spent else None
    return GoalRow(goal_node(goal, core), goals.describe(goal), raise_to)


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
    row = _goal_row(core, goal) if goal else None
    return Ahead(seat.id if seat else None, row, rows, len(own) - len(rows))


@operation("page.ahead")
def view_ahead(core: Core, *, id: Name) -> Ahead:
    """One goal or one schedule, whole."""
    if kind_of(id) == Goal.kind:
        return Ahead(None, _goal_row(core, core.entities.get(Goal, id)), [], 0)
    schedule = core.entities.get(Schedule, id)
    row = ScheduleRow(schedule_node(schedule, core), schedules.describe(schedule))
    return Ahead(None, None, [row], 0)
