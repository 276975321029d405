import pytest
import trio

import callboard
from callboard.models import Message, ToolCall, Usage
from tests.agents.scripting import agent_of, assert_well_formed, texts


async def test_next_wake_gives_each_piece_of_news_once(session):
    started = await session.call("job_start", {"commands": ["exit 2"]})
    await session.call("wait_create", {"ids": started.data["jobs"]})
    assert "exit code 2" in await session.next_wake()
    assert await session.next_wake() is None


async def test_a_cancelled_next_wake_loses_nothing(virtual, autojump_clock):
    await virtual.call("wait_create", {"ids": ["timer:60"]})
    with trio.move_on_after(10):
        await virtual.next_wake()
    assert await virtual.next_wake(wait=False) is None
    await virtual.send("hurry")
    assert await virtual.next_wake() == "hurry"
    assert "is ready" in await virtual.next_wake()


async def test_record_keeps_the_transcript_well_formed(session):
    asks = Message("assistant", calls=(ToolCall("a", "f"),))
    await session.record(Message("user", "go"), asks, usage=Usage(10, 2), cost=0.5)
    with pytest.raises(callboard.InvalidInputError, match="'b'"):
        await session.record(Message("tool", "x", call_id="b"))
    await session.record(Message("user", "never mind"))
    assert_well_formed(await session.transcript())
    info = await session.agent_info()
    assert (info.messages, info.usage.total, info.cost) == (4, 12, 0.5)


async def test_a_key_sends_a_message_once_across_a_restart(store):
    for _ in range(2):
        async with callboard.open_runtime(store) as runtime:
            await (await runtime.session("test")).send("hello", key="k")
    async with callboard.open_runtime(store) as runtime:
        assert await (await runtime.session("test")).next_wake() == "hello"


async def test_a_full_mailbox_refuses_more_and_is_read_in_order(virtual, autojump_clock):
    notes = [str(n) for n in range(1000)]
    for note in notes:
        await virtual.send(note)
    with pytest.raises(callboard.CallboardError, match="1,000 unread"):
        await virtual.send("one more")
    assert await virtual.ask(agent_of(["read"]), "go") == "read"
    assert texts(await virtual.transcript()) == [*notes, "go"]
