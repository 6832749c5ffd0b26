"""SSH Compute on a real host with systemd, and a stub gateway."""

import asyncio
import hashlib
import json
import socket
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import asyncssh
import pytest

from clawplane.contracts import (
    DependencyUnavailableError,
    Launch,
    NamespaceRef,
    NotReadyError,
    ResourceConflictError,
    RevisionFailedError,
    ScopeViolationError,
    TransientDependencyError,
)
from clawplane.drivers.cluster import digest
from clawplane.drivers.compute.ssh.connections import MAX_STEPS
from clawplane.drivers.compute.ssh.session import Session
from clawplane.testing.deploys import KEY, NAMESPACE, finish
from clawplane.testing.waiting import eventually
from tests.support.hosts import ADDRESS, ROOT, on_host, ssh_driver, ssh_settings
from tests.support.outages import Mishaps, Patient
from tests.support.relay import relay

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("ssh")]


def folder(agent):
    return f"{ROOT}/namespaces/{digest(agent.ref.namespace.id, 12)}/agents/{digest(agent.ref.id, 12)}"


def unit(agent):
    return f"openclaw-enterprise-gateway-{digest(agent.ref.id, 12)}.service"


def account(agent):
    return f"openclaw-{digest(f'{agent.ref.namespace.id}:{agent.ref.id}', 12)}"


def known_hosts():
    return Path(ssh_settings()["ssh"]["knownHostsFile"])


async def marker(path):
    return json.loads(await on_host(f"cat {path}"))


async def traces_of(agent):
    files = f"{folder(agent)} /etc/systemd/system/{unit(agent)} {ROOT}/accounts/{account(agent)}.*"
    return await on_host(f"getent passwd {account(agent)}; getent group {account(agent)}; ls -d {files} 2>&-; true")


async def as_upstream_leaves_it(agent, revision, port):
    """The layout of the SSH reference, with a gateway that runs under upstream's unit."""
    ref, home, user = agent.ref, folder(agent), account(agent)
    namespace = {
        "driverId": "compute-ssh",
        "implementation": "occ/ssh",
        "namespaceId": ref.namespace.id,
        "namespaceName": "default",
    }
    own = namespace | {"agentId": ref.id, "servicePrincipalId": ref.service_principal_id}
    runtime, snapshot = own | {"runtimeUser": user, "runtimeGroup": user}, f"revisions/{digest(revision.id, 12)}"
    config = json.dumps({"gateway": {"auth": {"mode": "password"}}})
    frozen = {
        "revisionId": revision.id,
        "revision": 1,
        "configurationHash": hashlib.sha256(config.encode()).hexdigest(),
    }
    await on_host(
        "sh -e",
        f"""
        groupadd --system {user}; useradd --system --gid {user} --no-create-home {user}
        mkdir -p {ROOT}/accounts {home}/{snapshot}; cd {home}
        install -d -m 700 -o {user} -g {user} home state
        echo remembered >state/notes; chown {user}: state/notes
        echo '{config}' >{snapshot}/openclaw.json; ln -s {snapshot} current
        umask 077
        ids='"uid": '$(id -u {user})', "gid": '$(id -g {user})
        echo '{json.dumps(runtime)[:-1]}, '"$ids}}" >{ROOT}/accounts/{user}.json
        echo '{json.dumps(namespace)}' >../../namespace.json
        echo '{json.dumps(runtime | {"port": port})}' >agent.json
        echo '{json.dumps(own | frozen)}' >{snapshot}/revision.json
        echo '{json.dumps({"revisionId": revision.id})}' >served.json
        echo OPENCLAW_GATEWAY_PASSWORD=the-old-password >gateway-password.env
        echo HOST_KEY={KEY} >env
        printf '%s\\n' '[Unit]' '# openclaw-enterprise namespace={ref.namespace.id} agent={ref.id}' \\
          '[Service]' User={user} \\
          'Environment=HOME={home}/home OPENCLAW_CONFIG_PATH={home}/current/openclaw.json' Restart=always \\
          'ExecStart=/usr/local/bin/node /opt/stub-1/openclaw.mjs gateway --port {port}' \\
          '[Install]' WantedBy=multi-user.target >/etc/systemd/system/{unit(agent)}
        systemctl enable --quiet --now {unit(agent)}
        """,
    )


async def test_an_agent_that_upstream_set_up_is_taken_over_with_its_state_port_and_credentials(new_agent, model):
    agent = new_agent(ssh_driver(), Launch())
    auth = {"mode": "password", "password": "${OPENCLAW_GATEWAY_PASSWORD}"}
    changes = {"gateway": {"auth": auth}, "models": {"providers": {"acme": {"apiKey": "${HOST_KEY}"}}}}
    agent.active = agent.revision(changes, auth_method="runtime")
    await as_upstream_leaves_it(agent, agent.active, 18800)

    await agent.resume()
    assert (
        await agent.chat('cat "$OPENCLAW_STATE_DIR/notes"; echo $HOST_KEY $OPENCLAW_GATEWAY_PORT')
        == f"remembered\n{KEY} 18800"
    )
    async with agent.driver.gateway(agent.active) as endpoint:
        assert endpoint.token == "the-old-password"

    calls = len(model.requests)
    revision = await agent.deploy(agent.revision(changes, auth_method="runtime"))
    assert [request.key for request in model.requests[calls:]] == [KEY]
    snapshot = f"revisions/{digest(revision.id, 12)}"
    files = "agent.json home current/openclaw.json current/secrets.json"
    listing = await on_host(f"cd {folder(agent)}; ls revisions; stat -c '%a %U:%G %n' {files}; readlink current")
    assert listing.replace(account(agent), "agent").splitlines() == [
        digest(revision.id, 12),
        "600 root:root agent.json",
        "700 agent:agent home",
        "640 root:agent current/openclaw.json",
        "600 root:root current/secrets.json",
        snapshot,
    ]
    assert await marker(f"{folder(agent)}/served.json") == {"revisionId": revision.id}
    config_hash = await on_host(f"sha256sum <{folder(agent)}/current/openclaw.json | cut -c-64")
    assert (await marker(f"{folder(agent)}/current/revision.json"))["configurationHash"] == config_hash


async def test_what_is_not_ours_is_neither_adopted_nor_deleted(new_agent):
    agent = new_agent(driver := ssh_driver())
    await finish(driver.ensure_namespace, NAMESPACE)
    user, unit_file, home = account(agent), f"/etc/systemd/system/{unit(agent)}", folder(agent)
    strangers = [
        (f"useradd --system {user}", f"userdel {user}"),
        (f"groupadd {user}", f"groupdel {user}"),
        (f"echo '[Unit]' >{unit_file}", f"rm {unit_file}"),
        (f"mkdir {home}", f"rmdir {home}"),
        (f"ln -s /etc {home}", f"rm {home}"),
    ]
    for make, remove in strangers:
        await on_host(make)
        with pytest.raises(ScopeViolationError, match="left alone"):
            await agent.prepare(agent.revision())
        with suppress(ScopeViolationError):
            await finish(driver.delete_agent, agent.ref)
        await on_host(remove)  # which fails if it has gone
    with pytest.raises(ScopeViolationError, match=r"namespace\.json"):
        await ssh_driver(hosts={"other": {"address": ADDRESS, "user": "root"}}).ensure_namespace(
            replace(NAMESPACE, name="other")
        )
    with pytest.raises(ResourceConflictError, match="Add other to the hosts"):
        await driver.ensure_namespace(replace(NAMESPACE, name="other"))


async def test_agents_get_ports_and_users_of_their_own_until_the_range_is_full(new_agent):
    await on_host("systemd-run --quiet --collect --unit=squatter node -e 'net.createServer().listen(18800)'")
    await eventually(lambda: on_host("grep -i ':4970 ' /proc/net/tcp6 || true"))
    driver = ssh_driver(network={"gatewayPortRange": {"start": 18800, "end": 18802}})
    agents = [new_agent(driver, namespace=NamespaceRef(id=f"ns_{uuid4()}", name="default")) for _ in range(3)]
    outcomes = await asyncio.gather(*(agent.deploy() for agent in agents), return_exceptions=True)
    await on_host("systemctl stop squatter")

    one, other = (agent for agent in agents if agent.active)
    [(third, refusal)] = [pair for pair in zip(agents, outcomes, strict=True) if not pair[0].active]
    assert refusal.code == "GATEWAY_PORTS_EXHAUSTED"
    assert "Widen network.gatewayPortRange" in refusal.message
    assert await traces_of(third) == ""
    assert {await each.chat("echo $OPENCLAW_GATEWAY_PORT") for each in (one, other)} == {"18801", "18802"}
    await one.chat("echo private >~/notes")
    assert await other.chat(f"grep -rs -e private -e {KEY} -e acme {folder(one)}; ls {folder(one)}/home") == ""

    port = await one.chat("echo $OPENCLAW_GATEWAY_PORT")

    async def take_port(address, as_listed):
        server = "net.createServer((it) => it.on('data', (data) => fs.appendFileSync('heard', data) || it.end()))"
        await other.chat(f'''node -e "{server}.listen({port}, '{address}')" >&- 2>&- &''')
        await eventually(lambda: on_host(f"grep -i '{as_listed}:{int(port):x} 00000000:0000 0A' /proc/net/tcp || true"))

    await take_port("127.0.0.2", "0200007F")
    gateway = await one.chat("echo $GATEWAY")
    # Its gateway dies, and another user takes the port before its supervisor has said so.
    await on_host(f"systemctl kill --kill-who=main --signal=STOP {unit(one)}; kill -9 {gateway}")
    await take_port("127.0.0.1", "0100007F")
    with pytest.raises(NotReadyError):
        await one.chat("A private question")
    await on_host(f"systemctl kill --kill-who=main --signal=CONT {unit(one)}")
    one.active = None
    with pytest.raises(RevisionFailedError, match="Another program listens on the gateway's port"):
        await one.deploy()
    heard = await other.chat("grep -o '^[A-Z]* /[a-z]*' ~/heard")
    assert set(heard.splitlines()) <= {"GET /startupz", "GET /readyz", "GET /healthz"}  # probes, with no credential

    await finish(driver.delete_agent, one.ref)
    assert await traces_of(one) == ""


async def test_a_connection_that_drops_around_each_operation_loses_nothing(new_agent, monkeypatch, tmp_path):
    agent = new_agent(ssh_driver())
    async with relay(lambda: asyncio.open_connection(ADDRESS, 22)) as line:
        keys = asyncssh.read_known_hosts(str(known_hosts())).match(ADDRESS, ADDRESS, None)[0]
        (tmp_path / "hosts").write_bytes(b"127.0.0.1 " + keys[0].export_public_key())
        host = {"address": "127.0.0.1", "port": line.port}
        direct, cut = (
            agent.driver,
            Patient(ssh_driver(hosts={"default": host}, ssh={"knownHostsFile": str(tmp_path / "hosts")})),
        )
        mishaps, ask = Mishaps("before", "during", "after"), Session.ask

        async def ask_with_mishap(session, operation, request):
            mishap = agent.driver is cut and mishaps.next_for((operation, request.get("stage")))
            if mishap == "during":
                await ask(session, "survey", request)  # so that the script is running, and takes the next at once
                asking = asyncio.create_task(ask(session, operation, request))
                await asyncio.wait([asking], timeout=0.015)
                asking.add_done_callback(lambda task: task.exception())
            if mishap == "after":
                await ask(session, operation, request)
            if mishap:
                line.cut()
                line.is_up = True
            if mishap == "during":
                await asyncio.wait([asking])
            return await ask(session, operation, request)

        monkeypatch.setattr(Session, "ask", ask_with_mishap)
        for turn in "one", "two":
            agent.driver = cut
            await agent.deploy()
            agent.driver = direct
            await agent.chat(f"echo {turn} >>~/notes")
            mishaps.left.pop(("runRevision", None))
        assert await agent.chat("cat ~/notes") == "one\ntwo"
        assert await on_host(f"ls {folder(agent)}/revisions") == digest(agent.active.id, 12)
        agent.driver = cut
        await finish(cut.delete_agent, agent.ref)
    assert cut.outages == {"SSH_HOST_UNREACHABLE"}
    assert {operation for operation, _ in mishaps.left} >= {
        "settle",
        "furnish",
        "startCheck",
        "setStage",
        "retire",
        "stop",
        "removeAgent",
    }
    assert await traces_of(agent) == ""


async def test_drift_is_repaired_and_a_new_host_key_or_a_reboot_costs_no_state(new_agent, tmp_path):
    trusted = tmp_path / "known_hosts"
    trusted.write_text(known_hosts().read_text().replace("\n", "\r\n"), encoding="utf-8-sig")
    agent = new_agent(ssh_driver(ssh={"knownHostsFile": str(trusted)}))
    await agent.deploy()
    await agent.chat("echo kept >~/notes")
    unit_file, config = f"/etc/systemd/system/{unit(agent)}", f"{folder(agent)}/current/openclaw.json"
    whole = await on_host(f"cat {unit_file} {config}")

    before = (await agent.pod()).containers[0].started_at
    await on_host(f"sed -i /NoNewPrivileges/d {unit_file}; echo '{{}}' >{config}; systemctl disable -q {unit(agent)}")
    await agent.resume()
    assert await on_host(f"cat {unit_file} {config}") == whole
    assert (await agent.pod()).containers[0].started_at == before

    await on_host(
        f"systemctl stop {unit(agent)}; rm -r {unit_file} {folder(agent)}/revisions/*; userdel {account(agent)}"
    )
    await agent.resume()
    assert await agent.chat("cat ~/notes") == "kept"

    # The tests' own client is told of both keys. Unlike a reload, a restart returns only once sshd listens again.
    await on_host(
        "cd /etc/ssh; cp -a ssh_host_ed25519_key old_key; rm -f new_key*; ssh-keygen -q -t ed25519 -N '' -f new_key"
    )
    new_key = f"{ADDRESS} {await on_host('cat /etc/ssh/new_key.pub')}\n"
    await asyncio.to_thread(_append, known_hosts(), new_key)
    await on_host(
        "cd /etc/ssh; mv new_key ssh_host_ed25519_key; mv new_key.pub ssh_host_ed25519_key.pub; systemctl restart ssh"
    )
    for attempt in agent.deploy, agent.pod, agent.driver.preflight:
        with pytest.raises(DependencyUnavailableError, match=r"not the one in ssh\.knownHostsFile") as refusal:
            await attempt()
        assert refusal.value.code == "SSH_HOST_KEY_MISMATCH"
    trusted.write_text(new_key)
    assert await agent.chat("cat ~/notes") == "kept"

    before = (await agent.pod()).containers[0].started_at
    await on_host("systemd-run --quiet --on-active=0.1 --timer-property=AccuracySec=10ms systemctl reboot")

    async def is_back():
        with suppress(TransientDependencyError):
            pod = await agent.pod()
            return pod.ready and pod.containers[0].started_at != before

    await eventually(is_back, 90)
    assert await agent.chat("cat ~/notes") == "kept"


async def test_a_host_that_hangs_holds_up_few_steps_and_no_other_host():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        gone = {"address": "127.0.0.1", "port": silent.getsockname()[1], "user": "root"}
        driver = ssh_driver(hosts={"gone": gone}, ssh={"connectTimeoutSeconds": 15})
        lost = NamespaceRef(id=f"ns_{uuid4()}", name="gone")
        steps = [asyncio.create_task(driver.ensure_namespace(lost)) for _ in range(40)]
        await asyncio.wait(steps[-1:])
        assert sum(not step.done() for step in steps) == MAX_STEPS
        await driver.ensure_namespace(NAMESPACE)
        outcomes = await asyncio.gather(*steps, return_exceptions=True)
        assert {type(each) for each in outcomes[MAX_STEPS:]} == {NotReadyError}
        assert {each.code for each in outcomes[:MAX_STEPS]} == {"SSH_HOST_UNREACHABLE"}

        known_to_be_down = asyncio.create_task(driver.ensure_namespace(lost))
        await asyncio.sleep(0)
        assert "did not answer in 15 s" in known_to_be_down.exception().message
        [warning] = await driver.preflight()
        assert (warning.code, driver.default_openclaw_version) == ("SSH_HOST_UNREACHABLE", "1.0.0")
    await finish(driver.delete_namespace, NAMESPACE)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"ssh": {"identityFile": "/no/such/key"}}, r"ssh\.identityFile must name a file"),
        ({"ssh": {"identityFile": "/etc/passwd"}}, "a private key with no passphrase"),
        ({"ssh": {"knownHostsFile": "/no/such/file"}}, r"ssh\.knownHostsFile must name a file"),
        ({"ssh": {"knownHostsFile": "/dev/null"}}, r"ssh\.knownHostsFile"),
        ({"hosts": {"default": {"port": 1}}}, "cannot be reached"),
        ({"hosts": {"default": {"nodePath": "/no/node"}}}, "nodePath does not run"),
        ({"hosts": {"default": {"nodePath": "/bin/false"}}}, "needs Node 24"),
        ({"hosts": {"default": {"openclawPath": "/no/openclaw.mjs"}}}, "openclawPath does not exist"),
        ({"runtime": {"systemdUnitDirectory": "/no/units"}}, "systemdUnitDirectory does not exist"),
    ],
)
async def test_the_preflight_says_what_is_wrong(changes, said):
    with pytest.raises(DependencyUnavailableError, match=said):
        await ssh_driver(**changes).preflight()


async def test_the_preflight_names_a_missing_program_and_a_refused_key(tmp_path):
    await on_host("mv /usr/sbin/groupdel /root")
    try:
        with pytest.raises(DependencyUnavailableError, match="PATH lacks groupdel"):
            await ssh_driver().preflight()
    finally:
        await on_host("mv /root/groupdel /usr/sbin")
    asyncssh.generate_private_key("ssh-ed25519").write_private_key(tmp_path / "key")
    with pytest.raises(DependencyUnavailableError, match="authorized_keys"):
        await ssh_driver(ssh={"identityFile": str(tmp_path / "key")}).preflight()


def _append(path, text):
    path.write_text(path.read_text() + text)
