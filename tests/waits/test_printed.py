import trio

import callboard
from tests.client.work import emit, statuses
from tests.support import soon


async def test_a_wait_ends_when_a_server_prints_that_it_is_ready(session):
    script = r"echo starting; read go; printf '\033[32mready\033[0m on 80\n'; read stop"
    server = await session.run(script, stdin=True)
    wait = await session.create_wait(server.printed(r"^ready on \d+"))
    await soon(server.output)
    assert (await wait.info()).status == "waiting"
    await server.write("go\n")
    assert (await wait.outcome()).value == "ready on 80"
    assert await statuses(server) == ["running"]


async def test_an_earlier_line_counts_and_a_job_that_ends_without_it_fails_the_leaf(session):
    job = await session.spawn(emit, "a: b\n")
    await job.wait()
    outcome = await session.wait(job.printed("a: b"), job.printed("never"))
    assert [leaf.status for leaf in outcome.leaves] == ["printed", "never printed"]


async def test_a_line_that_the_other_stream_interrupts_still_matches(virtual, autojump_clock):
    gate = trio.Event()
    job = await virtual.spawn(emit, "rea", ("err", "noise\n"), gate, "dy", trio.Event())
    wait = await virtual.create_wait(job.printed("ready"), timeout=60)
    await trio.sleep(1)
    gate.set()
    assert (await wait.outcome()).value == "ready"


async def test_a_line_wins_against_a_virtual_time_out(virtual, autojump_clock):
    async def serve():
        await trio.sleep(10)
        callboard.current_job().write("x\n" * 100_000 + "ready\n")
        await trio.sleep_forever()

    job = await virtual.spawn(serve)
    assert (await virtual.wait(job.printed("ready"), timeout=60)).ok
    assert trio.current_time() < 11


async def test_the_two_sides_of_what_the_cap_dropped_are_not_one_line(session):
    job = await session.spawn(emit, "a" * 600 + "b" * 5000, max_output=1024)
    await job.wait()
    assert not (await session.wait(job.printed("a{512}b{300}|bytes dropped"))).ok


async def test_what_is_already_printed_needs_no_time(owner):
    session = await owner.session("test")
    job = await session.spawn(emit, "ready\n", trio.Event())
    await soon(job.output)
    assert (await session.wait(job.printed("ready"), timeout=0)).value == "ready"
    either = callboard.any_of(job.printed("never"), job.printed("rea"))
    assert (await session.wait(either, job.printed("dy"), timeout=0)).ok
    assert (await session.wait(job.printed("never"), timeout=0)).timed_out
    await job.cancel()
    await job.wait()
    outcome = await session.wait(job.printed("never"), timeout=0)
    assert outcome.leaves[0].status == "never printed"


async def test_a_time_out_holds_until_all_that_is_printed_has_been_searched(owner):
    session = await owner.session("test")
    job = await session.run("seq 1000000; echo ready; sleep 600")
    await session.wait(job.printed("ready"))
    assert (await session.wait(job.printed(r"(\d)\1{6}|ready"), timeout=0)).value == "ready"
    assert (await session.wait(job.printed("never"), job.printed("ready"), timeout=0)).timed_out
