import json
from base64 import b64encode

import pytest

from clawplane.operator.registry.logins import Login, login_for

LOGIN = Login("robot", "pässword:1")
ENTRY = {"username": LOGIN.username, "password": LOGIN.password}
AUTH = b64encode("robot:pässword:1".encode()).decode()


def config(entries):
    return json.dumps({"auths": entries}).encode()


@pytest.mark.parametrize(
    ("key", "repository", "matches"),
    [
        ("r.example", "r.example/team/app", True),
        ("https://r.example/v2/", "r.example/team/app", True),
        ("http://r.example/v1/team", "r.example/team/app", True),
        ("r.example/other", "r.example/team/app", False),
        ("r.example", "r.example:5000/app", False),
        ("r.example:5000", "r.example:5000/app", True),
        ("r.example", "r.example.test/app", False),
        ("*.example", "r.example/app", True),
        ("*.example", "a.r.example/app", False),
        ("r*.*.example:1", "r1.eu.example:1/app", True),
        ("[::1]:5000", "[::1]:5000/app", True),
        ("https://index.docker.io/v1/", "openclaw/openclaw", True),
        ("https://index.docker.io/v1/", "docker.io/node", True),
        ("https://index.docker.io/v1/", "localhost/app", False),
        ("docker.io/library", "node", True),
        ("r.example", "r.example/No Name", False),
    ],
)
def test_keys_match_as_for_the_kubelet(key, repository, matches):
    assert login_for(repository, [config({key: ENTRY})]) == (LOGIN if matches else None)


@pytest.mark.parametrize(
    "content",
    [
        config({"r.example": {"auth": AUTH}}),
        config({"r.example": {"auth": AUTH.rstrip("=")}}),
        config({"r.example": {"auth": AUTH + "\n", "username": "overruled", "password": "too"}}),
        config({"r.example": {"auth": "", **ENTRY}}),
        json.dumps({"r.example": ENTRY}).encode(),
        config({"r.example": ENTRY}).decode().encode("utf-8-sig"),
        config({"r.example": ENTRY}).decode().encode("utf-16"),
    ],
)
def test_forms(content):
    assert login_for("r.example/app", [content]) == LOGIN


def test_the_closest_key_wins_and_then_the_first_secret():
    other = {"username": "other", "password": "other"}
    configs = [{"r.example": other, "*.example": other}, {"r.example/team": ENTRY}, {"r.example/team": other}]
    assert login_for("r.example/team/app", map(config, configs)) == LOGIN


def test_malformed_ones_are_passed_over():
    entries = [None, {}, {"auth": "é"}, {"auth": "a"}, {"auth": "bm9jb2xvbg=="}, {"username": 1, "password": 2}]
    broken = [b"", b"\xff", b"[]", b"[" * 100_000, config(None), *(config({"r.example": entry}) for entry in entries)]
    assert login_for("r.example/app", broken) is None
    assert login_for("r.example/app", [*broken, config({"r.example": ENTRY})]) == LOGIN


def test_repr_hides_the_password():
    assert repr(LOGIN) == "Login(username='robot')"
