"""Users' values as JSON text, without pickle.

Plain JSON is stored as it is. Anything else goes in an envelope, where each value that is not a
JSON scalar is a list that starts with a tag. Loading builds only attrs classes, dataclasses,
pydantic models, enums, named tuples, NumPy scalars, and the scalar types that pydantic knows.

A subclass of a built-in type is refused. So is a time whose zone is not from `zoneinfo`, unless its
offset is fixed.
"""

import dataclasses
import enum
import importlib
import inspect
import itertools
import json
import marshal
import math
import sys
from base64 import b64decode, b64encode
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timezone
from functools import cached_property, lru_cache, reduce
from types import MemberDescriptorType
from typing import Any
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

import attrs
import orjson
import pydantic

from callboard.kernel import numpy_scalars
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.naming import classes_named, is_ours

MAX_BYTES = 16 << 20
MAX_DEPTH = 100

_ENVELOPE = '{"$callboard":'
_EXACT = (
    orjson.OPT_PASSTHROUGH_DATACLASS
    | orjson.OPT_PASSTHROUGH_DATETIME
    | orjson.OPT_PASSTHROUGH_SUBCLASS
)
SEQUENCES = {cls.__name__: cls for cls in (list, tuple, set, frozenset, deque)}
_BYTES = {"bytes": bytes, "bytearray": bytearray}
MAPPINGS = {cls.__name__: cls for cls in (dict, OrderedDict, Counter)}
MOMENTS: dict[str, Any] = {"datetime": datetime, "time": time}
STORED_AS_TEXT: set[type] = set()
"""Subclasses of `str` that a library returns in its place, and that mean no more than one."""
_FACTORIES: dict[str, Any] = {
    **{cls.__name__: cls for cls in (bool, int, float, str)},
    **_BYTES,
    **SEQUENCES,
    **MAPPINGS,
    "None": None,
}
_NO_SCALARS = (dict, list, tuple, set, frozenset, deque, Iterator)
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode
_CACHED_HASH = "_attrs_cached_hash"
_seen: WeakValueDictionary[str, type] = WeakValueDictionary()


def dump(value: object) -> str:
    """Raises InvalidInputError, naming the type, for a value that would not come back as it is."""
    text = _plain(value) or _to_json({"$callboard": _pack(value, 0)})
    if (size := len(text.encode())) > MAX_BYTES:
        raise InvalidInputError(
            f"A {type(value).__name__} of {size:,} bytes as JSON is past the limit of "
            f"{MAX_BYTES:,}. Write it to a file, and use the path instead."
        )
    return text


def load(text: str) -> Any:
    try:
        if text.startswith(_ENVELOPE):
            return unpack(tree_of(text))
        return orjson.loads(text)
    except CallboardError:
        raise
    except MALFORMED as error:
        raise CallboardError(f"A stored value is damaged: {error}.") from error


def check(text: str, subject: str = "That value") -> None:
    """Refuse text that `load` could not parse, without building any of its classes."""
    try:
        (json if text.startswith(_ENVELOPE) else orjson).loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{subject} is not JSON: {error}.") from None


def canonical(text: str) -> str:
    """Equal for stored values that differ only in their spacing, or the order of a set or dict."""
    if text.startswith(_ENVELOPE):
        return json.dumps(_in_order(tree_of(text)))
    return orjson.dumps(orjson.loads(text), option=orjson.OPT_SORT_KEYS).decode()


def _in_order(node: Any) -> Any:
    match [_in_order(each) for each in node] if isinstance(node, list) else node:
        case ["set" | "frozenset" | "dict" as tag, list(items)]:
            return [tag, sorted(items, key=json.dumps)]
        case other:
            return other


def is_plain(text: str) -> bool:
    """Whether a stored value is its own JSON, with no envelope."""
    return not text.startswith(_ENVELOPE)


def outermost(text: str) -> str:
    """The name of a stored value's type, such as `list`. No class is imported or built."""
    check(text)
    if not text.startswith(_ENVELOPE):
        return type(orjson.loads(text)).__name__
    node = tree_of(text)
    return str(node[0]) if isinstance(node, list) and node else type(node).__name__


def tree_of(text: str) -> Any:
    """What an envelope holds: a JSON scalar, or a list that starts with a tag."""
    return json.loads(text)["$callboard"]


def _plain(value: object) -> str | None:
    """orjson is quick, but writes NaN as null and tuples as lists; reading back catches those."""
    try:
        data = orjson.dumps(value, option=_EXACT)
    except TypeError:
        return None
    back = orjson.loads(data)
    if type(back) is not type(value) or back != value:
        return None
    if isinstance(value, list | dict) and _hides_enum(value):
        return None
    text = data.decode()
    return None if text.startswith(_ENVELOPE) else text


def _hides_enum(value: list[Any] | dict[str, Any]) -> bool:
    """An IntEnum equals its number, so it passes the comparison. marshal takes exact types only."""
    try:
        marshal.dumps(value)
    except ValueError:
        return True
    return False


def _pack(value: Any, depth: int) -> Any:
    cls: Any = type(value)
    if value is None or cls is bool:
        return value
    if cls is str:
        try:
            value.encode()
        except UnicodeEncodeError:  # JSON would fuse two lone surrogates into one character.
            return ["str", value.encode(errors="surrogatepass").hex()]
        return value
    if cls in (datetime, time) and isinstance(value.tzinfo, timezone | ZoneInfo | None):
        return [cls.__name__, _moment(value)]
    if cls is int:
        return value if value.bit_length() < 64 else ["int", hex(value)]
    if cls is float:
        return value if math.isfinite(value) else ["float", repr(value)]
    if cls in (bytes, bytearray):
        return [cls.__name__, b64encode(value).decode()]
    if depth >= MAX_DEPTH:
        raise InvalidInputError(
            f"A {cls.__name__} that contains itself, or is nested over {MAX_DEPTH} deep, "
            "cannot be stored."
        )
    if cls in SEQUENCES.values():
        items = [cls.__name__, [_pack(item, depth + 1) for item in value]]
        is_bounded = cls is deque and value.maxlen is not None
        return ["bounded", [items, value.maxlen]] if is_bounded else items
    if cls in MAPPINGS.values() and not getattr(value, "__dict__", None):
        return [
            cls.__name__,
            [[_pack(k, depth + 1), _pack(v, depth + 1)] for k, v in value.items()],
        ]
    if cls in STORED_AS_TEXT:
        return _pack(str(value), depth)
    if cls is defaultdict:
        return ["defaultdict", [_pack(dict(value), depth), _factory_of(value)]]
    if scalar := numpy_scalars.take_apart(value):
        return ["numpy", [_pack(scalar[0], depth), scalar[1]]]
    tag, state = _take_apart(value)
    return [tag, _pack(state, depth + 1), class_name(cls)]


def _moment(value: datetime | time) -> list[Any]:
    """Its ISO form, and what that leaves out: the fold, a zone's key, and an offset's own name."""
    zone, state = value.tzinfo, [value.isoformat(), value.fold, getattr(value.tzinfo, "key", None)]
    if isinstance(zone, ZoneInfo) and zone.key is None:
        raise InvalidInputError("A time in a ZoneInfo that has no key cannot be stored.")
    if isinstance(zone, timezone) and value.tzname() != timezone(zone.utcoffset(None)).tzname(None):
        state.append(value.tzname())
    return state


def _factory_of(value: defaultdict[Any, Any]) -> str:
    for name, factory in _FACTORIES.items():
        if value.default_factory is factory:
            return name
    raise InvalidInputError(
        "A defaultdict can be stored only if its factory is a built-in type, such as list or int. "
        "Use dict(value) instead."
    )


@lru_cache(maxsize=512)
def class_name(cls: type) -> str:
    """A function that defines a class makes a new one each time, so namesakes are numbered."""
    is_main = sys.modules.get(cls.__module__) is sys.modules["__main__"]  # In a worker process.
    path = f"{'__main__' if is_main else cls.__module__}:{cls.__qualname__}"
    names = (f"{path}#{number}" if number else path for number in itertools.count())
    return next(name for name in names if _seen.setdefault(name, cls) is cls)


def _take_apart(value: Any) -> tuple[str, Any]:
    cls: Any = type(value)
    if isinstance(value, enum.Enum):
        return "enum", value.value
    if isinstance(value, pydantic.BaseModel):
        fields = {name: getattr(value, name) for name in cls.model_fields}
        extra, private = value.__pydantic_extra__, value.__pydantic_private__
        return "model", [fields, sorted(value.model_fields_set), extra, private]
    if (names := field_defaults(cls)) is not None and _is_plain_object(cls):
        fields = {name: getattr(value, name) for name in names if hasattr(value, name)}
        return "record", _other_attributes(value) | fields
    if isinstance(value, tuple) and hasattr(cls, "_make") and not _other_attributes(value):
        return "namedtuple", list(value)
    with suppress(pydantic.PydanticUserError, ValueError, TypeError):
        if names is None and not callable(value) and not isinstance(value, _NO_SCALARS):
            text = _adapter(cls).dump_json(value, warnings="error").decode()
            back = _adapter(cls).validate_json(text)
            if type(back) is cls and back == value and not _has_a_foreign_zone(value):
                return "scalar", text
    raise InvalidInputError(
        f"A value of type {cls.__module__}.{cls.__qualname__} cannot be stored. Use JSON values, "
        "attrs classes, dataclasses or pydantic models."
    )


def _has_a_foreign_zone(value: object) -> bool:
    """Only its present offset would come back, and so sums across a change of clocks would err."""
    zone = value.tzinfo if isinstance(value, datetime | time) else None
    return zone is not None and zone.utcoffset(None) is None


@lru_cache(maxsize=512)
def _is_plain_object(cls: type) -> bool:
    """A subclass of a built-in type, such as an exception, has state that its fields leave out."""
    return not any(
        base.__module__ == "builtins" or inspect.isbuiltin(vars(base).get("__new__"))
        for base in cls.__mro__[:-1]
    )


@lru_cache(maxsize=512)
def _slots(cls: type) -> list[str]:
    members = (each for base in cls.__mro__ for each in vars(base).items())
    return [name for name, member in members if isinstance(member, MemberDescriptorType)]


def _other_attributes(value: Any) -> dict[str, Any]:
    """What `__post_init__` and the like have set beside the fields. Caches start empty again."""
    cls: Any = type(value)
    slots = () if attrs.has(cls) else _slots(cls)  # attrs keeps its caches in those.
    in_slots = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    others = {
        name: each
        for name, each in (in_slots | getattr(value, "__dict__", {})).items()
        if not name.startswith("__") and not isinstance(getattr(cls, name, None), cached_property)
    }
    return others | {_CACHED_HASH: None} if hasattr(value, _CACHED_HASH) else others


def unpack(node: Any) -> Any:
    """The value that a part of `tree_of` stands for."""
    if not isinstance(node, list):
        return node
    tag, state, *name = node
    if name:
        try:
            state = unpack(state)
            return _put_together(tag, _ours(name[0], tag, state) or class_named(name[0]), state)
        except (ValueError, TypeError) as error:
            raise CallboardError(
                f"A stored {name[0]} no longer fits that class: {error}. Use a new key to "
                "compute it again."
            ) from error
    if tag in SEQUENCES:
        return SEQUENCES[tag](map(unpack, state))
    if tag in _BYTES:
        return _BYTES[tag](b64decode(state))
    if tag == "str":
        return bytes.fromhex(state).decode(errors="surrogatepass")
    if tag in MOMENTS:
        moment = MOMENTS[tag].fromisoformat(state[0]).replace(fold=state[1])
        if state[3:]:
            return moment.replace(tzinfo=timezone(moment.utcoffset(), state[3]))
        return moment.replace(tzinfo=ZoneInfo(state[2])) if state[2] else moment
    if tag in ("int", "float"):
        return int(state, 16) if tag == "int" else float(state)
    if tag == "bounded":
        return deque(unpack(state[0]), state[1])
    if tag == "defaultdict":
        return defaultdict(_FACTORIES[state[1]], unpack(state[0]))
    if tag == "numpy":
        return numpy_scalars.put_together(unpack(state[0]), state[1])
    return MAPPINGS.get(tag, dict)({unpack(key): unpack(value) for key, value in state})


def _put_together(tag: str, cls: Any, state: Any) -> Any:
    """Fields are set, not passed to `__init__`: converters and validators have had their turn."""
    if tag == "enum" and issubclass(cls, enum.Enum):
        return cls(state)
    if tag == "namedtuple" and issubclass(cls, tuple):
        return cls._make(state)
    if tag == "scalar":
        return _adapter(cls).validate_json(state)
    value = object.__new__(cls)
    if tag == "model" and issubclass(cls, pydantic.BaseModel):
        fields, given, extra, private = state
        for name, field in cls.model_fields.items():
            if name not in fields:
                if field.is_required():
                    raise ValueError(f"it has no {name!r}")
                fields[name] = field.get_default(call_default_factory=True, validated_data=fields)
        value.__setstate__(
            {
                "__dict__": {name: fields[name] for name in cls.model_fields},
                "__pydantic_fields_set__": set(given),
                "__pydantic_extra__": extra,
                "__pydantic_private__": private,
            }
        )
        return value
    if (defaults := field_defaults(cls)) is None:
        raise TypeError(f"it is not a {tag}")
    for name, default in defaults.items():
        if name in state or default:
            object.__setattr__(value, name, state[name] if name in state else default())
        elif default is None:
            raise ValueError(f"it has no {name!r}")
    for name in state.keys() - defaults.keys():
        with suppress(AttributeError):  # A field that a class with slots has since lost.
            object.__setattr__(value, name, state[name])
    return value


@lru_cache(maxsize=512)
def field_defaults(cls: type) -> dict[str, Any] | None:
    """Each field's default, as a function; None if it is required, False if it may stay unset."""

    def default(value: Any, factory: Any, init: bool) -> Any:
        if callable(factory):
            return factory
        if value is attrs.NOTHING or value is dataclasses.MISSING:
            return None if init else False
        return lambda: value

    if attrs.has(cls):
        return {
            f.name: default(f.default, getattr(f.default, "factory", None), f.init)
            for f in attrs.fields(cls)
        }
    if dataclasses.is_dataclass(cls):
        return {
            f.name: default(f.default, f.default_factory, f.init) for f in dataclasses.fields(cls)
        }
    return None


@lru_cache(maxsize=512)
def _adapter(cls: type) -> "pydantic.TypeAdapter[Any]":
    return pydantic.TypeAdapter(cls)


def _ours(name: str, tag: str, state: Any) -> type | None:
    """Wherever it lives now. Of namesakes, the one whose fields are most like those stored."""
    module, _, qualname = name.partition("#")[0].partition(":")
    if name in _seen or not is_ours(module):
        return None
    stored = set(state[0] if tag == "model" else state if tag == "record" else ())

    def unlikeness(cls: Any) -> tuple[bool, int]:
        is_model = issubclass(cls, pydantic.BaseModel)
        fields = cls.model_fields if is_model else field_defaults(cls)
        its_tag = "model" if is_model else "record" if fields is not None else None
        return its_tag != tag, len(stored ^ set(fields or ()))

    return min(classes_named(qualname, module), key=unlikeness, default=None)


def class_named(name: str) -> type:
    if cls := _seen.get(name):
        return cls
    module, _, qualname = name.partition("#")[0].partition(":")
    with suppress(ImportError, AttributeError):
        found: object = reduce(getattr, qualname.split("."), importlib.import_module(module))
        if isinstance(found, type):
            return found
    # A class defined in a function has no path, but its bases know it.
    classes, visited = [object], set[type]()
    while classes:
        cls = classes.pop()
        if cls.__qualname__ == qualname and cls.__module__ == module:
            _seen[name] = cls
            return cls
        classes += (fresh := [c for c in type.__subclasses__(cls) if c not in visited])
        visited.update(fresh)
    if "[" in qualname:  # pydantic makes `Box[int]` on first use, and compares it as a `Box`.
        return class_named(f"{module}:{qualname.partition('[')[0]}")
    raise CallboardError(
        f"A stored value is a {qualname}, from {module}, and this process has no such class. "
        "Define or import it before reading the value."
    )
