"""What the library knows of a model: its window, its output limit and its prices."""

from typing import Any

from pydantic_ai.models import Model

from callboard.agents.conversations.values import Prices
from callboard.agents.models.listing import listing, prices_of


class Facts:
    def __init__(self, model: Model) -> None:
        self._listed = listing(model.model_name, model.system, model.base_url)
        self.window = model.context_window
        # Only the Messages API needs a limit. The others apply the model's own when given none.
        limit: Any = model.profile.get("anthropic_max_output_tokens")
        self.max_output: int | None = (model.settings or {}).get("max_tokens") or limit

    def prices(self) -> Prices | None:
        return prices_of(self._listed)
