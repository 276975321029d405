import time
from threading import Event

import trio
import trio.testing

from callboard.kernel.journal import Journal
from tests.client.work import echo

JOBS = 20


async def test_a_loop_of_starts_shares_each_commit_with_the_ends_before_it(owner, monkeypatch):
    session, commit, commits = await owner.session("test"), Journal.commit, []
    await (await session.spawn(echo, "first")).result()

    def slowly(journal, transaction):
        commits.append(transaction)
        time.sleep(0.002)
        commit(journal, transaction)

    monkeypatch.setattr(Journal, "commit", slowly)
    jobs = [await session.spawn(echo, n) for n in range(JOBS)]
    assert len(commits) <= 1.25 * JOBS
    assert [await job.result() for job in jobs] == list(range(JOBS))


async def test_a_saved_start_does_not_wait_for_the_commit_after_it(owner, monkeypatch):
    session, commit, has_returned = await owner.session("test"), Journal.commit, []
    await (await session.spawn(echo, "first")).result()
    token, returned, overlapped = trio.lowlevel.current_trio_token(), Event(), Event()

    def held(journal, transaction):
        if overlapped.is_set():
            has_returned.append(returned.wait(10))
        else:
            token.run_sync_soon(nursery.start_soon, overlap)
            overlapped.wait(10)
        commit(journal, transaction)

    async def overlap():
        nursery.start_soon(session.signal, "later")
        await trio.testing.wait_all_tasks_blocked()
        overlapped.set()

    monkeypatch.setattr(Journal, "commit", held)
    async with trio.open_nursery() as nursery:
        await session.spawn(trio.sleep_forever)
        returned.set()
    assert has_returned == [True]
