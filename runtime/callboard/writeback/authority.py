"""The file in which a repository's owner says what may be done. Any doubt means `manual`."""

from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from attrs import frozen

from callboard.kernel.errors import InvalidInputError
from callboard.writeback.values import Mode

DEFAULT = "writeback.yml"
_MOST_BYTES, _MOST_EXPANDED = 64 << 10, 256 << 10
_MOST_DEPTH = 32
_MODES: dict[str, Mode] = {mode: mode for mode in get_args(Mode)}


@frozen
class Authority:
    mode: Mode
    note: str
    """Why the mode is not the one that the file gives, if it is not."""
    settings: dict[Any, Any]
    """All of the file. Every value in it is text, a list or a mapping."""


def is_named(name: str) -> bool:
    """They are known by name, so that a tool or a plan that knows of no other can spare them."""
    return f".{name.casefold()}".endswith((f".{DEFAULT}", ".gitlearnos.yml"))


def check_name(name: str) -> None:
    if not (isinstance(name, str) and is_named(name) and name.isprintable()) or "/" in name:
        raise InvalidInputError(
            f"An authority file is {DEFAULT} or NAME.{DEFAULT}, in the root; not {name!r}."
        )


def read(root: Path, name: str) -> Authority:
    """The stricter of what `mode` and `authorization` allow."""
    found = _declared(root, name)
    if found.mode != "preview" and _withholds(found.settings, "commits"):
        why = f"{name} does not set authorization.commits to true, so the mode is preview."
        return Authority("preview", why, found.settings)
    if found.mode == "safe-auto" and _withholds(found.settings, "automatic_writes"):
        why = f"{name} does not set authorization.automatic_writes to true"
        return _manual(why, found.settings)
    return found


def _declared(root: Path, name: str) -> Authority:
    path = root / name
    try:
        if path.is_symlink() or not path.is_file() or path.stat().st_size > _MOST_BYTES:
            return _manual(f"{name} is missing, or is not a plain file of up to 64 KB", {})
        settings = _parse(path.read_bytes())
    except Exception as error:  # The parser also raises ValueError, AssertionError and others.
        return _manual(f"{name} cannot be read ({' '.join(str(error).split())[:300]!r})", {})
    settings = settings if isinstance(settings, dict) else {}
    if not isinstance(given := settings.get("mode"), str) or not given:
        return _manual(f"{name} gives no mode", settings)
    if (mode := _MODES.get(given.strip().lower())) is None:
        known = ", ".join(_MODES)
        return _manual(f"{name} has the mode {given[:40]!r}, not one of {known}", settings)
    return Authority(mode, "", settings)


def _withholds(settings: dict[Any, Any], grant: str) -> bool:
    """Whether `authorization` has anything but a yes for it. Saying nothing leaves it to `mode`."""
    grants = settings.get("authorization") or {}
    given = grants.get(grant, "true") if isinstance(grants, dict) else grants
    return not (isinstance(given, str) and given.strip().lower() in ("true", "yes", "on"))


@lru_cache(maxsize=4)  # One plan reads it twice, and the parser is slow.
def _parse(data: bytes) -> object:
    from ruamel.yaml import YAML  # Slow to import.
    from ruamel.yaml.composer import MaxDepthExceededError

    # With no types, `on`, `2.0` and an impossible date all stay as they were written.
    yaml = YAML(typ="base", pure=True)
    yaml.max_depth = _MOST_DEPTH  # The scanner's time for each token grows with its depth.
    try:
        top = yaml.compose(data)
    except MaxDepthExceededError:
        raise ValueError(f"it nests over {_MOST_DEPTH} deep") from None
    if top is None:
        return None
    # Aliases cost nothing to load, but whoever prints a value expands them, as errors here do.
    unseen, room = [top], _MOST_EXPANDED
    while unseen:
        node = unseen.pop()
        value = node if isinstance(node, tuple) else node.value
        if (room := room - len(value) - 1) < 0:
            raise ValueError("its aliases expand too far")
        unseen += () if isinstance(value, str) else value
    return yaml.constructor.construct_document(top)


def _manual(why: str, settings: dict[Any, Any]) -> Authority:
    return Authority("manual", f"{why}, so the mode is manual.", settings)
