"""What tokens cost."""

import math
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers
from hypothesis import given
from hypothesis import strategies as st

from clawplane.control.usage.prices import Tariff, Tokens, tariff_of
from clawplane.control.usage.units import to_usd
from clawplane.schemas.usage import Price, dollars

AT = datetime(2026, 12, 1, 12, tzinfo=UTC)
SONNET = "anthropic", "https://api.anthropic.com", "claude-sonnet-4-5"
GPT = "openai", "https://api.openai.com/v1", "gpt-5.4"
ACME = "acme", "https://models.example.test/v1", "large"
MIXED = Tokens(input=1000, cache_read=10_000, cache_write=2000, cache_write_1h=500, output=100)


def usd(model, tokens, own=None, **options):
    return to_usd(tariff_of(*model, own, options, AT).cost(tokens))


def test_a_host_that_cannot_be_decoded_has_no_price_but_its_own():
    assert usd(("acme", "https://xn--/v1", "large"), Tokens(input=1_000_000), Price(input=2, output=10)) == 2


def test_each_kind_of_token_has_its_own_rate():
    assert usd(SONNET, MIXED) == (1000 * 3 + 10_000 * 0.3 + 2000 * 3.75 + 500 * 6 + 100 * 15) / 1e6
    assert usd(ACME, MIXED, Price(input=2, output=10)) == (13_500 * 2 + 100 * 10) / 1e6
    assert usd(ACME, MIXED, Price(input=2, output=10, cache_read=0, cache_write=4)) == (2000 + 2500 * 4 + 1000) / 1e6


def test_a_long_prompt_or_a_faster_service_raises_every_rate():
    assert usd(GPT, Tokens(input=272_000, output=1000)) == 0.695
    assert usd(GPT, Tokens(input=1, cache_read=272_000, output=1000)) == 0.158505
    assert usd(GPT, Tokens(input=1000, output=1000), service_tier="priority") == 0.035


def test_every_model_of_the_catalog_costs_what_the_catalog_says():
    long = Tokens(input=300_001, cache_read=70_003, cache_write=1009, cache_write_1h=11, output=4001)
    tariffs = (model.get_prices(AT) for provider in providers for model in provider.models)
    for prices in {repr(each): each for each in tariffs}.values():
        for tokens in MIXED, long:
            usage = genai_prices.Usage(
                input_tokens=tokens.prompt,
                cache_read_tokens=tokens.cache_read,
                cache_write_tokens=tokens.cache_write + tokens.cache_write_1h,
                cache_write_1h_tokens=tokens.cache_write_1h,
                output_tokens=tokens.output,
            )
            assert Tariff.of(prices, None).cost(tokens) == math.ceil(prices.calc_price(usage)["total_price"] * 10**9)


@pytest.mark.parametrize(
    ("provider", "url"),
    [
        ("mine", "https://api.anthropic.com"),
        ("mine", "https://API.Anthropic.com.:443/"),
        ("openai", "https://api.anthropic.com"),
        ("anthropic", "https://gateway.example.test"),
    ],
)
def test_a_tenants_price_cannot_undercut_a_known_provider(provider, url):
    free = Price(input=0, output=0, cache_read=0, cache_write=0)
    assert usd((provider, url, SONNET[2]), MIXED, free) == usd(SONNET, MIXED)


def test_a_tenants_price_can_raise_a_rate_and_keeps_the_catalogs_cache_rates():
    assert usd(SONNET, Tokens(cache_read=1000, output=1000), Price(input=3, output=20)) == 0.0203
    assert tariff_of(*ACME, None, {}, AT) is tariff_of(*SONNET[:2], "no-such-model", None, {}, AT) is None


@given(st.builds(Tokens, *[st.integers(0, 200_000)] * 5), st.integers(0, 100_000), st.sampled_from([SONNET, GPT]))
def test_no_call_within_its_bound_costs_more_than_was_reserved(tokens, slack, model):
    tariff = tariff_of(*model, None, {}, AT)
    assert tariff.cost(tokens) <= tariff.ceiling(Tokens(input=tokens.prompt + slack, output=tokens.output))


def test_a_small_sum_does_not_read_as_nothing():
    sums = [0, 0.000031, 0.0149, 0.05, 0.0999, 0.1, 1234.5]
    assert list(map(dollars, sums)) == ["$0.00", "$0.000031", "$0.015", "$0.05", "$0.10", "$0.10", "$1,234.50"]
