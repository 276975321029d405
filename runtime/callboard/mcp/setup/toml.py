"""TOML, edited a statement at a time.

Given a whole file, tomlkit may reorder its tables, and deletes with a table the comments that head
the next. So it gets only the one statement that changes.
"""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from callboard.kernel import extras
from callboard.mcp.setup.document import ConfigDocument, Keys, MalformedError, dig, nested

# Only valid TOML is searched, so every string closes.
_TOKEN = re.compile(
    r'"""(?:[^"\\]|\\.|"(?!""))*+"{3,5}|"(?:[^"\\]|\\.)*+"'
    r"|'''.*?'{3,5}|'[^']*'|#[^\n]*|[][{}\n]|\Z",
    re.DOTALL,
)


class _Statement(NamedTuple):
    start: int
    end: int
    table: Keys
    """The table that it opens, or is in."""
    value: dict[str, Any] | None
    """What it assigns there. None for a header."""

    def holds(self, keys: Keys) -> bool:
        return dig(nested(self.table, self.value or {}), keys) is not None


def _spine(value: Any) -> Keys:
    """The keys down to where it branches or ends."""
    keys = []
    while isinstance(value, dict) and len(value) == 1:
        [(key, value)] = value.items()
        keys.append(key)
    return tuple(keys)


def _tomlkit() -> Any:
    """Reading a file needs no extra, and nor does taking out a whole table."""
    extras.require("mcp")
    import tomlkit

    return tomlkit


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = _tomlkit().inline_table()
    table.update(value)
    return table


class Toml(ConfigDocument):
    def _load(self, text: str) -> None:
        try:
            self.text, self.value = text, tomllib.loads(text)
        except RecursionError:
            raise MalformedError("it is nested too deeply") from None
        except ValueError as error:
            last = text.rstrip("\n").count("\n") + 1
            raise MalformedError(str(error).replace("end of document", f"line {last}")) from None

    def is_hollow(self) -> bool:
        return not self.text.strip()

    def _statements(self) -> Iterator[_Statement]:
        """Each ends with the first line end that is outside every string and bracket."""
        start = depth = 0
        table: Keys = ()
        for token in _TOKEN.finditer(self.text):
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            if depth or token[0] not in ("\n", ""):
                continue
            value = tomllib.loads(source := self.text[start : token.end()])
            if source.lstrip().startswith("["):
                yield _Statement(start, token.end(), table := _spine(value), None)
            elif value:
                yield _Statement(start, token.end(), table, value)
            start = token.end()

    def _set(self, keys: Keys, value: Any) -> None:
        """A table can be added, and any other value replaced."""
        if self.get(*keys) is None:
            table = _tomlkit().dumps(nested(keys, value)).replace("\n", self.newline)
            with suppress(MalformedError):  # No header can add to an inline table.
                return self._load(self.text + (self.newline if self.text else "") + table)
        held = keys if self.get(*keys) is not None else keys[:-1]
        statement = next(each for each in self._statements() if each.value and each.holds(held))
        return self._rewrite(statement, keys, _inline(value))

    def delete(self, keys: Keys) -> None:
        for each in reversed([each for each in self._statements() if each.holds(keys)]):
            if (*each.table, *_spine(each.value))[: len(keys)] != keys:
                self._rewrite(each, keys, None)
                continue
            before, after = self.text[: each.start], self.text[each.end :]
            if each.value is None and (not after or before.endswith(self.newline * 2)):
                before = before.removesuffix(self.newline)
            self._load(before + after)

    def _rewrite(self, statement: _Statement, keys: Keys, value: Any) -> None:
        tomlkit = _tomlkit()
        try:
            piece = tomlkit.parse(self.text[statement.start : statement.end])
        except (ValueError, RecursionError) as error:  # It reads less than tomllib does.
            raise MalformedError(f"`{keys[0]}` cannot be edited: {error}") from None
        parent = dig(piece, keys[len(statement.table) : -1])
        if value is None:
            del parent[keys[-1]]
        else:
            parent[keys[-1]] = value
        self._load(self.text[: statement.start] + piece.as_string() + self.text[statement.end :])
