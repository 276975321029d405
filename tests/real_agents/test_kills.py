"""A turn outlives the runtime, and nothing outlives a cancel."""

from pathlib import Path

import pytest
import trio

import callboard
from tests.real_agents.models import AGENTS, ours, shell
from tests.real_agents.repository import agent_processes
from tests.support import is_alive, lines_of, script, soon


async def until(check):
    """As `soon`, with the patience that an agent's start needs on a busy machine."""
    while not check():  # noqa: ASYNC110
        await trio.sleep(0.1)


@pytest.mark.parametrize("name", AGENTS)
async def test_a_turn_goes_on_through_a_kill_of_the_runtime(name, models, launch, store, tmp_path):
    models.play(
        shell(name, "echo once >> ran", sandboxed=False),
        ours(name, "pin", text="Never push."),
        shell(name, "echo $$ > pid; sleep 600", sandboxed=False),
    )
    dying = f"""
        policy = callboard.Policy(ask=lambda approval: crash())
        await session.ask(callboard.Agent("acp:{name}", policy=policy), "Go.")
    """
    first = launch(script(dying, store=str(store)))
    await until(lambda: first.poll() is not None)
    assert first.returncode == -9 and not Path("ran").exists()

    asked = []
    policy = callboard.Policy(ask=lambda approval: not asked.append(approval.summary))
    async with callboard.open_runtime(store) as rt, trio.open_nursery() as nursery:
        session = await rt.session("test")
        nursery.start_soon(session.ask, callboard.Agent(f"acp:{name}", policy=policy), "Go.")
        await until(lambda: lines_of("pid"))
        messages = await session.transcript()
        nursery.cancel_scope.cancel()

    assert (lines_of("ran"), len(asked), len(models.work)) == (["once"], 2, 3)
    assert [call.name == "pin" for each in messages for call in each.calls] == [False, True, False]
    await soon(lambda: not (agent_processes(tmp_path) or is_alive(lines_of("pid")[0])))
