"""A command's environment lives in a private file, named by its hash, and never in the journal."""

import hashlib
import os
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from callboard.kernel import keys
from callboard.kernel.store import Store, explained, write_private

_KEYS = tuple(f"{name}=".encode() for name in keys.VARIABLES)
_umask_lock = threading.Lock()


def capture() -> bytes:
    """This process's environment, byte for byte."""
    return b"\0".join(name + b"=" + value for name, value in os.environb.items())


def umask() -> int:
    """It can be read only by setting it, so for that moment it is the strictest."""
    with _umask_lock:
        os.umask(mask := os.umask(0o077))
    return mask


def save(store: Store, inherited: bytes | None, changes: Mapping[str, str | None]) -> str:
    """Returns the file's name. By default it inherits ours. A change to None unsets a variable."""
    inherited = capture() if inherited is None else inherited
    changed = {os.fsencode(name): value for name, value in changes.items()}
    entries = [entry for entry in inherited.split(b"\0") if entry.partition(b"=")[0] not in changed]
    entries += (name + b"=" + os.fsencode(v) for name, v in changed.items() if v is not None)
    # A daemon must know its clients' keys, to blank them when output goes into the journal.
    keys.learn(os.fsdecode(each.partition(b"=")[2]) for each in entries if each.startswith(_KEYS))
    return keep(store, b"\0".join(entries))


def load(store: Store, name: str) -> dict[str, str]:
    with explained(folder(store)):
        entries = os.fsdecode(path_of(store, name).read_bytes()).split("\0")
    return {name: value for name, _, value in (each.partition("=") for each in entries if each)}


def keep(store: Store, data: bytes) -> str:
    """Anything else that a job needs and that may be secret goes the same way."""
    path = path_of(store, hashlib.blake2b(data, digest_size=12).hexdigest())
    with explained(path.parent.parent):
        if not path.exists():
            write_private(path, data)
    return path.name


def folder(store: Store) -> Path:
    return store.folder("job-env")


def path_of(store: Store, name: str) -> Path:
    return folder(store) / name


def stored(store: Store) -> Iterator[str]:
    return (path.name for path in folder(store).iterdir() if path.name != ".gitignore")
