"""The process is killed with `kill -9` at each stage of an automatic handoff."""

import re
import signal
import sys
from pathlib import Path

import pytest
import trio

import callboard
from tests.agents.scripting import assert_well_formed
from tests.handoff import doomed
from tests.support import PATIENCE_S, lines_of, soon

# How many sessions there can be once it is dead.
MOMENTS = {
    "decided": {1},
    "draining": {1},
    "summarising": {1},
    "before the commit": {1},
    "before the file": {2},
    "after the commit": {2},
} | {f"seed {seed}": range(1, 10) for seed in (1, 2, 5)}


@pytest.mark.parametrize("moment", MOMENTS)
async def test_a_kill_leaves_one_live_session_and_loses_nothing(launch, store, moment):
    process = launch([sys.executable, doomed.__file__, moment])
    assert await trio.to_thread.run_sync(process.wait, PATIENCE_S) == -signal.SIGKILL
    if moment == "before the file":
        assert not list(store.glob("briefs/*.md"))

    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session("test")
        before = (await session.chain()).sessions
        assert len(before) in MOMENTS[moment]
        assert await live_sessions(runtime) == {session.id} == {before[-1]}

        assert await session.ask(doomed.agent_of(session), doomed.REQUEST) == "The build failed."

        await soon(lambda: all_saved(session))
        chain = await session.chain()
        assert chain.sessions[: len(before)] == before
        assert len(chain.sessions) > 2
        assert await live_sessions(runtime) == {chain.sessions[-1]}
        assert sorted(store.glob("briefs/*.md")) == sorted(Path(k.path) for k in chain.links)
        for link in chain.links:
            brief = await session.brief(link.session)
            assert Path(link.path).read_text() == f"{brief}\n"
            for fact in (doomed.REQUEST, doomed.PIN, doomed.TODO, "job-1", "job-2"):
                assert fact in brief

        transcripts = [await session.transcript(id) for id in chain.sessions]
        for transcript in transcripts:
            assert_well_formed(transcript)
        messages = [message for transcript in transcripts for message in transcript]
        results = "".join(message.text for message in messages if message.role == "tool")
        assert re.findall(r"page (\d+)", results) == [str(n + 1) for n in range(doomed.PAGES)]
        assert [message.text for message in messages].count(doomed.REQUEST) == 1
        build, subagent = sorted(await session.jobs(), key=lambda job: job.id)
        assert (build.exit_code, lines_of("log"), subagent.status) == (7, ["ran"], "succeeded")


async def all_saved(session):
    return all(link.path for link in (await session.chain()).links)


async def live_sessions(runtime):
    """By the journal: those of the lineage that have been opened, and not retired."""
    last, live = (await runtime.snapshot()).seq, set()
    async for event in runtime.events(0):
        if event["type"] == "session.opened" and event["lineage"] == "test":
            live.add(event["id"])
        if event["type"] == "session.retired":
            live.remove(event["id"])
        if event["seq"] >= last:
            break
    return live
