from itertools import combinations

import pytest

from clawplane.operator.registry.versions import is_newer, newest

ASCENDING = [
    "0.9",
    "v1",
    "1.0.1",
    "2026.7.1-alpha",
    "2026.7.1-beta.2",
    "2026.7.1-beta.10",
    "2026.7.1-rc1",
    "2026.7.1",
    "2026.7.1-r20260708",
    "2026.7.1-r20260715",
    "2026.7.1-2",
    "2026.7.1-10",
    "2026.9.6",
    "2026.10.1",
]
NO_VERSIONS = ["", "main", "slim", "latest-browser", "extended-stable", "20260101", "9876543", "20260101.1", "1.2.3.4"]
PUBLISHED = [
    *NO_VERSIONS,
    "latest",
    "2026.9.6",
    "2026.9.6-browser",
    "2026.9.6-slim",
    "2026.10.1",
    "2026.10.1-2",
    "2026.10.1-2-slim",
    "2026.10.1-2-r20261008",
    "2026.10.1-r20261001-slim",
    "2026.10.1-slim",
    "2026.10.1-9876543",
    "2026.10.2-slim-arm64",
    "2026.11.1-beta.1",
    "2026.11.1-beta.1-slim",
]


def test_order():
    for older, newer in combinations(ASCENDING, 2):
        assert is_newer(newer, older)
        assert not is_newer(older, newer)


@pytest.mark.parametrize("other", [*NO_VERSIONS, "latest", "v1.2", "1.2.0", "1.2-slim", "3\n", "9" * 5000])
def test_neither_is_newer(other):
    assert not is_newer(other, "1.2")
    assert not is_newer("1.2", other)


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        ("latest", "2026.10.1-2"),
        ("2026.9.6", "2026.10.1-2"),
        ("2027.1.1", "2026.10.1-2"),
        ("2026.9.1-beta.1", "2026.10.1-2"),
        ("2026.9.6-slim", "2026.10.1-2-slim"),
        ("2026.7.1-2-slim", "2026.10.1-2-slim"),
        ("2026.9.1-beta.1-slim", "2026.10.1-2-slim"),
        ("2026.7.1-browser", "2026.9.6-browser"),
        ("2026.8.1-r20260820", "2026.10.1-2-r20261008"),
        ("2026.8.1-r20260820-slim", "2026.10.1-r20261001-slim"),
        ("2026.7.1-prebuilt", None),
        *((tag, None) for tag in NO_VERSIONS),
    ],
)
def test_newest(current, expected):
    assert newest(PUBLISHED, current) == newest(reversed(PUBLISHED), current) == expected


@pytest.mark.parametrize(("current", "expected"), [("1.0.0", "2.0.0"), ("v1.0.0", "v2.0.0")])
def test_of_several_names_the_full_one_in_the_users_spelling_wins(current, expected):
    assert newest(["2", "2.0", "v2.0.0", "2.0.0", "v2"], current) == expected
