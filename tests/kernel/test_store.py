import fcntl
import os
import sqlite3
import stat
import subprocess
import threading
from contextlib import closing, suppress

import pytest
import trio
import trio.testing

import callboard
from tests.support import eventually, is_alive, lines_of, run_script, script


async def fill(store):
    async with callboard.open_runtime(store) as runtime:
        session = await runtime.session()
        await (await session.map(str, range(300))).results()
        await (await session.run("echo hi")).wait()


async def refusal(store):
    with pytest.raises(callboard.StoreError) as caught:
        async with callboard.open_runtime(store) as runtime:
            await runtime.jobs()
    return str(caught.value)


def sql(store, statement):
    with closing(sqlite3.connect(store / "journal.db", isolation_level=None)) as database:
        return database.execute(statement).fetchall()


async def test_the_store_is_private_and_hides_from_git(store):
    await trio.run_process(["git", "init", "-q"])
    await fill(store)
    assert stat.S_IMODE(store.stat().st_mode) == 0o700
    status = await trio.run_process(["git", "status", "--porcelain"], capture_stdout=True)
    assert status.stdout == b""


async def test_a_folder_of_the_users_keeps_its_mode_and_its_files_stay_in_git(tmp_path):
    await trio.run_process(["git", "init", "-q"])
    (tmp_path / "mine.txt").touch()
    tmp_path.chmod(0o755)
    await fill(tmp_path)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755
    assert stat.S_IMODE((tmp_path / "journal.db").stat().st_mode) == 0o600
    status = await trio.run_process(["git", "status", "--porcelain"], capture_stdout=True)
    assert status.stdout.split() == [b"??", b".gitignore", b"??", b"mine.txt"]


async def test_the_default_store_can_be_named_in_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("CALLBOARD_STORE", "elsewhere")
    async with callboard.open_runtime():
        assert (tmp_path / "elsewhere" / "journal.db").exists()


async def test_a_newer_format_is_refused_by_name_and_left_alone(store):
    await fill(store)
    sql(store, "PRAGMA user_version = 7")
    before = (store / "journal.db").read_bytes()
    assert "has store format 7, and this Callboard reads up to format 2" in await refusal(store)
    assert (store / "journal.db").read_bytes() == before


@pytest.mark.parametrize("damage", ["header", "pages", "truncated", "emptied", "event"])
async def test_a_damaged_store_says_what_to_do(store, damage):
    await fill(store)
    journal = store / "journal.db"
    data = journal.read_bytes()
    if damage == "event":
        sql(store, "UPDATE events SET body = '{\"type' WHERE stream = 'job-5'")
    else:
        spoilt = {
            "header": b"junk" * 100 + data[400:],
            "pages": data[:4096] + b"\xff" * (len(data) - 4096),
            "truncated": data[: len(data) // 2],
            "emptied": b"",
        }
        journal.write_bytes(spoilt[damage])
    message = await refusal(store)
    assert "is damaged" in message
    assert "backup" in message


async def test_another_programs_database_is_not_taken_over(store):
    store.mkdir()
    sql(store, "CREATE TABLE theirs (x)")
    assert "not a Callboard journal" in await refusal(store)


async def test_a_store_that_cannot_be_made_says_why(tmp_path):
    (tmp_path / "file").touch()
    assert "must be a folder that you can write to" in await refusal(tmp_path / "file" / "store")


FULL_DISK = """
import resource
def disk(room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
async def note(n):
    with open("ledger", "a") as ledger:
        print(n, file=ledger)
"""


def test_a_full_disk_acknowledges_nothing_unsaved_and_work_goes_on_once_there_is_room():
    done = run_script(
        """
        gate = trio.Event()
        async def held():
            await note("held")
            await gate.wait()
            return "x" * 100_000
        job = await session.spawn(held)
        disk(os.path.getsize("store/journal.db-wal"))
        try:
            await session.map(note, range(100))
        except callboard.StoreError as error:
            print(error)
        gate.set()
        try:
            await job.result()
        except callboard.StoreError:
            print("no result yet")
        disk(resource.RLIM_INFINITY)
        print(len(await job.result()), [info.id for info in await session.jobs()])
        """,
        prelude=FULL_DISK,
    )
    refused, *rest = done.stdout.splitlines()
    assert "free space" in refused
    assert rest == ["no result yet", "100000 ['job-1']"], done.stderr
    assert lines_of("ledger") == ["held"]


async def test_a_busy_database_is_waited_for(session, store):
    with closing(sqlite3.connect(store / "journal.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        acknowledged = []

        async def start():
            acknowledged.append(await session.spawn(abs, -1))

        async with trio.open_nursery() as nursery:
            nursery.start_soon(start)
            await trio.testing.wait_all_tasks_blocked(0.2)
            assert not acknowledged
            other.execute("ROLLBACK")
    assert await acknowledged[0].result() == 1


def test_a_forked_child_that_outlives_a_crash_does_not_keep_the_store():
    forks = script("""
        if not (pid := os.fork()):
            time.sleep(60)
            os._exit(0)
        open("pid", "w").write(str(pid))
        crash()
        """)
    subprocess.run(forks, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    child = int(lines_of("pid")[0])
    try:
        assert run_script("print(await (await session.spawn(abs, -1)).result())").stdout == "1\n"
        assert is_alive(child)
    finally:
        os.kill(child, 9)
        eventually(lambda: not is_alive(child))


async def test_a_saved_start_is_not_refused_when_the_next_commit_fails(owner, store):
    session = await owner.session()
    await (await session.run("true")).wait()
    sql(
        store,
        "CREATE TRIGGER fault BEFORE INSERT ON events WHEN NEW.stream LIKE 'pool-%' "
        "BEGIN SELECT raise(ABORT, 'no room'); END",
    )

    async def spoil():
        with pytest.raises(callboard.StoreError):
            await owner.pool("p", 1)

    async def start(n):
        with suppress(callboard.StoreError):
            started.append((await session.run(f"true {n}")).id)

    started = ["job-1"]
    with closing(sqlite3.connect(store / "journal.db", isolation_level=None)) as other:
        for n in range(3):
            other.execute("BEGIN IMMEDIATE")
            async with trio.open_nursery() as nursery:
                for call in [start, n], [spoil]:
                    nursery.start_soon(*call)
                    await trio.testing.wait_all_tasks_blocked()
                other.execute("ROLLBACK")
    assert len(started) > 1
    assert sorted(job.id for job in await session.jobs()) == started


async def test_waiting_for_a_reader_leaves_the_loop_free_and_can_be_cancelled(store):
    async with callboard.open_runtime(store):
        pass
    async with await trio.open_file(store / "owner.lock", "rb") as lock:
        fcntl.flock(lock.fileno(), fcntl.LOCK_SH)
        with trio.move_on_after(0.1) as waiting:
            async with callboard.open_runtime(store):
                pytest.fail("The store was opened under its reader.")
    assert waiting.cancelled_caught
    async with callboard.open_runtime(store) as runtime:
        assert await runtime.jobs() == []


async def test_starting_a_command_never_syncs_the_disk_on_the_hosts_thread(store, monkeypatch):
    synced, fsync = [], os.fsync

    def watched(descriptor):
        synced.append((threading.current_thread(), os.fstat(descriptor).st_ino))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watched)
    async with callboard.open_runtime(store) as runtime:
        job = await (await runtime.session()).run("true")
        files = [store / "job-env", *(store / "job-env").glob("[0-9a-f]*")]
        assert {file.stat().st_ino for file in files} <= {inode for _, inode in synced}
        await job.wait()
    assert threading.current_thread() not in {thread for thread, _ in synced}
