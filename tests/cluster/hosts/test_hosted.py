"""What SSH and Docker Compute both do, on a stub gateway."""

import hashlib
import json
from dataclasses import replace
from uuid import uuid4

import pytest

from clawplane.contracts import DependencyUnavailableError, Launch, LifecycleHooks, NamespaceRef, RevisionFailedError
from clawplane.testing.deploys import KEY, NAMESPACE, Secret, finish
from clawplane.testing.waiting import eventually
from tests.support.hosts import ROOT, docker_driver, on_host, ssh_driver, stub_image
from tests.support.reloads import TOKEN, check_a_reload_and_what_follows, check_a_reload_that_goes_wrong, showing
from tests.support.state_transfers import check_round_trip
from tests.support.stub_gateway import crash, restarted
from tests.support.upgrade_soaks import upgrade_and_hold_back

pytestmark = pytest.mark.cluster

AWKWARD = (
    """it's "100%" %h %n $(touch ~/ran) `touch ~/ran` $HOME \\n\nExecStart=/bin/false\rCarriage\r\n# é\U0001f99e"""
)
RELEASE = "cat $(dirname $(tr '\\0' '\\n' </proc/$GATEWAY/cmdline | grep openclaw.mjs))/package.json"


def on_ssh(release=1, **options):
    return ssh_driver(f"/opt/stub-{release}/openclaw.mjs", **options)


def on_docker(release=1, **options):
    return docker_driver(stub_image(f"{release}.0.0"), **options)


@pytest.fixture(
    params=[
        pytest.param(on_ssh, id="ssh", marks=pytest.mark.xdist_group("ssh")),
        pytest.param(on_docker, id="docker", marks=pytest.mark.xdist_group("docker")),
    ]
)
def driver_for(request):
    return request.param


async def test_names_files_and_secrets_stay_data(driver_for, new_agent):
    environment = {"ODD": Secret(AWKWARD).handle(), "LARGEST": Secret("x" * 65_536).handle()}
    launch = Launch(model_key=Secret(KEY).handle(), environment=environment, workspace_files={"SOUL.md": AWKWARD})
    namespace = NamespaceRef(id=f"ns_{uuid4()}", name=AWKWARD)
    driver = driver_for()
    if driver_for is on_ssh:
        driver._options.hosts[AWKWARD] = driver._options.hosts["default"]
    agent = new_agent(driver, launch, namespace=namespace)
    agent.ref = replace(agent.ref, name=AWKWARD, service_principal_id=AWKWARD)
    workspace = '~/it\'s %h $(touch ran)\n"x"'
    await agent.deploy(agent.revision({"agents": {"defaults": {"workspace": workspace}}}))

    digest = hashlib.sha256(AWKWARD.encode()).hexdigest()
    assert await agent.chat('printf %s "$ODD" | sha256sum | cut -c-64') == digest
    assert await agent.chat("cat ~/it*/SOUL.md | sha256sum | cut -c-64") == digest
    assert await agent.chat('printf %s "$LARGEST" | wc -c; find ~ -name ran') == "65536"
    await agent.chat('printf "%s\\n" "$ODD" >&2; printf "%020000d\\n" 0 >&2; echo over >&2')

    async def output():
        lines = [line.text for line in (await agent.logs()).lines]
        return "over" in lines and "\n".join(lines)

    logged = await eventually(output)
    assert "100%" not in logged
    assert "Carriage" not in logged
    assert "[redacted:secret]" in logged
    assert "0000000000" not in logged


async def test_an_agent_finds_its_gateways_credential_in_no_file_and_can_write_only_its_reports(driver_for, new_agent):
    agent = new_agent(driver_for())
    await agent.deploy()
    async with agent.driver.gateway(agent.active) as endpoint:
        pattern = f"{endpoint.token[:-1]}[{endpoint.token[-1]}]"  # which does not match this command itself
    bundle = '"${OPENCLAW_CONFIG_PATH%/*}"'
    assert await agent.chat(f"grep -rls '{pattern}' {bundle} ~/.. /tmp /proc/*/environ /proc/*/cmdline") == ""
    writable = f"find {bundle} /usr/local /etc/passwd -writable ! -type l -printf '%f\\n' | sort"
    assert await agent.chat(writable) == "report.json\nstatus.json"
    assert await agent.chat("id -u") != "0"
    assert await agent.chat("grep -E 'CapBnd|NoNewPrivs' /proc/self/status | cut -f2") == "0000000000000000\n1"

    report = {"exitCode": 1, "output": [1, None, *"a" * 20_000], "endedAt": "2026-99-99T00:00:00.000Z", "state": {}}
    await agent.chat(f"echo '{json.dumps(report)}' >{bundle}/run/report.json")
    assert (await agent.pod()).ready
    await agent.chat(f"head -c 30000000 /dev/zero >{bundle}/run/status.json")
    await agent.resume()
    assert await agent.chat("echo well") == "well"


async def test_a_new_release_runs_on_a_copy_and_a_bad_one_gives_the_state_back(driver_for, new_agent):
    agent = new_agent(old := driver_for(1))
    await agent.deploy()
    notes = '~/notes "$OPENCLAW_STATE_DIR/notes"'
    await agent.chat(f'mkdir -p "$OPENCLAW_STATE_DIR"; echo one | tee {notes}; ln -s /etc/shadow ~/link')

    agent.driver = new = driver_for(2)
    damage = f"echo damaged | tee {notes} >/dev/null; echo cannot migrate; exit 7"
    with pytest.raises(RevisionFailedError, match="code 7 before it was ready: cannot migrate"):
        await agent.deploy(agent.revision({"stub": {"start": damage}}))
    assert await agent.chat(f"cat {notes}") == "one\none"
    assert await agent.chat(RELEASE) == '{"version": "1.0.0"}'

    left = await upgrade_and_hold_back(agent)
    assert (
        await agent.chat(f"cat {notes}; readlink ~/link; echo two | tee {notes} >/dev/null") == "one\none\n/etc/shadow"
    )
    if new.reuses_images:
        await agent.deploy(restore_state=True, image_of=left)
    else:
        agent.driver = old
        await agent.deploy(restore_state=True)
    assert await agent.chat(f"cat {notes}; {RELEASE}") == 'one\none\n{"version": "1.0.0"}'
    await new.close()


async def test_a_state_is_read_and_replaced(driver_for, new_agent, tmp_path):
    agent = new_agent(driver_for())

    async def staged_files():
        if driver_for is on_docker:
            return (await agent.chat("find /home/staged -type f -size +0")).split()
        return (await on_host(f"find {ROOT} -path '*/staged/*' -type f -size +0")).split()

    await check_round_trip(agent, tmp_path, staged_files)


async def test_a_gateway_that_crashes_comes_back_by_itself_and_a_follower_misses_nothing(driver_for, new_agent):
    key = Secret(KEY)
    agent = new_agent(driver_for(), Launch(model_key=key.handle(), workspace_files={"SOUL.md": "First."}))

    async def said(**request):
        return [line.text for line in (await agent.logs(**request)).lines]

    async def has_said(*lines):
        return await said() == list(lines)

    await agent.deploy(agent.revision({"stub": {"start": "echo started"}}))
    await eventually(lambda: has_said("started"))
    position = (await agent.logs()).position
    key.value = "the-next-key"
    await agent.resume()
    key.value = DependencyUnavailableError("The store is away.")
    await agent.resume()
    await agent.chat('rm "$OPENCLAW_STATE_DIR/workspace/SOUL.md"; echo last words >&2')
    await eventually(lambda: has_said("started", "last words"))
    await crash(agent)

    pod = await restarted(agent, 1)
    assert pod.containers[0].restart_count == 1
    assert (pod.containers[0].last_termination.exit_code, pod.events[0].reason) == (137, "Failed")
    assert await agent.chat('echo $CLAWPLANE_MODEL_KEY; ls "$OPENCLAW_STATE_DIR/workspace"') == "the-next-key"

    await eventually(lambda: has_said("started"))
    assert await said(position=position) == ["last words", "started"]
    assert await said(position=position, tail_lines=1) == ["last words"]
    assert await said(previous=True) == ["started", "last words"]
    assert await said(previous=True, tail_lines=1) == ["last words"]


async def test_a_gateway_is_handed_on_and_its_first_folder_goes_with_it(driver_for, new_agent, model):
    model.keys.add(TOKEN)
    agent = new_agent(driver_for())
    await check_a_reload_and_what_follows(agent)

    async def folders():
        async with agent.driver._berth(agent.ref) as berth:
            return len((await berth.survey()).revisions)

    assert await folders() == 2
    await agent.deploy(showing(agent, "four"), environment={"BOUND": Secret("a-new-value").handle()})
    assert (await agent.chat("echo $UI $BOUND"), await folders()) == ("four a-new-value", 1)


async def test_a_reload_that_goes_wrong_is_undone(driver_for, new_agent):
    await check_a_reload_that_goes_wrong(new_agent(driver_for()))


async def test_hooks_run_and_a_stopped_agent_starts_again_on_its_state(driver_for, new_agent):
    calls = []

    class Recorder(LifecycleHooks):
        async def after_namespace_prepared(self, namespace):
            calls.append("prepared")

        async def before_workload_start(self, revision):
            return {"PLACEHOLDER": "opaque-1"}

        async def before_workload_stop(self, agent, revision_id):
            calls.append(revision_id)

    agent = new_agent(driver := driver_for(hooks=[Recorder()]))
    await finish(driver.ensure_namespace, NAMESPACE)
    first = await agent.deploy()
    await agent.chat("echo $PLACEHOLDER >~/notes")
    await finish(driver.stop_agent, agent.ref)
    await finish(driver.retire_revisions, agent.ref, set())
    assert set(calls) == {"prepared", first.id}
    agent.active = None
    await agent.deploy()
    assert await agent.chat("cat ~/notes") == "opaque-1"
