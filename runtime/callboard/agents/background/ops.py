from attrs import frozen

from callboard.agents.background.events import Recipe
from callboard.agents.background.service import Backgrounds
from callboard.agents.conversations.leases import Lease, lease_of
from callboard.agents.subagents.ops import Assignment, assignment_of
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.ids import number_of
from callboard.kernel.operations import Name, Seq, operation


@frozen
class Order:
    assignment: Assignment
    recipe: Recipe
    lease: Lease
    """For its tree's limit on concurrency."""


@operation("background.next")
async def next_orders(core: Core, *, host: Name, after: Seq = 0) -> list[Order]:
    """Wait until a host has subagents to run, and list them, oldest first.

    Args:
        host: Its own job.
        after: Only those whose jobs are numbered past this.
    """
    backgrounds, files = core.service(Backgrounds), core.entities.get(Job, host).files
    while True:
        agents = (agent for environment in files for agent in backgrounds.at_work(environment))
        orders = [
            Order(assignment, backgrounds.live[agent.lineage].spec.recipe, lease_of(core, agent))
            for agent in agents
            if (assignment := assignment_of(core, agent.job or "", agent))
            and number_of(assignment.job) > after
        ]
        if orders:
            return sorted(orders, key=lambda each: number_of(each.assignment.job))
        await backgrounds.requested.park()
