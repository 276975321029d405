"""The protocol as JSON Schema, made from the classes that speak it.

`make docs` runs this module, to write it and the table of operations into docs/.
"""

import inspect
import json
import sys
from pathlib import Path
from types import GenericAlias, UnionType
from typing import Any, ForwardRef, Literal, Union, get_args, get_origin, get_type_hints

import attrs
from pydantic import ConfigDict, Field, TypeAdapter, create_model

from callboard.client.feed import protocol
from callboard.client.feed.endpoint import PROTOCOL
from callboard.client.feed.snapshot import Snapshot
from callboard.features import FEATURES, operations
from callboard.kernel.errors import CODES
from callboard.kernel.operations import Operation


class _Mirror:
    """pydantic cannot describe attrs classes, so each gets a model with the same fields."""

    def __init__(self) -> None:
        self.models: dict[str, Any] = {}
        self._classes: dict[str, type] = {}

    def __call__(self, hint: Any, **extra: Any) -> Any:
        if attrs.has(hint) and isinstance(hint, type):
            namesake = self._classes.setdefault(hint.__name__, hint)
            assert namesake is hint, f"{hint} and {namesake} would share one schema"
            if hint.__name__ not in self.models:
                self.models[hint.__name__] = None
                fields = {**extra, **self._fields(hint)}
                self.models[hint.__name__] = _model(hint.__name__, hint.__doc__, **fields)
            return self.models[hint.__name__] or ForwardRef(hint.__name__)
        origin, args = get_origin(hint), get_args(hint)
        if origin in (None, Literal):
            return hint
        return (Union if origin is UnionType else origin)[tuple(map(self, args))]

    def _fields(self, cls: Any) -> dict[str, Any]:
        hints = get_type_hints(cls)
        optional = Field(default_factory=lambda: None)
        return {
            each.name: (self(hints[each.name]), ... if each.default is attrs.NOTHING else optional)
            for each in attrs.fields(cls)
        }


def _model(name: str, doc: str | None = None, /, **fields: Any) -> Any:
    config = ConfigDict(defer_build=True, ser_json_bytes="base64", val_json_bytes="base64")
    return create_model(name, __config__=config, __doc__=doc and inspect.cleandoc(doc), **fields)


def _operations() -> list[Operation[..., Any, Any]]:
    return [*operations(), *protocol.OPERATIONS.values()]


def schema() -> dict[str, Any]:
    mirror = _Mirror()
    literal: Any = Literal
    union: Any = Union
    events = [
        mirror(event, seq=(int, ...), type=(literal[event.tag], ...), at=(float, ...))
        for feature in FEATURES
        for kind in feature.loaded.entities
        for event in kind.events
    ]
    head = {"seq": (int, ...), "type": (str, ...), "at": (float, ...), "id": (str, ...)}
    events.append(_model("Truncated", **head, truncated=(Literal[True], ...)))
    problem = _model("Problem", path=(list[str | int], ...), message=(str, ...))
    error = _model(
        "Error",
        code=(literal[(*CODES, "cancelled")], ...),
        message=(str, ...),
        problems=(GenericAlias(list, problem), []),
    )
    from_server = (
        _model("Events", events=(GenericAlias(list, union[tuple(events)]), ...), seq=(int, ...)),
        _model("SnapshotFrame", snapshot=(mirror(Snapshot), ...)),
        _model("Reload", reload=(_model("Why", reason=(str, ...)), ...)),
        _model("Reply", id=(protocol.RequestId, ...), result=(Any, ...)),
        _model("Refusal", id=(protocol.RequestId | None, ...), error=(error, ...)),
    )
    replies = {each.request: each.reply for each in _operations()}
    parts: dict[tuple[str, ...], Any] = {
        ("client",): protocol.Ask | protocol.Cancel,
        ("server",): union[from_server],
    }
    for cls, reply in replies.items():
        parts |= {(cls.op, "args"): cls, (cls.op, "result"): mirror(reply)}
    for model in mirror.models.values():
        model.model_rebuild(_types_namespace=mirror.models)
    found, definitions = TypeAdapter.json_schemas(
        [(key, "validation", TypeAdapter(hint)) for key, hint in parts.items()]
    )
    described = {key: value for (key, _), value in found.items()}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"The Callboard feed, protocol {PROTOCOL}",
        "anyOf": [{"$ref": "#/$defs/ClientFrame"}, {"$ref": "#/$defs/ServerFrame"}],
        "x-operations": {
            cls.op: {part: described[cls.op, part] for part in ("args", "result")}
            for cls in replies
        },
        "$defs": {
            "ClientFrame": described["client",],
            "ServerFrame": described["server",],
            **definitions["$defs"],
        },
    }


def table() -> str:
    """Every operation, with the first paragraph of its request's docstring."""
    lines = [
        "# Operations",
        "",
        _INTRODUCTION,
        "",
        "| Operation | Required arguments | Does |",
        "|---|---|---|",
    ]
    for cls in sorted((each.request for each in _operations()), key=lambda cls: cls.op):
        required = (f"`{name}`" for name, field in cls.model_fields.items() if field.is_required())
        summary = " ".join((cls.__doc__ or "").split("\n\n")[0].split())
        lines.append(f"| `{cls.op}` | {', '.join(required)} | {summary} |")
    return "\n".join(lines) + "\n"


_INTRODUCTION = (
    "All that can be asked over the [feed](feed.md). `make docs` writes this page from the source."
)

if __name__ == "__main__":
    docs = Path(sys.argv[1])
    (docs / "feed.schema.json").write_text(json.dumps(schema(), indent=1) + "\n")
    (docs / "operations.md").write_text(table())
