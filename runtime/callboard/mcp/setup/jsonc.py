"""JSON with comments and trailing commas. An edit replaces a span, and no other character moves."""

import json
import re
from typing import Any, NoReturn

from attrs import Factory, define

from callboard.mcp.setup.document import ConfigDocument, Keys, MalformedError, nested

_SPACE = " \t\r\n"
_GAP = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_INDENT = re.compile(r"[ \t]*")
_DEEPEST = 100
_DECODER = json.JSONDecoder()


@define
class _Node:
    start: int
    end: int = 0
    value: Any = None
    children: "list[_Node]" = Factory(list)
    key: str | int = 0
    head: int = 0
    """Where its key starts; in a list, where it does."""
    comma: int | None = None


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def fail(self, why: str) -> NoReturn:
        line = self.text.count("\n", 0, self.at) + 1
        raise MalformedError(f"{why} at line {line}")

    def peek(self) -> str:
        gap = _GAP.match(self.text, self.at)
        assert gap
        self.at = gap.end()
        return self.text[self.at : self.at + 1]

    def node(self, depth: int = 0) -> _Node:
        first = self.peek()
        node = _Node(self.at)
        if depth > _DEEPEST:
            self.fail(f"more than {_DEEPEST} levels of nesting")
        if first in ("{", "["):
            self._fill(node, "}" if first == "{" else "]", depth)
        elif self.text.startswith(("N", "I", "-I"), self.at):  # Only Python reads NaN or Infinity.
            self.fail("expected a value")
        else:
            try:
                node.value, self.at = _DECODER.raw_decode(self.text, self.at)
            except ValueError:
                self.fail("a broken string" if first == '"' else "expected a value")
        node.end = self.at
        return node

    def _fill(self, node: _Node, closer: str, depth: int) -> None:
        self.at += 1
        while (first := self.peek()) != closer:
            head, key = self.at, len(node.children)
            if closer == "}":
                if first != '"':
                    self.fail("expected a name in double quotes, or `}`")
                key = self.node().value
                if self.peek() != ":":
                    self.fail("expected `:`")
                self.at += 1
            child = self.node(depth + 1)
            child.key, child.head = key, head
            node.children.append(child)
            if (after := self.peek()) == ",":
                child.comma = self.at
                self.at += 1
            elif after != closer:
                self.fail(f"expected `,` or `{closer}`")
        self.at += 1
        values = {each.key: each.value for each in node.children}
        node.value = values if closer == "}" else list(values.values())


class Jsonc(ConfigDocument):
    def _load(self, text: str) -> None:
        parser = _Parser(text)
        if parser.peek() not in ("{", ""):
            parser.fail("expected `{`")
        self._root = parser.node() if parser.peek() else None
        if parser.peek():
            parser.fail("text after the last `}`")
        self.text, self.value = text, self._root.value if self._root else {}

    def is_hollow(self) -> bool:
        # opencode adds `$schema` to any file that it reads.
        return bool(re.fullmatch(r'\s*(\{\s*("\$schema":\s*"[^"]*",?\s*)?\})?\s*', self.text))

    def _trail(self, keys: Keys) -> list[_Node]:
        """The root, and the nodes on the way for as far as they exist."""
        assert self._root
        trail = [self._root]
        for key in keys:
            found = [each for each in trail[-1].children if each.key == key]
            if len(found) > 1:
                line = self.text.count("\n", 0, found[1].head) + 1
                raise MalformedError(f"a second `{key}` at line {line}")
            if not found:
                break
            trail += found
        return trail

    def _set(self, keys: Keys, value: Any) -> None:
        if self._root is None:
            gap = self.newline if self.text and not self.text.endswith("\n") else ""
            self._load(f"{self.text}{gap}{{}}{self.newline}")
        *above, node = self._trail(keys)
        rest = keys[len(above) :]
        if rest and isinstance(node.value, dict | list):
            self._append(node, rest[0], nested(rest[1:], value))
        else:
            margin = self._margin(node.head) if self._spans_lines(above[-1]) else None
            self._splice((node.start, node.end, self._render(nested(rest, value), margin)))

    def _append(self, parent: _Node, key: str | int, value: Any) -> None:
        last = parent.children[-1] if parent.children else None
        close = parent.end - 1
        at = len(self.text[:close].rstrip(_SPACE))
        if line_end := re.search(r"\r?\n", self.text[at:close]):
            at += line_end.start()
        outer = self._margin(parent.start)
        margin: str | None = outer + self._step()
        if last:
            margin = self._margin(last.head) if self._spans_lines(parent) else None
        added = " " if margin is None else self.newline + margin
        if isinstance(key, str):
            added += f"{self._render(key, None)}: "
        added += self._render(value, margin)
        if last is None:
            self._splice((at, at, added if line_end else added + self.newline + outer))
        elif last.comma is None:
            self._splice((last.end, last.end, ","), (at, at, added))
        else:
            self._splice((at, at, added + ","))

    def delete(self, keys: Keys) -> None:
        *_, parent, node = self._trail(keys)
        start, end = len(self.text[: node.head].rstrip(_SPACE)), node.end
        if not re.match(r",?[ \t]*\r?\n", self.text[end:]) and "\n" in self.text[start : node.head]:
            start = node.head  # What follows must not join a comment on the line before.
        cuts = [(start, end, "")]
        if node.comma is not None:
            cuts.append((node.comma, node.comma + 1, ""))
        elif len(parent.children) > 1:
            comma = parent.children[-2].comma
            assert comma
            cuts.insert(0, (comma, comma + 1, ""))
        self._splice(*cuts)
        parent = self._trail(keys[:-1])[-1]
        if not self.text[parent.start + 1 : parent.end - 1].strip(_SPACE):
            if len(keys) > 1:
                self.delete(keys[:-1])
            else:
                self._splice((parent.start, parent.end, "{}"))

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _spans_lines(self, node: _Node) -> bool:
        return "\n" in self.text[node.start : node.end]

    def _margin(self, at: int) -> str:
        indent = _INDENT.match(self.text, self.text.rfind("\n", 0, at) + 1)
        assert indent
        return indent[0]

    def _step(self) -> str:
        assert self._root
        first = self._root.children[:1]
        return (self._margin(first[0].head) if first else "") or "  "

    def _render(self, value: Any, margin: str | None) -> str:
        """On one line if there is no margin."""
        if margin is None:
            return json.dumps(value, ensure_ascii=False)
        lines = json.dumps(value, ensure_ascii=False, indent=self._step())
        return lines.replace("\n", self.newline + margin)
