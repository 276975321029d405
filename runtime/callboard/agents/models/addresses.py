"""What an SDK takes from the environment goes only to its maker, or to its `BASE_URL` variable."""

import importlib
import os
from typing import Any
from urllib.parse import urlsplit

from callboard.kernel.errors import InvalidInputError

HOMES = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}
_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


def usual_url(sdk: str) -> str:
    return os.environ.get(f"{sdk.upper()}_BASE_URL") or HOMES[sdk]


def is_home(sdk: str, url: str) -> bool:
    return origin_of(url) == origin_of(HOMES[sdk])


def is_trusted(sdk: str, url: str) -> bool:
    return is_home(sdk, url) or origin_of(url) == origin_of(usual_url(sdk))


def withheld_headers(client: Any) -> dict[str, Any]:
    """Headers for a request, to undo those that the client would send to any address."""
    packages = (each.__module__.partition(".")[0] for each in type(client).__mro__)
    sdk = next((each for each in packages if each in HOMES), None)
    if not sdk or is_trusted(sdk, str(client.base_url)):
        return {}
    lines = os.environ.get(f"{sdk.upper()}_CUSTOM_HEADERS", "").split("\n")
    taken = {(name.strip(), value.strip()) for name, _, value in (x.partition(":") for x in lines)}
    taken |= {(name, os.environ.get(variable, "")) for name, variable in _HEADERS.items()}
    given = {name.lower(): value for name, value in client.auth_headers.items()}
    omit = importlib.import_module(sdk).omit
    return {
        name: given.get(name.lower(), omit)
        for name, value in taken
        # The library reads the list of betas, which is no secret.
        if client.default_headers.get(name) == value and name.lower() != "anthropic-beta"
    }


def origin_of(url: str) -> tuple[str, str]:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.scheme, parts.netloc.rpartition("@")[2].lower()
    except ValueError:
        pass
    raise InvalidInputError("A base URL must be an address such as http://localhost:8080/v1.")
