import pytest

from clawplane.operator.registry.repository import RegistryError, Repository, parse_repository


@pytest.mark.parametrize(
    ("text", "host", "path"),
    [
        ("node", "docker.io", "library/node"),
        ("docker.io/node", "docker.io", "library/node"),
        ("openclaw/openclaw", "docker.io", "openclaw/openclaw"),
        ("index.docker.io/openclaw/openclaw", "docker.io", "openclaw/openclaw"),
        ("localhost/app", "localhost", "app"),
        ("R.example:5000/a__b/c--d.e", "r.example:5000", "a__b/c--d.e"),
    ],
)
def test_names(text, host, path):
    assert parse_repository(text) == Repository(host, path)


@pytest.mark.parametrize(
    "text",
    ["", "a" * 9999, "app:1", "app\n", "https://r.example/a", "r.example/../a", "r.example/a?b", "me:hush@r.example/a"],
    ids=lambda text: text[:30],
)
def test_other_text_is_refused_in_one_short_line(text):
    with pytest.raises(RegistryError, match=r"\A.{2,260} is no repository; write it like .*\Z") as caught:
        parse_repository(text)
    assert "hush" not in str(caught.value)
