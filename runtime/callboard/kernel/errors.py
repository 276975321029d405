"""One base class, and a subclass wherever a caller would react differently."""

from typing import ClassVar


class CallboardError(Exception):
    """Callboard refused or failed. The message says why, and what to do."""

    code: ClassVar[str] = "error"


class InvalidInputError(CallboardError, ValueError, TypeError):
    """An argument is wrong, or past a limit. Nothing was saved."""

    code = "invalid_input"


class NotFoundError(CallboardError, LookupError):
    """An id or a name matches nothing in the store."""

    code = "not_found"


class KeyConflictError(CallboardError):
    """A key already names live work that has other arguments."""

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


CLOSED = "This runtime is closed. Use its handles inside the block that opened it."
CODES = {
    cls.code: cls
    for cls in (
        CallboardError, InvalidInputError, NotFoundError, KeyConflictError, StoreError, ReloadError,
        StaleError, BudgetError,
    )
}  # fmt: skip


def from_wire(code: str, message: str) -> CallboardError:
    return CODES.get(code, CallboardError)(message)
