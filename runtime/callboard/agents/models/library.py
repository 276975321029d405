"""A model of Pydantic AI's, as one of ours. Nothing here imports the library until it is needed."""

import os
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any

from callboard.agents.conversations.values import Prices
from callboard.agents.models.model import Completion, KeyRefusedError, Model, ModelError, Prompt
from callboard.agents.models.thread import Listener, on_asyncio

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Inner

    from callboard.agents.models.exchange import Exchange


class LibraryModel(Model):
    """`given` is one of the library's model objects, or a `provider:NAME` that it knows."""

    def __init__(self, given: "Inner | str") -> None:
        self._given = given
        self.name = given if isinstance(given, str) else given.model_name
        self._chosen: dict[str, Any] = {}
        self._exchanges: dict[str, Exchange] = {}  # By key, so that a mended one takes effect.
        self._connections = AsyncExitStack()
        self._connected: set[Exchange] = set()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    @property
    def prices(self) -> Prices | None:
        """As given, or else today's in the library, in US dollars."""
        return self._chosen.get("prices") or self._exchange().facts.prices()

    @prices.setter
    def prices(self, prices: Prices | None) -> None:
        self._chosen["prices"] = prices

    @property
    def window(self) -> int | None:
        """As given, or else the library's."""
        return self._chosen.get("window") or self._exchange().facts.window

    @window.setter
    def window(self, tokens: int | None) -> None:
        self._chosen["window"] = tokens

    @property
    def max_output(self) -> int | None:
        """As given, or else the library's. With None, the provider applies the model's limit."""
        return self._chosen.get("max_output") or self._exchange().facts.max_output

    @max_output.setter
    def max_output(self, tokens: int | None) -> None:
        self._chosen["max_output"] = tokens

    @property
    def secrets(self) -> Collection[str]:
        inners: list[object] = [each.inner for each in list(self._exchanges.values())]
        providers = [getattr(inner, "provider", None) for inner in inners or [self._given]]
        keys = [getattr(getattr(each, "client", None), "api_key", None) for each in providers]
        for provider in providers:
            keys += map(os.environ.get, getattr(provider, "credential_env_vars", ()))
        return [key for key in keys if key and isinstance(key, str)]

    @property
    def _inner(self) -> "Inner":
        """The library's own model."""
        return self._exchange().inner

    async def load(self) -> None:
        async def build(_: Listener) -> None:
            self._exchange()

        if self._key not in self._exchanges:
            await on_asyncio(build)

    async def complete(self, prompt: Prompt, stream: Callable[[str], None]) -> Completion:
        async def call(tell: Listener) -> Completion:
            if (exchange := self._exchange()) not in self._connected:
                self._connected.add(exchange)
                await self._connections.enter_async_context(exchange.inner)
            async with exchange.inner:  # Another runtime may close this model meanwhile.
                limit = prompt.max_output or self.max_output
                return await exchange.complete(prompt, limit, tell, self.secrets)

        try:
            return await on_asyncio(call, stream)
        except KeyRefusedError as error:
            raise KeyRefusedError(f"{error} {self._how_to_mend_key()}") from None

    def named(self, name: str) -> Model:
        if isinstance(given := self._given, str):
            return LibraryModel(name if ":" in name else f"{given.partition(':')[0]}:{name}")
        kind: Any = type(given)
        try:
            return LibraryModel(kind(name, provider=given.provider))
        except TypeError:
            raise ModelError(
                f"A {kind.__name__} cannot be renamed. Put {name!r} in the agent's `models`."
            ) from None

    async def aclose(self) -> None:
        async def close(_: Listener) -> None:
            self._connected.clear()
            await self._connections.pop_all().aclose()

        if self._connected:
            await on_asyncio(close)

    def _exchange(self) -> "Exchange":
        if (key := self._key) not in self._exchanges:
            from callboard.agents.models.exchange import Exchange

            self._exchanges[key] = Exchange(self._build())
        return self._exchanges[key]

    @property
    def _key(self) -> str:
        return ""  # Its provider finds its own.

    def _build(self) -> "Inner":
        from callboard.agents.models.building import known_model

        return known_model(self._given)

    def _how_to_mend_key(self) -> str:
        variables = getattr(self._exchange().inner.provider, "credential_env_vars", ())
        return f"Check {' or '.join(variables) or 'its credentials'}."
