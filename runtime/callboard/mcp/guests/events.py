from attrs import frozen

from callboard.kernel.events import Event


@frozen
class GuestArrived(Event):
    tag = "guest.arrived"
    lineage: str
    client: str
    project: str
    made: bool
    """Whether a client made the lineage, and did not only name one that was there."""
    named: bool
    """Whether a person chose its name, so that it is nobody's by default."""


@frozen
class GuestEntered(Event):
    tag = "guest.entered"
    runs: tuple[str, ...]
    """All that now hold it. With none, a host's hook has reserved it for that host's server."""
    client: str
    host_session: str | None
    host_pid: int | None
    host_birth: str | None = None
    """Tells the host from a later process with its pid."""


@frozen
class GuestLeft(Event):
    tag = "guest.left"
    run: str
