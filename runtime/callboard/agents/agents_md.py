"""A project's AGENTS.md files, as https://agents.md describes them: the nearest one wins.

Those from the repository's root down to the working directory are part of the system prompt. One
that lies deeper comes with the first result of a tool that touches a file below it.

They are read again for each request, subagent and successor, as UTF-8 or UTF-16, with secrets
blanked. No link is followed out of the working directory, or above that out of its own folder, nor
into `.git` or a store.
"""

import codecs
import os
from collections.abc import Callable
from pathlib import Path

from callboard.kernel.store import belongs_to_a_store

NAME = "AGENTS.md"
MOST_BYTES = 32 << 10
_PREAMBLE = (
    f"The project's {NAME} follows. A folder below may have its own. Where they differ, the one "
    "nearest to a file wins, and what a person asks of you wins over all."
)


class AgentsMd:
    """For one context of one session. `warn` is told of whatever is left out."""

    def __init__(self, cwd: Path, redact: Callable[[str], str], warn: Callable[[str], None]):
        self._cwd, self._redact, self._warn = cwd.resolve(), redact, warn
        self._given: set[Path] = set()

    def for_prompt(self) -> str:
        upward = [self._cwd, *self._cwd.parents]
        root = next((n for n, each in enumerate(upward) if os.path.lexists(each / ".git")), 0)
        sections = self._sections(upward[: root + 1])
        return "\n\n".join([_PREAMBLE, *sections]) if sections else ""

    def on_the_way_to(self, file: str) -> list[str]:
        """Those between the working directory and `file` that have yet to be given."""
        path = Path(os.path.realpath(self._cwd / file))
        below = [each for each in (path, *path.parents) if self._cwd in each.parents]
        new = [each for each in below if each not in self._given and _has_one(each)]
        self._given.update(new)
        return self._sections(new)

    def forget(self) -> None:
        """The context has been compacted, and may have lost them."""
        self._given.clear()

    def _sections(self, nearest_first: list[Path]) -> list[str]:
        """Outermost first. The nearest has the first claim on the room."""
        sections, room = [], MOST_BYTES
        for folder in filter(_has_one, nearest_first):
            path = folder / NAME
            if not (data := self._read(path).encode()):
                continue
            text = data[:room].decode(errors="ignore")
            if len(data) > room:
                self._warn(f"{path} is cut short: {NAME} files get {MOST_BYTES >> 10} KiB in all.")
                text += "\n[Cut short. The file has the rest.]"
            room = max(0, room - len(data))
            sections.append(f"<agents-md path={str(path)!r}>\n{text}\n</agents-md>")
        return sections[::-1]

    def _read(self, path: Path) -> str:
        target = Path(os.path.realpath(path))
        home = self._cwd if path.is_relative_to(self._cwd) else path.parent
        try:
            is_private = target != path and (".git" in target.parts or belongs_to_a_store(target))
            if is_private or not target.is_relative_to(home):
                self._warn(f"{path} is left out: it is a link that leads out of the workspace.")
                return ""
            if not target.is_file():
                self._warn(f"{path} is left out: it is not a file.")
                return ""
            with target.open("rb") as file:
                data = file.read(4 * MOST_BYTES)  # Enough to fill the room, in any encoding.
        except OSError as error:
            self._warn(f"{path} is left out: {error.strerror}.")
            return ""
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
        if "\ufffd" in text[:MOST_BYTES]:
            self._warn(f"{path} is not all UTF-8, so some of its characters are lost.")
        return self._redact(text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def _has_one(folder: Path) -> bool:
    """By its exact name. Where names ignore case, a manual's page on agents would pass for one."""
    try:
        return os.path.lexists(folder / NAME) and NAME in os.listdir(folder)
    except OSError:
        return False
