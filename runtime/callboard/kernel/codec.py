"""Events as stored: one JSON object each, with `type`, `at`, and the fields not at default."""

from collections.abc import Iterable

import orjson
from cattrs.preconf.orjson import make_converter

from callboard.kernel.events import Entity, Event

converter = make_converter(omit_if_default=True, detailed_validation=False)


def encode(event: Event, at: float) -> str:
    fields = converter.unstructure(event)
    fields["type"] = event.tag
    fields["at"] = at
    return orjson.dumps(fields).decode()  # Its bytes would keep a buffer of several KB each.


class Decoder:
    def __init__(self, kinds: Iterable[type[Entity]]) -> None:
        self._classes = {event.tag: event for kind in kinds for event in kind.events}

    def __call__(self, body: str) -> tuple[Event, float]:
        fields = orjson.loads(body)
        return converter.structure(fields, self._classes[fields["type"]]), fields["at"]
