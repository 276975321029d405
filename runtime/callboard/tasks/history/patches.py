"""A unified diff of bounded size, which says what it leaves out."""

import difflib
import io
from collections.abc import Callable

from callboard.tasks.history.manifests import CONTENT, HELD, LINK, Manifest, digest_of, mode_of
from callboard.tasks.history.values import MAX_LISTED, Change

MAX_PATCH_BYTES = 64_000
MAX_TEXT_BYTES = 500_000
MAX_LINES = 3_000  # From a file's first difference to its last: difflib is quadratic in them.
_CONTEXT = 3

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
    a, b = (io.BytesIO(side).readlines() for side in sides)
    start = max(_shared(a, b) - _CONTEXT, 0)
    a, b = a[start:], b[start:]
    if (end := min(_shared(a[::-1], b[::-1]), min(len(a), len(b)) - _shared(a, b))) > _CONTEXT:
        a, b = a[: _CONTEXT - end], b[: _CONTEXT - end]
    if min(len(a), len(b)) > MAX_LINES:
        return too_large
    lines = []
    for group in difflib.SequenceMatcher(None, a, b).get_grouped_opcodes(_CONTEXT):
        was = _span(start + group[0][1], start + group[-1][2])
        now = _span(start + group[0][3], start + group[-1][4])
        lines.append(f"@@ -{was} +{now} @@\n".encode())
        for tag, a1, a2, b1, b2 in group:
            if tag == "equal":
                lines += [b" " + line for line in a[a1:a2]]
            else:
                lines += [b"-" + line for line in a[a1:a2]] + [b"+" + line for line in b[b1:b2]]
    if not lines:
        return ""
    unended = b"\n\\ No newline at end of file\n"
    body = b"".join(line if line.endswith(b"\n") else line + unended for line in lines)
    source = "/dev/null" if old is None else "a/" + name.lstrip("/")
    target = "/dev/null" if new is None else "b/" + name.lstrip("/")
    return f"--- {source}\n+++ {target}\n{body.decode(errors='backslashreplace')}"


def _shared(a: list[bytes], b: list[bytes]) -> int:
    """How many lines both start with."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
