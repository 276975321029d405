"""What a history answers. Bytes of a name that are not UTF-8 appear as backslash escapes."""

from typing import Literal

from attrs import Factory, frozen

MAX_LISTED = 200


@frozen
class Change:
    """`path` is relative to the workspace, or absolute if outside it. A folder's ends in `/`."""

    path: str
    how: Literal["added", "changed", "removed"]


@frozen
class Skipped:
    path: str
    size: int
    why: str


@frozen
class Version:
    """`changed` counts every change. The lists are cut at MAX_LISTED."""

    number: int
    at: float
    by: str
    summary: str
    files: int
    changed: int
    changes: list[Change]
    skipped: list[Skipped]
    ignored: list[str] = Factory(list)
    """What was left out because Git ignores it, shallowest first. A folder ends in `/`."""


@frozen
class Diff:
    """`changes` is cut at MAX_LISTED. `patch` is a unified diff that says what it leaves out."""

    changed: int
    changes: list[Change]
    patch: str


@frozen
class Restored:
    """`left` is what the restore could not or would not touch."""

    changes: list[Change]
    left: list[Skipped]


@frozen
class Limits:
    names: int = 100_000
    file_bytes: int = 20_000_000
    new_bytes: int = 200_000_000
