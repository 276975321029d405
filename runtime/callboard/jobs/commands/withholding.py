"""Takes providers' keys out of a saved environment, and puts a later caller's in their place.

An environment is saved as NUL-separated NAME=VALUE, or for a job on a queue as a JSON object. A
variable that is withheld is left as its bare name, or as `true`. One more variable then has the
fingerprints of the keys.
"""

import os
import re
from typing import Any

import orjson

from callboard.jobs.commands import fingerprints
from callboard.kernel import api_keys, secrets

_PROVIDER = re.compile("|".join(["API_KEY", *api_keys.VARIABLES]))
_FINGERPRINTS = "CALLBOARD_WITHHELD"


def variables_in(data: bytes) -> dict[str, Any]:
    if data.startswith(b'{"'):
        return dict(orjson.loads(data))
    entries = (entry.partition("=") for entry in os.fsdecode(data).split("\0") if entry)
    return {name: value if equals else True for name, equals, value in entries}


def _like(data: bytes, variables: dict[str, Any]) -> bytes:
    if data.startswith(b'{"'):
        return orjson.dumps(variables)
    entries = (name if value is True else f"{name}={value}" for name, value in variables.items())
    return os.fsencode("\0".join(entries))


def without_keys(data: bytes) -> bytes:
    """It leaves out any other variable that holds one of the keys, too."""
    if not _PROVIDER.search(data.decode("latin-1")):
        return data
    variables = variables_in(data)
    texts = _texts(variables)
    found = api_keys.among(
        value
        for name, value in texts.items()
        if name.endswith("API_KEY") or name in api_keys.VARIABLES
    )
    held = {name: True for name, value in texts.items() if any(key in value for key in found)}
    if not held:
        return data
    return _like(data, variables | held | {_FINGERPRINTS: fingerprints.take(found)})


def secrets_in(data: bytes, output: str = "") -> list[str]:
    """The values of its secret variables, and any withheld key that is whole in `output`."""
    withheld = fingerprints.find(fingerprints_in(data), output)
    return [*secrets.of(_texts(variables_in(data))), *withheld]


def fingerprints_in(data: bytes) -> str:
    return _texts(variables_in(data)).get(_FINGERPRINTS, "[]")


def _texts(variables: dict[str, Any]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if isinstance(value, str)}


def with_keys(data: bytes, inherited: bytes) -> tuple[bytes, list[str]]:
    """`data` filled in from `inherited`, and the names that this lacks."""
    if not _PROVIDER.search(data.decode("latin-1")):
        return data, []
    variables, offered = variables_in(data), variables_in(inherited)
    variables.pop(_FINGERPRINTS, None)
    wanted = [name for name, value in variables.items() if value is True]
    found = {name: offered[name] for name in wanted if isinstance(offered.get(name), str)}
    return _like(data, variables | found), [name for name in wanted if name not in found]
