"""Features as a core has them, once their manifests are loaded."""

from typing import TYPE_CHECKING, Any

from attrs import Factory, define, frozen

if TYPE_CHECKING:
    from callboard.kernel.core import Core
    from callboard.kernel.events import Entity
    from callboard.kernel.operations import Operation
    from callboard.kernel.slices import Sliced


@define
class Sweep:
    """A pruning in the making. Services take out of `doomed` whatever they still need."""

    candidates: dict[str, list[str]]
    """All that was doomed at first, by kind."""
    doomed: set[str]
    run: str | None
    """The run that asks."""
    everything: bool
    """Whether to drop even what an unfinished run could still use."""
    kept: set[str] = Factory(set)
    """What was spared only because `everything` is false."""
    parts: dict[str, str] = Factory(dict)
    """Streams that go only if another goes, each with that other."""

    def doomed_of(self, kind: type["Entity"]) -> list[str]:
        return [id for id in self.candidates.get(kind.kind, ()) if id in self.doomed]


class Service:
    """A feature's timers, queues and actors: all that is rebuilt from the entities on an open."""

    card_in_brief = False
    """Whether a handoff's brief repeats its part of the context card."""

    def __init__(self, core: "Core") -> None:
        self.core = core

    def recover(self) -> None:
        """Pick up the live entities. Runs in a step, once every service loaded with it exists."""

    async def catch_up(self) -> None:
        """After `recover`, and before any call: the part of it that reads files, in a thread.

        It is not called for a feature that joins a running core, which has no entities yet.
        """

    def prepare_card(self, lineage: str) -> None:
        """Ask `core.readings` for what `card` will need, while the step has emitted nothing."""

    def card(self, lineage: str) -> list[str]:
        """This feature's sections of a lineage's context card, each bounded."""
        return []

    def is_busy(self) -> bool:
        """Whether there is live work, for which a daemon should stay."""
        return False

    def has_work_to_start(self) -> bool:
        """Whether some of it would stand still with no owner to start it."""
        return False

    def protect(self, sweep: Sweep) -> "Sliced[None] | None":
        """Spare what is settled but still needed, in slices if that means reading much."""
        return None

    def before_removal(self, sweep: Sweep) -> "Sliced[None] | None":
        """What is doomed will go. Add what goes with it, and forget what is remembered of it."""
        return None

    async def discard(self) -> None:
        """Delete the files of streams whose pruning is committed."""


@frozen
class Feature:
    entities: tuple[type["Entity"], ...]
    operations: tuple["Operation[..., Any, Any]", ...]
    services: tuple[type[Service], ...] = ()
