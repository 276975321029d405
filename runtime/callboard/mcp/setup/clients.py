"""The clients that we can set up, and the changes that each takes."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from callboard.mcp.setup import claude, codex, opencode
from callboard.mcp.setup.entry import ConfigEntry
from callboard.mcp.setup.files import FileChange, blamed, load
from callboard.mcp.setup.plan import adding, removing


class ClientSetup(NamedTuple):
    """Wherever a project is asked for, None means the person's own config."""

    entries: Callable[[Path | None, Mapping[str, str]], list[ConfigEntry]]
    next_step: str
    has_hooks: bool = False
    reads_only_json: bool = False

    def install(
        self, project: Path | None, flags: Mapping[str, str], *, hooks: bool
    ) -> Iterator[FileChange]:
        entries = self.entries(project, flags)
        entry = next((each for each in entries if load(each.path).get(*each.keys)), entries[0])
        yield from adding(entry, private=project is None)
        if self.has_hooks:
            with blamed(entry.path):
                edit = claude.Hooks(project, entry.words(load(entry.path)))
            yield from adding(edit, private=project is None) if hooks else removing(edit)

    def remove(self, project: Path | None) -> Iterator[FileChange]:
        for entry in self.entries(project, {}):
            yield from removing(entry)
        if self.has_hooks:
            yield from removing(claude.Hooks(project))

    def complaint(self, path: Path) -> str | None:
        """Why the client would refuse a file that we can read."""
        try:
            if self.reads_only_json and (text := load(path).text).strip():
                json.loads(text)
        except json.JSONDecodeError as error:
            return f"{path} has a comment or a trailing comma at line {error.lineno}."
        return None


CLIENTS = {
    "claude": ClientSetup(claude.entries, claude.NEXT, has_hooks=True, reads_only_json=True),
    "codex": ClientSetup(codex.entries, codex.NEXT),
    "opencode": ClientSetup(opencode.entries, opencode.NEXT),
}
PLAIN_JSON_ONLY = "Claude Code reads only plain JSON, and ignores the file until that is gone."
