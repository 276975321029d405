"""opencode: an entry in whichever of its config files is in use."""

import os
from collections.abc import Mapping
from pathlib import Path

from callboard.mcp.setup.document import Keys
from callboard.mcp.setup.entry import ConfigEntry
from callboard.mcp.setup.files import load

NEXT = "Start `opencode` here."
_NAMES = ("opencode.jsonc", "opencode.json")


def entries(project: Path | None, flags: Mapping[str, str]) -> list[ConfigEntry]:
    """One for each file that exists, with the one that opencode prefers first."""
    personal = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
    folders = [project / ".opencode", project] if project else [personal]
    paths = [folder / name for folder in folders for name in _NAMES]
    found = [path for path in paths if os.path.exists(path)] or paths[-1:]
    return [ConfigEntry(path, _table(path), flags, "local", one_array=True) for path in found]


def _table(path: Path) -> Keys:
    """Version 2 lists them a level down. In version 1, `servers` could be a server's name."""
    servers = load(path).get("mcp", "servers")
    if isinstance(servers, dict) and all(isinstance(each, dict) for each in servers.values()):
        return ("mcp", "servers")
    return ("mcp",)
