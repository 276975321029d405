"""How an operation says which handle's method it is. `scripts/generate` writes the method."""

from collections.abc import Callable, Mapping
from typing import TypeVar

T = TypeVar("T")


def method(
    *names: str,
    doc: str | None = None,
    returns: str | None = None,
    spread: str | None = None,
    without: tuple[str, ...] = (),
    rename: Mapping[str, str] | None = None,
    fixed: Mapping[str, object] | None = None,
) -> Callable[[T], T]:
    """Mark an operation. The generator reads the mark as text, so every value is a literal.

    Args:
        names: Each such as "Task.read".
        doc: What the method does, where the operation's own words do not fit.
        returns: The handle in which to wrap the reply, or "None" to drop the reply.
        spread: A list that the method takes as `*arguments`.
        without: Arguments that the method leaves at their defaults.
        rename: The method's names for arguments. The handle supplies none of these.
        fixed: Arguments that always have these values.
    """
    return lambda operation: operation
