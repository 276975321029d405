import pytest

from callboard.kernel.errors import NotFoundError
from callboard.mcp.guests.ops import enter_lineage, list_guests
from callboard.mcp.guests.state import RESERVED_S
from callboard.sessions.ops import end_run


@pytest.fixture
def enter(virtual_runtime):
    client = virtual_runtime._client

    async def enter(*, held=False, **fields):
        run = await client.open_run() if held else None
        return await client.call(
            enter_lineage(run=run, **{"client": "Host", "project": "/p"} | fields)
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
    client = virtual_runtime._client
    await client.call(end_run(run=client.run, how="finished"))
    (guest,) = await client.call(list_guests())
    assert (guest.held, guest.can_be_taken) == (False, False)
    with pytest.raises(NotFoundError, match="No MCP client has made"):
        await enter(resume="test")
