"""A manifest maps each path that a version saw to an entry. Both are bytes, so any name is exact.

A file or link that is held has six octal digits of `st_mode`, then the SHA-256 of its content in
hex. A folder has only the digits. What is not held has an entry too, because a restore must tell
"was not there" from "was not copied".
"""

import hashlib
from collections.abc import Iterator

from callboard.tasks.history.values import Change, Skipped

Manifest = dict[bytes, bytes]

IGNORED = b"-"
ABSENT = b"x"  # A file outside the workspace that is tracked, and does not exist.
SKIPPED = b"?"  # Followed by the size, a space and the reason.
FILE, LINK, FOLDER = b"10", b"12", b"04"
CONTENT = (FILE, LINK)
HELD = (FILE, LINK, FOLDER)
UNKNOWN = (IGNORED, SKIPPED)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def held(mode: int, content_digest: bytes = b"") -> bytes:
    return b"%06o%s" % (mode, content_digest)


def mode_of(entry: bytes) -> int:
    return int(entry[2:6], 8)


def digest_of(entry: bytes) -> bytes:
    return entry[6:]


def skipped(size: int, why: str) -> bytes:
    return b"%s%d %s" % (SKIPPED, size, why.encode())


def as_skipped(path: bytes, entry: bytes) -> Skipped:
    size, _, why = entry[1:].partition(b" ")
    return Skipped(shown(path), int(size), why.decode())


def shown(path: bytes) -> str:
    return path.decode(errors="backslashreplace") or "."


def is_outside(path: bytes) -> bool:
    return path.startswith(b"/")


def parents(path: bytes) -> Iterator[bytes]:
    """Nearest first, without the root."""
    while path := path.rpartition(b"/")[0]:
        yield path


def unknown(manifest: Manifest, path: bytes) -> bytes | None:
    """The entry that kept `path` from being copied: its own, or that of a folder above it."""
    for each in (path,) if is_outside(path) else (path, *parents(path), b""):
        if (entry := manifest.get(each, b"")).startswith(UNKNOWN):
            return entry
    return None


def delta(old: Manifest, new: Manifest) -> Manifest:
    """The entries that differ, with an empty one for each path that is gone."""
    entries = {path: entry for path, entry in new.items() if old.get(path) != entry}
    return entries | dict.fromkeys(old.keys() - new.keys(), b"")


def changes(old: Manifest, new: Manifest, differing: Manifest) -> dict[bytes, Change]:
    """Sorted. A folder that comes or goes is listed only if nothing inside it says so already."""
    found: dict[bytes, Change] = {}
    implied: set[bytes] = set()
    for path in sorted(differing, reverse=True):
        before, after = old.get(path, b""), new.get(path, b"")
        if before.startswith(CONTENT) or after.startswith(CONTENT):
            kinds: tuple[bytes, ...] = CONTENT
            name = shown(path)
        else:
            kinds, name = (FOLDER,), shown(path) + "/"
        was, now = before.startswith(kinds), after.startswith(kinds)
        if was and now:
            found[path] = Change(name, "changed")
        elif path in implied and kinds is not CONTENT:
            continue
        elif now:
            found[path] = Change(name, "added")
        elif was and not unknown(new, path) and (after or not is_outside(path)):
            found[path] = Change(name, "removed")
        else:
            continue
        implied.update(parents(path))
    return dict(reversed(found.items()))
