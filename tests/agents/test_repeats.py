"""What a script has taken, and has not confirmed, comes again if its run breaks off."""

import pytest
import trio

import callboard
from tests.agents.scripting import agent_of, texts
from tests.support import PATIENCE_S, run_script

TAKES_AND_DIES = """
await session.send("acted on")
await session.inbox()
await session.send("in hand")
await session.inbox()
await session.send("unseen")
crash()
"""


async def read(session):
    return [(letter.text, letter.repeated) for letter in await session.inbox()]


async def take_and_raise(store, take):
    with pytest.raises(ZeroDivisionError):
        async with callboard.open_runtime(store) as runtime:
            await take(await runtime.session("test"))
            raise ZeroDivisionError


async def test_mail_in_hand_at_a_crash_comes_again_in_order_and_marked(store):
    run_script(TAKES_AND_DIES)
    for expected in ([("in hand", True), ("unseen", False)], []):
        async with callboard.open_runtime(store) as runtime:
            assert await read(await runtime.session("test")) == expected


async def test_mail_comes_back_when_an_attached_reader_dies(store):
    async with callboard.open_runtime(store) as runtime:
        await trio.to_thread.run_sync(run_script, TAKES_AND_DIES)
        assert await read(await runtime.session("test")) == [("in hand", True), ("unseen", False)]


async def test_taken_mail_wakes_nobody_until_its_reader_fails(store):
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        await session.send("hello")

        async def take(other):
            assert await read(other) == [("hello", False)]
            wait = await session.create_wait("mail:any")
            assert await read(session) == []
            assert (await wait.info()).status == "waiting"

        await take_and_raise(store, take)
        with trio.fail_after(PATIENCE_S):
            assert (await (await runtime.wait("wait-1")).outcome()).ok
        assert await read(session) == [("hello", True)]


async def test_news_in_hand_comes_again_and_wakes_at_once(store):
    told = []

    async def take(session):
        await session.call("wait_create", {"ids": ["timer:3600"]})
        await session.call("wait_create", {"ids": ["timer:0.01"]})
        mail = await session.create_wait("mail:any")
        told.append(await session.next_wake())
        assert (await mail.info()).status == "waiting"

    await take_and_raise(store, take)
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        with trio.fail_after(PATIENCE_S):
            mark, again = (await session.next_wake()).split("\n", 1)
        assert mark.startswith("[Repeated")
        assert [again] == told
        assert await session.next_wake(wait=False) is None


async def test_an_agent_hears_what_a_failed_script_took(store):
    async def take(session):
        await session.send("hello")
        await session.inbox()

    await take_and_raise(store, take)
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        await session.ask(agent_of(["read"]), "go")
        first, _ = texts(await session.transcript())
        assert first.startswith("[Repeated")
        assert first.endswith("\nhello")


async def test_cancelling_a_session_ends_the_mail_in_hand_too(store):
    async def take(session):
        await session.send("hello")
        await session.inbox()
        await session.cancel()

    await take_and_raise(store, take)
    async with callboard.open_runtime(store) as runtime:
        assert await read(await runtime.session("test")) == []
