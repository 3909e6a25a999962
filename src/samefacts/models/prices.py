"""What calls cost."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from samefacts.models.interface import Usage
from samefacts.models.settings import ModelSettings

_IN_TABLE = ("openai", "azure", "anthropic", "google", "openrouter")


def cost(
    settings: ModelSettings, usage: Usage | None, *, batch: bool = False, tier: str | None = None
) -> float | None:
    """Return the dollars that one call costs, or None when its price or its usage is unknown.

    Price one call at a time: some models charge more for each token of a very long prompt.
    `tier` is the service tier or speed that a reply names. It can be a project's default, unseen in `params`.
    """
    if _is_free(settings):
        return 0.0
    if usage is None:
        return None
    if settings.price:
        dollars = (usage.input * settings.price.input + usage.output * settings.price.output) / 1e6
        return dollars / 2 if batch else dollars
    if settings.base_url or settings.provider not in _IN_TABLE:
        return None  # whoever runs that server sets the price, whatever the model is called
    tier = tier or str(settings.params.get("speed") or settings.params.get("service_tier", "default"))
    rates = _listed_rates(settings.provider, settings.name, tier, batch)
    if rates is None:
        return None
    fresh = max(usage.input - usage.cache_read - usage.cache_write, 0)
    counts = (fresh, usage.output, usage.cache_read, usage.cache_write)
    return sum(count * _rate_at(rate, usage.input) for count, rate in zip(counts, rates, strict=True)) / 1e6


def _is_free(settings: ModelSettings) -> bool:
    if settings.price:
        return settings.price.input == settings.price.output == 0
    if settings.provider == "ollama":
        return not (settings.base_url or settings.name.endswith("cloud"))
    return settings.provider in ("local", "recorded")


_Rate = list[tuple[int, float]]  # dollars a million tokens, for prompts longer than each length


def _rate_at(rate: _Rate, prompt_tokens: int) -> float:
    return next(dollars for start, dollars in reversed(rate) if prompt_tokens > start)


@lru_cache
def _listed_rates(provider: str, name: str, tier: str, batch: bool) -> list[_Rate] | None:
    """Look up input, output, cache-read and cache-write rates once; genai-prices takes 0.3 ms a call."""
    import genai_prices
    from genai_prices.types import TieredPrices

    context = {"processing": "batch"} if batch else {"service_tier": tier, "speed": tier}
    try:
        prices = genai_prices.calc_price(
            genai_prices.Usage(input_tokens=0),
            name,
            provider_id=provider,
            genai_request_timestamp=datetime.now(UTC),
            price_context=context,
        ).model_price
    except LookupError:
        return None
    if prices.input_mtok is None or prices.output_mtok is None:
        return None

    def rate(price: Any) -> _Rate:
        if isinstance(price, TieredPrices):
            return [(-1, float(price.base)), *((step.start, float(step.price)) for step in price.tiers)]
        return rate(prices.input_mtok) if price is None else [(-1, float(price))]

    return [
        rate(getattr(prices, f"{unit}_mtok")) for unit in ("input", "output", "cache_read", "cache_write")
    ]
