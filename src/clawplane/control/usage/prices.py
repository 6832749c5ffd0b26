"""What tokens cost: by the catalog that `genai-prices` ships, which is never fetched, and by a tenant's own price."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from yarl import URL

from clawplane.control.usage.units import NANOS_PER_USD
from clawplane.schemas.usage import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

PRICED_OPTIONS = ("service_tier", "speed")
"""The fields of a request that change its rates."""

_AT_NO_PREMIUM = ("auto", "default", "flex", "standard", "standard_only")
_NANOS_PER_MILLIONTH = NANOS_PER_USD // 1_000_000
_NANOS_PER_THOUSANDTH = NANOS_PER_USD // 1_000


@dataclass(frozen=True)
class Tokens:
    """No token is in two of these."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cache_write_1h: int = 0
    """Written to a cache that lasts an hour, which Anthropic prices apart."""

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h


@dataclass(frozen=True, kw_only=True)
class Rates:
    """In USD per million tokens."""

    input: Decimal
    cache_read: Decimal
    cache_write: Decimal
    cache_write_1h: Decimal
    output: Decimal


@dataclass(frozen=True)
class Tariff:
    """A model's prices at one moment."""

    tiers: Sequence[tuple[int, Rates]]
    """The rates for every token of a call whose prompt has at least so many, the longest first."""
    usd_per_thousand_calls: Decimal
    doubt: str | None = None
    """Why the call may cost more than this says."""

    @classmethod
    def of(cls, listed: "ModelPrice | None", own: Price | None) -> "Tariff":
        prices = vars(listed).values() if listed else ()
        lengths = {0, *(tier.start + 1 for price in prices for tier in getattr(price, "tiers", ()))}
        fee = _tier(listed.requests_kcount, 0) if listed else None
        return cls(
            [(length, _rates(listed, own, length)) for length in sorted(lengths, reverse=True)], fee or Decimal()
        )

    def cost(self, tokens: Tokens) -> int:
        rates = self._for(tokens.prompt)
        return self._total(
            rates.input * tokens.input
            + rates.cache_read * tokens.cache_read
            + rates.cache_write * tokens.cache_write
            + rates.cache_write_1h * tokens.cache_write_1h
            + rates.output * tokens.output
        )

    def ceiling(self, bound: Tokens) -> int:
        """The most that a call can cost, however its prompt turns out to be cached."""
        rates = self._for(bound.prompt)
        dearest = max(rates.input, rates.cache_read, rates.cache_write, rates.cache_write_1h)
        return self._total(dearest * bound.prompt + rates.output * bound.output)

    def _for(self, prompt: int) -> Rates:
        return next(rates for length, rates in self.tiers if prompt >= length)

    def _total(self, millionths: Decimal) -> int:
        return math.ceil(millionths * _NANOS_PER_MILLIONTH + self.usd_per_thousand_calls * _NANOS_PER_THOUSANDTH)


def _rates(listed: "ModelPrice | None", own: Price | None, prompt: int) -> Rates:
    """Of two rates the higher holds, and a kind of token with none goes by the next wider kind."""

    def rate(listed_as: str, own_as: str, wider: Decimal) -> Decimal:
        given = getattr(own, own_as, None)
        stated = Decimal() if given is None else Decimal(str(given))
        if listed is None:
            return wider if given is None else stated
        known = _tier(getattr(listed, listed_as), prompt)
        return max(stated, wider if known is None else known)

    fresh = rate("input_mtok", "input", Decimal())
    written = rate("cache_write_mtok", "cache_write", fresh)
    return Rates(
        input=fresh,
        cache_read=rate("cache_read_mtok", "cache_read", fresh),
        cache_write=written,
        cache_write_1h=rate("cache_write_1h_mtok", "cache_write", written),
        output=rate("output_mtok", "output", Decimal()),
    )


def _tier(price: Any, prompt: int) -> Decimal | None:
    if price is None or isinstance(price, Decimal):
        return price
    rate: Decimal = next((tier.price for tier in reversed(price.tiers) if prompt > tier.start), price.base)
    return rate


def tariff_of(
    provider: str, base_url: str, model: str, own: Price | None, options: Mapping[str, str], at: datetime
) -> Tariff | None:
    # Cut short, so that no request can fill the cache with megabytes.
    chosen = tuple((name, value[:40]) for name, value in options.items())
    return _tariff_of(provider, base_url, model, own, chosen, at.replace(second=0, microsecond=0))


@lru_cache(maxsize=4096)
def _tariff_of(
    provider: str, base_url: str, model: str, own: Price | None, options: tuple[tuple[str, str], ...], minute: datetime
) -> Tariff | None:
    entry = _catalog_entry(provider, base_url, model)
    if entry is None:
        return Tariff.of(None, own) if own else None
    tariff, standard = Tariff.of(entry.get_prices(minute, dict(options)), own), entry.get_prices(minute)
    for name, value in options:
        if value not in _AT_NO_PREMIUM and entry.get_prices(minute, {name: value}) == standard:
            return replace(tariff, doubt=f"no price is known for its {name}")
    return tariff


def load_catalog() -> "list[Provider]":
    from genai_prices.data import providers  # slow to load, and only the proxy needs it

    return providers


@lru_cache(maxsize=4096)
def _catalog_entry(provider: str, base_url: str, model: str) -> "ModelInfo | None":
    """The address says who sends the bill. The provider's name, which a tenant chooses, counts for a gateway."""
    providers, url = load_catalog(), URL(base_url)
    address = f"https://{(url.raw_host or '').rstrip('.')}{url.path}"
    sellers = [each for each in providers if re.match(each.api_pattern, address)]
    sellers = sellers or [each for each in providers if each.id == provider]
    return next(filter(None, (each.find_model(model, all_providers=providers) for each in sellers)), None)
