"""Whatever the transcript and the window, each prompt is well formed and the run ends."""

import random

import pytest

from callboard.client.client import open_client
from callboard.client.runtime import Runtime
from callboard.features import FEATURES
from callboard.kernel.owner import open_owner
from callboard.kernel.store import Store
from callboard.models import Completion, ContextTooLongError, Message, ModelError, Usage, call
from tests.agents.scripting import assert_well_formed
from tests.handoff.working import Worker, blob, blobs, text_of
from tests.kernel.test_fold import check


@pytest.mark.parametrize("seed", range(12))
async def test_a_run_never_dies_of_a_full_window(seed, autojump_clock):
    dice = random.Random(seed)
    limit, sizes = dice.choice([1500, 3000, 8000]), [10, 500, 3000, 50_000]
    replies = [
        [
            "y" * dice.choice([0, 50, 9000]),
            *(call("blob", n=n, size=dice.choice(sizes)) for n in range(dice.choice([1, 1, 3, 9]))),
        ]
        for _ in range(10)
    ]
    summary = dice.choice(["", "z" * 50_000, ModelError("down")])
    worker = Worker(replies, limit=limit, summary=summary)
    with Store.own(None) as store:
        async with open_owner(store, FEATURES) as owner, open_client(owner) as client:
            session = await Runtime(client).session("test")
            await session.configure_handoff(
                window=[limit, 128_000, None][seed % 3],
                policy=dice.choice(["replace", "hybrid", "native"]),
                asking=dice.choice(["auto", "confirm"]),
            )
            request = "the request " + "r" * dice.choice([0, 0, 900_000])
            assert await session.ask(worker.agent(), request) == "done"
            assert all("the request" in text_of(prompt) for prompt in worker.prompts)
            said = 0
            for id in (await session.chain()).sessions:
                assert_well_formed(messages := await session.transcript(id))
                said += sum(bool(message.calls) for message in messages)
            assert said == 10
            check(await owner.core())


async def test_a_batch_too_large_for_any_brief_is_counted(virtual, autojump_clock):
    worker = Worker([blobs(60)], limit=2000)
    assert await virtual.ask(worker.agent(), "go") == "done"
    assert "more that you have not read: transcript_read(" in text_of(worker.prompts[-1])


async def test_old_results_are_trimmed_before_anything_is_summarised(virtual, autojump_clock):
    await virtual.configure_handoff(window=10_000)
    worker = Worker(blobs(15))
    await virtual.ask(worker.agent(), "go")
    results = [m.text for m in worker.prompts[-1].messages if m.role == "tool"]
    assert (len(results), worker.summaries) == (15, [])
    assert "[trimmed]" in results[0]
    assert "[trimmed]" not in results[-1] + (await virtual.transcript())[2].text


async def test_a_prompt_that_can_never_fit_ends_with_the_remedy(virtual, autojump_clock):
    with pytest.raises(ContextTooLongError, match="larger window"):
        await virtual.ask(Worker(limit=10).agent(), "go")
    assert await virtual.ask(Worker().agent()) == "done"


async def test_an_answer_cut_off_by_a_handoff_is_asked_for_whole(virtual, autojump_clock):
    await virtual.configure_handoff(window=1000, policy="replace", asking="auto")
    worker = Worker([Completion(Message("assistant", "do"), Usage(900), "length")])
    assert await virtual.ask(worker.agent(), "go") == "done"
    assert "Give it again from its start" in text_of(worker.prompts[-1])


async def test_a_successor_that_starts_full_is_not_compacted(virtual, autojump_clock):
    await virtual.configure_handoff(window=1000, policy="replace", asking="auto")
    worker, seen = Worker(blobs(3)), []
    agent = worker.agent(tools=[blob, "jobs", "todos"], observe=seen.append)
    assert await virtual.ask(agent, "go") == "done"
    assert len(worker.summaries) == len((await virtual.chain()).links) == 3
    assert sum("fill the window" in each.text for each in seen) == 1
