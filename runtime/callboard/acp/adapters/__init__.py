"""The agents whose modes and habits we know, and finding the one that a name means."""

import shlex
from pathlib import PurePosixPath

from callboard.acp.adapter import Adapter
from callboard.acp.adapters.claude import Claude
from callboard.acp.adapters.codex import Codex
from callboard.acp.adapters.gemini import Gemini
from callboard.acp.adapters.opencode import Opencode
from callboard.kernel.errors import InvalidInputError

KNOWN: dict[str, type[Adapter]] = {
    "claude": Claude,
    "codex": Codex,
    "opencode": Opencode,
    "gemini": Gemini,
}


def adapter_named(rest: str) -> Adapter:
    """`rest` is what follows `acp:`, a known name or a command line."""
    if kind := KNOWN.get(rest):
        return kind(kind.command)
    try:
        argv = tuple(shlex.split(rest))
    except ValueError as error:
        raise InvalidInputError(f"'acp:{rest}' is not a command line: {error}.") from None
    if not argv:
        raise InvalidInputError(f"After 'acp:' comes {', '.join(KNOWN)}, or a command line.")
    # Started by its path, or by npx, a known agent needs its mode set all the same.
    programs = {PurePosixPath(word).name.partition("@")[0] for word in argv}
    for kind in KNOWN.values():
        if programs & {kind.command[0], PurePosixPath(kind.package).name}:
            return kind(argv)
    return Adapter(argv)
