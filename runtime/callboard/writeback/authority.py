"""The file in which a repository's owner says what may be done. Any doubt means `manual`."""

from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from attrs import frozen

from callboard.writeback.values import Mode

DEFAULT = "writeback.yml"
_MOST_BYTES = 64 << 10


@frozen
class Authority:
    mode: Mode
    note: str
    """Why it is `manual`, if the file does not say so itself."""
    settings: dict[Any, Any]
    """All of the file. Every value in it is text, a list or a mapping."""


def read(root: Path, name: str) -> Authority:
    from ruamel.yaml import YAML  # Slow to import.
    from ruamel.yaml.error import YAMLError

    path = root / name
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MOST_BYTES:
        return _manual(f"{name} is missing, or is not a plain file of up to 64 KB", {})
    try:
        # With no types, `on`, `2.0` and an impossible date all stay as they were written.
        settings = YAML(typ="base", pure=True).load(path.read_bytes())
    except (YAMLError, RecursionError, TypeError, OSError) as error:
        return _manual(f"{name} cannot be read ({' '.join(str(error).split())[:300]})", {})
    settings = settings if isinstance(settings, dict) else {}
    given = settings.get("mode")
    modes: dict[str, Mode] = {mode: mode for mode in get_args(Mode)}
    if not isinstance(given, str):
        return _manual(f"{name} gives no mode", settings)
    with suppress(KeyError):
        return Authority(modes[given.strip().lower()], "", settings)
    return _manual(f"{name} has the mode {given[:40]!r}, not one of {', '.join(modes)}", settings)


def _manual(why: str, settings: dict[Any, Any]) -> Authority:
    return Authority("manual", f"{why}, so the mode is manual.", settings)
