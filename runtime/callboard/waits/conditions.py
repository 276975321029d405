"""What can be waited on: a handle, an id, a leaf, or a condition over any of these."""

from collections.abc import Iterable
from itertools import islice
from typing import Protocol

from pydantic import ValidationError

from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import explain
from callboard.waits.events import Mode
from callboard.waits.plan import Condition
from callboard.waits.state import MAX_LEAVES


class Handle(Protocol):
    @property
    def id(self) -> str: ...


Target = Handle | str | Condition


def timer(seconds: float) -> str:
    """A leaf that settles `seconds` after its wait is made, across restarts too."""
    return f"timer:{seconds}"


def signal(name: str) -> str:
    """A leaf that settles when a signal with this `name` is sent, even one sent earlier."""
    return f"signal:{name}"


def any_of(*targets: Target, count: int | None = None, successes: bool = False) -> Condition:
    """A condition that is met when the first of its targets has settled.

    Args:
        targets: Handles, ids, leaves or other conditions.
        count: Need so many of them, and not just one.
        successes: Count only those that succeed.

    Raises:
        InvalidInputError: An argument is not valid.
    """
    return condition(targets, "any", count=count, successes=successes)


def all_of(*targets: Target, fail_fast: bool = False) -> Condition:
    """A condition that is met when all its targets have settled.

    Args:
        targets: Handles, ids, leaves or other conditions.
        fail_fast: It is also met, as a failure, when the first of them fails.

    Raises:
        InvalidInputError: An argument is not valid.
    """
    return condition(targets, "all", fail_fast=fail_fast)


def condition(
    targets: Iterable[Target | Iterable[Target]],
    mode: Mode,
    *,
    count: int | None = None,
    successes: bool = False,
    fail_fast: bool = False,
) -> Condition:
    leaves = [t if isinstance(t, Condition) else id_of(t) for t in flatten(targets)]
    try:
        return Condition(
            targets=leaves, mode=mode, count=count, successes=successes, fail_fast=fail_fast
        )
    except ValidationError as error:
        raise InvalidInputError(explain("wait", error)) from None


def flatten(targets: Iterable[object]) -> list[object]:
    """`wait(jobs)` means the same as `wait(*jobs)`. An endless iterator is cut past the limit."""
    flat: list[object] = []
    for target in targets:
        single = isinstance(target, str | bytes | Condition) or hasattr(target, "id")
        if isinstance(target, Iterable) and not single:
            flat += islice(target, MAX_LEAVES + 1)
        else:
            flat.append(target)
    return flat


def ids_of(handles: Iterable[object]) -> list[str]:
    return [id_of(each) for each in flatten(handles)]


def id_of(target: object) -> str:
    if isinstance(id := getattr(target, "id", target), str):
        return id
    hint = " Did you forget to await it?" if hasattr(target, "__await__") else ""
    raise InvalidInputError(f"A {type(target).__name__} is not a job, a group or an id.{hint}")
