from pathlib import Path

import pytest
import trio

import callboard
from callboard import StaleError
from tests.support import eventually, script


@pytest.fixture
async def pair(owner):
    """One task, as each of two sessions has it."""
    await owner.create_task("Port", "Port it.")
    return [await (await owner.session(name)).task("port") for name in "ab"]


def test_of_two_processes_that_race_for_each_lock_exactly_one_gets_it(launch):
    body = """
        await rt.configure_tasks(library="library")
        if sys.argv[1] == "a":
            for n in range(5):
                await rt.create_task(f"t{n}", "Race.")
        for n in range(5):
            open(f"{sys.argv[1]}{n}", "w").close()
            while not (os.path.exists(f"a{n}") and os.path.exists(f"b{n}")):
                time.sleep(0.001)
            try:
                await (await session.task(f"t{n}")).advance()
                print("won")
            except callboard.StaleError as error:
                print("lost" if "held by the session 'test' of /" in str(error) else error)
    """
    racers = [launch([*script(body, store=f"store-{n}", name=f"{n}.py"), n]) for n in "ab"]
    eventually(lambda: all(each.poll() is not None for each in racers))
    ends = zip(*(each.stdout.read().splitlines() for each in racers), strict=True)
    assert [sorted(each) for each in ends] == [["lost", "won"]] * 5


async def test_only_the_holder_takes_it_again_or_saves(owner, pair):
    a, b = pair
    first, again = (await a.advance()).task, (await a.advance()).task
    assert (first.status, first.hold.session) == ("active", "a")
    assert again.hold.since == first.hold.since
    assert again.hold.until > first.hold.until
    person = await owner.task("port")
    for refused in (b.advance(), b.save("x"), b.freeze("x is 1"), b.restore(1), person.save("x")):
        with pytest.raises(StaleError, match=r"held by the session 'a' since 20\d\d-"):
            await refused
    saved = await a.save("Done.")
    assert (saved.task.version, saved.task.hold) == (2, None)
    assert (await b.advance()).task.hold.session == "b"


async def test_it_expires_and_a_late_save_counts_only_if_nobody_else_saved(
    virtual_runtime, autojump_clock
):
    await virtual_runtime.configure_tasks(lock_for=60)
    await virtual_runtime.create_task("Port", "Port it.")
    a, b = [await (await virtual_runtime.session(name)).task("port") for name in "ab"]
    await a.advance()
    await trio.sleep(59)
    with pytest.raises(StaleError):
        await b.advance()
    await trio.sleep(2)
    assert (await a.save("Late.")).task.version == 2
    await a.advance()
    await trio.sleep(61)
    await b.advance()
    await b.save("Meanwhile.")
    for stale in (a.save("Too late."), a.restore(1)):
        with pytest.raises(StaleError, match="from version 2 to 3"):
            await stale
    await a.advance()
    assert (await a.save("Caught up.")).task.version == 4


async def test_a_broken_hold_stays_stale_though_its_namesake_in_another_store_saved(owner):
    await owner.configure_tasks(library="library")
    mine = await (await owner.session("main")).create_task("Port", "Port it.")
    await mine.advance()
    async with callboard.open_runtime(None) as other:
        await other.configure_tasks(library="library")
        assert (await (await other.task("port")).unlock()).hold is None
        await (await (await other.session("main")).task("port")).save("Theirs.")
    for _ in range(2):
        with pytest.raises(StaleError, match="Advance it again"):
            await mine.save("Mine.")


async def test_cancelling_a_session_frees_what_it_and_its_children_hold(owner, pair):
    parent = await owner.session("parent")
    await (await (await parent.child("kid")).task("port")).advance()
    await (await owner.session("b")).cancel()
    assert (await pair[0].info()).hold
    await parent.cancel()
    assert (await pair[0].info()).hold is None


async def test_the_lock_and_hard_facts_follow_a_handoff_until_the_save(virtual, autojump_clock):
    task, fact = await virtual.create_task("Port", "Port it."), "The port is 8431"
    await task.freeze(fact)
    assert fact not in await virtual.card()
    await task.advance()
    assert fact in await virtual.card()
    assert fact not in await (await virtual.child("kid")).card()
    await virtual.send("Go on.")
    successor = await virtual.handoff()
    assert fact in await successor.brief()
    assert fact in await successor.card()
    assert (await (await successor.task("port")).save("Done.")).task.hold is None
    assert fact not in await successor.card()
    await successor.send("Go on.")
    assert fact not in await (await successor.handoff()).brief()


@pytest.mark.parametrize("lock", [b"\xff{", b"[]", b'{"sessionId": "x", "ts": 1e300}'])
async def test_a_lock_that_cannot_be_read_is_free(pair, lock):
    Path((await pair[0].info()).folder, ".lock").write_bytes(lock)
    assert (await pair[0].advance()).task.hold.session == "a"


async def test_a_holder_that_restores_keeps_the_lock_and_its_unsaved_work(pair):
    a, b = pair
    file = Path((await a.advance()).task.workspace, "file")
    file.write_text("unsaved")
    with pytest.raises(callboard.NotFoundError, match="no snapshot of version 2"):
        await a.restore(2)
    await a.restore(1)
    assert not file.exists()
    with pytest.raises(StaleError):
        await b.advance()
    assert (await a.save("Started over.")).task.version == 3
    await b.restore(2)
    assert (file.read_text(), (await b.info()).hold) == ("unsaved", None)
