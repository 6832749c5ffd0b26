from decimal import Decimal

import pytest

from clawplane.kube.values import duration, quantity


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("500m", "0.5"),
        ("1.5Gi", 3 * 2**29),
        ("2k", 2000),
        ("1e3", 1000),
        ("1E", 10**18),
        (".5", "0.5"),
        ("+1", 1),
        ("0", 0),
    ],
)
def test_a_quantity_is_read(text, amount):
    assert quantity(text) == Decimal(amount)


@pytest.mark.parametrize("text", ["", "1GB", "1gi", "1K", "-1", "1 Gi", "1Gi\n", "1e999999", "\u0661", "9" * 10_000])
def test_anything_else_is_none(text):
    assert quantity(text) is None


@pytest.mark.parametrize(
    ("text", "seconds"), [("1h30m", 5400), ("1.5s", 1.5), ("500ms", 0.5), ("1d", None), ("10", None), ("", None)]
)
def test_a_duration_is_read_as_go_reads_it(text, seconds):
    assert duration(text) == seconds
