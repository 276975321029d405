"""Whatever models and people do, the journal folds to live state and transcripts stay whole."""

import random
from collections import Counter
from contextlib import suppress

import pytest
import trio

import callboard
from callboard.client.client import open_client
from callboard.client.runtime import Runtime
from callboard.features import FEATURES
from callboard.kernel.owner import open_owner
from callboard.kernel.store import Store
from callboard.models import KeyRefusedError, RateLimitedError, TransientModelError, call
from tests.agents.scripting import agent_of, assert_well_formed, ids_in, texts
from tests.kernel.test_fold import check


def erratic(dice):
    async def nap() -> None:
        await trio.sleep(dice.choice([0, 3]))

    def flip():
        return dice.random() < 0.5

    async def script(prompt):
        assert_well_formed(prompt.messages)
        await trio.sleep(dice.choice([0, 0, 1]))
        job, name = dice.choice(["timer:4", *ids_in(prompt)]), dice.choice("abc")
        calls = [
            call("nap"),
            call("subagent_start", prompt="help", name=name, fork=flip(), continuable=flip()),
            call("subagent_start", prompt="help"),
            call("message_send", to=dice.choice([name, "parent"]), text="hi", interrupt=flip()),
            call("wait_create", ids=[job]),
            call("job_cancel", ids=[job]),
            call("todo_create", todos=[{"title": name}]),
        ]
        if dice.random() < 0.15:
            return dice.choice(
                ["", RateLimitedError("429", 3), TransientModelError("cut"), KeyRefusedError("401")]
            )
        return "done" if dice.random() < 0.3 else dice.sample(calls, 3)

    return agent_of(script, nap, budget=callboard.Budget(subagents=20, concurrency=2))


@pytest.mark.parametrize("seed", range(20))
async def test_nothing_is_lost_doubled_or_left_hanging(seed, autojump_clock):
    dice, sent = random.Random(seed), []
    agent = erratic(dice)

    async def keep_asking(session):
        while True:
            with suppress(callboard.CallboardError), trio.move_on_after(dice.choice([2, 9, 30])):
                await session.ask(agent, dice.choice([None, "go"]))
            await trio.sleep(1)

    with Store.own(None) as store:
        async with open_owner(store, FEATURES) as owner, open_client(owner) as client:
            core, runtime = await owner.core(), Runtime(client)
            session = await runtime.session("test")
            async with trio.open_nursery() as nursery:
                nursery.start_soon(keep_asking, session)
                for n in range(30):
                    await trio.sleep(dice.choice([0, 1, 4]))
                    sent.append(f"note {n}")
                    await session.send(sent[-1], lane=dice.choice(["queue", "steer", "quiet"]))
                    if dice.random() < 0.2:
                        someone = dice.choice(await runtime.sessions())
                        await (await runtime.session(someone.name)).interrupt()
                nursery.cancel_scope.cancel()
            check(core)
            with trio.fail_after(3600):
                assert await session.ask(agent_of(lambda _: "done"), "finish") == "done"
            for each in await runtime.sessions():
                assert_well_formed(await (await runtime.session(each.name)).transcript())
            heard = Counter(texts(await session.transcript()))
            assert [heard[note] for note in sent] == [1] * len(sent)
            assert [job for job in await runtime.jobs() if not job.settled] == []
            check(core)
            assert (core.failure, core.journal.select("crash")) == (None, [])
