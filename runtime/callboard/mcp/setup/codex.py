"""Codex: a table in `config.toml`."""

import os
from collections.abc import Mapping
from pathlib import Path

from callboard.mcp.setup.entry import Entry

NEXT = "Start `codex` here, and trust the project when it asks: until then it ignores this file."


def entries(project: Path | None, flags: Mapping[str, str]) -> list[Entry]:
    personal = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    folder = project / ".codex" if project else personal
    return [Entry(folder / "config.toml", ("mcp_servers",), flags)]
