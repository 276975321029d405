"""Compactions that could do no good are not paid for."""

import pytest

from callboard.models import Completion, ContextTooLongError, Message, Usage, call
from tests.handoff.working import Worker, blob, blobs, logged, report

LONG = "Mind this. " * 2850  # About 78% of the window.


async def verbose() -> str:
    return ""


verbose.__doc__ = LONG


@pytest.mark.parametrize("policy", ["hybrid", "replace"])
@pytest.mark.parametrize(
    ("options", "part"),
    [({"instructions": LONG}, "is the instructions"), ({"tools": [blob, verbose]}, "all verbose")],
)
async def test_a_prompt_that_leaves_no_room_is_named(
    virtual, autojump_clock, policy, options, part
):
    await virtual.configure_handoff(window=10_000, policy=policy, asking="auto")
    # With no usage, the fill is an estimate, which has the tools in it.
    worker = Worker(Completion(Message("assistant", "", (each,))) for each in blobs(40))
    with pytest.raises(ContextTooLongError, match=part):
        await virtual.ask(worker.agent(**options), "go")
    assert len(worker.summaries) <= 3
    assert await virtual.ask(Worker(blobs(5)).agent()) == "done"


async def test_so_is_one_that_only_the_provider_knows_to_be_too_long(virtual, autojump_clock):
    worker = Worker(blobs(40), limit=8800)
    with pytest.raises(ContextTooLongError, match="is the instructions"):
        await virtual.ask(worker.agent(instructions=LONG), "go")
    assert len(worker.prompts) < 10


async def test_large_results_may_need_room_at_every_step(virtual, autojump_clock):
    await virtual.configure_handoff(window=2000)
    worker = Worker([call("blob", n=n, size=12_000) for n in range(9)])
    assert await virtual.ask(worker.agent(), "go") == "done"
    assert (await virtual.health()).compactions == 9


async def test_a_large_prompt_with_room_for_small_steps_goes_on(virtual, autojump_clock):
    await virtual.configure_handoff(window=12_000)
    worker = Worker([call("blob", n=n, size=400) for n in range(40)])
    assert await virtual.ask(worker.agent(instructions=LONG), "go") == "done"
    assert 0 < (await virtual.health()).compactions < 14


async def test_one_impossible_count_is_flagged_and_ignored(virtual, autojump_clock):
    await virtual.configure_handoff(window=100_000)
    odd = Completion(Message("assistant", "", (call("blob", n=9),)), Usage(136_000))
    worker, seen = Worker([*blobs(2), odd, *blobs(2)]), []
    assert await virtual.ask(worker.agent(observe=seen.append), "go") == "done"
    assert await logged(virtual) == ["ignored"]
    assert sum("136,000" in each.text for each in seen) == 1
    assert max(tokens for _, _, tokens in (await virtual.chain()).fills) < 10_000
    assert (await virtual.agent_info()).usage.input_tokens > 136_000


async def test_a_count_over_the_window_is_believed_if_it_can_be_true(virtual, autojump_clock):
    await virtual.configure_handoff(window=10_000)
    await report(virtual, 13_600)
    assert "impossible count" in (await virtual.health()).text
    assert (await virtual.advice()).action == "continue"
    await report(virtual, 13_700)
    assert (await virtual.advice()).action == "compact"
    other = await virtual.child("other")
    await other.record(Message("user", "x" * 20_000))
    await report(other, 13_600)
    assert (await other.health()).tokens == 13_600
