"""A model behind a provider's SDK: its key, its client, and one streamed call.

Requests and events are plain dicts, through the SDK's `post`. Its typed methods walk the whole
transcript on the event loop at each call, and have no place for what compatible servers add.
"""

import importlib
import json
import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Protocol, TypeVar
from urllib.parse import urlsplit

import trio
from attrs import evolve

from callboard.agents.conversations.values import Message, Prices, Usage
from callboard.agents.models.model import (
    Completion,
    KeyRefusedError,
    Model,
    ModelError,
    Prompt,
    TransientModelError,
    size_of,
)
from callboard.agents.models.refusals import RefusedError
from callboard.agents.models.replay import Json
from callboard.kernel import extras
from callboard.kernel.api_keys import SHORTEST
from callboard.kernel.errors import InvalidInputError

T = TypeVar("T")
_CHARS_A_TOKEN = 4
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)


class Assembly(Protocol):
    """A reply, as its events come."""

    ended: bool

    def add(self, event: Json) -> str:
        """Returns the text that this event adds."""

    def add_whole(self, reply: Json) -> str:
        """For an endpoint that answers without streaming."""

    def finish(self) -> tuple[Completion, Json]:
        """The reply, and what the provider wants back with it."""


class EndpointModel(Model):
    provider: ClassVar[str]
    """The SDK's module and extra, and in capitals the start of its environment variables."""
    _HOME: ClassVar[str]
    _PATH: ClassVar[str]
    _CLIENT: ClassVar[str]
    _HTTP_CLIENT: ClassVar[str]
    """The SDK's class for httpx2, which is not the default of every version."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        prices: Prices | None = None,
        max_output: int = Model.max_output,
    ) -> None:
        if not name.strip():
            raise InvalidInputError("A model needs a name, as its provider spells it.")
        if max_output < 1:
            raise InvalidInputError(f"max_output must be at least 1 token, not {max_output}.")
        extras.require(self.provider)
        self.name, self.prices, self.max_output = name, prices, max_output
        self._url = base_url or os.environ.get(f"{self.provider.upper()}_BASE_URL") or self._HOME
        self._host = _host_of(self._url)
        self._at_home = self._host == _host_of(self._HOME)
        self._given_key, self._variable = api_key, f"{self.provider.upper()}_API_KEY"
        self._learnt: set[str] = set()
        # A connection belongs to the Trio run that opened it.
        self._clients: dict[tuple[trio.lowlevel.TrioToken, str], tuple[Any, Any]] = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} at {self._host}>"

    @property
    def secrets(self) -> Collection[str]:
        return [each for each in (self._key, urlsplit(self._url).password) if each]

    async def complete(self, prompt: Prompt, stream: Callable[[str], None]) -> Completion:
        body = self._request(prompt)
        while True:
            try:
                await self._exchange(body, assembly := self._assembly(prompt), stream)
                return self._finish(prompt, assembly)
            except RefusedError as refusal:
                if refusal.status in (400, 422):
                    self._learn(str(refusal))
                    if body != (body := self._request(prompt)):
                        continue
                raise self._meaning(refusal) from None

    def named(self, name: str) -> Model:
        other = super().named(name)
        assert isinstance(other, EndpointModel)
        other._learnt = set()  # What one model asks for, another may refuse.
        return other

    async def aclose(self) -> None:
        for place in list(self._clients):
            if place[0] is trio.lowlevel.current_trio_token() and place in self._clients:
                await self._clients.pop(place)[1].close()

    # What each provider writes

    def _request(self, prompt: Prompt) -> Json:
        raise NotImplementedError

    def _headers(self, body: Json) -> dict[str, str]:
        return {}

    def _learn(self, refusal: str) -> None:
        """Note in `_learnt` how this endpoint wants to be asked, if its refusal says so."""
        raise NotImplementedError

    def _assembly(self, prompt: Prompt) -> Assembly:
        raise NotImplementedError

    # One call

    async def _exchange(
        self, body: Json, assembly: Assembly, stream: Callable[[str], None]
    ) -> None:
        sdk, client = await self._connect()
        import httpx2  # The SDK has loaded it by now, off the event loop.

        try:
            response = await client.post(
                self._PATH,
                body=body,
                cast_to=object,
                options={"headers": self._headers(body)},
                stream=True,
                stream_cls=sdk.AsyncStream[object],
            )
        except sdk.APIStatusError as error:
            raise RefusedError(error.body, error.status_code, error.response.headers) from None
        except (sdk.APIError, httpx2.HTTPError) as error:
            raise self._trouble("cannot be reached", error) from None
        try:
            async with response:
                await self._read(response.response, assembly, stream)
        except (sdk.APIError, httpx2.HTTPError) as error:
            if not assembly.ended:
                raise self._trouble("broke off before the end of its reply", error) from None
        if not assembly.ended:
            raise TransientModelError(f"{self._who} broke off before the end of its reply.")

    async def _read(self, response: Any, assembly: Assembly, stream: Callable[[str], None]) -> None:
        import httpx2

        if "json" in response.headers.get("content-type", ""):
            whole = await response.aread()
            stream(self._understand(lambda: assembly.add_whole(_parsed(whole))))
            return
        # The body is read to its end, even after a failure, and so not by the SDKs' iterators:
        # they stop early, which leaves nested generators for Trio to finalise and warn of.
        failure: Exception | None = None
        async for event in httpx2.EventSource(response):
            if failure or event.data in ("", "[DONE]"):
                continue
            try:
                if text := self._understand(partial(_add, assembly, event.data)):
                    stream(text)
            except Exception as error:
                failure = error
        if failure:
            raise failure

    def _understand(self, step: Callable[[], T]) -> T:
        try:
            return step()
        except _MISSHAPEN as error:
            raise self._trouble("sent something that is not a reply", error) from None

    def _finish(self, prompt: Prompt, assembly: Assembly) -> Completion:
        completion, kept = self._understand(assembly.finish)
        calls = tuple(replace(c, arguments=_whole(c.arguments)) for c in completion.message.calls)
        native = json.dumps({"maker": self._maker, **kept}) if kept else None
        if native and native != self._redact(native):
            native = None  # It is signed, so a key cannot be blanked out of it.
        message = Message("assistant", _whole(completion.message.text), calls, native=native)
        usage = completion.usage
        if not usage.total:  # An estimate, or no budget would ever stop this endpoint.
            sent = len(prompt.system) + len(prompt.card) + sum(map(size_of, prompt.messages))
            sent += len(json.dumps([tool.as_openai() for tool in prompt.tools]))
            usage = Usage(sent // _CHARS_A_TOKEN, size_of(message) // _CHARS_A_TOKEN)
        return evolve(completion, message=message, usage=usage)

    @property
    def _maker(self) -> str:
        return f"{self.provider} {self._host} {self.name}"

    def _kept(self, message: Message) -> Json:
        """What was kept with a message, if this same model made it."""
        try:
            kept = json.loads(message.native or "{}")
        except ValueError:  # `session.record` takes any text.
            return {}
        return kept if isinstance(kept, dict) and kept.pop("maker", "") == self._maker else {}

    # The client and the key

    @property
    def _key(self) -> str:
        return (self._given_key or os.environ.get(self._variable, "")).strip()

    async def _connect(self) -> tuple[Any, Any]:
        key = self._key
        if not key and self._at_home:
            raise KeyRefusedError(f"There is no key for {self.name}. Set {self._variable}.")
        if not (key.isascii() and key.isprintable()):
            raise KeyRefusedError(f"The key has a character that no key has. {self._mend_key}")
        place = (trio.lowlevel.current_trio_token(), key)
        if place not in self._clients:
            # One thread at a time, or a fan-out would load the certificates once for each call.
            async with _opening():
                if place not in self._clients:
                    self._clients[place] = await trio.to_thread.run_sync(
                        self._open, key, abandon_on_cancel=True
                    )
        return self._clients[place]

    def _open(self, key: str) -> tuple[Any, Any]:
        sdk = importlib.import_module(self.provider)
        # With no key at all, an SDK refuses to start or looks for other credentials to send.
        options = {"api_key": key or "none", "base_url": self._url, "max_retries": 0}
        http_client = getattr(sdk, self._HTTP_CLIENT)()
        return sdk, getattr(sdk, self._CLIENT)(http_client=http_client, **options)

    # One clear line

    @property
    def _who(self) -> str:
        return f"{self.name} at {self._host}"

    @property
    def _mend_key(self) -> str:
        if self._given_key:
            return f"Check the api_key that was given in place of {self._variable}."
        return f"Check {self._variable}." if self._key else f"Set {self._variable}."

    def _meaning(self, refusal: RefusedError) -> ModelError:
        did = f"answered {refusal.status}" if refusal.status else "failed"
        return refusal.meaning(f"{self._who} {did}: {self._line(refusal.said)}.", self._mend_key)

    def _trouble(self, what: str, error: BaseException) -> ModelError:
        cause = error.__cause__ or error
        return TransientModelError(f"{self._who} {what}: {self._line(str(cause) or str(error))}.")

    def _line(self, text: str) -> str:
        printable = "".join(c if c.isprintable() else " " for c in self._redact(text)[:2000])
        return " ".join(printable.split())[:400].rstrip(".") or "no reason given"

    def _redact(self, text: str) -> str:
        for secret in self.secrets:
            if len(secret) >= SHORTEST:
                text = text.replace(secret, "[key]")
        return text


_OPENING = trio.lowlevel.RunVar[trio.Lock]("opening a client")


def _opening() -> trio.Lock:
    _OPENING.set(lock := _OPENING.get(trio.Lock()))
    return lock


def _add(assembly: Assembly, data: str) -> str:
    return assembly.add(_parsed(data))


def _parsed(data: str | bytes) -> Json:
    parsed: Json = json.loads(data)
    if parsed.get("error"):
        raise RefusedError(parsed)
    return parsed


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise InvalidInputError("A base URL must be an address such as http://localhost:8080/v1.")


def _whole(text: str) -> str:
    """JSON escapes can split a character between two events, or leave half of one."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def count(tokens: Any) -> int:
    """Endpoints write a count that they do not know as null or as -1."""
    return max(0, int(tokens or 0))
