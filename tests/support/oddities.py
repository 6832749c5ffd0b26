"""Values that a generator seldom finds, and the places in a document to put them."""

import os
import random

DEPTH = int(os.environ.get("TEST_FUZZ_DEPTH", "1"))
"""Multiplies how much is tried."""
SEED = int(os.environ.get("TEST_FUZZ_SEED", "0"))

TEXTS = [
    *("", " ", "\0", "a\0b", "\ud800", "\udc00\ud800", "\uffff", "a\r\nb: c", "İß" * 100, "😀" * 200),
    *("'; --", "%", "%s %(a)s :a", "{{ vars.a }}", "${A}", "a/b", "\\u0000", "٣", "²", "-1", "9" * 30, "1e999", "nan"),
    random.Random(0).randbytes(4000).hex(),  # too long for an index, however it is compressed
    *("http://[", "http://a:99999/", "http://xn--/", "https://" + "a" * 70 + ".test/", "https://\u2100.test/"),
]
TIMES = [
    *("0001-01-01", "9999-12-31", "2000-01-01", "2999-12-31", "2026-02-30", "0001-01-01T00:00:00+23:59"),
    *("9999-12-31T23:59:59.999999-23:59", "2026-01-01T00:00:00+23:59", "2016-12-31T23:59:60Z", "-62135596801"),
]
CURSORS = [
    *("v1.0", "v1." + "9" * 18, "v1." + "9" * 17 + "." + "9" * 18, "v1.0.0", "v1.links.-1", "v1.links." + "9" * 18),
    *("v1.events.-" + "9" * 18, "v1.é.é", "v1..", "v2.1", "e30", "eyJhIjoxfQ==", "W10"),
]
NUMBERS = [0, -1, 2**31, 2**63, -(2**63) - 1, 10**400, 1e308, 5e-324, -0.0, 0.1, float("nan"), float("inf")]
SHAPES = [None, True, 1, "a", [], {}, [None], [[]], [{}], {"": None}, {"a": {"a": []}}, {"\0": 1}, {"\ud800": 1}]


def places(node, path=()):
    """The path and value of everything that a document holds."""
    for step, item in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield (*path, step), item
        yield from places(item, (*path, step))


def with_value(node, path, value):
    if not path:
        return value
    step, *rest = path
    changed = node.copy()
    changed[step] = with_value(node[step], rest, value) if rest else value
    return changed


def instead_of(value):
    """Those of the same type get past a schema, and so the furthest."""
    return TEXTS if isinstance(value, str) else NUMBERS if type(value) in (int, float) else SHAPES


def anything_for(value):
    """For a document that has no schema."""
    return SHAPES if instead_of(value) is SHAPES else [*SHAPES, *instead_of(value)]


def some(items, count, name):
    """The same ones for the same seed and name."""
    items = list(items)
    return random.Random(f"{SEED} {name}").sample(items, min(len(items), count * DEPTH))
