"""Loads features into a core: at the open those that its store needs, and the rest on first use."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from callboard.kernel.feature import Feature, Service
from callboard.kernel.manifest import Manifest, likeliest_first
from callboard.kernel.operations import Operation

if TYPE_CHECKING:
    from callboard.kernel.core import Core


class Loadout:
    """Which of the listed features one core has, in the order of the list."""

    def __init__(
        self,
        core: "Core",
        listed: Sequence[Feature | Manifest],
        spoil: Callable[[BaseException], None],
    ) -> None:
        self._core, self._listed, self._spoil = core, listed, spoil
        self.operations: set[Operation[..., Any, Any]] = set()
        self._named: dict[str, Operation[..., Any, Any]] = {}
        self.services: dict[type[Service], Service] = {}
        self._manifests = [each for each in listed if isinstance(each, Manifest)]
        self._absent = [*self._manifests]

    def take_at_open(self, stored: Callable[[str], int]) -> list[Feature]:
        """`stored` counts the streams of a kind that the store has ever had."""
        self._take([each for each in self._absent if each.eager or any(map(stored, each.kinds))])
        return self._loaded()

    def load_until(self, found: Callable[[], bool], near: type = object) -> None:
        """Bring in absent features one by one, beginning with the home of the class `near`."""
        for group in likeliest_first(self._absent, near.__module__):
            if found():
                return
            features = self._take([group])
            try:
                self._core.entities.add([kind for each in features for kind in each.entities])
                self.install(features)
            except BaseException as error:
                self._spoil(error)  # Half a group is of no use.
                raise

    def operation_named(self, name: str) -> "Operation[..., Any, Any] | None":
        """Its feature joins if need be."""

        def is_found() -> bool:
            if name not in self._named:
                self._named = {each.name: each for each in self.operations}
            return name in self._named

        if not is_found():
            self.load_until(is_found)
        return self._named.get(name)

    def install(self, features: list[Feature]) -> None:
        """Build their services, and have each recover."""
        self.operations |= {op for each in features for op in each.operations}
        new = [service for each in features for service in each.services]
        self.services = dict(self.services)  # It may be being iterated.
        for cls in new:
            built = cls(self._core)
            self.services[cls] = built
        order = (cls for each in self._loaded() for cls in each.services)
        self.services = {cls: self.services[cls] for cls in order if cls in self.services}
        with self._core.step():
            for cls in new:
                self.services[cls].recover()

    async def catch_up(self) -> None:
        """Let the services read what they need from the disk, before any call is served."""
        try:
            for service in self.services.values():
                await service.catch_up()
        except BaseException:
            await self._core.supervisor.aclose()
            raise

    def _take(self, wanted: list[Manifest]) -> list[Feature]:
        """Import those that are absent, with all that must join with them, and count them in."""
        for each in wanted:
            wanted += [
                other
                for other in self._absent
                if other not in wanted
                and (other.name in (*each.needs, each.extends) or other.extends == each.name)
            ]
        features = [each.loaded for each in self._absent if each in wanted]
        self._absent = [each for each in self._absent if each not in wanted]
        return features

    def _loaded(self) -> list[Feature]:
        present = (each for each in self._listed if each not in self._absent)
        return [each.loaded if isinstance(each, Manifest) else each for each in present]

    def place_of(self, reaction: Callable[..., object]) -> int:
        """Where in the list the feature that defines it stands. After them all, if none does."""
        while isinstance(reaction, partial):
            reaction = reaction.func
        homes = (f"{reaction.__module__}.".startswith(f"{m.package}.") for m in self._manifests)
        return next((place for place, is_home in enumerate(homes) if is_home), len(self._listed))
