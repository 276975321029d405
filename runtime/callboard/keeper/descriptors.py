"""Each running command costs the keeper up to three descriptors, and the OS limits those."""

import resource

from callboard.keeper import MAX_COMMANDS

_EACH = 3
_SPARE = 64


def capacity() -> int:
    """How many commands a keeper started by this process can run at once."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return MAX_COMMANDS if hard < 0 else max(1, min(MAX_COMMANDS, (hard - _SPARE) // _EACH))


def reserve(commands: int) -> None:
    """Raise our limit only when it binds, because commands inherit it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < commands * _EACH + _SPARE:
        wanted = MAX_COMMANDS * _EACH + _SPARE
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard)
        )
