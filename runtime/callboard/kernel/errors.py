"""One base class, and a subclass wherever a caller would react differently."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple


class CallboardError(Exception):
    """Callboard refused or failed. The message says why, and what to do."""

    code: ClassVar[str] = "error"


class InvalidInputError(CallboardError, ValueError, TypeError):
    """An argument is wrong, or past a limit. Nothing was saved."""

    code = "invalid_input"


class Problem(NamedTuple):
    path: tuple[str | int, ...]
    """The parameter, as the caller named it, then the fields and places inside it."""
    message: str

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}" if self.path else self.message


class ArgumentsError(InvalidInputError):
    """Says which arguments are wrong, so that a surface can call them by its own names."""

    def __init__(self, operation: str, problems: Sequence[Problem]) -> None:
        super().__init__(f"Invalid {operation}. {'; '.join(map(str, problems))}.")
        self.operation, self.problems = operation, problems

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.operation, self.problems)


class NotFoundError(CallboardError, LookupError):
    """An id or a name matches nothing in the store."""

    code = "not_found"


class KeyConflictError(CallboardError):
    """A key already names live work that has other arguments.

    Arguments are compared by value, so `1` and `True` differ, as do dicts in another order. The
    order of a set is not compared, nor whether an object inside a set or a large part of an
    argument is also found outside it. Arguments that have no plain value are compared like this:

    - A class or a top-level function, by its module and name. A local class, also by its public
      constants. A local function, also by its defaults and closure. A lambda, also by its code.
    - A method, by its name and the object that it is bound to.
    - A path or an open file, by its path and how far it has been read.
    - A lock, an event or the like, by its class alone. A handle, by its id and name.
    - Any other object, by its class and all its attributes, or by what it gives to `pickle`.
    """

    code = "key_conflict"


class BudgetError(CallboardError):
    """A tree of agents has reached a limit. What it has done so far stays readable."""

    code = "budget"


class StaleError(CallboardError):
    """What the caller meant to change has changed since it looked. Nothing was saved."""

    code = "stale"


class StoreError(CallboardError):
    """The store cannot be opened, read or written. What the call asked for was not saved."""

    code = "store"


class StoreTakenError(StoreError):
    """Another runtime owns the store, and cannot be attached to."""


class ReloadError(CallboardError):
    """The events that a watcher asked for are not there. It must start again from a snapshot."""

    code = "reload"


class BugError(CallboardError):
    """A fault in Callboard. Asking again is unlikely to help."""

    code = "bug"


CLOSED = "This runtime is closed. Use its handles inside the block that opened it."
CODES = {
    cls.code: cls
    for cls in (
        CallboardError,
        InvalidInputError,
        NotFoundError,
        KeyConflictError,
        StoreError,
        ReloadError,
        StaleError,
        BudgetError,
        BugError,
    )
}


def from_wire(code: str, message: str) -> CallboardError:
    return CODES.get(code, CallboardError)(message)
