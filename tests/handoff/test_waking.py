"""Whoever waits on a handoff hears of each thing that ends the wait."""

from pathlib import Path

import trio

from tests.agents.scripting import asking
from tests.handoff.working import Worker, blobs
from tests.support import PATIENCE_S, script, soon

AN_AGENT_THAT_HANGS = """
from callboard.models import ScriptedModel
async def hang(prompt):
    open("asked", "w").close()
    await trio.sleep_forever()
await session.ask(callboard.Agent(ScriptedModel(hang)), "go")
"""


async def test_a_handoff_is_made_when_the_process_that_was_to_make_it_dies(owner, launch):
    session, process = await owner.session("test"), launch(script(AN_AGENT_THAT_HANGS))
    await soon(Path("asked").exists)  # Before its model is called, it would hand off at once.

    async def is_wanted():
        return (await session.chain()).wanted

    with trio.fail_after(PATIENCE_S):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(session.handoff)
            await soon(is_wanted)
            process.kill()
    assert len((await session.chain()).links) == 1


async def test_a_question_ends_when_a_parent_turns_the_asking_off(virtual, autojump_clock):
    await virtual.configure_handoff(window=4000, policy="replace", confirm_timeout_s=86_400)
    child, asked = await virtual.child("child"), trio.Event()

    async def never_answer(*_):
        asked.set()
        await trio.sleep_forever()

    with trio.fail_after(3600):
        async with asking(child, Worker(blobs(6)).agent(confirm_handoff=never_answer)) as end:
            await asked.wait()
            await trio.sleep(60)
            await virtual.configure_handoff(asking="auto")
    assert (end.answer, len((await child.chain()).links)) == ("done", 1)
