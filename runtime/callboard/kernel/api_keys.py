"""Keeps model providers' keys out of everything that is saved.

Nearly all saved text arrives in a request, so each request is screened as it is made: once in its
caller's process and once in the owner's, since each may know a key that the other does not. A
process with no key pays only for looking at its environment.
"""

import copy
import os
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError

from callboard.kernel.errors import InvalidInputError

VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AZURE_OPENAI_API_KEY",
    "OPENAI_ADMIN_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
)
_RAW_VARIABLES = tuple(map(os.fsencode, VARIABLES))
MARK = "[redacted]"
SHORTEST = 8
"""Local servers take keys such as "x", which must not be blanked everywhere."""

# These are run, matched or committed as they stand, so a blank in one would be a wrong result.
_VERBATIM = frozenset(("command", "commands", "condition", "cwd", "grep", "payload", "proposal"))
_MOST_LEARNT = 100
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")

_SECRET_WORD = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|(API|ACCESS|PRIVATE|SECRET)KEY)S?\d*(_|$)"
    r"|(^|_)(KEYS?|PASS|SSHPASS|PAT|AUTH|AUTHORIZATION|BEARER|COOKIES?|CREDS|JWT)\d*(_|$)"
    r"|_PWD?$"
)
# These say where a secret is or how to use one, or mean another kind of key.
_ABOUT_A_SECRET = re.compile(
    r"_(FILE|PATH|DIR|SOCK|URL|URI|HOST|ENDPOINT|NAME|USER|USERNAME|TYPE|METHOD|MODE|PROVIDER)$"
    r"|_(DOMAIN|MODEL|BACKEND|ISSUER|AUDIENCE|REGION|ALGORITHM)$"
    r"|(^|_)(PUBLIC|CACHE|SORT|PARTITION|GIT_CONFIG)_KEY(_|$)"
)

_learnt: list[str] = []
_latest: list[str] = []


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether an environment variable's name marks it as a secret, as GITHUB_TOKEN does.

    So does MAX_TOKENS. Where the value is at hand, `among([value])` tells the two apart.
    """
    words = re.sub(r"[^A-Z0-9]", "_", name.upper())
    return bool(_SECRET_WORD.search(words)) and not _ABOUT_A_SECRET.search(words)


def among(values: Iterable[str]) -> list[str]:
    """Those that are no stand-ins such as "not-needed". Longest first: one may hold another."""
    found = {
        key
        for key in map(str.strip, values)
        if len(key) >= SHORTEST
        and (len(key) >= 16 or key.startswith("sk-") or any(map(str.isdigit, key)))
    }
    return sorted(found, key=len, reverse=True)


def of(environment: Mapping[str, str]) -> list[str]:
    return [key for name in VARIABLES if (key := environment.get(name))]


def learn(keys: Iterable[str]) -> None:
    """For keys that are not in this process's environment. They are kept in memory only."""
    _learnt[:] = list(dict.fromkeys([*among(keys), *_learnt]))[:_MOST_LEARNT]


def raw_environment() -> dict[bytes, bytes]:
    """The dict behind `os.environ`, which would encode each name and decode each value."""
    present: dict[bytes, bytes] = vars(os.environb)["_data"]
    return present


def known() -> list[str]:
    keys = filter(None, map(raw_environment().get, _RAW_VARIABLES))
    found = [*map(os.fsdecode, keys), *_learnt]
    _latest[:] = found = found and among(found)
    return found


def is_in(text: str) -> bool:
    """Cheap enough for every result: it goes by the keys that the last request was screened for."""
    for key in _latest:  # noqa: SIM110
        if key in text:
            return True
    return False


def redact(text: str, keys: Iterable[str] | None = None) -> str:
    for key in known() if keys is None else keys:
        # A mark for each of its lines, so that the lines after it keep their numbers.
        text = text.replace(key, MARK + f"\n{MARK}" * key.count("\n"))
    return text


def without(environment: bytes, keys: Iterable[str], *, but: Collection[str] = ()) -> bytes:
    """NUL-separated NAME=VALUE, less providers' variables and any other that holds a key."""
    hidden = [os.fsencode(key) for key in keys]
    return b"\0".join(
        entry
        for entry in environment.split(b"\0")
        if (name := os.fsdecode(entry.partition(b"=")[0])) in but
        or not (name in VARIABLES or any(key in entry for key in hidden))
    )


def variable_names(given: Iterable[str]) -> tuple[str, ...]:
    """Those of the keys to pass on. A wrong one is not quoted, as it may be the key itself."""
    names = (given,) if isinstance(given, str) else tuple(given)
    if not all(isinstance(name, str) and _VARIABLE.fullmatch(name) for name in names):
        raise InvalidInputError(
            "To pass a key on, give the name of its variable, such as ANTHROPIC_API_KEY, and not "
            "the key."
        )
    return names


def check_set(names: Iterable[str]) -> None:
    """Otherwise the first sign would be a command that is not logged in."""
    if unset := [name for name in names if not os.environ.get(name)]:
        raise InvalidInputError(
            f"{unset[0]} is not set, so it cannot be passed on. Set it in the environment that "
            "this process is started with."
        )


def screen(request: BaseModel) -> None:
    """Blank keys in place. A field with `repr=False` never reaches the journal, and is spared."""
    if not (keys := known()):
        return
    spared = _spared(type(request))
    try:
        whole = request.__pydantic_serializer__.to_json(request, exclude=spared, warnings=False)
        if not any(key.encode(errors="replace") in whole for key in keys):
            return
    except PydanticSerializationError:
        pass  # The slow way takes anything.
    fields = vars(request)
    for name in fields.keys() - spared:
        if (blanked := _blanked(fields[name], keys)) != fields[name]:
            if name in _VERBATIM:
                raise InvalidInputError(
                    f"There is a provider's key in `{name}`, which would be saved. Leave it out; "
                    "a command can read it from an environment variable"
                )
            fields[name] = blanked


@cache
def _spared(request: type[BaseModel]) -> set[str]:
    return {name for name, field in request.model_fields.items() if not field.repr}


def _blanked(value: Any, keys: list[str]) -> Any:
    if isinstance(value, str):
        return redact(value, keys)
    if type(value) in (list, tuple):
        return type(value)(_blanked(each, keys) for each in value)
    if isinstance(value, dict):
        return {_blanked(name, keys): _blanked(each, keys) for name, each in value.items()}
    if names := _field_names(type(value)):
        value = copy.copy(value)
        for name in names:
            object.__setattr__(value, name, _blanked(getattr(value, name), keys))
    return value


def _field_names(cls: Any) -> list[str]:
    if issubclass(cls, BaseModel):
        return list(cls.model_fields)
    in_attrs = [each.name for each in getattr(cls, "__attrs_attrs__", ())]
    return in_attrs or list(getattr(cls, "__dataclass_fields__", ()))


known()
