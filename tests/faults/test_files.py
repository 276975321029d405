"""The store's files are changed behind its back."""

import re
import shutil
from pathlib import Path

import pytest

import callboard
from tests.support import CALLBOARD, GATE, cli, is_alive, soon


async def work(runtime):
    job = await (await runtime.session("test")).spawn(abs, -1)
    await job.result()
    return job.id


async def statuses(store):
    async with callboard.open_runtime(store) as runtime:
        return [job.status for job in await (await runtime.session("test")).jobs()]


def copy_of(store):
    """What a crash at this moment would leave."""
    left_out = shutil.ignore_patterns("*sock*", "*-shm")
    return Path(shutil.copytree(store, "copy", ignore=left_out))


@pytest.mark.parametrize("harm", ["lost", "cut", "flipped"])
async def test_a_log_that_lost_saved_events_is_refused_until_that_is_accepted(store, harm):
    async with callboard.open_runtime(store) as runtime:
        await work(runtime)
    async with callboard.open_runtime(store) as runtime:
        await work(runtime)
        copy = copy_of(store)
    log = copy / "journal.db-wal"
    data = log.read_bytes()
    log.unlink()
    if harm != "lost":
        log.write_bytes(data[:5000] + (bytes(255 - x for x in data[5000:]) * (harm == "flipped")))
    looked, why = cli("ps", f"--store={copy}"), r"is damaged.*delete journal\.db-seq"
    assert looked.returncode == 2 and re.search(why, looked.stderr)
    with pytest.raises(callboard.StoreError, match=why):
        async with callboard.open_runtime(copy):
            pass
    (copy / "journal.db-seq").unlink()
    assert await statuses(copy) == ["succeeded"]


async def test_a_lost_log_that_is_put_back_loses_nothing(store):
    await statuses(store)
    async with callboard.open_runtime(store) as runtime:
        await work(runtime)
        copy = copy_of(store)
    (copy / "journal.db-wal").rename("log")
    with pytest.raises(callboard.StoreError, match=r"Put back journal\.db-wal"):
        await statuses(copy)
    Path("log").rename(copy / "journal.db-wal")
    assert await statuses(copy) == ["succeeded"]


async def test_a_log_deleted_while_open_is_saved_from_and_nothing_more_is_acknowledged(store):
    with pytest.raises(callboard.StoreError, match="deleted, moved or replaced"):
        async with callboard.open_runtime(store) as runtime:
            await work(runtime)
            (store / "journal.db-wal").unlink()
            with pytest.raises(callboard.StoreError):
                await work(runtime)
            copy = copy_of(store)
    assert await statuses(copy) == await statuses(store) == ["succeeded"]


async def test_the_owner_of_a_deleted_store_leaves_a_new_one_in_its_place_alone(store):
    with pytest.raises(callboard.StoreError, match="deleted, moved or replaced"):
        async with callboard.open_runtime(store) as old:
            await work(old)
            shutil.rmtree(store)
            assert await statuses(store) == []
            await work(old)
    assert await statuses(store) == []


async def test_a_moved_store_refuses_work_until_it_is_moved_back(owner, store):
    await work(owner)
    store.rename("moved")
    with pytest.raises(callboard.StoreError, match="Open the store again, where it is now"):
        await work(owner)
    Path("moved").rename(store)
    assert await work(owner) == "job-2"


async def test_a_daemon_leaves_a_moved_store_to_its_next_owner(store, launch):
    daemon = launch([CALLBOARD, "serve", f"--store={store}"])
    daemon.stdout.readline()
    async with callboard.connect(store) as runtime:
        await runtime.pool("kept", 1)
        store.rename("moved")
        with pytest.raises(callboard.StoreError):
            await runtime.pool("refused", 1)
    assert daemon.wait(30) == 2
    async with callboard.open_runtime("moved") as runtime:
        assert [pool.name for pool in await runtime.pools()] == ["kept"]


async def test_opening_a_copy_leaves_the_commands_of_the_original_running(owner, store):
    job = await (await owner.session("test")).run(GATE)

    async def pid():
        return (await job.info()).pid

    running = await soon(pid)
    async with callboard.open_runtime(copy_of(store)) as copy:
        assert (await (await copy.job(job.id)).wait()).status == "lost"
    assert is_alive(running)
    Path("go").touch()
    assert (await job.wait()).status == "succeeded"


@pytest.mark.parametrize("how", ["copied", "moved"])
async def test_a_queued_command_runs_in_a_moved_store_and_not_again_in_a_copy(store, how):
    async with callboard.open_runtime(store, serve=False) as runtime:
        session = await runtime.session("test")
        go = await session.create_wait(callboard.signal("go"), detach=True)
        job = await session.run("echo ran >> log", after=go, detach=True)
    elsewhere = copy_of(store) if how == "copied" else store.rename("moved")
    async with callboard.open_runtime(elsewhere) as runtime:
        await (await runtime.session("test")).signal("go")
        info = await (job := await runtime.job(job.id)).wait()
        if how == "copied":
            assert (info.status, Path("log").exists()) == ("cancelled", False)
            assert "this store was copied" in info.reason
            await job.retry()
        assert (await job.wait()).ok
    assert Path("log").read_text() == "ran\n"
