"""What a feature declares to the kernel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from attrs import Factory, define, frozen

from callboard.kernel.events import Entity
from callboard.kernel.operations import AnyOperation

if TYPE_CHECKING:
    from callboard.kernel.core import Core


@define
class Sweep:
    """A pruning in the making. Services take out of `doomed` whatever they still need."""

    doomed: set[str]
    run: str | None
    """The run that asks."""
    everything: bool
    """Whether to drop even what an unfinished run could still use."""
    kept: set[str] = Factory(set)
    """What was spared only because `everything` is false."""


class Service:
    """A feature's timers, queues and actors: all that is rebuilt from the entities on an open."""

    card_in_brief = False
    """Whether a handoff's brief repeats its part of the context card."""

    def __init__(self, core: "Core") -> None:
        self.core = core

    def recover(self) -> None:
        """Pick up the live entities. Runs in a step, once every service loaded with it exists."""

    def card(self, lineage: str) -> list[str]:
        """This feature's sections of a lineage's context card, each bounded."""
        return []

    def is_busy(self) -> bool:
        """Whether there is live work, for which a daemon should stay."""
        return False

    def has_work_to_start(self) -> bool:
        """Whether some of it would stand still with no owner to start it."""
        return False

    def protect(self, sweep: Sweep) -> None:
        """Spare what is settled but still needed."""

    async def discard(self) -> None:
        """Delete the files of streams whose pruning is committed."""


@frozen
class Feature:
    entities: tuple[type[Entity], ...]
    operations: tuple[AnyOperation, ...]
    services: tuple[type[Service], ...] = ()


@frozen
class Deferred:
    """Features that are imported, and join a core, together and only when one is needed.

    That is when the store has held one of their kinds, or when one of their requests, services
    or wait leaves is asked for. Until then they hear no event, and are on no context card. They
    may join in the middle of a step, so with no entities of their own they must emit nothing.
    """

    paths: str
    """Each is `module:NAME` within `callboard`, with spaces between."""
    kinds: str = ""
    """Of all their entities, with spaces between."""
    needs: tuple["Deferred", ...] = ()
    """Those that must have joined first."""

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(resolve_name(f"callboard.{path}") for path in self.paths.split())

    def is_home_of(self, cls: type) -> bool:
        packages = (path.rpartition(".")[0] for path in self.paths.split())
        return any(cls.__module__.startswith(f"callboard.{each}.") for each in packages)


class Loadout:
    """Which of the listed features one core has, in the order of the list."""

    def __init__(self, listed: Sequence[Feature | Deferred]) -> None:
        self._listed = listed
        self.absent: list[Feature | Deferred] = list(listed)

    def take_at_open(self, stored: Callable[[str], int]) -> list[Feature]:
        """`stored` counts the streams of a kind that the store has ever had."""
        return self.take(
            [f for f in self._listed if isinstance(f, Feature) or any(map(stored, f.kinds.split()))]
        )

    def take(self, wanted: list[Feature | Deferred]) -> list[Feature]:
        """Import those that are absent, with all that they need, and count them in."""
        for each in wanted:
            wanted += each.needs if isinstance(each, Deferred) else ()
        features = list(unfold(each for each in self.absent if each in wanted))
        self.absent = [each for each in self.absent if each not in wanted]
        return features

    def loaded(self) -> Iterator[Feature]:
        return unfold(each for each in self._listed if each not in self.absent)


def unfold(listed: Iterable[Feature | Deferred]) -> Iterator[Feature]:
    """Imports each deferred group as it comes to it."""
    for each in listed:
        yield from each.features if isinstance(each, Deferred) else (each,)


def likeliest_first(listed: Iterable[Feature | Deferred], cls: type) -> list[Feature | Deferred]:
    """The order in which to look for a request or a service, so as to import the least."""
    return sorted(listed, key=lambda each: isinstance(each, Deferred) and not each.is_home_of(cls))
