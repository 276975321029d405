"""What the formats share: a config file's text, changed in place by the path to a value."""

from abc import ABC, abstractmethod
from typing import Any

Keys = tuple[str | int, ...]


class MalformedError(Exception):
    """The message says where, and leaves naming the file to whoever read it."""


def dig(value: Any, keys: Keys) -> Any:
    """None if there is no such value."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return None
    return value


def nested(keys: Keys, value: Any) -> Any:
    for key in reversed(keys):
        value = [value] if isinstance(key, int) else {key: value}
    return value


class ConfigDocument(ABC):
    def __init__(self, text: str) -> None:
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.text = text
        self.value: dict[str, Any] = {}
        self._load(text)

    def get(self, *keys: str | int) -> Any:
        return dig(self.value, keys)

    def expect(self, kind: type, *keys: str | int) -> Any:
        """The value, or an empty one if there is none."""
        found = self.get(*keys)
        if found is not None and not isinstance(found, kind):
            wanted = "a list" if kind is list else "a table of names"
            raise MalformedError(f"`{'.'.join(map(str, keys))}` must be {wanted}")
        return found or kind()

    def set(self, keys: Keys, value: Any) -> None:
        """Makes the containers on the way. The index after a list's last appends to it."""
        if self.get(*keys) != value:
            self._set(keys, value)

    @abstractmethod
    def delete(self, keys: Keys) -> None:
        """With the containers that this leaves empty."""

    @abstractmethod
    def is_hollow(self) -> bool:
        """Whether it has no setting and no comment."""

    @abstractmethod
    def _set(self, keys: Keys, value: Any) -> None: ...

    @abstractmethod
    def _load(self, text: str) -> None: ...
