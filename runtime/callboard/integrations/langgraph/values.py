"""Values as pieces that are named by their content, so that a thread stores each message once.

A list is stored as the longest of its beginnings that the thread already has, and its further
items. A dict that holds a list is stored by its values. The graph's serializer encodes the rest.
"""

import hashlib
from base64 import b64encode
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from callboard.checkpoints.pieces import pack, unpack
from callboard.kernel import api_keys
from callboard.kernel.values import STORED_AS_TEXT

_LIST, _DICT = "$list:", "$dict:"
"""What follows is digests: of a shorter list and further items, or of the keys and their values."""
_DIGEST_BYTES, _DIGEST_CHARS = 12, 16
_NOTHING = "A" * _DIGEST_CHARS
_UNCHANGING = (str, bytes, int, float, bool, type(None))

# So that a workflow can return `message.text`.
STORED_AS_TEXT.add(type(AIMessage("").text))


class KnownMessage(NamedTuple):
    """Comparing a message with its copy takes a tenth of the time that encoding it does."""

    kind: type
    fields: Any
    digest: str


KnownMessages = dict[str, KnownMessage]
"""By the message's id."""


class Encoder:
    """Encodes the values of one save. `new` gathers the pieces that `stored` lacks."""

    def __init__(
        self, serde: SerializerProtocol, stored: Mapping[str, str], messages: KnownMessages
    ) -> None:
        self._serde, self._stored, self._messages = serde, stored, messages
        self._keys = api_keys.known()
        self.new: dict[str, str] = {}

    def encode(self, value: Any) -> str:
        """Returns its digest."""
        if type(value) is list and value and not isinstance(value[0], int | float):
            return self._list([self._item(each) for each in value])
        if type(value) is dict and any(type(each) is list for each in value.values()):
            parts = [self.whole(list(value)), *map(self.encode, value.values())]
            return self._add(_DICT + "".join(parts))
        return self._item(value)

    def whole(self, value: Any) -> str:
        return self._add(pack(*self._serde.dumps_typed(value), self._keys))

    def _item(self, value: Any) -> str:
        if not (BaseMessage in type(value).__mro__ and value.id):  # Quicker than `isinstance`.
            return self.whole(value)
        known = self._messages.get(value.id)
        if known and known.digest in self._stored and _is_unchanged(value, known):
            return known.digest
        digest = self.whole(value)
        _remember(self._messages, value, digest)
        return digest

    def _list(self, items: list[str]) -> str:
        running, start, start_length = _hash(_LIST), _NOTHING, 0
        for length, item in enumerate(items, 1):
            running.update(item.encode())
            if (digest := _text(running)) in self._stored:
                start, start_length = digest, length
        if start_length < len(items):
            self.new[digest] = _LIST + start + "".join(items[start_length:])
        return digest

    def _add(self, piece: str) -> str:
        if (digest := _text(_hash(piece))) not in self._stored:
            self.new[digest] = piece
        return digest


class Decoder:
    def __init__(
        self, serde: SerializerProtocol, stored: Mapping[str, str], messages: KnownMessages
    ) -> None:
        self._serde, self._stored, self._messages = serde, stored, messages

    def decode(self, digest: str) -> Any:
        """A new object each time, since a graph may change what it is given."""
        piece = self._stored[digest]
        if piece.startswith(_LIST):
            runs = []
            while digest != _NOTHING:
                digest, *items = _parts(self._stored[digest])
                runs.append(items)
            return [self.decode(item) for items in reversed(runs) for item in items]
        if piece.startswith(_DICT):
            keys, *values = map(self.decode, _parts(piece))
            return dict(zip(keys, values, strict=True))
        value = self._serde.loads_typed(unpack(piece))
        if isinstance(value, BaseMessage) and value.id and value.id not in self._messages:
            _remember(self._messages, value, digest)
        return value


def needed_by(digests: Iterable[str], stored: Mapping[str, str]) -> set[str]:
    """These pieces, and all that they are made of."""
    needed, unread = set[str](), list(digests)
    while unread:
        if (digest := unread.pop()) != _NOTHING and digest not in needed:
            needed.add(digest)
            if stored[digest].startswith((_LIST, _DICT)):
                unread += _parts(stored[digest])
    return needed


def _parts(piece: str) -> list[str]:
    digests = piece.partition(":")[2]
    return [digests[at : at + _DIGEST_CHARS] for at in range(0, len(digests), _DIGEST_CHARS)]


def _hash(text: str) -> hashlib.blake2b:
    return hashlib.blake2b(text.encode(), digest_size=_DIGEST_BYTES)


def _text(running: hashlib.blake2b) -> str:
    return b64encode(running.digest()).decode()


def _fields(message: BaseMessage) -> list[Any]:
    return [message.__dict__, message.__pydantic_extra__]


def _remember(messages: KnownMessages, message: BaseMessage, digest: str) -> None:
    assert message.id
    try:
        messages[message.id] = KnownMessage(type(message), _copy(_fields(message)), digest)
    except TypeError:
        messages.pop(message.id, None)


def _is_unchanged(message: BaseMessage, known: KnownMessage) -> bool:
    try:
        return type(message) is known.kind and bool(known.fields == _fields(message))
    except ValueError:  # A field has been given an array, which is neither equal nor unequal.
        return False


def _copy(value: Any) -> Any:
    """Raises TypeError if it holds an object that could change unseen."""
    if type(value) in _UNCHANGING:
        return value
    if type(value) is dict:
        return {key: _copy(each) for key, each in value.items()}
    if type(value) is list:
        return [_copy(each) for each in value]
    raise TypeError(type(value))
