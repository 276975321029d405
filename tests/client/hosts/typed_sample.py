"""Never run: test_types.py gives it to mypy, which also refuses an `ignore` that hides nothing."""

from typing import assert_type

import callboard
from callboard import JobError, JobInfo, Outcome, aio, sync


def size(text: str) -> int:
    return len(text)


async def shout(text: str) -> str:
    return text.upper()


async def on_asyncio() -> None:
    async with aio.open_runtime() as rt, aio.connect() as other:
        assert_type(other, callboard.Runtime)
        session = await rt.session()
        assert_type(await (await session.spawn(shout, "a")).result(), str)
        assert_type(await (await session.map(size, ["a"])).results(), list[int])
        assert_type(await session.ask(callboard.Agent("m"), "a", output=int), int)


def blocking() -> None:
    with sync.open_runtime() as rt, sync.connect() as other:
        assert_type(other, sync.Runtime)
        session = rt.session("name")
        job, group = session.spawn(size, "a"), session.map(size, ["a"], limit=1)
        assert_type(job.result(), int)
        assert_type(job.wait(), JobInfo)
        assert_type(next(job.follow(tail=1)), str)
        assert_type(session.spawn(shout, "a").result(), str)
        assert_type(session.run("true", key="k"), sync.Job[None])
        assert_type(group.results(), list[int])
        assert_type(group.results(return_exceptions=True), list[int | JobError])
        assert_type(next(group.as_completed()), sync.Job[int])
        assert_type(session.wait(job, group, timeout=1), Outcome)
        with session.group("block", mode="any") as block:
            assert_type(block.spawn(size, "a", after=job), sync.Job[int])
        agent = callboard.Agent("m")
        assert_type(session.ask(agent, "a"), str)
        assert_type(session.ask(agent, "a", output=int), int)
        assert_type(session.ask_each(agent, ["a"], key="k").results(), list[str])
        assert_type(session.ask_each(agent, ["a"], output=int).results(), list[int])
        session.spawn(size, 1)  # type: ignore[arg-type]
        session.run("true", colour="red")  # type: ignore[call-arg]
        job.output(tail="1")  # type: ignore[arg-type]
