import callboard
from tests.teams.members import seated

WAKE_LIMIT = 20  # As the manual says.


async def lanes(lead, team, count):
    found = []
    for _ in range(count):
        found += [sent.lane for sent in await team.send("look", to="lead")]
        await lead.inbox()
    return found


async def test_a_restart_keeps_the_count_of_wakes_and_its_forgiving(store):
    async with callboard.open_runtime(store, serve=False) as runtime:
        (lead, _), (_, hers) = await seated(runtime, "ann")
        assert set(await lanes(lead, hers, WAKE_LIMIT - 1)) == {"steer"}
    async with callboard.open_runtime(store, serve=False) as runtime:
        (lead, _), (_, hers) = await seated(runtime, "ann")
        assert await lanes(lead, hers, 2) == ["steer", "quiet"]
        await hers.complete(await hers.claim(await hers.add("a")))
    async with callboard.open_runtime(store, serve=False) as runtime:
        (lead, _), (_, hers) = await seated(runtime, "ann")
        assert await lanes(lead, hers, 2) == ["steer", "steer"]
