"""A limit on the size of files stands in for a full disk: they can be changed, but cannot grow."""

import resource
import sys
from pathlib import Path

import pytest
import trio

import callboard
from tests.keeper.keepers import crash_after, gated, keepers_under
from tests.keeper.test_recovery import UNHEARD
from tests.support import cli, is_alive, lines_of, run_script, soon

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")

DISK = """
import glob, resource
def limit(pid, size):
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
def fill_keepers_disk():
    limit(int(open("keeper").read()), os.path.getsize(*glob.glob("store/keeper/*.log")))
"""
STARTED = f"""
await (await session.run("echo $PPID > keeper")).result()
job = await session.run("echo $$ >> runs; {gated()}; exit 7")
while not (await job.info()).pid: await trio.sleep(0.005)
fill_keepers_disk()
"""


def test_an_end_that_could_be_neither_logged_nor_committed_is_not_lost():
    done = run_script(
        STARTED
        + """
limit(0, os.path.getsize("store/journal.db-wal"))
open("gate", "w").close()
try:
    await job.wait()
except callboard.StoreError:
    print("refused")
limit(0, resource.RLIM_INFINITY)
while True:
    try:
        print((await job.wait()).exit_code)
        break
    except callboard.StoreError:
        pass
""",
        prelude=DISK,
    )
    assert done.stdout.split() == ["refused", "7"], done.stderr
    assert len(lines_of("runs")) == 1


async def test_the_keeper_holds_an_end_until_there_is_room_to_log_it(store):
    crash_after(STARTED, prelude=DISK)
    [keeper], [pid] = lines_of("keeper"), await soon(lambda: lines_of("runs"))
    Path("gate").touch()
    await soon(lambda: not is_alive(pid))
    assert keepers_under(store)
    resource.prlimit(int(keeper), resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    await soon(lambda: not keepers_under(store))
    async with callboard.open_runtime(store) as runtime:
        assert (await (await runtime.job("job-2")).wait()).exit_code == 7


async def test_a_start_that_the_keeper_never_heard_runs_once_there_is_room(store):
    crash_after(UNHEARD.format(first="fill_keepers_disk()"), prelude=DISK)
    await soon(lambda: not keepers_under(store))
    async with callboard.open_runtime(store) as runtime:
        info = await (await runtime.job("job-2")).wait()
    assert (info.exit_code, info.attempt, len(lines_of("runs"))) == (4, 1, 1)


async def test_a_start_that_never_ran_fails_with_the_cause_if_no_keeper_can_start(store):
    crash_after(UNHEARD.format(first="pass"))
    await soon(lambda: not keepers_under(store))
    (store / "keeper/lock").unlink()
    (store / "keeper/lock").mkdir()
    async with callboard.open_runtime(store) as runtime:
        info = await (await runtime.job("job-2")).wait()
    assert (info.status, lines_of("runs")) == ("failed", [])
    assert "could not start" in info.reason


def limit_files(pid, size):
    resource.prlimit(int(pid), resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


async def refused_by_the_disk(owner, command):
    """Starts `command`, and returns when the disk has refused all but 5,000 bytes of its output."""
    job = await (await owner.session()).run(f"echo $PPID > keeper; {gated()}; {command}")
    [keeper] = await soon(lambda: lines_of("keeper"))
    limit_files(keeper, 5000)
    Path("gate").touch()

    async def is_full():
        return (await job.info()).output_bytes >= 5000

    await soon(is_full)
    return job, keeper


@pytest.mark.parametrize("lines", [2000, 1_000_000], ids=["it has exited", "it has to wait"])
async def test_a_disk_that_is_full_for_a_while_loses_no_output(owner, lines):
    job, keeper = await refused_by_the_disk(owner, f"seq {lines}; echo end >&2")
    limit_files(keeper, resource.RLIM_INFINITY)
    info = await job.wait()
    assert (info.status, info.dropped_bytes) == ("succeeded", 0)
    expected = b"".join(b"%d\n" % n for n in range(1, lines + 1))
    assert await job.raw_output(stream="stdout") == expected
    assert await job.raw_output(stream="stderr") == b"end\n"


async def test_a_cancel_does_not_wait_for_the_disk_and_the_cap_is_not_blamed(owner, store):
    job, keeper = await refused_by_the_disk(owner, "seq 2000; sleep 600")
    await job.cancel()
    limit_files(keeper, resource.RLIM_INFINITY)
    assert (await job.info()).status == "cancelled"
    with pytest.raises(callboard.CallboardError, match="disk"):
        await job.raw_output()
    read = await trio.to_thread.run_sync(cli, "logs", job.id, "--store", store)
    assert read.returncode == 2 and "disk" in read.stderr and "max-output" not in read.stderr
