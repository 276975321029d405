"""Goals, as the page shows them."""

from collections.abc import Iterator

from attrs import frozen

from callboard.agents.goals import ops as goals
from callboard.agents.goals.service import Goals
from callboard.agents.goals.state import DEFAULT_ROUNDS, MAX_ROUNDS, Goal
from callboard.kernel.core import Core
from callboard.kernel.text import shorten
from callboard.page.attention import Stall, stalled
from callboard.page.graph import Drawn, Layer, drawings
from callboard.page.nodes import Node, node_of
from callboard.page.search import Hit, Needle, hits_in, searched


@node_of.register
def goal_node(goal: Goal, core: Core) -> Node:
    detail = goal.reason or f"{goal.rounds:,} of {goal.max_rounds:,} rounds used"
    return Node(goal.id, shorten(goal.objective), goal.status, shorten(detail), goal.changed_at)


@frozen
class GoalRow:
    node: Node
    info: goals.GoalInfo
    raise_to: int | None
    """If it has used all its rounds, the limit with which it would resume."""


def goal_row(core: Core, goal: Goal) -> GoalRow:
    spent = goal.rounds >= goal.max_rounds
    raise_to = min(MAX_ROUNDS, goal.rounds + DEFAULT_ROUNDS) if spent else None
    return GoalRow(goal_node(goal, core), goals.describe(goal), raise_to)


@stalled
def _blocked(core: Core) -> Iterator[Stall]:
    for goal in core.service(Goals).live.values():
        if goal.status == "blocked":
            reason = f"{goal.lineage} is blocked: {goal.reason}"
            yield f"blocked {goal.id} {goal.changed_at}", "error", reason, goal.id


@drawings.register
def _drawn(core: Core) -> list[Drawn]:
    newest = list(core.service(Goals).live.values())[-3:]
    return [Drawn(goal.id, Layer.HOLDERS, goal.lineage) for goal in newest]


@searched(Goal, lambda goal: goal.changed_at)
async def _search(core: Core, goal: Goal, needle: Needle) -> list[Hit]:
    return hits_in(core, goal.id, needle, [("objective", goal.objective), ("reason", goal.reason)])
