"""Codex: a table in `config.toml`."""

import os
from collections.abc import Mapping
from pathlib import Path

from callboard.mcp.setup.entry import ConfigEntry

NEXT = "Start `codex` here, and trust the project when it asks: until then it ignores this file."


def entries(project: Path | None, flags: Mapping[str, str]) -> list[ConfigEntry]:
    personal = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    folder = project / ".codex" if project else personal
    return [ConfigEntry(folder / "config.toml", ("mcp_servers",), flags, forwarded="env_vars")]
