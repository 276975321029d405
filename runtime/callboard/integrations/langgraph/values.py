"""Values as pieces that are named by their content, so that a thread stores each message once.

A list is stored as the longest of its beginnings that the thread already has, and its further
items. A dict that holds a list is stored by its values. The graph's serializer encodes the rest.
"""

import hashlib
from base64 import b64encode
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from attrs import Factory, define
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from callboard.checkpoints.pieces import pack, unpack
from callboard.kernel import api_keys
from callboard.kernel.values import STORED_AS_TEXT

_LIST, _DICT = "$list:", "$dict:"
"""What follows is digests: of a shorter list and further items, or of the keys and their values."""
_DIGEST_BYTES, _DIGEST_CHARS = 12, 16
_NOTHING = "A" * _DIGEST_CHARS
_LONG_HISTORY = 20
"""A shorter list is quick to check, and is likelier a node's update than the history."""
_UNCHANGING = (str, bytes, int, float, bool, type(None))

# So that a workflow can return `message.text`.
STORED_AS_TEXT.add(type(AIMessage("").text))


class KnownMessage(NamedTuple):
    """Comparing a message with its copy takes a tenth of the time that encoding it does."""

    fields: Any
    digest: str


class KnownHistory(NamedTuple):
    """A list of messages as it was last saved. One comparison says if the next begins with it."""

    fields: list[Any]
    digest: str
    running: hashlib.blake2b


@define
class Known:
    messages: dict[str, KnownMessage] = Factory(dict)
    """By their ids."""
    history: KnownHistory | None = None


class Encoder:
    """Encodes the values of one save. `new` gathers the pieces that `stored` lacks."""

    def __init__(self, serde: SerializerProtocol, stored: Mapping[str, str], known: Known) -> None:
        self._serde, self._stored, self._known = serde, stored, known
        self._keys = api_keys.known()
        self.new: dict[str, str] = {}

    def encode(self, value: Any) -> str:
        """Returns its digest."""
        if type(value) is list and value and not isinstance(value[0], int | float):
            return self._list(value)
        if type(value) is dict and any(type(each) is list for each in value.values()):
            parts = [self.whole(list(value)), *map(self.encode, value.values())]
            return self._add(_DICT + "".join(parts))
        return self._item(value)[0]

    def whole(self, value: Any) -> str:
        return self._add(pack(*self._serde.dumps_typed(value), self._keys))

    def _item(self, value: Any) -> tuple[str, Any]:
        """Its digest, and if it is a message that can be copied, that copy."""
        if not (isinstance(value, BaseMessage) and value.id):
            return self.whole(value), None
        known = self._known.messages.get(value.id)
        if known and known.digest in self._stored and _are_unchanged([value], [known.fields]):
            return known.digest, known.fields
        digest = self.whole(value)
        return digest, _remember(self._known, value, digest)

    def _list(self, values: list[Any]) -> str:
        last = self._known.history
        if not (last and last.digest in self._stored and _are_unchanged(values, last.fields)):
            last = KnownHistory([], _NOTHING, _hash(_LIST))
        fields, running, items = last.fields.copy(), last.running.copy(), list[str]()
        start = digest = last.digest
        for value in values[len(fields) :]:
            item, copy = self._item(value)
            fields.append(copy)
            items.append(item)
            running.update(item.encode())
            if (digest := _text(running)) in self._stored:
                start, items = digest, []
        if items:
            self.new[digest] = _LIST + start + "".join(items)
        if len(fields) >= _LONG_HISTORY and all(fields):
            self._known.history = KnownHistory(fields, digest, running)
        return digest

    def _add(self, piece: str) -> str:
        if (digest := _text(_hash(piece))) not in self._stored:
            self.new[digest] = piece
        return digest


class Decoder:
    def __init__(self, serde: SerializerProtocol, stored: Mapping[str, str], known: Known) -> None:
        self._serde, self._stored, self._known = serde, stored, known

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
        if isinstance(value, BaseMessage) and value.id and value.id not in self._known.messages:
            _remember(self._known, value, digest)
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


def _remember(known: Known, message: BaseMessage, digest: str) -> Any:
    """Returns the copy, or None if it holds an object that could change unseen."""
    assert message.id
    try:
        fields = (type(message), _copy(message.__dict__), _copy(message.__pydantic_extra__))
    except TypeError:
        known.messages.pop(message.id, None)
        return None
    known.messages[message.id] = KnownMessage(fields, digest)
    return fields


def _are_unchanged(values: list[Any], copies: list[Any]) -> bool:
    """Whether `values` begins with the messages of which these are the copies."""
    try:
        first = values[: len(copies)]
        return copies == [(type(it), it.__dict__, it.__pydantic_extra__) for it in first]
    except (AttributeError, ValueError):  # It is no message, or a field has become an array.
        return False


def _copy(value: Any) -> Any:
    if type(value) in _UNCHANGING:
        return value
    if type(value) is dict:
        return {key: _copy(each) for key, each in value.items()}
    if type(value) is list:
        return [_copy(each) for each in value]
    raise TypeError(type(value))
