"""Finding the agent that a name means."""

import shlex

from callboard.acp.adapter import Adapter
from callboard.kernel.errors import InvalidInputError


def adapter_named(rest: str) -> Adapter:
    """`rest` is what follows `acp:`."""
    try:
        argv = tuple(shlex.split(rest))
    except ValueError as error:
        raise InvalidInputError(f"'acp:{rest}' is not a command line: {error}.") from None
    if not argv:
        raise InvalidInputError("After 'acp:' comes an agent's name, or a command line.")
    return Adapter(argv)
