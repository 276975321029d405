"""Patterns for the names of files, as models write them."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from callboard.kernel.errors import InvalidInputError

_MOST_ALTERNATIVES = 64
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class Glob:
    """One with no slash is for a name at any depth. One that starts with `!` is for all others."""

    def __init__(self, text: str, home: Path) -> None:
        self._excludes, glob = text.startswith("!"), text.removeprefix("!")
        if glob.startswith(f"{home}/"):
            glob = f"./{glob.removeprefix(f'{home}/')}"
        if glob.startswith("/") or ".." in glob.split("/"):
            raise InvalidInputError(
                f"The glob {text!r} is not one of paths below the folder that is searched. Give "
                "the folder as path."
            )
        self._alternatives = _alternatives(glob)

    def selects(self, *spellings: tuple[str, ...]) -> bool:
        """Each of `spellings` is the parts of one file's path, from some folder."""
        fits = any(_fits(glob, parts) for glob in self._alternatives for parts in spellings)
        return fits != self._excludes


def _alternatives(glob: str) -> list[list[str]]:
    """Each as its parts, with braces spread."""
    pending, spread = [glob], []
    while pending:
        if braces := _BRACES.search(each := pending.pop()):
            head, tail = each[: braces.start()], each[braces.end() :]
            pending += [head + word + tail for word in braces[1].split(",")]
        else:
            parts = [part for part in each.split("/") if part not in ("", ".")]
            anywhere, folder = "/" not in each.rstrip("/"), each.endswith("/")
            spread.append(["**"] * anywhere + parts + ["*", "**"] * folder)
        if len(pending) + len(spread) > _MOST_ALTERNATIVES:
            raise InvalidInputError(f"A glob has at most {_MOST_ALTERNATIVES} alternatives.")
    return spread


def _fits(glob: list[str], parts: tuple[str, ...]) -> bool:
    reached = {0}  # How many of `parts` the glob so far can stand for.
    for each in glob:
        if each == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and _names(each, parts[n])}
    return len(parts) in reached


def _names(pattern: str, name: str) -> bool:
    """A name such as `[id]`, which web frameworks use, also stands for itself."""
    return pattern == name or fnmatchcase(name, pattern)
