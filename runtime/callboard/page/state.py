from typing import Self

from attrs import define

from callboard.kernel.events import Entity, Listing
from callboard.page.events import Preferences, SettingsChanged, SettingsSaved


@define
class PageSettings(Entity):
    """A store has at most one."""

    kind = "settings"
    events = (SettingsSaved, SettingsChanged)
    prunable = False

    preferences: Preferences
    revision: int = 1

    @classmethod
    def create(cls, event: SettingsSaved, seq: int, at: float) -> Self:
        return cls(event.id, event.preferences)

    def apply(self, event: SettingsChanged, seq: int, at: float) -> None:
        self.preferences, self.revision = event.preferences, self.revision + 1

    def listing(self) -> Listing:
        return Listing(False, "saved")
