"""The entries of a thread's log. They name each value by the digest of its piece."""

from dataclasses import dataclass

from attrs import frozen

from callboard.kernel.events import Event


@dataclass(frozen=True, slots=True)  # They also arrive in requests, and pydantic checks these.
class Checkpoint:
    """A graph's state between two of its steps."""

    namespace: str
    id: str
    parent: str | None
    body: str
    """All of it but the values of its channels."""
    metadata: str
    values: dict[str, str]
    """By channel."""


@dataclass(frozen=True, slots=True)
class Writes:
    """What one task has written in the step after a checkpoint."""

    namespace: str
    checkpoint: str
    task: str
    path: str
    values: list[tuple[int, str, str]]
    """Each has its slot, its channel and its value. Only a negative slot is ever written over."""


@frozen
class ThreadMade(Event):
    tag = "thread.made"
    lineage: str
    name: str


@frozen
class ThreadSaved(Event):
    tag = "thread.saved"
    pieces: dict[str, str]
    """By digest, those that the thread did not have."""
    checkpoint: Checkpoint | None = None
    writes: Writes | None = None
    visit: str | None = None
    """The one that saved it, if a workflow did."""


@frozen
class ThreadVisited(Event):
    """A workflow is about to run a graph on it, or to read it. A replay sees it as of this."""

    tag = "thread.visited"
    job: str
    visit: str
    under: str | None = None
    """For a graph that runs in a node of another, the visit of that other."""
