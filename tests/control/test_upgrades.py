"""Fleet upgrades, on a fake Compute Driver. tests/local/test_real_upgrade.py has the real releases."""

import asyncio
import threading
from datetime import timedelta

import pytest

from clawplane.contracts import DependencyUnavailableError, NotReadyError, RevisionFailedError
from clawplane.control.runtime.health import DOWN_AFTER
from clawplane.control.upgrades import service, work
from clawplane.control.work import items
from clawplane.testing.waiting import until
from tests.client.shared_plane import live_plane, shared_plane
from tests.support.fleets import NEW, OLD, Ailments, serving

__all__ = ["live_plane", "shared_plane"]

HOUR = 3600


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(work, "RECHECK_SECONDS", 0.05)


@pytest.fixture
def ailments(live_plane, monkeypatch):
    return Ailments(live_plane.compute, monkeypatch)


def start(api, **fields):
    return api.post("upgrades", {"version": NEW, "soakSeconds": 0} | fields).data


def states(upgrade):
    return {member["name"]: member["state"] for member in upgrade["agents"]}


def member(upgrade, name):
    return next(each for each in upgrade["agents"] if each["name"] == name)


def reached(api, upgrade, **wanted):
    return until(lambda: states(seen := api.get(f"upgrades/{upgrade['id']}").data).items() >= wanted.items() and seen)


def ended(api, upgrade):
    return until(lambda: (seen := api.get(f"upgrades/{upgrade['id']}").data)["status"] != "running" and seen)


def versions(live_plane, agents):
    return {name: live_plane.compute.serving[agent["id"]].harness.version for name, agent in agents.items()}


def revisions(api, agent):
    return api.get(f"agents/{agent['id']}/revisions").data


def watched_again(ailments, name):
    """Return once a look that began after this call has been acted on."""
    looks = ailments.looks.count(name)
    until(lambda: ailments.looks.count(name) >= looks + 2)


def announced(api, webhook):
    return [each["event"] for each in api.get(f"webhooks/{webhook['id']}/deliveries").data]


@pytest.fixture
def webhook(api):
    """This plane may not call loopback, so its events only reach the outbox."""
    return api.post("webhooks", {"name": "a", "url": "http://127.0.0.1:1/", "events": ["upgrade.failed"]}).data


def holding(compute, step, name):
    """Keep the new version of one Agent waiting at `step`, until the event is set."""
    released = threading.Event()

    def hold(revision):
        if (revision.agent.name, revision.harness.version) == (name, NEW) and not released.is_set():
            raise NotReadyError("Held.", recheck_seconds=0.05)

    compute.before[step] = hold
    return released


def test_the_selected_agents_move_a_canary_first_and_then_in_waves(live_plane, api):
    ops = {"labels": {"team": "ops"}}
    agents = serving(api, "abcd", **ops) | serving(api, "x") | serving(api, "e", NEW, **ops)
    agents |= serving(api, "f", "2026.10.1", **ops)
    api.new_agent("g", **ops)
    wanted = {"version": NEW, "selector": "team=ops", "waveSize": 2, "soakSeconds": 0}

    plan = api.post("upgrades/plan", wanted).data
    assert {each["name"]: each.get("wave") or each["message"] for each in plan["agents"]} == {
        "a": 1,
        "b": 2,
        "c": 2,
        "d": 3,
        "e": "It already runs 2026.9.6.",
        "f": "It runs 2026.10.1, which is newer.",
        "g": "It is stopped.",
    }
    assert api.get("upgrades").data == []

    released = holding(live_plane.compute, "prepare_revision", "b")
    upgrade = api.post("upgrades", wanted).data
    assert upgrade["agents"] == plan["agents"]
    assert states(reached(api, upgrade, b="deploying", c="upgraded"))["d"] == "waiting"
    assert api.post("upgrades", wanted).message.startswith(f"Agent b is in the upgrade {upgrade['id']}.")
    released.set()

    done = ended(api, upgrade)
    assert (done["status"], done["counts"]) == ("succeeded", {"upgraded": 4, "skipped": 3})
    assert [each.get("wave") for each in done["agents"]] == [each.get("wave") for each in plan["agents"]]
    assert versions(live_plane, agents) == dict.fromkeys("abcde", NEW) | {"x": OLD, "f": "2026.10.1"}
    assert api.get("upgrades").data == [{field: value for field, value in done.items() if field != "agents"}]

    own = [event for event in live_plane.events() if event.get("details", {}).get("workId") == upgrade["id"]]
    actions = ["openclaw.upgrades.create", *["openclaw.agents.deploy"] * 4, "reconcile"]
    assert [event["action"] for event in own] == actions
    assert {event["actor"]["principalId"] for event in own} == {upgrade["requestedBy"]}


def test_it_deploys_what_serves_and_not_the_draft_and_no_later_deploy_moves_back(live_plane, api):
    [agent] = serving(api, "a").values()
    api.patch(f"configurations/{agent['configurationId']}", {"values": {"env": {"HALF": "done"}}})

    ended(api, start(api))

    before, after = revisions(api, agent)
    assert (after["configuration"], after["harness"]["version"]) == (before["configuration"], NEW)
    assert api.agent(agent)["openclawVersion"] == api.deployed(agent)["harness"]["version"] == NEW

    api.patch(f"agents/{agent['id']}", {"configurationId": agent["configurationId"], "openclawVersion": OLD})
    refused = api.post(f"agents/{agent['id']}/deploy")
    assert (refused.status, "An upgrade moved this Agent to OpenClaw 2026.9.6" in refused.message) == (409, True)
    back = api.post(f"agents/{agent['id']}/rollback", {"revisionId": before["id"], "restoreState": True}).data
    api.finished(back)
    assert api.deployed(agent)["harness"]["version"] == OLD


def test_a_failed_deploy_halts_the_rest_and_is_announced_once(live_plane, api, webhook):
    agents = serving(api, "abcd")

    def crash(revision):
        if revision.agent.name != "a" and revision.harness.version == NEW:
            raise RevisionFailedError("The gateway exited with code 1.")

    live_plane.compute.before["activate_revision"] = crash
    done = ended(api, start(api, waveSize=2))

    assert (done["status"], done["error"]["code"]) == ("failed", "UPGRADE_HALTED")
    assert states(done) == {"a": "upgraded", "b": "rolled_back", "c": "rolled_back", "d": "untouched"}
    assert member(done, "b")["message"] == "The gateway exited with code 1."
    assert versions(live_plane, agents) == {"a": NEW, "b": OLD, "c": OLD, "d": OLD}
    assert (len(revisions(api, agents["d"])), api.agent(agents["b"])["openclawVersion"]) == (1, OLD)
    [event] = announced(api, webhook)
    assert (event["data"]["upgradeId"], event["data"]["agentName"] in "bc") == (done["id"], True)


@pytest.mark.parametrize("fault", ["crashed", "stopped serving"])
def test_an_agent_that_fails_in_the_soak_gets_back_its_version_and_data(live_plane, api, ailments, webhook, fault):
    agents = serving(api, "ab")
    ailments.crashes["a"] = 1  # before it first served, which the deploy has forgiven
    upgrade = reached(api, start(api, soakSeconds=HOUR), a="soaking")
    ailments.down.add("a")
    watched_again(ailments, "a")
    assert states(api.get(f"upgrades/{upgrade['id']}").data)["a"] == "soaking"

    if fault == "crashed":
        ailments.crashes["a"] = 2
    else:
        live_plane.clock.ahead += DOWN_AFTER
    done = ended(api, upgrade)

    assert (done["status"], states(done)) == ("failed", {"a": "rolled_back", "b": "untouched"})
    assert member(done, "a")["message"] == f"Its gateway {fault} in the soak."
    first, _, back = revisions(api, agents["a"])
    assert (back["rollbackOf"], live_plane.compute.launches[back["id"]].restore_state) == (first["id"], True)
    assert versions(live_plane, agents) == {"a": OLD, "b": OLD}
    assert api.agent(agents["a"])["openclawVersion"] == OLD
    assert len(announced(api, webhook)) == 1


def test_a_way_back_that_fails_is_not_reported_as_one_that_worked(live_plane, api, ailments):
    agents = serving(api, "a")
    upgrade = reached(api, start(api, soakSeconds=HOUR), a="soaking")
    watched_again(ailments, "a")
    live_plane.compute.fail("prepare_revision", RevisionFailedError("No room."), number=3)
    ailments.crashes["a"] = 1

    [failed] = ended(api, upgrade)["agents"]
    assert (failed["state"], "Going back failed: No room. It stays on" in failed["message"]) == ("failed", True)
    assert versions(live_plane, agents) == {"a": NEW}


def test_a_snapshot_that_fails_does_not_bar_the_way_back(live_plane, api, ailments):
    agents = serving(api, "a")
    upgrade = reached(api, start(api, soakSeconds=HOUR), a="soaking")
    watched_again(ailments, "a")
    live_plane.compute.fail("prepare_revision", RevisionFailedError("No room.", code="SNAPSHOT_FAILED"), number=3)
    ailments.crashes["a"] = 1

    assert (states(ended(api, upgrade)), versions(live_plane, agents)) == ({"a": "rolled_back"}, {"a": OLD})


def test_an_agent_that_cannot_be_watched_halts_the_rest_and_keeps_its_data(live_plane, api, ailments, monkeypatch):
    agents = serving(api, "ab")
    monkeypatch.setattr(live_plane.compute, "outage", DependencyUnavailableError("The cluster is away."))
    upgrade = reached(api, start(api), a="soaking")
    watched_again(ailments, "a")
    live_plane.clock.ahead += DOWN_AFTER

    assert states(ended(api, upgrade)) == {"a": "failed", "b": "untouched"}
    assert versions(live_plane, agents) == {"a": NEW, "b": OLD}


def test_agents_that_others_stop_delete_or_deploy_are_left_to_them_and_prove_nothing(live_plane, api):
    agents = serving(api, "abcdefg")
    holding(live_plane.compute, "prepare_revision", "a")
    upgrade = reached(api, start(api, soakSeconds=HOUR), a="deploying")

    api.post(f"agents/{agents['d']['id']}/stop")
    api.delete(f"agents/{agents['e']['id']}")
    api.post(f"agents/{agents['a']['id']}/stop")
    reached(api, upgrade, a="skipped", b="soaking", c="waiting")
    assert api.deployed(agents["b"])["harness"]["version"] == NEW
    reached(api, upgrade, b="skipped", c="soaking")
    api.delete(f"agents/{agents['c']['id']}")
    reached(api, upgrade, f="soaking", g="waiting")
    live_plane.clock.ahead += timedelta(seconds=HOUR)
    reached(api, upgrade, g="soaking")
    live_plane.clock.ahead += timedelta(seconds=HOUR)

    done = ended(api, upgrade)
    assert done["status"] == "succeeded"
    assert {each["name"]: each.get("message", each["state"]) for each in done["agents"]} == {
        **dict.fromkeys("ad", "It is stopped."),
        **dict.fromkeys("ce", "It was deleted."),
        **dict.fromkeys("fg", "upgraded"),
        "b": "Someone else deployed or stopped it meanwhile.",
    }


def test_a_stop_that_lands_while_the_upgrade_admits_its_revision_is_not_overridden(live_plane, api, monkeypatch):
    [agent] = serving(api, "a").values()

    async def stop_meanwhile(_):
        await asyncio.to_thread(api.post, f"agents/{agent['id']}/stop")
        return True

    monkeypatch.setattr(live_plane.compute, "has_runtime_credentials", stop_meanwhile)

    assert states(ended(api, start(api))) == {"a": "skipped"}
    assert (api.agent(agent)["desiredRuntimeState"], len(revisions(api, agent))) == ("stopped", 1)


def test_it_waits_for_a_deploy_that_is_under_way_and_upgrades_what_that_brings(live_plane, api):
    [agent] = serving(api, "a").values()
    api.patch(f"configurations/{agent['configurationId']}", {"values": {"env": {"NEWER": "yes"}}})
    live_plane.compute.fail("prepare_revision", NotReadyError("Held.", recheck_seconds=0.05))
    api.deploy(agent)
    upgrade = start(api)
    until(lambda: "message" in api.get(f"upgrades/{upgrade['id']}").data["agents"][0])
    live_plane.compute.before.clear()

    assert states(ended(api, upgrade)) == {"a": "upgraded"}
    assert live_plane.compute.serving[agent["id"]].configuration["env"] == {"NEWER": "yes"}


def test_a_cancellation_sees_deploys_through_and_begins_no_other(live_plane, api):
    agents = serving(api, "ab")
    released = holding(live_plane.compute, "activate_revision", "a")
    upgrade = reached(api, start(api, soakSeconds=HOUR), a="deploying")

    assert states(api.post(f"upgrades/{upgrade['id']}/cancel").data) == {"a": "deploying", "b": "untouched"}
    released.set()

    done = ended(api, upgrade)
    assert (done["status"], member(done, "a")["message"]) == ("cancelled", "The cancellation cut its soak short.")
    assert versions(live_plane, agents) == {"a": NEW, "b": OLD}
    assert api.post(f"upgrades/{upgrade['id']}/cancel").status == 409


def test_it_takes_the_right_to_deploy_each_agent_at_the_start_and_at_its_turn(live_plane, api):
    agents = serving(api, "abc")
    (deployer_id, deployer), (reader_id, reader) = api.new_program(), api.new_program()
    live_plane.grant(deployer_id, "namespace:read", "agent:read", "configuration:read", namespace_id=api.namespace_id)
    api.bind(reader_id, api.namespace_id, "namespace:read")
    api.bind(reader_id, agents["b"]["id"], "agent:read")
    grants = [api.bind(deployer_id, agents[name]["id"], "agent:deploy") for name in "ab"]
    assert deployer.post("upgrades", {}).status == deployer.post("upgrades/plan", {}).status == 403

    api.bind(deployer_id, agents["c"]["id"], "agent:deploy")
    upgrade = reached(deployer, start(deployer, soakSeconds=HOUR, waveSize=2), a="soaking")
    assert states(reader.get(f"upgrades/{upgrade['id']}").data) == {"b": "waiting"}
    assert reader.post(f"upgrades/{upgrade['id']}/cancel").status == 403
    api.delete(f"iam/access-bindings/{grants[1]['id']}")
    live_plane.clock.ahead += timedelta(seconds=HOUR)

    done = ended(api, upgrade)
    assert states(done) == {"a": "upgraded", "b": "failed", "c": "untouched"}
    assert "agent:deploy" in member(done, "b")["message"]
    assert versions(live_plane, agents) == {"a": NEW, "b": OLD, "c": OLD}


def test_where_the_image_decides_agents_move_to_its_version_and_no_more_is_promised(
    live_plane, api, ailments, monkeypatch
):
    agents = serving(api, "ab")
    monkeypatch.setattr(live_plane.compute, "runs_any_version", False)
    assert "Give it an image of 2026.9.7 first" in api.post("upgrades", {"version": "2026.9.7"}).message

    upgrade = reached(api, api.post("upgrades", {}).data, a="soaking")
    assert (upgrade["version"], "stays on the new version" in upgrade["warning"]) == (NEW, True)
    watched_again(ailments, "a")
    ailments.crashes["a"] = 1

    done = ended(api, upgrade)
    assert states(done) == {"a": "failed", "b": "untouched"}
    assert (
        "It stays on 2026.9.6. To go back, give the Installation 2026.9.5 again, and run"
        in member(done, "a")["message"]
    )
    assert versions(live_plane, agents) == {"a": NEW, "b": OLD}


def test_a_driver_that_reuses_images_keeps_the_old_one_through_the_soak_and_goes_back_on_it(
    live_plane, api, ailments, monkeypatch
):
    compute, [agent] = live_plane.compute, serving(api, "a").values()
    monkeypatch.setattr(compute, "runs_any_version", False)
    monkeypatch.setattr(compute, "reuses_images", True)

    upgrade = reached(api, api.post("upgrades", {}).data, a="soaking")
    first, there = (each["id"] for each in revisions(api, agent))
    until(lambda: compute.kept[agent["id"]] == {first, there})
    watched_again(ailments, "a")
    ailments.crashes["a"] = 1

    assert (states(done := ended(api, upgrade)), "warning" in done) == ({"a": "rolled_back"}, False)
    back = compute.serving[agent["id"]]
    launch = compute.launches[back.id]
    assert (back.harness.version, launch.image_of.id, launch.restore_state) == (OLD, first, True)
    assert compute.launches[there].image_of is None
    live_plane.settle()
    live_plane.run(items.enqueue(live_plane.plane.db, items.maintenance(api.namespace_id, agent["id"])))
    until(lambda: compute.kept[agent["id"]] == {back.id})


def test_a_plan_foresees_the_deploys_that_admission_would_refuse(api, monkeypatch):
    agents = serving(api, "ab")
    assert api.put(f"agents/{agents['b']['id']}/budget", {"usd": 5, "per": "day"}).status == 200

    plan = api.post("upgrades/plan", {"version": NEW}).data
    assert (states(plan), len(revisions(api, agents["a"]))) == ({"a": "waiting", "b": "failed"}, 1)
    monkeypatch.setattr(service, "REHEARSAL_SECONDS", -1)
    assert "no time to check" in member(api.post("upgrades/plan", {"version": NEW}).data, "b")["message"]

    refusal = member(ended(api, start(api)), "b")["message"].removesuffix(" Nothing was changed.")
    assert ("has a budget" in refusal, member(plan, "b")["message"].endswith(refusal)) == (True, True)


def test_a_worker_that_cannot_go_on_halts_and_still_sees_the_wave_through(live_plane, api, webhook, monkeypatch):
    agents = serving(api, "abc")

    async def away_for_b(agent):
        if agent.name == "b":
            raise DependencyUnavailableError("The cluster is away.")
        return True

    monkeypatch.setattr(live_plane.compute, "has_runtime_credentials", away_for_b)
    done = ended(api, start(api, canary=2))

    assert (done["status"], done["error"]["code"]) == ("failed", "DEPENDENCY_UNAVAILABLE")
    assert states(done) == {"a": "upgraded", "b": "untouched", "c": "untouched"}
    assert versions(live_plane, agents) == {"a": NEW, "b": OLD, "c": OLD}
    assert len(announced(api, webhook)) == 1


def test_bad_requests_are_refused_with_the_field(api):
    for field, value in [
        ("version", "latest"),
        ("selector", ""),
        ("canary", 0),
        ("waveSize", 101),
        ("soakSeconds", -1),
    ]:
        assert list(api.post("upgrades", {field: value}).details) == [f"/{field}"]
    assert api.post("upgrades/none/cancel").status == 404
    assert api.post("upgrades", {"selector": "team=nobody"}).outcome == (409, "NO_AGENT_SELECTED")
