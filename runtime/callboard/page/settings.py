from typing import ClassVar

from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.operations import Request
from callboard.page.events import Preferences, SettingsChanged, SettingsSaved
from callboard.page.state import Settings

_ID = "settings-1"


@frozen
class SettingsInfo:
    revision: int
    preferences: Preferences


def current(core: Core) -> SettingsInfo:
    saved = core.entities.find(Settings, _ID)
    return (
        SettingsInfo(saved.revision, saved.preferences) if saved else SettingsInfo(0, Preferences())
    )


class SaveSettings(Request[SettingsInfo]):
    """Replace the page's settings, if they are still at the `revision` that you read."""

    op: ClassVar[str] = "page.save_settings"
    revision: int
    preferences: Preferences


def save_settings(core: Core, request: SaveSettings) -> SettingsInfo:
    now = current(core)
    if request.revision != now.revision:
        raise StaleError(
            f"The settings have been changed elsewhere: they are at revision {now.revision}, not "
            f"{request.revision}. Nothing was saved; look at them again."
        )
    if request.preferences != now.preferences:
        core.emit((SettingsChanged if now.revision else SettingsSaved)(_ID, request.preferences))
    return current(core)
