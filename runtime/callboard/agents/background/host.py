"""The program that runs background subagents. It is given the store, and its own job."""

import math
import sys
from collections import defaultdict
from functools import cache

import trio

from callboard.agents.background.making import agent_of
from callboard.agents.background.ops import Order, next_orders
from callboard.cli.stopping import run_until_stopped
from callboard.client.client import TrioClient
from callboard.client.opening import connect
from callboard.handoff.actor import agent_runner
from callboard.jobs.ops import cancel_jobs
from callboard.kernel.errors import CallboardError, StoreError
from callboard.kernel.ids import number_of
from callboard.kernel.scopes import open_nursery

IDLE_S = 10.0


class SubagentHost:
    def __init__(self, client: TrioClient, job: str) -> None:
        self._client, self._job = client, job
        self._turns = defaultdict[str, trio.Lock](trio.Lock)
        """A subagent's next job waits until its last has wound up."""
        self._agent_of = cache(agent_of)
        self._running = 0
        self._life = trio.CancelScope(relative_deadline=IDLE_S)

    async def serve(self) -> None:
        """Until it has been idle for a while."""
        after = 0
        with self._life:
            async with open_nursery() as nursery:
                while True:
                    for order in await self._client.call(next_orders(host=self._job, after=after)):
                        after = number_of(order.assignment.job)
                        self._running, self._life.deadline = self._running + 1, math.inf
                        nursery.start_soon(self._run, order)

    async def _run(self, order: Order) -> None:
        assignment, runner = order.assignment, self._client.resource(agent_runner)
        try:
            agent = self._agent_of(order.recipe)
            async with self._turns[assignment.session]:
                await runner.run_assigned(agent, order.lease, assignment)
        except StoreError:
            raise
        except CallboardError as error:
            reason = f"it could not run: {error}"[:1000]
            await self._client.call(cancel_jobs(ids=[assignment.job], reason=reason))
        self._running -= 1
        if not self._running:
            self._life.deadline = trio.current_time() + IDLE_S


async def main(store: str, job: str) -> None:
    async with connect(store) as runtime:
        assert isinstance(runtime._client, TrioClient)
        await SubagentHost(runtime._client, job).serve()


if __name__ == "__main__":
    run_until_stopped(lambda: main(*sys.argv[1:]))
