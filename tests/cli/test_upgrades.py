"""`agent label`, `upgrade` and `webhook`."""

from pathlib import Path

import pytest

from clawplane.contracts import RevisionFailedError
from clawplane.control.upgrades import work
from tests.support.fleets import NEW, OLD, receiving, serving


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(work, "RECHECK_SECONDS", 0.05)


def test_labels_are_set_removed_and_selected_by(cli, api):
    for name in "ab":
        api.new_agent(name, labels={"old": "yes"})

    assert cli("agent label a team=ops tier=gold old-").rows[0]["LABELS"] == "team=ops,tier=gold"
    assert [(row["NAME"], row["LABELS"]) for row in cli("agent list -l '!team' --show-labels").rows] == [
        ("b", "old=yes")
    ]
    assert "neither KEY=VALUE" in cli.error("agent label a team")
    assert "labels must have values of up to 63" in cli.error("agent label a 'team=two words'")
    assert "selector has a term (number 2)" in cli.error("agent list -l 'a=b,c d'")


def test_an_upgrade_is_previewed_followed_and_not_undone_by_a_stale_agent_file(cli, monkeypatch):
    monkeypatch.setenv("ACME_KEY", "hunter2")
    text = "name: helper\nmodel: {id: acme/large, key: {env: ACME_KEY}}\nlabels: {team: ops}\nopenclaw: "
    Path("helper.yaml").write_text(text + OLD)
    cli("apply -f helper.yaml --wait")
    assert "has had no upgrade" in cli.error("upgrade status")

    [planned] = cli(f"upgrade --to {NEW} -l team=ops --dry-run").rows
    assert planned == {"AGENT": "helper", "WAVE": "1", "FROM": OLD, "STATE": "waiting", "DETAIL": "-"}
    assert "helper: upgraded." in cli(f"upgrade --to {NEW} -l team=ops --soak 0 --wait").err
    assert [(row["STATUS"], row["AGENTS"]) for row in cli("upgrade list").rows] == [("succeeded", "1 upgraded")]

    assert f"`openclaw` in the agent file, to {NEW}" in cli.error("apply -f helper.yaml --wait")
    Path("helper.yaml").write_text(text + NEW)
    cli("apply -f helper.yaml --wait")
    assert len(cli("agent revisions helper").rows) == 2


def test_a_dry_run_names_the_agent_at_which_the_upgrade_would_halt(cli, api):
    api.put(f"agents/{serving(api, 'ab')['b']['id']}/budget", {"usd": 5, "per": "day"})

    result = cli(f"upgrade --to {NEW} --all --dry-run")
    assert ("has a budget" in result.out, "would halt at b." in result.err) == (True, True)


def test_a_wait_fails_unless_the_upgrade_succeeds(cli, live_plane, api):
    serving(api, "ab")
    live_plane.compute.fail("prepare_revision", RevisionFailedError("It crashed."), times=1)
    assert "no further one was begun" in cli.error("upgrade --all --wait")
    assert [each["state"] for each in cli.json("upgrade status")["agents"]] == ["rolled_back", "untouched"]

    assert cli.json("upgrade --all --soak 2h")["soakSeconds"] == 7200
    assert "is not an ID" in cli.error("upgrade cancel ''")
    assert cli.json("upgrade cancel --wait")["status"] == "cancelled"
    assert "was cancelled" in cli.error("upgrade status --wait")


def test_an_upgrade_needs_its_agents_named_and_sound_flags(bare_cli):
    refusals = {
        "": "either --selector or --all",
        "-l ''": "either --selector or --all",
        "-l a --all": "either --selector or --all",
        "--all --to ''": "version must",
        "--all --to latest": "version must",
        "--all --soak soon": "--soak must be",
        "--all --canary 0": "canary must be",
    }
    for flags, words in refusals.items():
        assert words in bare_cli.error(f"upgrade {flags}")


def test_a_webhooks_secret_is_shown_once_and_a_ping_says_how_it_went(cli):
    with receiving() as receiver:
        [made] = cli(f"webhook create alerts {receiver.url} --event agent.down --event agent.recovered").rows
        assert (made["EVENTS"], made["SECRET"].startswith("whsec_")) == ("agent.down,agent.recovered", True)
        assert "whsec_" not in cli("-o json webhook get alerts").out
        assert "is a loopback address" in cli.error("webhook ping alerts")  # as it would be in production

    assert [(row["EVENT"], row["STATUS"]) for row in cli("webhook deliveries alerts").rows] == [("ping", "failed")]
    cli("webhook delete alerts")
    assert cli.json("webhook list") == []
