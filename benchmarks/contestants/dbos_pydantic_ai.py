"""The scripted agent on Pydantic AI's DBOS engine, set up as for the benchmarks of workflows.

That engine records a function tool only if it is declared a step, so this one is.
"""

import asyncio

from dbos import DBOS, SetWorkflowID
from pydantic_ai.durable_exec.dbos import DBOSDurability

from benchmarks.contestants import scripted_agent
from benchmarks.contestants.dbos_workflows import launch

agent = scripted_agent.agent_with(DBOSDurability(), tool=DBOS.step()(scripted_agent.look_up))


@DBOS.workflow()
async def work(turns):
    return await scripted_agent.ask(agent, turns)


async def run(turns, key):
    with SetWorkflowID(key):
        return await work(turns)


def side_by_side(agents: int, turns: int) -> dict[str, float]:
    async def main():
        launch()
        return await scripted_agent.time_runs(run, agents, turns)

    return asyncio.run(main())
