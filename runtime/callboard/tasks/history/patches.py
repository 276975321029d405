"""A unified diff of bounded size, which says what it leaves out.

Lines that start with `#` give changes of mode, and name what was left out.
"""

import io
from collections.abc import Callable

from callboard.kernel.diffs import hunks
from callboard.tasks.history.manifests import CONTENT, HELD, LINK, Manifest, digest_of, mode_of
from callboard.tasks.history.values import MAX_LISTED, Change

MAX_PATCH_BYTES = 64_000
MAX_TEXT_BYTES = 500_000

Load = Callable[[bytes, bytes], bytes]


def patch(
    changes: dict[bytes, Change], old: Manifest, new: Manifest, load_old: Load, load_new: Load
) -> str:
    parts: list[str] = []
    room = MAX_PATCH_BYTES
    for path, change in changes.items():
        before, after = old.get(path, b""), new.get(path, b"")
        name = change.path if change.path.isprintable() else repr(change.path)
        text = ""
        if not (before.startswith(HELD) and after.startswith(HELD)):
            text = f"# {name}: {change.how}\n"
        elif before[:6] != after[:6]:
            text = f"# {name}: {_kind(before)} became {_kind(after)}\n"
        if digest_of(before) != digest_of(after):
            a = load_old(path, before) if before.startswith(CONTENT) else None
            b = load_new(path, after) if after.startswith(CONTENT) else None
            text += _compared(name, a, b)
        if len(text.encode()) > room:
            text = f"# {name}: {change.how}; left out, as the patch would be too long\n"
        room -= len(text.encode())
        if room < 0 or len(parts) == MAX_LISTED:
            parts.append(f"# {len(changes) - len(parts):,} more changes are left out\n")
            break
        parts.append(text)
    return "".join(parts)


def _kind(entry: bytes) -> str:
    if entry.startswith(LINK):
        return "a link"
    return f"a {'file' if entry.startswith(CONTENT) else 'folder'} of mode {mode_of(entry):o}"


def _compared(name: str, old: bytes | None, new: bytes | None) -> str:
    sides = old or b"", new or b""
    too_large = f"# {name}: left out, as it is too large to compare\n"
    if max(map(len, sides)) > MAX_TEXT_BYTES:
        return too_large
    if any(b"\0" in side for side in sides):
        return f"# {name}: left out, as it is binary\n"
    found = hunks(*(io.BytesIO(side).readlines() for side in sides))
    if found is None:
        return too_large
    lines = []
    for hunk in found:
        lines.append(f"{hunk.heading}\n".encode())
        lines += [mark.encode() + line for mark, line in hunk.lines]
    if not lines:
        return ""
    unended = b"\n\\ No newline at end of file\n"
    body = b"".join(line if line.endswith(b"\n") else line + unended for line in lines)
    source = "/dev/null" if old is None else "a/" + name.lstrip("/")
    target = "/dev/null" if new is None else "b/" + name.lstrip("/")
    return f"--- {source}\n+++ {target}\n{body.decode(errors='backslashreplace')}"
