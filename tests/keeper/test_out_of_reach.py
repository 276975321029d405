import os
import shutil
import signal

import callboard
from tests.keeper.keepers import gated
from tests.support import is_alive, soon


async def test_a_command_is_ended_before_it_is_lost_with_a_keeper_out_of_reach(owner, store):
    session = await owner.session("test")
    job = await session.run(f"echo $$ $PPID; {gated()}")
    command, keeper = (await soon(job.output)).split()
    (store / "keeper/lock").unlink()
    (store / "keeper/lock").mkdir()  # So that no other keeper can start.
    os.kill(int(keeper), signal.SIGKILL)
    info = await job.wait()
    assert (info.status, is_alive(command)) == ("lost", False)
    assert "out of reach" in info.reason


async def test_opening_a_copy_of_a_store_leaves_the_commands_of_the_original(
    owner, store, tmp_path
):
    session = await owner.session("test")
    job = await session.run(f"echo $$; {gated()}", detach=True)
    command = int(await soon(job.output))
    shutil.copytree(store, tmp_path / "copy", ignore=shutil.ignore_patterns("socket", "endpoint.*"))
    async with callboard.open_runtime(tmp_path / "copy") as copy:
        assert (await (await copy.job(job.id)).wait()).status == "lost"
    assert is_alive(command)
    await job.cancel()
