import pytest

import callboard
from tests.client.work import echo, fail_after


async def test_an_id_gives_the_handle_back(runtime, session):
    job = await session.spawn(echo, 1, label="one")
    again = await runtime.job(job.id)
    assert {job, again} == {job}
    assert (await again.result(), (await again.info()).label) == (1, "one")


async def test_an_unknown_id_gives_no_handle(runtime):
    for find, id in ((runtime.job, "job-1"), (runtime.group, "job-1"), (runtime.wait, "wait-1")):
        with pytest.raises(callboard.NotFoundError, match=id):
            await find(id)


async def test_jobs_are_listed_oldest_first_by_session_and_status(runtime, session):
    a, b = await session.spawn(echo, 1), await session.spawn(fail_after, 0)
    c = await (await runtime.session("other")).spawn(echo, 1)
    await session.wait(a, b, c)
    assert [each.id for each in await session.jobs()] == [a.id, b.id]
    assert [each.id for each in await runtime.jobs("succeeded")] == [a.id, c.id]
    assert [each.id for each in await runtime.jobs(last=2)] == [b.id, c.id]


async def test_a_forgotten_await_is_named(session):
    start = session.spawn(echo, 1)
    with pytest.raises(callboard.InvalidInputError, match="forget to await"):
        await session.wait(start)
    start.close()
