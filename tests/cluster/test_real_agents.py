"""The chart's operator in a pod, under its own rights, with real OpenClaw. The tests of one agent run in order."""

import asyncio
import base64
import json
import math
import os
from contextlib import suppress

import aiohttp
import pytest

from clawplane.cli.main import main
from clawplane.kube.kinds import CLAIM, CONFIG_MAP, POD, SECRET, SERVICE
from clawplane.openclaw.values import with_defaults
from clawplane.operator.crd.instance import INSTANCE
from clawplane.testing.model_server import WITHOUT_PLUGINS, ModelServer
from clawplane.testing.waiting import eventually
from tests.support.kubernetes import CHART, HOST, condition, run
from tests.support.npm_registry import npm_registry
from tests.support.snapshots import snapshot_plane

__all__ = ["snapshot_plane"]

pytestmark = pytest.mark.cluster

WORKSPACE = "/home/openclaw/.openclaw/workspace"
PLAIN = {
    "image": {"tag": "2026.9.6"},
    "resources": {"requests": {"cpu": "100m"}},
    "observability": {"metrics": {"enabled": False}},  # no collector can be built from packages
    "probes": {"startup": {"periodSeconds": 2, "failureThreshold": 120}, "readiness": {"periodSeconds": 2}},
}


def install(operator, *flags):
    repository, _, tag = os.environ["TEST_OPERATOR_IMAGE"].rpartition(":")
    image = ("--set", f"image.repository={repository}", "--set-string", f"image.tag={tag}")
    image += ("--set", f"autoUpdate.plainHttpRegistries={{{HOST}:5000}}")
    adopt = ("--take-ownership", "--force-conflicts")  # the CRDs are there already
    run(
        "helm",
        "upgrade",
        "--install",
        "--wait",
        "--namespace",
        operator.name,
        operator.name,
        CHART,
        *image,
        *adopt,
        *flags,
    )


@pytest.fixture(scope="module")
async def spaces(new_space):
    """The operator's namespace and two that it watches, of which one admits root."""
    async with (
        new_space(patience=120) as operator,
        new_space(patience=300) as team,
        new_space("baseline", patience=300) as lenient,
    ):
        await asyncio.to_thread(install, operator, "--set", f"watchNamespaces={{{team.name},{lenient.name}}}")
        yield operator, team, lenient
        print(run("kubectl", "logs", "--namespace", operator.name, "--selector", "control-plane", "--tail=100").stdout)
        run("helm", "uninstall", "--wait", "--namespace", operator.name, operator.name)


@pytest.fixture(scope="module")
def team(spaces):
    return spaces[1]


@pytest.fixture(scope="module")
def model():
    with ModelServer(host=HOST) as server:
        yield server


@pytest.fixture(scope="module")
def registry():
    with npm_registry(HOST) as registry:
        registry.publish(
            "greeter", files={"cli.js": "#!/usr/bin/env node\nconsole.log('hello')"}, bin={"greet": "cli.js"}
        )
        yield registry


@pytest.fixture(scope="module")
async def spec(team, model, registry):
    await team.secret("model", MODEL_KEY="test-key")
    provider = {"api": "openai-completions", "baseUrl": model.base_url, "apiKey": "${MODEL_KEY}"}
    config = {
        "models": {"providers": {"test": provider | {"models": [{"id": "small", "name": "Small"}]}}},
        "agents": {"defaults": {"model": {"primary": "test/small"}, "heartbeat": {"every": "0m"}}},
        "gateway": {"http": {"endpoints": {"chatCompletions": {"enabled": True}}}},
    }
    return PLAIN | {
        "config": {"raw": config | WITHOUT_PLUGINS, "mergeMode": "merge"},
        "envFrom": [{"secretRef": {"name": "model"}}],
        "env": [{"name": "NPM_CONFIG_REGISTRY", "value": registry.url}],
        "skills": ["npm:greeter"],
        "workspace": {"initialFiles": {"AGENTS.md": "Answer like a lighthouse keeper."}},
        "selfConfigure": {"enabled": True, "allowedActions": ["envVars"]},
        "security": {"networkPolicy": {"allowedIngressCIDRs": [f"{HOST}/32"], "allowedEgressCIDRs": [f"{HOST}/32"]}},
    }


async def address(space, name="a"):
    return (await space.get(SERVICE, name))["spec"]["clusterIP"]


async def until_routed(session, path, status):
    """A Service leads to a new pod some time after that is ready."""

    async def routed():
        with suppress(aiohttp.ClientError, TimeoutError):
            return (await session.get(path, ssl=False, timeout=aiohttp.ClientTimeout(2))).status == status

    await eventually(routed, 60)


async def chat(space, name="a", message="Hi"):
    token = base64.b64decode((await space.get(SECRET, f"{name}-gateway-token"))["data"]["token"]).decode()
    url, body = (
        f"http://{await address(space, name)}:18789",
        {"model": "openclaw", "messages": [{"role": "user", "content": message}], "user": "keeper"},
    )
    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {token}"}) as session:
        await until_routed(session, "/healthz", 200)
        async with session.post("/v1/chat/completions", json=body) as reply:
            assert reply.ok, await reply.text()
            return (await reply.json())["choices"][0]["message"]["content"]


def has_condition(pod, name):
    return any((each["type"], each["status"]) == (name, "True") for each in pod["status"].get("conditions", ()))


async def assert_workspace_is_as_the_agent_left_it(space):
    assert (
        await space.inside(f"cd {WORKSPACE} && cat AGENTS.md notes.md && test ! -e BOOTSTRAP.md")
        == "Mine now.\nRemember."
    )


async def test_an_instance_runs_and_answers_through_its_service(team, spec, model, registry):
    registry.fail_next(1)
    await team.put(INSTANCE, spec=spec)
    await team.status("Running")

    assert await chat(team) == model.reply
    assert "lighthouse keeper" in model.requests[-1].text
    assert await team.inside("greet && uv --version | cut -c-2") == "hello\nuv"
    token = await team.inside("echo $OPENCLAW_GATEWAY_TOKEN")
    assert len(token) == 64
    assert token not in json.dumps(await team.list(CONFIG_MAP))
    await team.inside(f"cd {WORKSPACE} && echo 'Mine now.' >AGENTS.md && echo Remember. >notes.md && rm BOOTSTRAP.md")


async def test_the_instance_is_imported_with_its_history_and_is_not_changed(
    team, model, kubeconfig, snapshot_plane, capsys
):
    async def versions():
        return (await team.get(INSTANCE))["metadata"]["generation"], await team.pod_id()

    assert await chat(team, message="Remember marmalade.") == model.reply
    before, token = await versions(), await team.inside("echo $OPENCLAW_GATEWAY_TOKEN")
    server = "--url", snapshot_plane.url, "--service-key-file", str(snapshot_plane.key_file)
    source = "--instance", f"{team.name}/a", "--kubeconfig", str(kubeconfig)

    assert await asyncio.to_thread(main, [*server, "import", *source]) == 0, capsys.readouterr().err

    [agent], [configuration] = (snapshot_plane.api.get(kind).data for kind in ("agents", "configurations"))
    [launch], state = snapshot_plane.compute.launches.values(), snapshot_plane.compute.states[agent["id"]]
    assert snapshot_plane.run(launch.model_key.read()) == "test-key"
    assert configuration["values"]["models"]["providers"]["test"].keys() == {"api", "baseUrl", "models"}
    assert state[".openclaw/workspace/notes.md"] == b"Remember.\n"
    assert b"Remember marmalade." in state[".openclaw/agents/main/agent/openclaw-agent.sqlite"]
    assert not any(token.encode() in content for content in (*state.values(), json.dumps(configuration).encode()))
    assert await versions() == before


async def test_a_replaced_pod_finishes_its_turn_and_a_config_that_openclaw_refuses_is_taken_back(
    team, spec, model, registry
):
    registry.fail_next(math.inf)
    old = await team.pod_id()
    with model.holding():
        asked, turn = len(model.requests), asyncio.create_task(chat(team))
        await eventually(lambda: len(model.requests) > asked, 60)
        await team.put(INSTANCE, spec=with_defaults({"config": {"raw": {"agents": {"bogus": 1}}}}, spec))
        await team.until(POD, lambda pod: not has_condition(pod, "Ready"), "a-0")
    assert await turn == model.reply

    await team.until(POD, lambda pod: pod["metadata"]["uid"] != old and has_condition(pod, "Ready"), "a-0")
    instance = await team.status("Degraded", ConfigValid="RolledBack")
    assert "bogus" in condition(instance, "ConfigValid")[2]
    assert await chat(team) == model.reply


async def test_the_skill_and_the_workspace_come_back_with_the_registry_down(team):
    assert condition(await team.get(INSTANCE), "InstallsReady")[0] is None
    assert await team.inside("greet") == "hello"
    await assert_workspace_is_as_the_agent_left_it(team)


async def test_the_agent_configures_itself_and_nothing_else(team):
    await team.put(
        INSTANCE,
        "b",
        spec=PLAIN | {"suspended": True, "selfConfigure": {"enabled": True, "allowedActions": ["envVars"]}},
    )
    helper = f"{WORKSPACE}/selfconfig.sh"
    assert "protected" in await team.inside(f"{helper} add-env NODE_OPTIONS --inspect", check=False)
    assert "only its own instance" in await team.inside(f"OPENCLAW_INSTANCE_NAME=b {helper} add-env A b", check=False)

    await team.inside(f"{helper} add-env MOOD sunny", check=False)  # the restart may cut it short
    await team.until(INSTANCE, lambda live: {"name": "MOOD", "value": "sunny"} in live["spec"]["env"])


async def test_after_a_suspension_the_agent_has_its_workspace_its_variable_and_a_good_config(team, spec, registry):
    """Many changes share one start, since each takes a minute. The next test looks at the rest."""
    await team.put(INSTANCE, spec=spec | {"suspended": True})
    await team.status("Suspended", StatefulSetReady="StatefulSetSuspended")
    assert await team.get(POD, "a-0") is None

    registry.fail_next(0)
    await team.secret("login", username="keeper", password="light house")
    changes = {
        "config": {"raw": {"session": {"mainKey": "home"}}},  # no model, all plugins, and the default merge mode
        "gateway": {"enabled": False},
        "chromium": {
            "enabled": True,
            "extraArgs": ["--user-agent=Light House"],
            "resources": {"requests": {"cpu": "50m"}},
        },
        "webTerminal": {"enabled": True, "credential": {"secretRef": {"name": "login"}}},
        "probes": PLAIN["probes"] | {"diskReadiness": {"enabled": True}},
        "skills": [*spec["skills"], "npm:no-such-skill"],
    }
    more_files = {"workspace": {"initialFiles": {"hello.txt": "from the volume"}}}
    await team.put(INSTANCE, spec=with_defaults(more_files, spec | changes))
    instance = await team.status("Degraded", InstallsReady="InstallFailed")
    registry.fail_next(math.inf)
    assert [condition(instance, name)[0] for name in ("Ready", "ConfigValid")] == ["True", "True"]
    assert json.loads(await team.inside("cat ~/.openclaw/openclaw.json"))["session"]["mainKey"] == "home"
    assert await team.inside("echo $MOOD") == "sunny"
    await assert_workspace_is_as_the_agent_left_it(team)


async def test_the_browser_and_the_terminal_work_and_a_missing_skill_is_only_reported(team):
    assert "no-such-skill" in condition(await team.get(INSTANCE), "InstallsReady")[2]

    script = "openclaw browser open about:blank && openclaw browser evaluate --fn '() => navigator.userAgent'"
    assert "Light House" in await team.inside(script)

    login = base64.b64encode(b"keeper:light house").decode()
    async with aiohttp.ClientSession(f"http://{await address(team)}:7681") as session:
        assert (await session.get("/")).status == 401
        async with session.ws_connect(
            "/ws", protocols=["tty"], headers={"Authorization": f"Basic {login}"}
        ) as terminal:
            await terminal.send_json({"AuthToken": login, "columns": 80, "rows": 24})
            await terminal.send_str("0cat workspace/hello.txt\n")
            shown = b""
            while b"from the volume" not in shown:
                shown += await terminal.receive_bytes(timeout=30)


async def test_the_workspace_survives_deleting_and_recreating_the_instance(team, spec, model):
    claim = (await team.get(CLAIM, "a-data"))["metadata"]["uid"]
    await team.kubectl("delete", "openclawinstance", "a", "--cascade=foreground")
    await team.gone(POD, "a-0")

    await team.put(INSTANCE, spec=spec)
    await team.status("Running")
    assert (await team.get(CLAIM, "a-data"))["metadata"]["uid"] == claim
    await assert_workspace_is_as_the_agent_left_it(team)
    assert await chat(team) == model.reply


async def test_an_agent_backed_up_in_mid_turn_lives_on_under_another_name(
    spaces, team, spec, model, s3, image_registry
):
    await spaces[0].secret("s3-backup-credentials", **s3.secret)
    expendable = {"backup": {"schedule": "0 0 1 1 *"}, "storage": {"persistence": {"orphan": False}}}
    await team.edit(INSTANCE, {"spec": expendable})
    await chat(team, message="My word is halibut.")
    with model.holding():
        asked, turn = len(model.requests), asyncio.create_task(chat(team))
        await eventually(lambda: len(model.requests) > asked, 60)
        await team.back_up_now()
        instance = await team.until(INSTANCE, lambda live: "lastBackupTime" in live["status"])
    assert await turn == model.reply
    backup = instance["status"]["lastBackupPath"]
    assert backup == f"backups/{team.name}/a/periodic/latest"

    await team.edit(INSTANCE, {"metadata": {"annotations": {"openclaw.rocks/skip-backup": "true"}}})
    await team.delete(INSTANCE)
    await team.gone(CLAIM, "a-data")

    image = {"repository": f"{image_registry.address}/openclaw/openclaw", "tag": "2026.9.6"}
    asked = len(model.requests)
    await team.put(INSTANCE, "heir", spec=spec | {"restoreFrom": backup, "image": image})
    await team.status("Running", "heir", RestoreComplete="RestoreSucceeded")
    # As after a crash, OpenClaw takes up the interrupted turn by itself.
    await eventually(lambda: any("halibut" in each.text for each in model.requests[asked:]), 120)
    assert await team.inside("greet", "heir") == "hello"  # a link to an executable, with the registry still down


async def test_an_update_that_damages_the_volume_ends_on_the_old_tag_with_the_old_data(team, model, image_registry):
    image_registry.push("openclaw/openclaw", "2026.9.5", "2026.9.6", "2026.9.99")
    await team.edit(INSTANCE, {"spec": {"autoUpdate": {"enabled": True}}}, "heir")

    state = await team.update_ends("heir", failedVersion="2026.9.99")
    instance = await team.status("Running", "heir")
    assert (instance["spec"]["image"]["tag"], state["rollbackCount"]) == ("2026.9.6", 1)
    assert await team.inside(f"cat {WORKSPACE}/notes.md", "heir") == "Remember."
    await chat(team, "heir", "And now?")
    assert "halibut" in next(each.text for each in reversed(model.requests) if "And now?" in each.text)


async def test_the_operator_widens_to_the_whole_cluster_and_restarts_nothing(spaces, team):
    operator, pod = spaces[0], await team.pod_id("heir")
    await asyncio.to_thread(install, operator, "--reset-values")
    await operator.put(INSTANCE, spec=PLAIN | {"suspended": True})
    await operator.status("Suspended")
    assert await team.pod_id("heir") == pod

    reader = f"{operator.name}-openclaw-operator-metrics"
    await operator.kubectl(
        "create",
        "clusterrolebinding",
        operator.name,
        f"--clusterrole={reader}-reader",
        f"--serviceaccount={operator.name}:default",
    )
    token = (await operator.kubectl("create", "token", "default")).stdout.strip()
    async with aiohttp.ClientSession(f"https://{await address(operator, reader)}:8443") as session:
        await until_routed(session, "/metrics", 401)
        session.headers["Authorization"] = f"Bearer {token}"
        await until_routed(session, "/metrics", 200)
        metrics = await (await session.get("/metrics", ssl=False)).text()
    await operator.kubectl("delete", "clusterrolebinding", operator.name)
    assert f'openclaw_instance_ready{{instance="heir",namespace="{team.name}"}} 1' in metrics
    assert f'openclaw_backup_last_success_timestamp_seconds{{instance="heir",namespace="{team.name}"}}' in metrics
    await operator.delete(SECRET, "s3-backup-credentials")
    await team.delete(INSTANCE, "heir")


async def test_ready_says_why_a_real_pod_is_not(team):
    faults = {
        "ImagePullFailed": {"image": {"tag": "2026.0.0"}},
        "Unschedulable": {"resources": {"requests": {"memory": "9Ti"}}},
        "OutOfMemory": {"resources": {"limits": {"memory": "120Mi"}}},
        "ConfigInvalid": {"config": {"raw": {"bogus": True}}},
        "SecretMissing": {"envFrom": [{"secretRef": {"name": "absent"}}]},
    }
    for reason, fault in faults.items():
        await team.put(
            INSTANCE,
            reason.lower(),
            spec=with_defaults(fault, PLAIN | {"storage": {"persistence": {"enabled": False}}}),
        )
    for reason in faults:
        await team.status("Provisioning", reason.lower(), Ready=reason)
        await team.delete(INSTANCE, reason.lower())


async def test_a_volume_that_root_owns_is_named_and_repaired(spaces):
    """OpenClaw cannot write its config there. This release need not at its start, so an init container does."""
    space = spaces[2]
    writer = {
        "name": "write-config",
        "image": "ghcr.io/openclaw/openclaw:2026.9.6",
        "command": ["openclaw", "config", "set", "logging.level", "warn"],
        "env": [{"name": "HOME", "value": "/tmp"}, {"name": "OPENCLAW_STATE_DIR", "value": "/state"}],
        "volumeMounts": [{"name": "data", "mountPath": "/state"}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec = PLAIN | {"initContainers": [writer]}
    await space.put(INSTANCE, spec=spec)
    instance = await space.status("Provisioning", Ready="VolumeNotOwned")
    assert "fixOwnership" in condition(instance, "Ready")[2]

    await space.put(INSTANCE, spec=spec | {"storage": {"fixOwnership": True}})
    await space.until(POD, lambda pod: has_condition(pod, "Initialized"), "a-0")
    await space.delete(INSTANCE)
