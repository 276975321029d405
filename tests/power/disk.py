"""A disk that keeps only what POSIX promises, which is less than any real one keeps.

A file holds what it held at its last sync, and a folder lists what it listed at its own. Neither
sync does the other's work. Every inode that is met is held open, so that its number is not reused.
"""

import os
import socket
import stat
import struct
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_BLOCK = 4096


class Disk:
    """`root` is an empty folder, which is itself taken to be safe."""

    def __init__(self, root):
        self._held, self._blocks, self._synced = {}, {}, {}
        self._root = self._hold(root)

    def close(self):
        for descriptor in self._held.values():
            os.close(descriptor)

    def sync(self, path):
        inode = self._hold(path)
        place = Path(f"/proc/self/fd/{self._held[inode]}")
        if place.is_dir():
            names = None
            while names != (names := self._names_in(place)):  # Another thread may be renaming.
                pass
            self._synced[inode] = names
        else:
            data = place.read_bytes()
            blocks = (data[at : at + _BLOCK] for at in range(0, len(data), _BLOCK))
            self._synced[inode] = [self._blocks.setdefault(each, each) for each in blocks]

    def _names_in(self, folder):
        names = {}
        for path in folder.iterdir():
            with suppress(FileNotFoundError):
                names[path.name] = self._hold(path)
        return names

    def _hold(self, path):
        descriptor = os.open(path, os.O_PATH)
        found = os.fstat(descriptor)
        inode = found.st_dev, found.st_ino, stat.S_IFMT(found.st_mode)
        if self._held.setdefault(inode, descriptor) != descriptor:
            os.close(descriptor)
        return inode

    def remains(self):
        """What a cut would leave now: each path with its blocks, or with None for a folder."""
        return dict(self._walk(Path(), self._root))

    def _walk(self, path, inode):
        if stat.S_ISDIR(inode[-1]):
            yield path, None
            for name, inner in self._synced.get(inode, {}).items():
                yield from self._walk(path / name, inner)
        elif stat.S_ISREG(inode[-1]):
            yield path, self._synced.get(inode, [])


def set_out(remains, root):
    for path, blocks in remains.items():
        if blocks is None:
            (root / path).mkdir(exist_ok=True)
        else:
            (root / path).write_bytes(b"".join(blocks))


@contextmanager
def diverted_syncs(scratch):
    """Gives variables for a program, and a socket at which it and its children ask for syncs."""
    library, name = scratch / "syncs.so", f"callboard-power-{os.urandom(8).hex()}"
    source = Path(__file__).with_name("syncs.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(f"\0{name}")
        listener.listen()
        listener.settimeout(0.05)
        yield {"LD_PRELOAD": str(library), "POWER_DISK": name}, listener


def syncs_asked(listener, is_over):
    """The path of each file or folder. Its program waits until the next is asked for."""
    while not is_over():
        with suppress(TimeoutError), ExitStack() as stack:
            caller = stack.enter_context(listener.accept()[0])
            pid, descriptor = struct.unpack("ii", caller.recv(8))
            yield Path(f"/proc/{pid}/fd/{descriptor}")
            caller.send(b".")
