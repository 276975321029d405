"""What the library knows of a model: its window, its output limit and its prices."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, TieredPrices
from pydantic_ai.models import Model

from callboard.agents.conversations.values import Prices

_UNITS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")


class Facts:
    def __init__(self, model: Model) -> None:
        self._listed = _listing(model)
        self.window = model.context_window
        # Only the Messages API needs a limit. The others apply the model's own when given none.
        limit: Any = model.profile.get("anthropic_max_output_tokens")
        self.max_output: int | None = (model.settings or {}).get("max_tokens") or limit

    def prices(self) -> Prices | None:
        """Those of this moment, since some go by the hour."""
        listed = self._listed and self._listed.get_prices(datetime.now(UTC))
        rates = [getattr(listed, unit, None) for unit in _UNITS]
        if None in rates[:2]:
            return None
        starts = {t.start for rate in rates if isinstance(rate, TieredPrices) for t in rate.tiers}
        above = None
        for start in [*sorted(starts, reverse=True), 0]:
            fresh, output, read, written = (_rate_from(start, rate) for rate in rates)
            above = (start, Prices(fresh or 0, output or 0, read, written, above))
        return above and above[1]


def _listing(model: Model) -> ModelInfo | None:
    for provider, url in ((None, model.base_url), (model.system, None)):
        with suppress(LookupError):
            if provider or url:
                return get_snapshot().find_provider_model(model.model_name, None, provider, url)[1]
    return None


def _rate_from(tokens: int, rate: Any) -> float | None:
    if isinstance(rate, TieredPrices):
        rate = [rate.base, *(tier.price for tier in rate.tiers if tier.start <= tokens)][-1]
    return None if rate is None else float(rate)
