"""What is trimmed, summarised or refused when the window is full."""

import pytest

from callboard.models import Completion, ContextTooLongError, Message, Usage
from tests.handoff.working import Worker, blob, blobs, text_of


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
