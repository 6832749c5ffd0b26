import pytest

from clawplane.openclaw.reload import can_reload, footing_of, has_applied
from clawplane.openclaw.values import with_defaults
from clawplane.testing.model_server import model_config

SERVING = with_defaults({"agents": {"entries": {"main": {"name": "Main"}}}}, model_config())


def reloads(change, serving=SERVING, surroundings="same"):
    return can_reload(footing_of(serving, "same"), footing_of(with_defaults(change, serving), surroundings))


@pytest.mark.parametrize(
    "change",
    [
        {"agents": {"defaults": {"model": {"primary": "acme/m2"}}}},
        {"agents": {"entries": {"main": {"skills": []}}}},
        {"models": {"providers": {"acme": {"models": [{"id": "m2"}]}}}},
        {"tools": {"deny": ["exec"]}, "messages": {"responsePrefix": "Hi"}},
    ],
)
def test_a_live_change_reloads_if_nothing_else_has_changed(change):
    assert reloads(change)
    assert not reloads(change, surroundings="other")
    assert not reloads(change | {"cron": {"enabled": False}})
    assert not reloads(change, SERVING | {"gateway": {"reload": {"mode": "off"}}})


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"unknown": {}},
        {"tools.deny": []},
        {"plugins": {"enabled": False}},
        {"messages": {"inbound": {"debounceMs": 1}}},
        {"agents": {"defaults": {"workspace": "~/other"}}},
        {"agents": {"defaults": {"model": {"primary": "other/m1"}}}},
        {"agents": {"entries": {"main": {"sandbox": {"mode": "all"}}}}},
        {"agents": {"entries": {"second": {"name": "Second"}}}},
    ],
)
def test_any_other_restarts(change):
    assert not reloads(change)
    assert bool(change) is not reloads(with_defaults(change, {"ui": {"seamColor": "#000000"}}))


def test_only_the_marked_config_counts_as_applied():
    def reply(mark, applied):
        hashes = {"configRevisionHash": "new", "appliedConfigHash": applied}
        return {"valid": True, "parsed": {"wizard": {"lastRunCommit": mark}}, **hashes}

    assert has_applied(reply("rev_2", "new"), "rev_2") is True
    assert has_applied(reply("rev_2", "old"), "rev_2") is None
    assert has_applied(reply("rev_1", "new"), "rev_2") is None
    assert has_applied({"valid": False}, "rev_2") is False
    assert has_applied({"valid": True}, "rev_2") is False  # a release that cannot tell
