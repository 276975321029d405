"""Where a store's owner listens. `endpoint.json` is there while it does, and after a crash."""

import hmac
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import parse_qs, urlsplit

import orjson

from callboard.kernel.errors import InvalidInputError
from callboard.kernel.files import write_private

PROTOCOL = 1
HOST = "127.0.0.1"
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
MAX_FRAME_CHARS = 64 << 20

_CURRENT, _LAST = "endpoint.json", "endpoint.last"


class Endpoint(NamedTuple):
    port: int
    token: str
    pid: int | None = None
    tenure: str | None = None

    @property
    def url(self) -> str:
        """The token is in the fragment, which a browser sends to no server."""
        return f"http://{HOST}:{self.port}/#token={self.token}"

    def proof(self, nonce: str) -> str:
        """Shows a client that whoever listens here has the token, before the client sends it.

        The port is in it, so that another listener cannot pass the question on to the real one.
        """
        return hmac.new(self.token.encode(), f"{self.port}:{nonce}".encode(), "sha256").hexdigest()

    @classmethod
    def from_url(cls, url: str) -> Self:
        with suppress(ValueError, KeyError):
            parts = urlsplit(url)
            token = parse_qs(f"{parts.fragment}&{parts.query}")["token"][0]
            if parts.hostname in LOOPBACK_NAMES and parts.port:
                return cls(parts.port, token)
        raise InvalidInputError(
            "That is not a Callboard address. Pass `rt.url`, which reads "
            f"http://{HOST}:PORT/#token=TOKEN, or the store's folder."
        )

    @classmethod
    def read(cls, store: Path, *, or_last: bool = False) -> Self | None:
        for name in (_CURRENT, _LAST) if or_last else (_CURRENT,):
            with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                found = orjson.loads((store / name).read_bytes())
                port, token = found["port"], found["token"]
                if type(port) is int and 0 < port < 1 << 16 and isinstance(token, str):
                    return cls(port, token, found.get("pid"), found.get("tenure"))
        return None

    def publish(self, store: Path) -> None:
        write_private(store / _CURRENT, orjson.dumps(self._asdict()))

    def withdraw(self, store: Path) -> None:
        with suppress(OSError):
            if self.read(store) == self:  # The folder may have been deleted, and made anew.
                (store / _CURRENT).replace(store / _LAST)
