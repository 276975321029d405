"""Events and replies as JSON. An event has its `type`, `at`, and the fields not at default."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import orjson
from cattrs import Converter
from cattrs.fns import identity
from cattrs.preconf.orjson import make_converter

from callboard.kernel.events import Entity, Event

converter = make_converter(omit_if_default=True, detailed_validation=False)
# cattrs leaves out calls to `identity`, and would make a call for each of these fields.
converter.register_unstructure_hook_func(
    (str | None, int | None, float | None).__contains__, identity
)
converter.register_structure_hook_func(  # And for each of a group's members, or a wait's leaves.
    (tuple[str, ...],).__contains__, lambda ids, _: tuple(ids)
)
_unstructurer: Callable[[Any], Any] = cache(converter.get_unstructure_hook)

wire = Converter(detailed_validation=False)
"""Reads the replies that `to_wire` writes."""
wire.register_structure_hook(bytes, lambda text, _: b64decode(text))
wire.register_structure_hook_func(
    (str | None, int | None, float | None).__contains__, lambda value, _: value
)


def to_wire(reply: object) -> str:
    """A reply as JSON, with every field, and with bytes in base64."""
    return orjson.dumps(reply, default=_fields).decode()


def _fields(value: Any) -> object:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return {name: getattr(value, name) for name in _field_names(value.__class__)}


@cache
def _field_names(cls: Any) -> list[str]:
    return [each.name for each in cls.__attrs_attrs__]


def encode(event: Event, at: float) -> str:
    fields = _unstructurer(type(event))(event)
    fields["type"] = event.tag
    fields["at"] = at
    return orjson.dumps(fields).decode()  # Its bytes would keep a buffer of several KB each.


class Decoder:
    def __init__(self) -> None:
        self._classes: dict[str, type[Event]] = {}

    def add(self, kinds: Iterable[type[Entity]]) -> None:
        self._classes |= {event.tag: event for kind in kinds for event in kind.events}

    def __call__(self, body: str) -> tuple[Event, float]:
        fields = orjson.loads(body)
        return converter.structure(fields, self._classes[fields["type"]]), fields["at"]
