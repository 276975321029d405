from typing import Any, NamedTuple


class Launcher(NamedTuple):
    """Where a group block puts its jobs."""

    client: Any
    session: str
    fixed: Any
