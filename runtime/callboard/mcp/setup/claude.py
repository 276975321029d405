"""Claude Code: the server in one file, and the hooks and status line in another."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from callboard.kernel.errors import InvalidInputError
from callboard.mcp.hook_call import is_headless
from callboard.mcp.hooks import STOP, claude_settings
from callboard.mcp.setup.document import ConfigDocument, Keys, MalformedError, dig
from callboard.mcp.setup.entry import ConfigEntry, launcher, split_flag, words_after
from callboard.mcp.setup.files import load

NEXT = "Start `claude` here, and approve the server when it asks."
# A comment to the shell. It tells `--remove` that the wrapped line belongs in another file.
_INHERITED = " # inherited"
_STATUS: Keys = ("statusLine", "command")


def _home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def entries(project: Path | None, flags: Mapping[str, str]) -> list[ConfigEntry]:
    personal = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
    return [
        ConfigEntry(project / ".mcp.json" if project else personal, ("mcpServers",), flags, "stdio")
    ]


def local_entry(project: Path) -> ConfigEntry:
    """Where `claude mcp add` writes by default. An entry there hides the other two."""
    [personal] = entries(None, {})
    return ConfigEntry(personal.path, ("projects", str(project), "mcpServers"), {})


def hook_argv(command: object) -> list[str] | None:
    """None unless the command is one that we wrote, for any Python."""
    if not isinstance(command, str):
        return None
    try:
        argv = shlex.split(command.removesuffix(_INHERITED))
    except ValueError:
        return None
    return argv if argv[1:5] == [*launcher()[1:], "hook"] else None


def _own_line(command: Any) -> str | None:
    """The user's status line, whether or not we have wrapped it."""
    if argv := hook_argv(command):
        return split_flag(words_after("hook", argv) or [], "--wrap")[0]
    return command if isinstance(command, str) else None


def our_hooks(document: ConfigDocument) -> Iterator[Keys]:
    for event in document.expect(dict, "hooks"):
        for group in range(len(document.expect(list, "hooks", event))):
            keys = ("hooks", event, group, "hooks")
            for number, hook in enumerate(document.expect(list, *keys)):
                if hook_argv(dig(hook, ("command",))):
                    yield (*keys, number)


@frozen
class Hooks:
    project: Path | None
    server_words: Sequence[str] = ()

    @property
    def path(self) -> Path:
        if self.project:
            return self.project / ".claude/settings.local.json"
        return _home() / "settings.json"

    def _inherited(self) -> dict[str, Any]:
        """The status line that ours would hide."""
        if self.project:
            for folder in (self.project / ".claude", _home()):
                line = load(folder / "settings.json").get("statusLine")
                if own := _own_line(dig(line, ("command",))):
                    return {**line, "command": own}
        return {}

    def _flags(self) -> Iterator[str]:
        for flag in ("--store", "--project", "--session"):
            if value := split_flag(self.server_words, flag)[0]:
                yield from (flag, value)

    def has_stop(self) -> bool:
        """Whether the file has our Stop hook, for the server with these words."""
        document, wanted = load(self.path), [*launcher(), "hook", STOP, *self._flags()]
        argvs = (hook_argv(document.get(*keys, "command")) or [] for keys in our_hooks(document))
        return any(argv[1:] == wanted[1:] and os.path.exists(argv[0]) for argv in argvs)

    def add(self, document: ConfigDocument) -> None:
        line = document.expect(dict, "statusLine")
        is_inherited = not line or str(line.get("command")).endswith(_INHERITED)
        source = self._inherited() if is_inherited else line
        own = _own_line(source.get("command"))
        wanted = claude_settings(launcher(), own, list(self._flags()))
        for event, groups in wanted["hooks"].items():
            present = [keys for keys in our_hooks(document) if keys[1] == event]
            hooks = [hook for group in groups for hook in group["hooks"]]
            if len(present) == len(hooks):
                for keys, hook in zip(present, hooks, strict=True):
                    document.set((*keys, "command"), hook["command"])
                continue
            for keys in reversed(present):
                _drop(document, keys)
            for group in groups:
                document.set(("hooks", event, len(document.expect(list, "hooks", event))), group)
        command = wanted["statusLine"]["command"] + (_INHERITED if is_inherited and own else "")
        if line:
            document.set(_STATUS, command)
        else:
            document.set(("statusLine",), {**source, **wanted["statusLine"], "command": command})

    def remove(self, document: ConfigDocument) -> None:
        if hook_argv(command := document.get(*_STATUS)):
            if (own := _own_line(command)) and not command.endswith(_INHERITED):
                document.set(_STATUS, own)
            else:
                document.delete(("statusLine",))
        for keys in reversed(list(our_hooks(document))):
            _drop(document, keys)


def wakes_by_hook(project: Path, server_words: Sequence[str]) -> bool:
    """Whether this server is one that `install` set up, with hooks. In any doubt, false."""
    ours = [*launcher()[1:], "mcp", *server_words]
    hooks = [Hooks(project, server_words), Hooks(None, server_words)]
    settings = [project / ".claude/settings.json", *(each.path for each in hooks)]
    servers = (*entries(project, {}), *entries(None, {}))
    try:
        return (
            not is_headless()
            and any(each.has_stop() for each in hooks)
            and not any(load(path).get("disableAllHooks") for path in settings)
            and any((each.argv(load(each.path)) or [])[1:] == ours for each in servers)
        )
    except (InvalidInputError, MalformedError):
        return False


def _drop(document: ConfigDocument, hook: Keys) -> None:
    """Its group goes too, matcher and all, unless the user has hooks in it."""
    document.delete(hook if len(document.get(*hook[:-1])) > 1 else hook[:-2])
