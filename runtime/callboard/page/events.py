from dataclasses import dataclass
from typing import Literal

from attrs import frozen

from callboard.kernel.events import Event

Section = Literal[
    "attention",
    "since",
    "graph",
    "activity",
    "groups",
    "waits",
    "runs",
    "jobs",
    "subagents",
    "tickets",
    "mail",
]


@dataclass(frozen=True, slots=True)
class Preferences:
    hidden: tuple[Section, ...] = ()
    finished_rows: bool = True
    restore_layout: bool = True
    follow_output: bool = True
    theme: Literal["system", "light", "dark"] = "system"


@frozen
class SettingsSaved(Event):
    tag = "settings.saved"
    preferences: Preferences


@frozen
class SettingsChanged(Event):
    tag = "settings.changed"
    preferences: Preferences
