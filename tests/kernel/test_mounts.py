"""A store on a network file system. Tests mount nothing, so they give the table of mounts."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import trio

import callboard
from callboard.copies import backup, export
from callboard.kernel import mounts
from tests.support import cli_here

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux is asked.")


@pytest.fixture
def mounted_as(tmp_path, monkeypatch):
    """Gives the test's folder another type, in a copy of the kernel's own table."""
    real, device = mounts._TABLE.read_text().splitlines(), tmp_path.stat().st_dev
    ours = f"{os.major(device)}:{os.minor(device)}"

    def retype(kind):
        lines = [line for line in real if line.split()[2] != ours]
        lines.append("98 1 0:99999 / /elsewhere rw - nfs4 server:/other rw")
        lines.append(rf"99 1 {ours} / /a\040-\040b rw shared:1 master:2 - {kind} server:/home rw")
        (table := tmp_path / "mountinfo").write_text("\n".join(lines) + "\n")
        monkeypatch.setattr(mounts, "_TABLE", table)

    return retype


def test_the_kernels_own_table_is_understood(monkeypatch):
    monkeypatch.setattr(mounts, "_NETWORKED", {"proc"})
    assert mounts.network_type(Path("/proc/no/such/folder")) == "proc"


@pytest.mark.parametrize("kind", ["nfs", "nfs4", "cifs", "smb3", "ceph", "fuse.sshfs"])
async def test_a_new_store_is_refused_before_anything_is_made(kind, mounted_as):
    mounted_as(kind)
    for opening in (callboard.open_runtime, callboard.connect):
        with pytest.raises(callboard.StoreError, match=rf"\({kind}\).*write-ahead.*local disk"):
            async with opening("new/store"):
                pass
    assert not Path("new").exists()


@pytest.mark.parametrize(
    "kind",
    ["ext4", "overlay", "9p", "virtiofs", "fuse.fuse-overlayfs", "gfs2", "ocfs2", "fuse.juicefs"],
)
def test_other_file_systems_are_taken_as_local(kind, mounted_as, store):
    mounted_as(kind)
    assert mounts.network_type(store) is None


def test_the_command_gives_the_reason(mounted_as, capfd):
    mounted_as("nfs4")
    assert cli_here("run", "true")
    assert "is on a network file system (nfs4)" in capfd.readouterr().err


async def test_a_store_that_is_there_already_can_be_read_and_moved(mounted_as, store):
    async with callboard.open_runtime(store, serve=False) as rt:
        await (job := await (await rt.session("test")).spawn(abs, -7)).result()
    mounted_as("nfs4")
    with pytest.raises(callboard.StoreError, match="move the whole folder to a local disk"):
        async with callboard.open_runtime(store):
            pass
    assert await trio.to_thread.run_sync(backup, store, "copy") == len(list(export(store)))
    for command in (["ps"], ["logs", job.id]):
        assert not await trio.to_thread.run_sync(cli_here, *command, f"--store={store}")
    shutil.move(store, "local")
    mounted_as("ext4")
    async with callboard.open_runtime("local", serve=False) as rt:
        assert await (await rt.job(job.id)).result() == 7
