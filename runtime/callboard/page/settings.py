from attrs import frozen

from callboard.kernel.core import Core
from callboard.kernel.errors import StaleError
from callboard.kernel.operations import operation
from callboard.page.events import Preferences, SettingsChanged, SettingsSaved
from callboard.page.state import PageSettings

_ID = "settings-1"


@frozen
class SettingsInfo:
    revision: int
    preferences: Preferences


def current(core: Core) -> SettingsInfo:
    saved = core.entities.find(PageSettings, _ID)
    return (
        SettingsInfo(saved.revision, saved.preferences) if saved else SettingsInfo(0, Preferences())
    )


@operation("page.save_settings")
def save_settings(core: Core, *, revision: int, preferences: Preferences) -> SettingsInfo:
    """Replace the page's settings, if they are still at the `revision` that you read."""
    now = current(core)
    if revision != now.revision:
        raise StaleError(
            f"The settings have been changed elsewhere: they are at revision {now.revision}, not "
            f"{revision}. Nothing was saved; look at them again."
        )
    if preferences != now.preferences:
        core.emit((SettingsChanged if now.revision else SettingsSaved)(_ID, preferences))
    return current(core)
