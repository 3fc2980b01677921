"""What a model's tokens cost. The list of prices comes with `genai-prices`, so nothing is fetched."""

from collections.abc import Iterable
from math import isnan, nan
from typing import NamedTuple

from think_twice.core.records import Cost

_MILLION = 1_000_000


class Price(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    output: float
    cached: float
    """For input that the provider's cache held."""

    @property
    def is_known(self) -> bool:
        return not isnan(self.input)

    def of(self, call: Cost, output_tokens: float) -> float:
        """Of a call that has written so much."""
        cached = min(call.get("cached_tokens", 0), call["input_tokens"])
        fresh = call["input_tokens"] - cached
        return (fresh * self.input + cached * self.cached + output_tokens * self.output) / _MILLION


UNKNOWN = Price(nan, nan, nan)
"""Any sum that includes it is unknown too."""


class Bill(NamedTuple):
    input_tokens: float
    output_tokens: float
    dollars: float


def total(bills: Iterable[Bill]) -> Bill:
    return Bill(*map(sum, zip(*bills, strict=True)))


def listed_price(model: str | None, prompt_tokens: int) -> Price:
    """For `provider:name`. Some providers charge more for each token of a long prompt."""
    provider, _, name = (model or "").partition(":")
    if not name:
        return UNKNOWN
    from genai_prices import Usage, calc_price  # Its list takes half a second to load.

    tokens = max(prompt_tokens, 1)

    def per_million(**more: int) -> float:
        usage = Usage(input_tokens=tokens, **more)
        return float(calc_price(usage, name, provider_id=provider).total_price * _MILLION / tokens)

    try:
        fresh = per_million()
    except LookupError:
        return UNKNOWN
    output = round(per_million(output_tokens=tokens) - fresh, 9)
    return Price(fresh, output, per_million(cache_read_tokens=tokens))
