"""What a request can cost, and what it did."""

import re
from dataclasses import dataclass

from potato_engine.config.sources.kinds import Price
from potato_engine.sources.llm.read.replies import Usage

_IMAGE_TOKENS = 50_000
"""More than any image is billed as: gpt-4o-mini's largest is 48,169."""
_TEMPLATE_TOKENS = 64
_CACHE_WRITE = 1.25
"""From GPT-5.6 on, a token that is written to the cache costs this many times the price of input."""
_LEAST_CACHED = 1024
_DATA_URL = re.compile(rb'"url":"data:[^"]*"')


@dataclass
class Meter:
    price: Price | None
    dearest: float = 0.0
    """The most that one reply has cost."""

    def most(self, body: bytes, output_tokens: int) -> float:
        """What a request cannot cost more than, since a token is at least one byte."""
        bound = 0.0
        if self.price:
            tokens = len(body) + _TEMPLATE_TOKENS
            if images := body.count(b'"image_url":'):
                tokens = len(_DATA_URL.sub(b"", body)) + _TEMPLATE_TOKENS + _IMAGE_TOKENS * images
            rate = self.price.input * (_CACHE_WRITE if tokens >= _LEAST_CACHED else 1)
            bound = (tokens * rate + output_tokens * self.price.output) / 1e6
        # A server that has charged more than that, or has charged a source with no price, will do so again.
        return bound + 2 * max(0.0, self.dearest - bound)

    def charge(self, usage: Usage | None) -> float | None:
        """What a reply cost, if that can be known."""
        if usage is None:
            return None
        usd = priced = self._priced(usage) if self.price else usage.gateway_cost
        stated = (usage.cost if isinstance(usage.cost, float | None) else usage.cost.total_cost) or 0.0
        upstream = usage.cost_details.upstream_inference_cost if usage.cost_details else None
        # With one's own provider key, OpenRouter's `cost` is only its fee. Otherwise it includes the provider's.
        if usage.is_byok or (usage.is_byok is None and (upstream or 0) > stated):
            usd = stated + (upstream or priced or 0)
        elif stated:
            usd = stated
        self.dearest = max(self.dearest, usd or 0)
        return usd

    def _priced(self, usage: Usage) -> float | None:
        if self.price is None or not usage.prompt_tokens or usage.output_tokens is None:
            return None
        written = (usage.prompt_tokens_details.cache_write_tokens if usage.prompt_tokens_details else None) or 0
        read = usage.prompt_tokens + (_CACHE_WRITE - 1) * written
        return (read * self.price.input + usage.output_tokens * self.price.output) / 1e6
