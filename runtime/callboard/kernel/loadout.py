"""The features that one core has taken in so far."""

from collections.abc import Callable, Sequence
from functools import partial

from callboard.kernel.feature import Feature
from callboard.kernel.manifest import Manifest


class Loadout:
    """Which of the listed features one core has, in the order of the list."""

    def __init__(self, listed: Sequence[Feature | Manifest]) -> None:
        self._listed = listed
        self._manifests = [each for each in listed if isinstance(each, Manifest)]
        self.absent = [*self._manifests]

    def take_at_open(self, stored: Callable[[str], int]) -> list[Feature]:
        """`stored` counts the streams of a kind that the store has ever had."""
        self.take([each for each in self.absent if each.eager or any(map(stored, each.kinds))])
        return self.loaded()

    def take(self, wanted: list[Manifest]) -> list[Feature]:
        """Import those that are absent, with all that must join with them, and count them in."""
        for each in wanted:
            wanted += [
                other
                for other in self.absent
                if other not in wanted
                and (other.name in (*each.needs, each.extends) or other.extends == each.name)
            ]
        features = [each.loaded for each in self.absent if each in wanted]
        self.absent = [each for each in self.absent if each not in wanted]
        return features

    def loaded(self) -> list[Feature]:
        present = (each for each in self._listed if each not in self.absent)
        return [each.loaded if isinstance(each, Manifest) else each for each in present]

    def place_of(self, reaction: Callable[..., object]) -> int:
        """Where in the list the feature that defines it stands. After them all, if none does."""
        while isinstance(reaction, partial):
            reaction = reaction.func
        homes = (f"{reaction.__module__}.".startswith(f"{m.package}.") for m in self._manifests)
        return next((place for place, is_home in enumerate(homes) if is_home), len(self._listed))
