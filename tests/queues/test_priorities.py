from contextlib import closing

import pytest
import trio

from tests.queues.servers import DevServer
from tests.support import lines_of, soon


@pytest.fixture
def one_partition(monkeypatch):
    """Temporal keeps priorities within a partition, and by default spreads a queue over several."""
    settings = [f"matching.numTaskqueue{way}Partitions=1" for way in ("Read", "Write")]
    with closing(DevServer(settings=settings)) as server:
        server.start()
        server.announce(monkeypatch)
        yield


async def test_a_worker_takes_the_higher_priority_first(one_partition, queue, start_worker, owner):
    session = await owner.session()
    jobs = [
        await session.run(f"echo {priority} >> order", queue=queue, priority=priority)
        for priority in (-1, 0, 7, 1)
    ]

    async def all_wait_in_temporal():
        return "no worker" in (await jobs[-1].info()).waiting_for

    await soon(all_wait_in_temporal)
    await trio.to_thread.run_sync(start_worker, queue, "-j", "1")
    await session.wait(jobs)
    assert lines_of("order") == ["7", "1", "0", "-1"]
