import os

import pytest

import callboard
from tests import feed

RESERVED_S = 30


@pytest.fixture
async def virtual_runtime(autojump_clock):
    async with callboard.open_runtime(None, serve=True) as runtime:
        yield runtime


@pytest.fixture
def enter(virtual_runtime):
    async def enter(*, held=False, **fields):
        fields["run"] = None
        if held:
            fields["run"] = await feed.ask(
                virtual_runtime, "run.open", program="mcp", pid=os.getpid()
            )
        return await feed.ask(
            virtual_runtime, "guest.enter", **{"client": "Host", "project": "/p"} | fields
        )

    return enter


async def test_a_reservation_is_its_hosts_alone_until_it_lapses(enter, autojump_clock):
    assert (await enter(host_session="a")).session == "host"
    assert (await enter(host_session="b")).session == "host-2"
    assert (await enter(host_session="a", held=True)).session == "host"
    autojump_clock.jump(RESERVED_S + 1)
    assert (await enter(host_session="c")).session == "host-2"


async def test_only_an_unnamed_lineage_of_this_project_is_taken_unasked(enter, autojump_clock):
    await enter(session="mine")
    await enter(project="/elsewhere")
    autojump_clock.jump(RESERVED_S + 1)
    assert (await enter()).session == "host-2"
    assert (await enter(resume="mine", held=True)).session == "mine"


async def test_naming_a_scripts_lineage_does_not_make_it_free(
    enter, virtual_runtime, virtual, autojump_clock
):
    await enter(session="test", held=True)
    await feed.ask(virtual_runtime, "run.end", run="run-1", how="finished")
    (guest,) = await feed.ask(virtual_runtime, "guest.list")
    assert (guest.held, guest.can_be_taken) == (False, False)
    with pytest.raises(feed.RefusedError, match=r"^not_found: No MCP client has made"):
        await enter(resume="test")
