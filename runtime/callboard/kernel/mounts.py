"""Which file systems keep their files on another machine. Only Linux is asked."""

import os
from contextlib import suppress
from pathlib import Path

_TABLE = Path("/proc/self/mountinfo")
_IN_THE_KERNEL = "nfs nfs4 cifs smb3 smbfs ncpfs afs coda ceph pvfs2 lustre beegfs"
_BY_FUSE = "sshfs curlftpfs glusterfs ceph-fuse s3fs gcsfuse"
_NETWORKED = {*_IN_THE_KERNEL.split(), *(f"fuse.{name}" for name in _BY_FUSE.split())}
"""Not 9p or virtiofs: they give a sandbox its own host's disk, and it may have no other.

Nor GFS2, OCFS2, GPFS, JuiceFS or rclone: each can be a local disk that one machine has to itself.
"""


def network_type(path: Path) -> str | None:
    """The type of the file system that holds `path`, or would, if that is a networked one."""
    with suppress(OSError):
        device = next(each for each in (path, *path.parents) if each.exists()).stat().st_dev
        wanted = b"%d:%d" % (os.major(device), os.minor(device))
        # As in proc(5): the device comes third, and the type follows a lone hyphen.
        for mount in _TABLE.read_bytes().split(b"\n"):
            if mount.split(b" ")[2:3] == [wanted]:
                kind = os.fsdecode(mount.partition(b" - ")[2].partition(b" ")[0])
                return kind if kind in _NETWORKED else None
    return None
