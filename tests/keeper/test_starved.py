"""With no free descriptor, not being able to look at a process is no sign that it is gone."""

import errno
import os
import sys
from pathlib import Path

import psutil
import pytest

from callboard.keeper import processes
from tests.faults.test_descriptors import starved
from tests.keeper.keepers import gated
from tests.support import is_alive, lines_of, soon

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")


def test_a_process_that_cannot_be_looked_at_has_not_died():
    born = processes.birth(pid := os.getpid())
    with starved(pid):
        assert not processes.has_died(pid, born)
        with pytest.raises(OSError) as refusal:
            processes.birth(pid)
    assert refusal.value.errno == errno.EMFILE
    assert processes.has_died(pid, "the birth of an earlier holder of this pid")


async def test_a_keeper_with_none_keeps_its_commands_and_their_exit_codes(owner):
    session = await owner.session()
    job = await session.run(f"sleep 600 & echo $PPID $$ $! > pids; {gated()}; exit 7")
    [pids] = await soon(lambda: lines_of("pids"))
    keeper, leader, left = map(int, pids.split())
    with starved(keeper):
        Path("gate").touch()
        await soon(lambda: not psutil.pid_exists(leader))
        # Longer than the keeper lets a leftover linger before it goes looking for it.
        assert (await session.wait(job, timeout=0.3)).timed_out
    assert ((await job.wait()).exit_code, is_alive(left)) == (7, False)
