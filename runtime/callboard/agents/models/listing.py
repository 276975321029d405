"""What genai-prices lists for a model. It needs no other library."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, TieredPrices

from callboard.agents.conversations.values import Prices

_UNITS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")


def listing(name: str, maker: str | None, address: str | None) -> ModelInfo | None:
    for provider, url in ((None, address), (maker, None)):
        with suppress(LookupError):
            if provider or url:
                return get_snapshot().find_provider_model(name, None, provider, url)[1]
    return None


def prices_of(model: ModelInfo | None) -> Prices | None:
    """Those of this moment, since some go by the hour."""
    listed = model and model.get_prices(datetime.now(UTC))
    rates = [getattr(listed, unit, None) for unit in _UNITS]
    if None in rates[:2]:
        return None
    starts = {t.start for rate in rates if isinstance(rate, TieredPrices) for t in rate.tiers}
    above = None
    for start in [*sorted(starts, reverse=True), 0]:
        fresh, output, read, written = (_rate_from(start, rate) for rate in rates)
        above = (start, Prices(fresh or 0, output or 0, read, written, above))
    return above and above[1]


def _rate_from(tokens: int, rate: Any) -> float | None:
    if isinstance(rate, TieredPrices):
        rate = [rate.base, *(tier.price for tier in rate.tiers if tier.start <= tokens)][-1]
    return None if rate is None else float(rate)
