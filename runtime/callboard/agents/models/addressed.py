"""The two APIs that any server may speak, and which key goes to which address."""

import os
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, ClassVar, Literal
from urllib.parse import urlsplit

from callboard.agents.conversations.values import Prices
from callboard.agents.models import addresses
from callboard.agents.models.library import LibraryModel
from callboard.agents.models.model import Completion, KeyRefusedError, Model, Prompt
from callboard.kernel import extras
from callboard.kernel.errors import InvalidInputError

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Inner


class _AddressedModel(LibraryModel):
    provider: ClassVar[str]
    """Its extra, and in capitals the start of its environment variables."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        prices: Prices | None = None,
        max_output: int | None = None,
        window: int | None = None,
    ) -> None:
        if not name.strip():
            raise InvalidInputError("A model needs a name, as its provider spells it.")
        for what, tokens in (("max_output", max_output), ("window", window)):
            if tokens is not None and tokens < 1:
                raise InvalidInputError(f"{what} must be at least 1 token, not {tokens}.")
        extras.require(self.provider)
        super().__init__(name)
        self.prices, self.max_output, self.window = prices, max_output, window
        self._variable, self._given_key = f"{self.provider.upper()}_API_KEY", api_key
        self._url_variable = f"{self.provider.upper()}_BASE_URL"
        self._url = base_url or addresses.usual_url(self.provider)
        self._at_home = addresses.is_home(self.provider, self._url)
        self._is_trusted = addresses.is_trusted(self.provider, self._url)
        self._kind = self.provider  # As the library names the API.

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} at {addresses.origin_of(self._url)[1]}>"

    @property
    def secrets(self) -> Collection[str]:
        return [each for each in (self._key, urlsplit(self._url).password) if each]

    async def complete(self, prompt: Prompt, stream: Callable[[str], None]) -> Completion:
        if not (key := self._key) and self._at_home:
            raise KeyRefusedError(f"There is no key for {self.name}. Set {self._variable}.")
        if not (key.isascii() and key.isprintable()):
            mend = self._how_to_mend_key()
            raise KeyRefusedError(f"The key has a character that no key has. {mend}")
        return await super().complete(prompt, stream)

    def named(self, name: str) -> Model:
        bare = name.removeprefix(f"{self.provider}:")
        other = type(self)(bare, base_url=self._url, api_key=self._given_key)
        other._kind, other.max_output = self._kind, self._chosen["max_output"]
        return other

    @property
    def _key(self) -> str:
        usual = os.environ.get(self._variable, "") if self._is_trusted else ""
        return (self._given_key or usual).strip()

    def _build(self) -> "Inner":
        from callboard.agents.models.building import model_at

        # With no key at all, an SDK looks for one in the environment.
        return model_at(self._kind, self.name, self._url, self._key or "none")

    def _how_to_mend_key(self) -> str:
        if self._given_key:
            return f"Check the api_key that was given in place of {self._variable}."
        if not self._is_trusted:
            return (
                f"No key was sent. Give api_key, or to send {self._variable} there, "
                f"put the address in {self._url_variable}."
            )
        return f"Check {self._variable}." if self._key else f"Set {self._variable}."


class OpenAIModel(_AddressedModel):
    """A model of OpenAI's, or of a compatible server.

    An address in OpenAI's form ends in `/v1`, and one in Anthropic's does not. The rule for the key
    also holds for OPENAI_ORG_ID, OPENAI_PROJECT_ID, OPENAI_CUSTOM_HEADERS and
    ANTHROPIC_CUSTOM_HEADERS. Responses are not stored at OpenAI.

    Args:
        name: As the provider spells it.
        base_url: By default OPENAI_BASE_URL, or else the provider's own.
        api_key: By default OPENAI_API_KEY, which is sent only to those two addresses.
        prices: By default the library's, if it knows the model.
        max_output: The most tokens in one reply. By default, the model's own limit.
        window: The most tokens in the context. By default the library's, if it knows the model.
        api: By default Responses at OpenAI's own address, and Chat Completions at any other.

    Raises:
        CallboardError: An argument is not valid, or the SDK is not installed.
    """

    provider = "openai"

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        prices: Prices | None = None,
        max_output: int | None = None,
        window: int | None = None,
        api: Literal["chat", "responses"] | None = None,
    ) -> None:
        if api not in (None, "chat", "responses"):
            raise InvalidInputError(f"api is 'chat' or 'responses', not {api!r}.")
        super().__init__(
            name,
            base_url=base_url,
            api_key=api_key,
            prices=prices,
            max_output=max_output,
            window=window,
        )
        self._kind = f"openai-{api or ('responses' if self._at_home else 'chat')}"

    @property
    def api(self) -> str:
        """Which API it speaks: `chat` or `responses`."""
        return self._kind.removeprefix("openai-")


class AnthropicModel(_AddressedModel):
    """A model behind Anthropic's Messages API.

    It takes the arguments of `OpenAIModel`, less `api`, and raises the same errors. Its variables
    are ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY.
    """

    provider = "anthropic"


def is_redirected() -> bool:
    """Whether the environment sends plain names to another address than OpenAI's."""
    return not addresses.is_home("openai", addresses.usual_url("openai"))
