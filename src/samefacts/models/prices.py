"""What calls cost, and how many tokens a prompt holds."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from samefacts.models.interface import Question, Usage
from samefacts.models.settings import ModelSettings

_FREE = ("local", "recorded", "ollama")
_IN_TABLE = ("openai", "azure", "anthropic", "google", "openrouter")
# Byte-pair tokenizers keep common words whole, take digits in threes and merge runs of punctuation.
_PIECES = re.compile(r"[A-Za-z]{1,8}|\d{1,3}|[!-/:-@\[-`{-~]{1,2}|\n+|\S")
_TOKENS_AROUND_A_MESSAGE = 4


def cost(settings: ModelSettings, usage: Usage | None, *, batch: bool = False) -> float | None:
    """Return the dollars that one call costs, or None when its price or its usage is unknown.

    Price one call at a time: some models charge more for each token of a very long prompt.
    """
    if settings.price is None and settings.provider in _FREE:
        return 0.0
    if usage is None:
        return None
    if settings.price:
        dollars = (usage.input * settings.price.input + usage.output * settings.price.output) / 1e6
        return dollars / 2 if batch else dollars
    if settings.base_url or settings.provider not in _IN_TABLE:
        return None  # whoever runs that server sets the price, whatever the model is called
    tier = str(settings.params.get("service_tier", "default"))
    rates = _listed_rates(settings.provider, settings.name, tier, batch)
    if rates is None:
        return None
    fresh = max(usage.input - usage.cache_read - usage.cache_write, 0)
    counts = (fresh, usage.output, usage.cache_read, usage.cache_write)
    return sum(count * _rate_at(rate, usage.input) for count, rate in zip(counts, rates, strict=True)) / 1e6


_Rate = list[tuple[int, float]]  # dollars a million tokens, for prompts longer than each length


def _rate_at(rate: _Rate, prompt_tokens: int) -> float:
    return next(dollars for start, dollars in reversed(rate) if prompt_tokens > start)


@lru_cache
def _listed_rates(provider: str, name: str, tier: str, batch: bool) -> list[_Rate] | None:
    """Look up input, output, cache-read and cache-write rates once; genai-prices takes 0.3 ms a call."""
    import genai_prices
    from genai_prices.types import TieredPrices

    context = {"processing": "batch"} if batch else {"service_tier": tier}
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


@dataclass(frozen=True)
class TokenCount:
    """Prompt sizes.

    Attributes:
        tokens: One count for each question.
        exact: Whether the model's own tokenizer made them. Otherwise they are estimates.
    """

    tokens: list[int]
    exact: bool


def count_tokens(settings: ModelSettings, questions: Sequence[Question]) -> TokenCount:
    """Count each question's input tokens, contacting no one."""
    return TokenCount([_estimate(settings, question) for question in questions], exact=False)


def _estimate(settings: ModelSettings, question: Question) -> int:
    texts = [message["content"] for message in question.messages]
    schema = question.schema if settings.structured_output == "schema" else None
    texts += [json.dumps(extra) for extra in (schema, settings.params.get("tools")) if extra]
    return sum(map(estimate_tokens, texts)) + _TOKENS_AROUND_A_MESSAGE * len(question.messages)


@lru_cache(maxsize=256)  # system prompts and schemas repeat
def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens without a tokenizer."""
    return math.ceil(len(_PIECES.findall(text)))
