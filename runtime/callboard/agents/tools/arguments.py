"""A call's arguments, from the shape in which they came to the tool's own type.

A value that the tool can take is taken as it is, so text that looks like JSON stays text. Any other
is read again by the tool's schema, because clients and models send lists, objects and numbers as
strings, one item for a list, and an empty value for each argument that they mean to leave out.
"""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from callboard.agents.blame import user_code
from callboard.agents.tools.actions import Actions
from callboard.agents.tools.tool import Tool, ToolContext
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import explain

_Place = tuple[int | str, ...]

_PASSES = 5
"""Each mends one level, such as a list in a string, and then a null in one of its items."""
_EMPTY: tuple[object, ...] = (None, "", "null", "None", [], {})
_TYPES: dict[type, set[str]] = {
    str: {"string"},
    int: {"integer", "number"},
    float: {"number"},
    bool: {"boolean"},
    list: {"array"},
    dict: {"object"},
}
_MEANT_AS_LIST = re.compile(r"""\s*\[(["'{\n]|\s*("[^"]*"|'[^']*')\s*[,\]])""")
"""Unlike the command `[ "$a" = b ]`, or the item `[x] #3`."""


def parse(ctx: ToolContext, tool: Tool[Any], arguments: Mapping[str, Any] | str) -> BaseModel:
    """Raises InvalidInputError, which says how to correct the call."""
    parsed = _validate(tool, _decode(ctx, tool, arguments))
    if isinstance(parsed, Actions):
        parsed.check_action()
    return parsed


def _decode(
    ctx: ToolContext, tool: Tool[Any], arguments: Mapping[str, Any] | str
) -> dict[str, Any]:
    try:
        given = _load(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
        given = _unquoted(given)  # Some gateways encode them twice.
        text = json.dumps(given, ensure_ascii=False, default=str).encode().decode()
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInputError(
            f"The arguments of {tool.name} are not valid JSON: {error}. "
            "Call it again with one JSON object."
        ) from None
    if not isinstance(given, Mapping | None):
        raise InvalidInputError(f"The arguments of {tool.name} must be a JSON object.")
    if tool.set and any(secret in text for secret in ctx.secrets):  # Ours save their arguments.
        raise InvalidInputError(
            f"The arguments of {tool.name} hold a provider's key. Leave it out."
        )
    return dict(given or {})


def _load(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"{name[:60]!r} is given more than once")
    return found


def _unquoted(value: Any) -> Any:
    """What a string holds, if that is JSON."""
    try:
        return _load(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


@user_code()
def _validate(tool: Tool[Any], given: dict[str, Any]) -> BaseModel:
    model: type[BaseModel] = tool.arguments
    for _ in range(_PASSES):
        try:
            return model.model_validate(given)
        except ValidationError as error:
            fault = explain(f"arguments for {tool.name}", error)
            places = [problem["loc"] for problem in error.errors()]
        refused = {place[: n + 1] for place in places for n in range(len(place))}
        before, given = given, _reread(given, tool.schema.parameters, (), refused)
        if given == before:
            break
    raise InvalidInputError(f"{fault} It takes ({_outline(tool.schema.parameters, refused)}).")


def _outline(schema: Mapping[str, Any], refused: set[_Place]) -> str:
    """The arguments' names. A list of objects that was refused has their fields too."""
    names = []
    for name, field in schema["properties"].items():
        item = field.get("items") if isinstance(field, dict) and (name,) in refused else None
        has_fields = isinstance(item, dict) and "properties" in item
        inner = f": [{{{_outline(item, set())}}}]" if item and has_fields else ""
        names.append(name + "?" * (name not in schema.get("required", ())) + inner)
    return ", ".join(names)


def _reread(value: Any, schema: Any, at: _Place, refused: set[_Place]) -> Any:
    """`refused` has each place that the tool did not take, and the places that hold those."""
    if at and at not in refused:
        return value
    if (option := _option_for(value, schema)) is None:
        return _converted(value, schema)
    if isinstance(value, list):
        item = option.get("items")
        return [_reread(each, item, (*at, n), refused) for n, each in enumerate(value)]
    if not isinstance(value, dict):
        return value
    fields, other = option.get("properties", {}), option.get("additionalProperties")
    required = option.get("required", ())
    return {
        name: _reread(each, fields.get(name, other), (*at, name), refused)
        for name, each in value.items()
        if (*at, name) not in refused or each not in ([None] if name in required else _EMPTY)
    }


def _converted(value: Any, schema: Any) -> Any:
    """Of a type that the schema has, if nothing has to be guessed. Otherwise as it is."""
    if _option_for(inner := _unquoted(value), schema) is not None:
        return inner
    if type(value) is int and _option_for("", schema) is not None:
        return str(value)
    is_broken_list = isinstance(value, str) and _MEANT_AS_LIST.match(value)
    if (array := _option_for([], schema)) is None or value in _EMPTY or is_broken_list:
        return value
    items = (each for each in (value, inner) if _option_for(each, array.get("items")) is not None)
    return next(([each] for each in items), value)


def _option_for(value: Any, schema: Any) -> dict[str, Any] | None:
    """The part of a schema that is for values of this type. One that names no type is for all."""
    if not isinstance(schema, dict):
        return {}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        found = (_option_for(value, each) for each in options)
        return next((each for each in found if each is not None), None)
    named = schema.get("type", [])
    types = {named} if isinstance(named, str) else set(named)
    return schema if not types or types & _TYPES.get(type(value), set()) else None
